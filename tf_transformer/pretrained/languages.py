"""Finds a user's language among the codes of a multilingual checkpoint."""

from collections.abc import Collection

import langcodes

from tf_transformer.data.languages import canonical
from tf_transformer.errors import InputError

_MOST_DISTANCE = 5  # by CLDR's measure: another region, but no other script or language


def find_language(wanted: str, codes: Collection[str]) -> str | None:
    """`zh`, `Chinese` and `zh-CN` find `zho_Hans` or `cmn_Hans`, and `zh-TW` their `_Hant`."""
    if wanted in codes:
        return wanted
    valid = [code for code in sorted(codes, key=len) if langcodes.tag_is_valid(code)]
    if not langcodes.tag_is_valid(tag := canonical(wanted)):
        return None
    return langcodes.closest_supported_match(tag, valid, _MOST_DISTANCE)


def choose_language(model: str, side: str, wanted: str | None, codes: Collection[str]) -> str:
    """`find_language`, or a refusal that lists the codes."""
    if code := wanted and find_language(wanted, codes):
        return code
    cause = f"has no {side} language {wanted!r}" if wanted else "is multilingual"
    raise InputError(f"{model} {cause}: import it with --{side}, one of {' '.join(sorted(codes))}")
