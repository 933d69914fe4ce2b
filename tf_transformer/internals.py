"""The private parts of Keras and TensorFlow that the package needs, since nothing public does this.

`tests/test_internals.py` fails when a release changes one of them. The server's one such part, a
subclass of uvicorn's protocol, is in `serving/connections.py`, and that test covers it too. It also
covers `serving/protos.py`, which imports TensorFlow's protocol buffers without TensorFlow, and
the methods that the optimisers in `training/` override.
"""

import hashlib
from typing import Any

import keras
from keras.src.backend.common.masking import set_keras_mask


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


class BuiltModel(keras.Model):
    """A model that is built before `fit`, which then need not try a batch on it.

    Keras 3.15 would average a nested batch over the workers for that, and fail (its issue 20585).
    """

    def _maybe_symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        """There is nothing left to build."""


def with_mask(x: Any, mask: Any) -> Any:
    """The tensor, with a Keras mask: a loss leaves out the positions where that is False."""
    set_keras_mask(x, mask)  # JAX's tracers take no attribute
    return x


def merge_byte_pairs(tokenizer: Any, letters: Any) -> Any:
    """KerasHub's public way remembers every word for ever, which a server cannot afford."""
    merge = getattr(tokenizer, "_bpe_merge_tf", None) or tokenizer._bpe_merge  # its older name
    return merge(letters)


def sentencepiece_ops(model: bytes, out_type: str = "int32", name: str | None = None) -> Any:
    """tensorflow-text's tokeniser, which goes on working after `tf.random.set_seed`.

    Before release 2.22 the model belongs to a cached kernel, and setting a seed empties that cache.
    """
    import tensorflow as tf
    import tensorflow_text
    from tensorflow_text.python.ops.sentencepiece_tokenizer import gen_sentencepiece_tokenizer

    ops = tensorflow_text.SentencepieceTokenizer(model, tf.as_dtype(out_type), name=name)
    if tensorflow_text.__version__.startswith(("2.20.", "2.21.")):
        ops._model_resource._resource_handle = gen_sentencepiece_tokenizer.sentencepiece_op(
            model=model, shared_name=hashlib.sha256(model).hexdigest()
        )
    return ops


def unfold_uniform_constants(converter: Any) -> None:
    """Has LiteRT's converter write a large constant of one value as a FILL op."""
    converter._experimental_unfold_large_splat_constant = True


def converter_error() -> type[Exception]:
    """What LiteRT's converter raises for an op that it lacks."""
    from tensorflow.lite.python.convert_phase import ConverterError

    return ConverterError


def xla_ops() -> Any:
    """XLA's own ops, such as `dot_general`. LiteRT has `dynamic_update_slice` too."""
    from tensorflow.compiler.tf2xla.python import xla

    return xla


def is_compiled_by_xla() -> bool:
    """Whether XLA will compile the ops that are being made now."""
    if keras.backend.backend() != "tensorflow":
        return keras.backend.backend() == "jax"
    import tensorflow as tf

    return tf.__internal__.get_enclosing_xla_context() is not None
