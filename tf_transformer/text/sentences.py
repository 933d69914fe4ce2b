"""Splits a line of European or Chinese text into sentences, and joins translations again.

Where the text is ambiguous it is left whole: a model copes better with two sentences than with
half of one. Every rule looks a bounded distance around a mark, so the time is linear.
"""

import re
import unicodedata
from collections.abc import Sequence

# Han, kana, and the full-width punctuation that goes with them. Korean is written with spaces.
_UNSPACED_RANGES = "\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff01-\uff9f\U00020000-\U0003ffff"
_UNSPACED = re.compile(f"[{_UNSPACED_RANGES}]")
SPACED_LETTER = rf"[^\W_{_UNSPACED_RANGES}]"  # or digit, of a script that has spaces between words
_END_MARKS = re.compile(r"[.!?…。！？｡]+")
_FULL_WIDTH_END = re.compile("[。！？｡]")
_CLOSERS = "”’）)」』》】]"
# These open a quotation in some languages, but close it when a space or the end follows.
_CLOSERS_BEFORE_SPACE = re.compile(r"""(?:\s?»|["'“‘«›”’)\]*_]){1,6}(?=\s|\Z)""")
_NEXT_WORD = re.compile(r"\s*+(?![.,;:!?…，、；：])[\W_]{0,8}?([^\W_]{1,20})")
_LOOK_BACK = 30
_DOTTED_LETTERS = re.compile(r"(?:[^\W\d]{1,2}\.)+[^\W\d]|[^\W\d]")
# What follows a quotation without starting a sentence: “Who?” Tom asked.
_SPEECH_TAG = re.compile(
    r"\s{0,3}(?:(?:[\w.]{1,20} ){1,2}(?:said|asked|shouted|replied|cried|answered|whispered)[.,]"
    r"|\w{0,8}[说說问問道喊答叫][。，]|[的是と])"
)


def _word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Something always follows these.
_LEADING = _word_set(
    """mr mrs ms dr prof rev hon gen col capt lt sgt sen gov mt messrs mme mlle sra srta dra hr fr
    vs cf e.g i.e viz approx ca z.b d.h bzw vgl ggf inkl sog evtl p.ex"""
)
_BEFORE_A_NUMBER = _word_set(
    """no nos nr fig figs eq vol ch chap sec art abs pp tel est
    jan feb mar apr jun jul aug sep sept oct nov dec"""
)
# These may end a sentence too, as may initials, so the next word decides.
_TRAILING = _word_set("etc inc ltd co corp bros jr sr st ave rd dept univ al usw mio mrd str")
_SENTENCE_OPENERS = _word_set(
    """A An The This That These Those There I You He She It We They My Your His Her Our Their But
    And So Then Now However If When What Why How Who Where In On Do Did Is Are Please Yes
    Der Die Das Ein Eine Ich Er Sie Es Wir Aber Dann Le La Les Je Il Elle Nous Mais El Los"""
)
# German writes ordinals with a full stop: "am 3. Oktober".
_BEFORE_AN_ORDINAL = _word_set("am im vom zum zur beim der die das den dem des seinem ihrem")
_GERMAN_MONTHS = _word_set(
    "Januar Februar März April Mai Juni Juli August September Oktober November Dezember"
)

# From best to worst. A comma between digits is part of a number.
_CUTS = (
    re.compile(r"(?:[;:.!?](?=[\s\"”’])|[；：。！？])[\"”’」』）)]{0,3}"),
    re.compile(r"(?:,(?!\d)|[，、]|\s[-–]\s|—{1,2})[\"”’」』）)]{0,3}"),
    re.compile(r"[^\S\xa0\u202f]"),
)


def split_sentences(text: str) -> list[str]:
    """The sentences of one line, without the spaces around them.

    >>> split_sentences("Dr. Li paid $3.50. Was it enough? 够了。谢谢！")
    ['Dr. Li paid $3.50.', 'Was it enough?', '够了。', '谢谢！']
    """
    sentences = []
    start = counted_to = straight_quotes = 0
    for marks in _END_MARKS.finditer(text):
        straight_quotes += text.count('"', counted_to, marks.start())
        counted_to = marks.start()
        end = _after_closers(text, marks.end(), in_quotation=straight_quotes % 2 == 1)
        if _ends_sentence(text, start, marks, end):
            sentences.append(text[start:end].strip())
            start = end
    last = text[start:].strip()
    return [*sentences, last] if last else sentences


def _after_closers(text: str, position: int, in_quotation: bool) -> int:
    if closers := _CLOSERS_BEFORE_SPACE.match(text, position):
        return closers.end()
    if in_quotation and text.startswith('"', position):
        position += 1
    while position < len(text) and text[position] in _CLOSERS:
        position += 1
    return position


