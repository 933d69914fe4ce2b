"""Language codes as people write them, and the choice of two from those that a corpus has."""

import re
from collections.abc import Sequence

from tf_transformer.errors import InputError

_TWO_LETTER_CODES = frozenset(
    re.findall(
        r"\w+",
        """af am ar as az ba be bg bn bo br bs ca cs cy da de dv dz el en eo es et eu fa fi fo fr
        fy ga gd gl gu ha he hi hr ht hu hy id ig is it ja jv ka kk km kn ko ku ky la lb lg ln lo
        lt lv mg mi mk ml mn mr ms mt my nb ne nl nn no ny oc om or pa pl ps pt qu rn ro ru rw sa
        sd si sk sl sm sn so sq sr st su sv sw ta te tg th ti tk tl tn tr tt ug uk ur uz vi wo xh
        yi yo zh zu""",
    )
)
_OTHER_NAMES = {
    "ar": "ara arabic",
    "cs": "ces czech",
    "da": "danish dansk",
    "de": "deu ger german deutsch 德语 德文",
    "el": "ell greek",
    "en": "eng english englisch anglais inglés 英语 英文",
    "es": "spa spanish español 西班牙语",
    "fi": "finnish suomi",
    "fr": "fra fre french français 法语 法文",
    "he": "heb hebrew",
    "hi": "hindi",
    "hu": "hungarian magyar",
    "id": "ind indonesian",
    "it": "ita italian italiano",
    "ja": "jpn japanese 日本語 日语 日文",
    "ko": "kor korean 한국어 韩语",
    "nl": "nld dutch nederlands",
    "no": "norwegian norsk",
    "pl": "pol polish polski",
    "pt": "por portuguese português",
    "ro": "romanian",
    "ru": "rus russian русский 俄语",
    "sv": "swe swedish svenska",
    "th": "thai",
    "tr": "tur turkish türkçe",
    "uk": "ukr ukrainian",
    "vi": "vietnamese",
    "zh": "zho cmn chinese mandarin 中文 汉语 简体中文",
}
_CODE_OF_NAME = {name: code for code, names in _OTHER_NAMES.items() for name in names.split()}
_CODE_WITH_SUBTAGS = re.compile(r"([a-z]{2})(-([a-z]{2}|[a-z]{4}|\d{3}))*")


def canonical(label: str) -> str:
    """One spelling for a language's code or name.

    >>> canonical("zh_CN"), canonical("English")
    ('zh-cn', 'en')
    """
    language, dash, subtags = label.strip().lower().replace("_", "-").partition("-")
    return _CODE_OF_NAME.get(language, language) + dash + subtags


def primary(label: str) -> str:
    """The language without its region or script: `zh` for `zh-CN`."""
    return canonical(label).partition("-")[0]


def is_known_language(label: str) -> bool:
    """Whether `label` is the code or the name of a widely written language."""
    code = _CODE_WITH_SUBTAGS.fullmatch(canonical(label))
    return code is not None and code[1] in _TWO_LETTER_CODES


def primary_code(label: str | None) -> str | None:
    """The code of a language, however it is written, or None if it is no language."""
    return primary(label) if label and is_known_language(label) else None


def matching(wanted: str, labels: Sequence[str]) -> list[str]:
    """The labels that mean `wanted`. `zh` and `zh-CN` match, unless there is an exact match."""
    code = canonical(wanted)
    exact = [label for label in labels if canonical(label) == code]
    return exact or [
        label for label in labels if primary(label) == code or canonical(label) == primary(code)
    ]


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
