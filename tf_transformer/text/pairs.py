"""From the `tokenizer` argument of the public functions to a tokeniser for each language."""

from typing import Any

from tf_transformer.errors import InputError
from tf_transformer.text.subwords import END_ID, START_ID, Subwords

_FRAMES = {None: None, "none": set[str](), "end": {"end"}, "start_end": {"start", "end"}}


def tokenizer_pair(
    given: Any,
    start_token: str | None = None,
    end_token: str | None = None,
    source_frame: str | None = None,
) -> tuple[Any, Any]:
    """The source's and the target's tokeniser, both with our special ids."""
    pair = tuple(given) if isinstance(given, tuple | list) else (given, given)
    if len(pair) != 2:
        raise InputError("the tokeniser must be one for both languages, or a (source, target) pair")
    if source_frame not in _FRAMES:
        raise InputError(f"source_frame must be 'none', 'end' or 'start_end', not {source_frame!r}")

    def is_ours(own: Any) -> bool:
        if not (isinstance(own, Subwords) and own.has_our_ids and source_frame in (None, "end")):
            return False
        start, end = own.pieces([START_ID, END_ID])
        return start_token in (None, start) and end_token in (None, end)

    if all(map(is_ours, pair)):
        return pair[0], pair[1]
    from tf_transformer.text.foreign import ForeignTokenizer, adopt

    if pair[0] is not pair[1] and all(isinstance(each, ForeignTokenizer) for each in pair):
        return pair[0], pair[1]
    tokens = {"start": start_token, "end": end_token}
    source = adopt(pair[0], tokens, _FRAMES[source_frame], "source")
    return source, adopt(pair[1], tokens, _FRAMES["start_end"], "target")
