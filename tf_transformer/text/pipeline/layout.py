"""Cuts marked text into the sentences to translate and the gaps between them, which stay."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import regex

from tf_transformer.text.pipeline.marks import (
    BREAK,
    CLOSE,
    FLOATING,
    MARK,
    NUMBER,
    OPEN,
    TAG,
    WORD_LIKE,
    Kind,
    Spans,
    closer_of,
    kind_of,
)
from tf_transformer.text.pipeline.model import Lexicon
from tf_transformer.text.sentences import needs_space, split_in_two, split_sentences

_LETTER = regex.compile(r"\p{L}")
_MARK, _WORD_LIKE = regex.compile(MARK), regex.compile(WORD_LIKE)
_BULLET = rf"[^\w\s\p{{Cn}}\"']++(?=\s)|[-*•>#]++(?=\p{{L}})|\(?(?:{NUMBER}[.)、]|[a-z]\))"
_LEADING = regex.compile(rf"(?:\s++|{FLOATING}|{_BULLET})*+")
_TRAILING = regex.compile(rf"(?r)(?:\s|{FLOATING}|(?<=\s)[^\w\s\p{{Cn}}.,;:!?\"']++)*+$")
# A symbol, unless it joins two spans or is the slash of and/or.
_SYMBOL = regex.compile(
    rf"""[^\w\s\p{{Cn}}.,!?'’"。，！？-]"""
    rf"(?!(?<={WORD_LIKE}[/:×=]){WORD_LIKE}|(?<=\p{{Ll}}/)\p{{Ll}})"
)
_INNER_STOP = regex.compile(rf"(?:[.!?…。！？｡]|{FLOATING}).")
_INITIAL = regex.compile(r"\P{L}*+\p{Lu}\P{L}*+")  # a lone capital is a label, as in (A)
_PLAIN_GAP = regex.compile(rf"({CLOSE}*) ?({CLOSE}*)({OPEN}*)")
_CLAUSE_END = regex.compile(r"(?:[,;:](?=\s)|[，；：])\s*+")
_SHORTEST_CLAUSE = 8  # in letters; see `length`


def has_letters(text: str) -> bool:
    """Whether there is anything to translate."""
    return bool(_LETTER.search(text))


def length(text: str) -> int:
    """A length that translation roughly keeps: a Chinese character counts as three letters."""
    return len(_LETTER.findall(text)) + 2 * len(regex.findall(rf"\p{{Han}}|{WORD_LIKE}", text))


def lay_out(text: str, spans: Spans, lexicon: Lexicon, max_tokens: int, split: bool) -> list[str]:
    """A gap, then each sentence with the gap after it. Joined, they are the text again.

    No sentence has a BREAK mark, half of a pair of tags, or `max_tokens` tokens.
    """
    pieces = regex.split(f"({BREAK})", text)
    if split:
        pieces = [sentence for piece in pieces for sentence in _sentences(piece, spans)]
        pieces = [part for piece in pieces for part in _cut_at_symbols(piece, lexicon)]
    pieces = [part for piece in pieces for part in cut_long(piece, lexicon.count, max_tokens)]
    if spans:
        pieces = [part for piece in pieces for part in _cut_at_lone_tags(piece)]
    layout: list[str] = []
    gap: list[str] = []
    for piece in pieces:
        before, sentence, after = _trim(piece)
        if has_letters(sentence) and not _INITIAL.fullmatch(sentence):
            layout += ["".join([*gap, before]), sentence]
            gap = [after]
        else:
            gap.append(piece)
    return [*layout, "".join(gap)]


def join(layout: list[str]) -> str:
    """Joins translated sentences and their gaps, with the spaces that the new script needs."""
    layout = list(layout)
    for index in range(2, len(layout) - 1, 2):
        left, gap, right = layout[index - 1 : index + 2]
        space = " " * needs_space(regex.sub(TAG, "", left), regex.sub(TAG, "", right))
        if plain := _PLAIN_GAP.fullmatch(gap):
            layout[index] = plain[1] + plain[2] + space + plain[3]
        elif regex.fullmatch(FLOATING, gap):
            layout[index] = space + gap + space
    return "".join(layout)