def _ends_sentence(text: str, start: int, marks: re.Match[str], end: int) -> bool:
    following = _NEXT_WORD.match(text, end)
    before = text[max(start, marks.start() - _LOOK_BACK) : marks.start()]
    if following is None or not before.strip():
        return False
    next_word = following[1]
    is_closed = end > marks.end()
    if is_closed and (text[end - 1] == "》" or _SPEECH_TAG.match(text, end)):
        return False
    if _FULL_WIDTH_END.search(marks[0]):
        return True
    is_ellipsis = marks[0].endswith(("..", "…"))
    if not text[end].isspace():
        # Chinese typed with ASCII marks. Anywhere else this is a number, a URL or a file name.
        return not is_ellipsis and bool(_UNSPACED.match(before[-1]) and _UNSPACED.match(next_word))
    if next_word[0].islower():
        return False
    if is_ellipsis:
        return next_word[0].isupper() and next_word != "I"
    return marks[0] != "." or is_closed or _is_full_stop(before, next_word)


def _is_full_stop(before: str, next_word: str) -> bool:
    """Whether a dot between `before` and `next_word` ends a sentence, not an abbreviation."""
    *earlier, word = before.split()
    word = word.lstrip("\"'“‘„«([¿¡").lower()
    if word in _LEADING or (word in _BEFORE_A_NUMBER and next_word[0].isdigit()):
        return False
    if word in _TRAILING or _DOTTED_LETTERS.fullmatch(word):
        is_next_initial = len(word) == len(next_word) == 1
        return next_word in _SENTENCE_OPENERS and not is_next_initial
    if word.isdecimal() and len(word) <= 2:
        numbers_a_list = not earlier
        return not (
            numbers_a_list
            or earlier[-1].lower() in _BEFORE_AN_ORDINAL
            or next_word in _GERMAN_MONTHS
        )
    return True


def split_in_two(text: str) -> tuple[str, str]:
    """Cuts a sentence near its middle: at clause punctuation, else at a space, else anywhere.

    Both halves have text, if there are two characters other than spaces.

    >>> split_in_two("If it rains all day, we will stay at home and read")
    ('If it rains all day,', 'we will stay at home and read')
    """
    text = text.strip()
    if len(text) < 2:
        return text, ""
    middle = len(text) // 2
    # A cut near either end would leave nearly all of the length in one half.
    margin = max(1, len(text) // 5)
    cut = None
    for pattern in _CUTS:
        cuts = [m.end() for m in pattern.finditer(text) if margin <= m.end() <= len(text) - margin]
        if cuts:
            cut = min(cuts, key=lambda position: abs(position - middle))
            break
    if cut is None:
        nearby = range(middle, min(middle + 16, len(text)))
        cut = next((position for position in nearby if _starts_character(text, position)), middle)
    return text[:cut].rstrip(), text[cut:].lstrip()


def _starts_character(text: str, position: int) -> bool:
    """False inside what a reader sees as one character: before an accent, or within an emoji."""
    is_attached = unicodedata.category(text[position]) in ("Mn", "Mc", "Me", "Sk")
    return not is_attached and "\u200d" not in text[position - 1 : position + 1]


def join_sentences(sentences: Sequence[str]) -> str:
    """Joins sentences with a space, except where Chinese or Japanese text meets.

    >>> join_sentences(["Hello.", "Bye."]), join_sentences(["你好。", "再见。"])
    ('Hello. Bye.', '你好。再见。')
    """
    parts: list[str] = []
    for sentence in filter(None, map(str.strip, sentences)):
        if parts and needs_space(parts[-1], sentence):
            parts.append(" ")
        parts.append(sentence)
    return "".join(parts)


def needs_space(left: str, right: str) -> bool:
    """Whether a space belongs between two sentences or clauses."""
    last = left.rstrip("\"'”’)")[-1:]
    if last and last in "。！？｡，、；：":  # A full-width mark brings its own space.
        return False
    last = left.rstrip("\"'”’).,!?…")[-1:]
    return not (_UNSPACED.match(last) and _UNSPACED.match(right.lstrip("\"'“‘(…")))


def is_unspaced(text: str) -> bool:
    """Whether a text has Chinese or Japanese in it, which are written without spaces."""
    return bool(_UNSPACED.search(text))


def whole_word(pattern: str) -> str:
    """A pattern that does not match inside a word. Each Chinese character counts as a word."""
    edge = rf"(?:(?<!{SPACED_LETTER})|(?!{SPACED_LETTER}))"
    return f"{edge}(?:{pattern}){edge}"
