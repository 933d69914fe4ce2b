"""A bundle is a Keras model with its tokeniser and its manifest. Its weights have stored names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from tf_transformer import models
from tf_transformer.errors import InputError
from tf_transformer.export.manifest import Manifest


@dataclass(frozen=True)
class Bundle:
    """All that a task needs to go from text to results."""

    model: Any
    tokenizer: Any  # a `BaseTokenizer`, of the kind that the manifest names
    manifest: Manifest
    target_tokenizer: Any = None  # of a translator whose languages have one each

    @property
    def keras_model(self) -> keras.Model:
        """A user's own design is in `model` behind an adapter."""
        return getattr(self.model, "keras_model", self.model)

    @property
    def output_tokenizer(self) -> Any:
        """The tokeniser of what the model generates."""
        return self.target_tokenizer or self.tokenizer


def model_class(manifest: Manifest) -> Any:
    """The class that a manifest names."""
    if manifest.architecture is None:
        raise InputError(
            "the SavedModel of a model of your own design holds its graph alone: for the Keras "
            "model, load its .keras file and use Translator.from_model"
        )
    if manifest.architecture not in models.__all__:
        raise InputError(f"there is no model {manifest.architecture!r}: upgrade the package")
    return getattr(models, manifest.architecture)


def create_model(manifest: Manifest) -> Any:
    """A new model with random weights, as a manifest describes it."""
    return model_class(manifest)(**manifest.model)


# The names under which weights are stored. They are part of the file formats.


def named_weights(model: keras.Model) -> dict[str, keras.Variable]:
    """Each weight by a name such as `encoder-block_0-self_attention-query-kernel`."""
    # The path starts with the model's own name, which differs from one instance to the next.
    return {"-".join(weight.path.split("/")[1:]): weight for weight in model.weights}


def named_arrays(model: keras.Model) -> dict[str, np.ndarray]:
    """A copy of each weight, by its name."""
    return {name: weight.numpy() for name, weight in named_weights(model).items()}


def load_weights(model: keras.Model, read: Callable[[str], np.ndarray]) -> None:
    """Sets each weight to what `read` gives for its name."""
    for name, weight in named_weights(model).items():
        weight.assign(read(name))


def seed_states(model: keras.Model) -> list[keras.Variable]:
    """The variables from which dropout and other layers draw."""
    return [variable for variable in model.variables if "seed_generator" in variable.path]
