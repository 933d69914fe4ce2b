"""Capitals and final punctuation: the model gets an ordinary sentence, and the user their style."""

import regex

from tf_transformer.text.pipeline.marks import BREAK
from tf_transformer.text.pipeline.model import Lexicon, Model
from tf_transformer.text.pipeline.names import translated_names
from tf_transformer.text.pipeline.typography import FULL_WIDTH
from tf_transformer.text.sentences import is_unspaced

# What follows an apostrophe, as in "don't", is an ending and not a word.
_WORD = regex.compile(r"(?P<stem>[\p{Cased}\p{M}]++)(?P<ending>(?:['’]\p{Cased}++)*+)")
_FIRST_WORD = regex.compile(r"""^(["'“‘(¿¡]*)(\p{Cased}++)""")
_PUNCTUATION = r"[\s.,;:!?…。，、；：！？]"
_ENDING = regex.compile(rf"(?r){_PUNCTUATION}*+$")
_FINISHED = regex.compile(rf"""(?r)(?<!{_PUNCTUATION}) ?[.!?。！？]["'”’」』)）]*$""")
_UNFINISHED_CHINESE = regex.compile(rf"(?r)[^。！？]*\p{{Han}}(?={BREAK}?$)")
_CHINESE_LABEL = regex.compile(r"\p{Han}{1,12}")
_PRONOUN = regex.compile("[我你您他她](?!们?的)")
_NARROW = {wide: narrow for narrow, wide in FULL_WIDTH.items()} | {"、": ","}
_QUESTION = regex.compile(
    r"(?i)^(?:wh(?:at|o|om|ose|en|ere|y|ich)|how|is|are|am|was|were|does|did|can|could|will|would"
    r"|shall|should|(?:do|have|may) (?:i|you|we|they))(?:n't)?\b|[吗呢]$|什么|怎么|多少|[谁哪]"
)


def is_shouted(text: str) -> bool:
    """Whether a sentence is all in capitals."""
    return text.isupper() and sum(map(str.isupper, text)) > 1 and not regex.search(r"\p{Lo}", text)


def truecase(text: str, lexicon: Lexicon) -> str:
    """Gives words their usual case, if the sentence is in capitals, title case or lower case."""
    words = [word["stem"] for word in _WORD.finditer(text)]
    if not words:
        return text
    is_uniform = is_shouted(text) or (text.islower() and not is_unspaced(text))
    capitalised = sum(word[0].isupper() for word in words)
    if _FINISHED.search(text):
        is_title = capitalised == len(words) > 3
    else:
        is_title = capitalised > 1 and all(word[0].isupper() or len(word) < 4 for word in words)

    def recase(word: regex.Match[str]) -> str:
        stem = word["stem"]
        is_stressed = len(stem) > 2 and stem.isupper() and lexicon.count_word(stem) > 1
        # A rare word keeps its capitals, since it may be a name or an acronym.
        if is_uniform:
            changes = not (stem.isupper() and lexicon.is_unknown(stem))
        else:
            changes = (is_title or is_stressed) and not lexicon.is_rare(stem)
        return usual_case(stem, lexicon) + word["ending"].lower() if changes else word[0]

    recased = _WORD.sub(recase, text)
    if text.islower():  # so that the translation begins in lower case too
        return _FIRST_WORD.sub(lambda word: word[0].lower(), recased)
    return capitalised_first(recased) if text[0].isupper() else recased


def usual_case(word: str, lexicon: Lexicon) -> str:
    """A word in lower case, unless the vocabulary knows it far better in another."""
    lower = word.lower()
    if lower == "i" and lexicon.language in ("en", None) and lexicon.has_capitals:
        return "I"
    for form in (word.capitalize(), word.upper()):
        if len(word) > 1 and lexicon.prefers(f"▁{form}", f"▁{lower}", by=5):
            return form
    return lower


def capitalised_first(text: str) -> str:
    """A text whose first word begins with a capital."""
    return _FIRST_WORD.sub(lambda word: word[1] + word[2][0].upper() + word[2][1:], text)


def with_chinese_stop(line: str, lexicon: Lexicon) -> str:
    """Finishes a Chinese sentence, so that its translation has a stop. A label stays as it is."""
    last = _UNFINISHED_CHINESE.search(line)
    if last is None or len(last[0]) < 3 or not _PRONOUN.search(last[0]) or not lexicon.knows("。"):
        return line
    return line[: last.end()] + ("？" if _QUESTION.search(last[0]) else "。") + line[last.end() :]


def as_sentence(text: str, lexicon: Lexicon, continues: bool) -> str:
    """A phrase with a capital and a full stop, as nearly all of a corpus's sentences have."""
    first = _FIRST_WORD.match(text)
    if not lexicon.has_capitals:
        text = text.lower()
    elif first and lexicon.count_word(first[2].capitalize()) <= lexicon.count_word(first[2]):
        text = capitalised_first(text)  # but not into a form that the model has seldom seen
    if _FINISHED.search(text):
        return text
    body, ending = _split_ending(text)
    is_question = regex.search("[?？]", ending) or (
        not (ending or continues) and _QUESTION.search(body)
    )
    if _CHINESE_LABEL.fullmatch(text) and not (is_question or continues):
        return text  # with a stop, the model would make up the rest of a sentence
    stop = "?" if is_question else "."
    stop = FULL_WIDTH[stop] if is_unspaced(body) and lexicon.knows(FULL_WIDTH[stop]) else stop
    return body + stop if lexicon.knows(stop) else text


def in_style_of(source: str, output: str, model: Model, continues: bool) -> str:
    """Undoes `as_sentence` in a translation. `continues` is for a clause that is not the first."""
    first, lexicon = _FIRST_WORD.match(source), model.target
    if first[2][0].islower() if first else continues:
        output = _FIRST_WORD.sub(lambda word: word[1] + _lowered(word[2], source, model), output)
    elif _CHINESE_LABEL.fullmatch(source) and output.islower() and lexicon.has_capitals:
        output = capitalised_first(output)
    if _FINISHED.search(source):
        return output
    return with_native_ending(_split_ending(output)[0] + _split_ending(source)[1], lexicon)


def with_native_ending(translation: str, lexicon: Lexicon) -> str:
    """A translation whose final punctuation has the width that goes with its script."""
    body, ending = _split_ending(translation)
    if lexicon.language in ("zh", "ja") or is_unspaced(body):
        single = r"(?<!\.)\.(?!\.)|[,!?;:]"
        return body + regex.sub(single, lambda mark: FULL_WIDTH[mark[0]], ending.strip())
    return body + "".join(_NARROW.get(character, character) for character in ending)


def _lowered(word: str, source: str, model: Model) -> str:
    """A translation's first word in lower case, unless it always has a capital."""
    language = model.target.language
    if word[1:] != word[1:].lower():
        return word
    if usual_case(word, model.target) != word:
        return word.lower()
    # "Merci" mostly begins a sentence, so by the vocabulary alone it would pass for a name.
    has_no_name = source.islower() and all(
        usual_case(own["stem"], model.source).islower() for own in _WORD.finditer(source)
    )
    is_proper = word == "I" or language == "de" or word in translated_names(language)
    return word.lower() if has_no_name and not is_proper else word


def _split_ending(text: str) -> tuple[str, str]:
    ending = _ENDING.search(text)
    start = ending.start() if ending else len(text)
    return text[:start], text[start:]
