"""The private parts of Keras and TensorFlow that the layers need, since nothing public does this.

`tests/test_internals.py` fails when a release changes one of them.
"""

from typing import Any

import keras


def sublayers(layer: keras.Layer) -> list[Any]:
    """The layers directly inside a layer. Only a model lists them in public."""
    return layer._flatten_layers(include_self=False, recursive=False)


class AfterBuild(keras.Layer):
    """A layer that is told when it has been built, whether by a call or by `build`."""

    def after_build(self) -> None:
        """Is called once the layer has its weights."""

    def _post_build(self) -> None:
        super()._post_build()
        self.after_build()


def is_compiled_by_xla() -> bool:
    """Whether XLA will compile the ops that are being made now."""
    if keras.backend.backend() != "tensorflow":
        return keras.backend.backend() == "jax"
    import tensorflow as tf

    return tf.__internal__.get_enclosing_xla_context() is not None