def clauses(sentence: str) -> list[str]:
    """A sentence cut after its commas, colons and semicolons, but not into single words."""
    cuts = [0]
    for mark in _CLAUSE_END.finditer(sentence):
        sides = sentence[cuts[-1] : mark.start()], sentence[mark.end() :]
        if min(map(length, sides)) >= _SHORTEST_CLAUSE:
            cuts.append(mark.end())
    return [clause.strip() for clause in _cut(sentence, cuts)]


def cut_long(text: str, count: Callable[[str], int], max_tokens: int) -> Iterator[str]:
    """Halves a text until each part has under `max_tokens` tokens. Joined, they are the text."""
    shown = _MARK.sub("", _WORD_LIKE.sub("30", text))
    if len(text.strip()) < 2 or count(shown.lower() if shown.isupper() else shown) < max_tokens:
        yield text
    else:
        middle = len(text.rstrip()) - len(split_in_two(text)[1])
        yield from cut_long(text[:middle], count, max_tokens)
        yield from cut_long(text[middle:], count, max_tokens)


def _cut(text: str, cuts: list[int]) -> list[str]:
    if not cuts:
        return [text]
    return [text[start:end] for start, end in pairwise(sorted({0, *cuts, len(text)}))]


def _sentences(text: str, spans: Spans) -> list[str]:
    if not _INNER_STOP.search(text):
        return [text]
    # The splitter reads a view without tags, in which each other mark is a word again.
    view, offsets = [], []
    is_lower_case = text.islower()
    for offset, character in enumerate(text):
        if character in spans:
            character = (spans[character].written or "Tom") * (kind_of(character) <= Kind.TERM)
        elif is_lower_case and offset and text[offset - 1] == " ":
            character = character.upper()  # here a small letter may begin a sentence
        view.append(character)
        offsets += [offset] * len(character)
    plain, end, cuts = "".join(view), 0, []
    for sentence in split_sentences(plain)[:-1]:
        end = plain.index(sentence, end) + len(sentence)
        cut = offsets[end - 1] + 1
        while kind_of(text[cut]) == Kind.CLOSE:
            cut += 1
        cuts.append(cut)
    # People write an emoji in place of a full stop.
    cuts += [emoji.end() for emoji in regex.finditer(rf"{FLOATING}(?= \p{{Lu}})", text)]
    return _cut(text, cuts)


def _cut_at_symbols(text: str, lexicon: Lexicon) -> list[str]:
    """A symbol that the model has never seen would turn the words around it into noise."""
    cuts: list[int] = []
    for symbol in _SYMBOL.finditer(text):
        if symbol[0] == "|" or not lexicon.knows(symbol[0]):
            cuts += [symbol.end()] if symbol[0] in ";:；：、" else symbol.span()
    return _cut(text, cuts)


def _cut_at_lone_tags(text: str) -> list[str]:
    openers = {closer_of(tag[0]): tag.span() for tag in regex.finditer(OPEN, text)}
    lone = [tag.span() for tag in regex.finditer(CLOSE, text) if not openers.pop(tag[0], None)]
    return _cut(text, [offset for span in [*lone, *openers.values()] for offset in span])


def _trim(text: str) -> tuple[str, str, str]:
    """What stands before a sentence, the sentence, and what follows it."""
    start, end = 0, len(text)
    while start < end:
        if leading := _LEADING.match(text, start, end):
            start = leading.end()
        if trailing := _TRAILING.search(text, start, end):
            end = trailing.start()
        first, last = text[start:end][:1], text[start:end][-1:]
        is_quote_alone = text.count('"', start, end) == 1
        if first and kind_of(first) == Kind.OPEN and last == closer_of(first):
            start, end = start + 1, end - 1
        elif is_quote_alone and '"' in (first, last):
            start, end = (start + 1, end) if first == '"' else (start, end - 1)
        else:
            break
    return text[:start], text[start:end], text[end:]
