"""Language codes as people write them, and the choice of two from those that a corpus has."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from babel import localedata

from tf_transformer.errors import InputError

# A run's fingerprint holds its languages as `canonical` spells them, so these two are fixed.
_SHORTENED = (
    "ara ces cmn deu ell eng fra fre ger heb ind ita jpn kor nld pol por rus spa swe tur ukr zho"
)
_OTHER_NAMES = {"汉语": "zh"}
# Codes of small languages, which in a file are far more often words or abbreviations.
_MORE_OFTEN_WORDS = "ab an av ce co ho in io li lu mo na os se to ts ve wa za"
_CODE_WITH_SUBTAGS = re.compile(r"([a-z]{2,3})(-([a-z]{2}|[a-z]{4}|\d{3}))*")


@cache
def converter(name: str) -> Any:
    """OpenCC's converter between the scripts of Chinese, by a name such as "t2s"."""
    import opencc

    return opencc.OpenCC(name)


@lru_cache(1024)
def canonical(label: str) -> str:
    """One spelling for a language's code or name.

    >>> from tf_transformer.data.languages import canonical
    >>> canonical("zh_CN"), canonical("English")
    ('zh-cn', 'en')
    """
    language, dash, subtags = label.strip().lower().replace("_", "-").partition("-")
    if re.fullmatch("[a-z]{0,3}", language):
        code = _standard(language) if language in _SHORTENED.split() else None
    else:
        code = _OTHER_NAMES.get(language) or _code_of_name(language)
    return (code or language) + dash + subtags


def primary_code(label: str | None) -> str | None:
    """The code of a language without region or script, or None if `label` is no language.

    >>> from tf_transformer.data.languages import primary_code
    >>> [primary_code(label) for label in ("Thai", "tha_Thai", "zh-CN", "source")]
    ['th', 'th', 'zh', None]
    """
    return _standard(canonical(label or "").partition("-")[0])


def primary(label: str) -> str:
    """The label without its region or script: `zh` for `zh-CN`."""
    return canonical(label).partition("-")[0]


def is_traditional(label: str) -> bool:
    """Whether a label, such as `zh_TW`, is for Chinese in Traditional characters."""
    return bool(re.match("zh-(hant|tw|hk|mo)", canonical(label)))


def in_script(text: str, label: str) -> str:
    """Chinese in the characters that a label such as `zh-Hans` or `zh_HK` is written in."""
    region = "s2hk" if canonical(label).endswith(("-hk", "-mo")) else "s2tw"
    convert = converter(region if is_traditional(label) else "t2s").convert
    return "\0".join(map(convert, text.split("\0")))  # it would stop at a NUL


def is_known_language(label: str) -> bool:
    """Whether `label` is surely a language. Nearly any three letters are some language's code."""
    code = _CODE_WITH_SUBTAGS.fullmatch(canonical(label))
    if not code or code[0] in _MORE_OFTEN_WORDS.split() or not _standard(code[1]):
        return False
    has_script = re.match("[a-z]{3}-[a-z]{4}", code[0])  # as FLORES writes them: fin_Latn
    return len(code[1]) == 2 or bool(has_script) or len(label.strip()) != len(code[0])


def matching(wanted: str, labels: Sequence[str]) -> list[str]:
    """The labels that mean `wanted`. `fi`, `fin` and `fi-FI` match, unless one does exactly."""
    exact = [label for label in labels if canonical(label) == canonical(wanted)]
    language, subtags = _parts(wanted)
    return exact or [
        label
        for label, (other, others) in zip(labels, map(_parts, labels), strict=True)
        if other == language and (others == subtags or not (others and subtags))
    ]


def _parts(label: str) -> tuple[str, str]:
    language, _, subtags = canonical(label).partition("-")
    return primary_code(language) or language, subtags


def _standard(code: str) -> str | None:
    if re.fullmatch("[a-z]{2}", code) and localedata.exists(code):
        return code  # the usual case needs no langcodes, which is slow to import
    import langcodes

    if not (re.fullmatch("[a-z]{2,3}", code) and langcodes.tag_is_valid(code)):
        return None
    return langcodes.get(code).prefer_macrolanguage().language


def _code_of_name(name: str) -> str | None:
    """By the exact name: `langcodes.find` would also take "English notes" for English."""
    import langcodes
    from language_data.names import normalize_name

    found = _names("en").get(normalize_name(name)) or _names("und").get(normalize_name(name))
    code = _standard(found[0].decode().partition("-")[0]) if found else None
    # Only widely written languages, since "Label" and "Pinyin" are names of small ones.
    return code if code and (len(code) == 2 or langcodes.get(code).has_name_data()) else None


@cache
def _names(language: str) -> Any:
    """The codes of languages by their names in one language, or for "und" in any."""
    from language_data.names import load_trie
    from language_data.util import data_filename

    return load_trie(data_filename(f"trie/{language}/name_to_language.marisa"))


def choose_languages(
    labels: Sequence[str], source: str | None, target: str | None, name: str
) -> tuple[str, str]:
    """The source's and the target's label, out of those that the corpus `name` has.

    A language may be None if the corpus has just two: they are then taken in order.
    """
    listing = ", ".join(labels)

    def find(wanted: str) -> str:
        found = matching(wanted, labels)
        if not found:
            raise InputError(
                f"{name} has no language {wanted!r}: choose --source and --target from {listing}"
            )
        if len(found) > 1:
            raise InputError(
                f"{name} has {' and '.join(found)}, which all match {wanted!r}: "
                "give the exact code, or rename one"
            )
        return found[0]

    chosen = [find(wanted) if wanted else None for wanted in (source, target)]
    others = [label for label in labels if label not in chosen]
    if None in chosen and len(others) != chosen.count(None):
        raise InputError(f"{name} has the languages {listing}: choose with --source and --target")
    source_label, target_label = (label or others.pop(0) for label in chosen)
    if source_label == target_label:
        raise InputError(
            f"source and target are both {source_label!r} in {name}: choose two from {listing}"
        )
    return source_label, target_label
