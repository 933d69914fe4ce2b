"""Finds a user's language among the codes of a multilingual checkpoint."""

from collections.abc import Collection

import langcodes
from langcodes.data_dicts import MACROLANGUAGES

from tf_transformer.data.languages import canonical
from tf_transformer.errors import InputError

_MOST_DISTANCE = 5  # by CLDR's measure: another region, but no other script or language


def find_language(wanted: str, codes: Collection[str]) -> str | None:
    """`zh`, `Chinese` and `zh-CN` find `zho_Hans` or `cmn_Hans`, and `zh-TW` their `_Hant`."""
    if wanted in codes:
        return wanted
    valid = [code for code in sorted(codes) if langcodes.tag_is_valid(code)]
    # The first of equals wins. OPUS-MT's `cmn` is text in any script, unlike its `cmn_Hans`.
    valid.sort(key=lambda code: (langcodes.get(code).script is None, len(code)))
    if not langcodes.tag_is_valid(tag := canonical(wanted)):
        return None
    if closest := langcodes.closest_supported_match(tag, valid, _MOST_DISTANCE):
        return closest
    # CLDR does not take `kor_Hang` for Korean, nor `quy`, the one Quechua of NLLB, for `qu`.
    language = langcodes.get(tag)
    members = [
        code
        for code in valid
        if language.language in (own := langcodes.get(code).language, MACROLANGUAGES.get(str(own)))
    ]
    return members[0] if len(members) == 1 and language.script is None else None


def choose_language(model: str, side: str, wanted: str | None, codes: Collection[str]) -> str:
    """`find_language`, or a refusal that lists the codes."""
    if code := wanted and find_language(wanted, codes):
        return code
    cause = f"has no {side} language {wanted!r}" if wanted else "is multilingual"
    raise InputError(f"{model} {cause}: import it with --{side}, one of {' '.join(sorted(codes))}")
