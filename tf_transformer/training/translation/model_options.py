"""From `train`'s choice of score, position, attention or cell to a model's stored arguments."""

import inspect
import json
from dataclasses import replace
from typing import Any

from tf_transformer import models
from tf_transformer.base import VARIANTS, describe_plainly
from tf_transformer.errors import InputError
from tf_transformer.export.manifest import MAX_SOURCE_TOKENS
from tf_transformer.positions import Learned
from tf_transformer.training.recipes import Recipe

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
