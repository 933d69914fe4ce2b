"""The names under which weights are stored. They are part of the file formats."""

from collections.abc import Callable

import keras
import numpy as np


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
