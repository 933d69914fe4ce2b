"""Guesses a pre-Unicode encoding from the text's languages, and checks the guess."""

import re
from collections.abc import Sequence

from tf_transformer.data.languages import primary

_WESTERN = frozenset(
    ["af", "ca", "da", "de", "en", "es", "eu", "fi", "fr", "ga", "gl", "id", "is", "it", "ms"]
) | {"nb", "nl", "nn", "no", "pt", "sv", "sw", "tl"}
# What Mac Roman, the DOS code pages and other alphabets turn into when read as cp1252.
_ODD_IN_WESTERN_TEXT = re.compile(r"[\xa1-\xff]{4,}|(?<=[a-z])(?:[À-Þ]|[„”](?=[a-z]))|[ŽŸ‚ƒ†‡ˆ‰Š˜]")
_MOST_ODD_SHARE = 0.1


def guess_legacy_encoding(sample: bytes, languages: Sequence[str | None]) -> str | None:
    """The encoding that `languages` imply, if `sample` reads as ordinary text in it."""
    codes = {primary(language) if language else None for language in languages}
    if "zh" in codes:
        encoding = "GB18030"
    elif codes and codes <= _WESTERN:
        encoding = "cp1252"
    else:
        return None
    try:
        text = sample.decode(encoding)
    except UnicodeDecodeError:
        return None
    # Nearly any bytes decode in these encodings, so success alone proves nothing.
    non_ascii = [character for character in text if not character.isascii()]
    if encoding == "GB18030":
        odd = sum(not _is_common_in_chinese(character) for character in non_ascii)
    else:
        odd = sum(map(len, _ODD_IN_WESTERN_TEXT.findall(text)))
    return encoding if odd <= _MOST_ODD_SHARE * len(non_ascii) else None


def _is_common_in_chinese(character: str) -> bool:
    """Punctuation, accented letters, emoji, or the frequent-character block of GB2312 or Big5."""
    simplified = character.encode("gb2312", "ignore")
    traditional = character.encode("big5", "ignore")
    return (
        b"\xb0\xa1" <= simplified <= b"\xd7\xf9"
        or b"\xa4\x40" <= traditional <= b"\xc6\x7e"
        or b"\xa1\xa1" <= simplified <= b"\xa3\xfe"
        or character <= "\xff"
        or "\u2000" <= character <= "\u206f"
        or "\U0001f300" <= character <= "\U0001faff"
    )
