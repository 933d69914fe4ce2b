"""Objectives by name, as in `mlm:whole_words=true+sop`."""

import operator
from dataclasses import fields
from functools import reduce
from typing import Any

from tf_transformer import objectives
from tf_transformer.objectives.objective import Objective, Tokens

OBJECTIVES: dict[str, Any] = {
    kind.name: kind
    for kind in (
        objectives.LanguageModel,
        objectives.MaskedLM,
        objectives.PermutationLM,
        objectives.Denoising,
        objectives.SpanCorruption,
        objectives.ReplacedTokens,
        objectives.NextSentence,
        objectives.SentenceOrder,
        objectives.SpanContrast,
    )
}
_TRUTHS = {"true": True, "false": False}


def parse_objective(text: str, tokens: Tokens) -> Objective:
    """Raises ValueError, with the reason, for what is not one."""
    return reduce(operator.add, (_one(part.strip(), tokens) for part in text.split("+")))


def _one(text: str, tokens: Tokens) -> Objective:
    name, _, given = text.partition(":")
    if name not in OBJECTIVES:
        raise ValueError(f"there is no objective {name!r}: choose {', '.join(OBJECTIVES)}")
    types: dict[str, Any] = {each.name: each.type for each in fields(OBJECTIVES[name])[1:]}
    settings = {}
    for key, _, value in (part.partition("=") for part in given.split(",") if part):
        if key not in types:
            raise ValueError(f"{name} has {', '.join(types) or 'no settings'}, not {key!r}")
        try:
            is_flag = types[key] is bool
            settings[key] = _TRUTHS[value.lower() or "true"] if is_flag else types[key](value)
        except (KeyError, ValueError):
            wanted = {bool: "true or false", int: "a whole number"}.get(types[key], "a number")
            raise ValueError(f"{key} must be {wanted}, not {value!r}") from None
    return OBJECTIVES[name](tokens, **settings)
