"""The sizes, rates and variants that a user gives to `train`, and what follows from them."""

import inspect
import json
from dataclasses import replace
from numbers import Real
from typing import Any

from tf_transformer import models
from tf_transformer.base import VARIANTS, describe_plainly
from tf_transformer.errors import InputError
from tf_transformer.export.manifest import MAX_SOURCE_TOKENS
from tf_transformer.positions import Learned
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


_OF_TRANSFORMER = ("score", "position", "attention", "norm_first")
_OF_RECURRENT = ("cell", "attention", "score")


def with_model_options(recipe: Recipe, choices: dict[str, Any]) -> Recipe:
    """`recipe` with these keywords. What cannot work is refused before any corpus is read."""
    if not choices:
        return recipe
    recurrent = "cell" in choices
    known = _OF_RECURRENT if recurrent else _OF_TRANSFORMER
    model_options: dict[str, Any] = {}
    try:
        for keyword, choice in sorted(choices.items()):
            if keyword not in known:
                kind = "a recurrent model" if recurrent else "a Transformer"
                raise ValueError(f"{kind} is trained with {', '.join(known)}, not {keyword}")
            model_options |= _arguments(keyword, choice, recurrent)
        recipe = replace(recipe, model_options=json.loads(json.dumps(model_options)))
        trial = getattr(models, recipe.architecture)(
            **replace(recipe, num_layers=1).model_arguments(8)
        )
    except ValueError as error:
        raise InputError(str(error)) from None
    except TypeError:
        raise InputError(
            "a run stores its model options: register your own class with "
            "keras.saving.register_keras_serializable, and give it a get_config of plain data"
        ) from None
    position = trial.source_embedding.position
    if isinstance(position, Learned) and position.max_length < MAX_SOURCE_TOKENS:
        raise InputError(f"a translator needs a max_length of at least {MAX_SOURCE_TOKENS}")
    return recipe


def _arguments(keyword: str, choice: Any, recurrent: bool) -> dict[str, Any]:
    if isinstance(choice, str) and ":" in choice:
        name, _, text = choice.partition(":")
        if recurrent and (keyword, name) == ("attention", "luong-local"):
            return {keyword: name, **_settings(text, name, ["window"])}
        if name not in VARIANTS.get(keyword, ()):
            raise ValueError(f"there is no {keyword} {name!r} that takes settings")
        variant = VARIANTS[keyword][name]
        own = vars(variant).get("__init__", lambda: None)
        names = [
            name for name in inspect.signature(own).parameters if name not in ("self", "kwargs")
        ]
        choice = variant(**_settings(text, name, names))
    return {keyword: None if choice == "none" else describe_plainly(choice)}


def _settings(text: str, owner: str, names: list[str]) -> dict[str, Any]:
    """Reads `window=8,rounds=2`."""
    settings = {}
    for name, _, value in (part.partition("=") for part in text.split(",")):
        if name not in names:
            raise ValueError(f"{owner} has {', '.join(names) or 'no settings'}, not {name!r}")
        try:
            settings[name] = int(value) if value.isdecimal() else float(value)
        except ValueError:
            raise ValueError(f"{name} needs a number, as in {owner}:{name}=8") from None
    return settings
