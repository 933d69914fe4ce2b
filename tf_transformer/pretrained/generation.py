"""Reads how a checkpoint wants to generate. What our searches cannot do is refused by name."""

from collections.abc import Mapping
from typing import Any

from tf_transformer.errors import InputError
from tf_transformer.export.manifest import MAX_BEAM_SIZE
from tf_transformer.pretrained.checkpoint import Checkpoint

_MOST = 1_000_000
# Each number, with its least and its most.
_WHOLE = {
    "num_beams": (1, MAX_BEAM_SIZE),
    "max_length": (3, _MOST),
    "max_new_tokens": (2, _MOST),
    "min_length": (0, _MOST),
    "min_new_tokens": (0, _MOST),
    "no_repeat_ngram_size": (0, 1024),
    "top_k": (0, _MOST),
}
_REAL = {"length_penalty": (0, 100), "temperature": (0, 100), "top_p": (1e-9, 1)}
_IDS = ("decoder_start_token_id", "eos_token_id", "forced_bos_token_id", "forced_eos_token_id")
# Settings that change the output, each with the value that leaves it alone.
_UNSUPPORTED: dict[str, Any] = {
    **dict.fromkeys(["repetition_penalty", "encoder_repetition_penalty", "guidance_scale"], 1),
    **dict.fromkeys(["num_beam_groups", "num_return_sequences"], 1),
    **dict.fromkeys(["encoder_no_repeat_ngram_size", "diversity_penalty", "penalty_alpha"], 0),
    **dict.fromkeys(["begin_suppress_tokens", "forced_decoder_ids", "force_words_ids"], []),  # noqa: RUF024
    **dict.fromkeys(["sequence_bias", "exponential_decay_length_penalty", "constraints"]),
    **dict.fromkeys(["stop_strings", "max_time", "dola_layers", "watermarking_config"]),
    "token_healing": False,
}
_UNSUPPORTED_IN_SAMPLING = {
    "num_beams": 1,
    "typical_p": 1,
    **dict.fromkeys(["min_p", "top_h", "epsilon_cutoff", "eta_cutoff"], 0),
}


def read_generation(checkpoint: Checkpoint, vocab_size: int, translates: bool) -> dict[str, Any]:
    """The manifest's `generation`, in the checkpoint's own ids."""
    given = checkpoint.generation()

    def refuse(name: str) -> InputError:
        return InputError(
            f"{checkpoint.name} generates with {name}={given[name]!r:.60}, which is not supported: "
            "to do without it, import a folder whose generation_config.json leaves it out"
        )

    def within(name: str, value: Any, least: float, most: float, kind: Any = int) -> Any:
        if not isinstance(value, kind) or not least <= value <= most:
            raise refuse(name)
        return value

    def one_id(name: str, value: Any) -> int:
        is_wrapped = isinstance(value, list) and len(value) == 1
        return int(within(name, value[0] if is_wrapped else value, 0, vocab_size - 1))

    samples = bool(given.get("do_sample"))
    neutral = _UNSUPPORTED | (_UNSUPPORTED_IN_SAMPLING if samples else {})
    for name, value in (neutral | ({"do_sample": False} if translates else {})).items():
        if given.get(name, value) != value:
            raise refuse(name)
    if given.get("early_stopping", False) not in (False, True, "never"):
        raise refuse("early_stopping")

    own: dict[str, Any] = {"length_penalty": 1.0}
    own |= {n: within(n, given[n], *_WHOLE[n]) for n in _WHOLE if n in given}
    own |= {n: float(within(n, given[n], *_REAL[n], int | float)) for n in _REAL if n in given}
    own |= {name: one_id(name, given[name]) for name in _IDS if name in given}
    own |= {name: given[name] for name in ("early_stopping", "renormalize_logits") if name in given}
    for name, default in {"temperature": 1.0, "top_k": 50, "top_p": 1.0}.items():
        value = own.pop(name, default)
        own |= {name: value} if samples else {}
    banned: set[int] = set()
    for name in ("bad_words_ids", "suppress_tokens"):
        if not isinstance(words := given.get(name, []), list):
            raise refuse(name)
        banned |= {one_id(name, word) for word in words}
        if name == "bad_words_ids":  # transformers never takes the end for a bad word
            banned.discard(own.get("eos_token_id", -1))
    if own.get("forced_eos_token_id") not in (None, own.get("eos_token_id")):
        raise refuse("forced_eos_token_id")
    return own | ({"suppress_tokens": sorted(banned)} if banned else {})


def with_ids(generation: dict[str, Any], ids: Mapping[int, int]) -> dict[str, Any]:
    """The same settings for a vocabulary in another order."""
    moved: dict[str, Any] = {name: ids[generation[name]] for name in _IDS if name in generation}
    if "suppress_tokens" in generation:
        moved["suppress_tokens"] = [ids[row] for row in generation["suppress_tokens"] if row in ids]
    return generation | moved
