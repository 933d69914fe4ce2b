"""Reformer (Kitaev et al. 2020): a language model for long inputs in little memory."""

from typing import Any

import keras

from tf_transformer.base import Choice, require_positive
from tf_transformer.models.decoder_only import DecoderOnly
from tf_transformer.models.reformer.reversible import ReversibleEncoder


@keras.saving.register_keras_serializable("tf_transformer")
class Reformer(DecoderOnly):
    """A `DecoderOnly` with LSH attention, reversible layers and chunked feed-forward.

    Args:
        chunks: The feed-forward layers take the positions in this many parts, one at a time.
        recompute: With `training=True` on TensorFlow, keeps no layer's activations, and rebuilds
            them for the gradient. False gives the same gradients sooner, in more memory.
        The others are those of `DecoderOnly`. `norm_first` is always True.

    >>> import keras
    >>> from tf_transformer.models import Reformer
    >>> model = Reformer(vocab_size=50, num_layers=2, d_model=16, num_heads=2, dff=32)
    >>> tuple(model(keras.ops.array([[7, 8, 9]])).shape)
    (1, 3, 50)
    """

    def __init__(
        self,
        vocab_size: int,
        *,
        chunks: int = 4,
        recompute: bool = True,
        attention: Choice = "lsh",
        **options: Any,
    ) -> None:
        require_positive(chunks=chunks)
        if not options.setdefault("norm_first", True):
            raise ValueError("a norm after the sum could not be undone: leave norm_first=True")
        super().__init__(vocab_size, attention=attention, **options)
        self.decoder.chunks, self.decoder.recompute = chunks, recompute

    def create_stack(self, **arguments: Any) -> ReversibleEncoder:
        return ReversibleEncoder(**arguments)

    def get_config(self) -> dict[str, Any]:
        own = {"chunks": self.decoder.chunks, "recompute": self.decoder.recompute}
        return super().get_config() | own
