"""The sizes and rates that a user gives to `train`, and what follows from them."""

from dataclasses import replace
from numbers import Real
from typing import Any

from tf_transformer.errors import InputError
from tf_transformer.training.recipes import Recipe, require_size

_LIMITS = {
    "num_layers": (1, 96),
    "num_decoder_layers": (1, 96),
    "d_model": (2, 8192),
    "num_heads": (1, 128),
    "dff": (1, 65_536),
    "vocab_size": (270, 500_000),
    "batch_tokens": (16, 1_000_000),
    "lora_rank": (0, 1024),
}
SHAPE = ("num_layers", "num_decoder_layers", "d_model", "num_heads", "dff", "vocab_size")


def require_sizes(given: dict[str, Any]) -> None:
    """Refuses a value that is out of range."""
    for name, value in given.items():
        if name in _LIMITS:
            require_size(name, value, *_LIMITS[name])
        elif not isinstance(value, Real) or not 0 <= float(value) < 1:
            raise InputError(f"{name} must be from 0 to under 1, not {value!r}")
    if given.get("rehearsal", 0) > 0.95:
        raise InputError("rehearsal must be at most 0.95")
    if given.get("learning_rate") == 0:
        raise InputError("learning_rate must be above 0")


def with_sizes(recipe: Recipe, given: dict[str, Any]) -> Recipe:
    """`recipe` with these values. Heads, feed-forward size and rate follow the width."""
    width = given.get("d_model", recipe.d_model)
    growth = width / recipe.d_model
    most_heads = max(1, round(recipe.num_heads * growth))
    following: dict[str, Any] = {
        "num_heads": next(heads for heads in range(most_heads, 0, -1) if width % heads == 0),
        "dff": round(recipe.dff * growth),
        "learning_rate": recipe.learning_rate / max(1, growth) ** 0.5,
    }
    recipe = replace(recipe, **following | given)
    if recipe.d_model % recipe.num_heads:
        raise InputError(f"d_model={width} must be a multiple of num_heads={recipe.num_heads}")
    if "batch_tokens" in given:  # which are those of a whole step
        recipe = replace(recipe, batch_tokens=recipe.batch_tokens // recipe.batches_per_step)
    return recipe
