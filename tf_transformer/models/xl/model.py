"""Transformer-XL (Dai et al. 2019): a language model with a memory."""

from typing import Any

import keras
from keras import ops

from tf_transformer.base import Choice, Tensor, require_positive
from tf_transformer.models.decoder_only import DecoderOnly
from tf_transformer.models.xl.memory import in_segments, with_memory


@keras.saving.register_keras_serializable("tf_transformer")
class TransformerXL(DecoderOnly):
    """A `DecoderOnly` that cuts its input into segments, each of which attends to the last one.

    So the cost grows with the length and not with its square, and each layer looks one segment
    further back. Gradients stay within a segment.

    Args:
        segment_length: The tokens in a segment.
        position: One that acts inside attention, such as `"xl"`, `"rotary"` or `"t5"`.
        The others are those of `DecoderOnly`.

    >>> from keras import ops
    >>> from tf_transformer.models import TransformerXL
    >>> model = TransformerXL(50, segment_length=2, num_layers=2, d_model=16, num_heads=2, dff=32)
    >>> _, memory = model.read(ops.array([[7, 8]]))
    >>> logits, memory = model.read(ops.array([[9, 10]]), memory)
    >>> bool(ops.max(ops.abs(logits - model(ops.array([[7, 8, 9, 10]]))[:, 2:])) < 1e-4)
    True
    """

    def __init__(
        self, vocab_size: int, *, segment_length: int = 64, position: Choice = "xl", **options: Any
    ) -> None:
        require_positive(segment_length=segment_length)
        super().__init__(vocab_size, position=position, **options)
        if self.embedding.position.overrides("add_to_embeddings"):
            raise ValueError("a memory needs relative positions, such as 'xl'")
        self.store_config(segment_length=segment_length)

    def read(
        self, ids: Tensor, memory: Tensor = None, keep: int | None = None
    ) -> tuple[Tensor, Tensor]:
        """The logits of one segment `(batch, length)`, without padding, and the next memory.

        A memory is `(batch, layers, tokens, d_model)`. It holds the last `keep` tokens, by default
        a segment. In evaluation it can be longer than it was in training.
        """
        keep = self.segment_length if keep is None else keep
        require_positive(keep=keep)
        x = self.embedding(ids)
        if memory is None:
            memory = ops.stack([x[:, :0]] * self.decoder.num_layers, axis=1)
        inputs = []

        def recall(layer: int, states: Tensor) -> Tensor:
            inputs.append(states)
            return memory[:, layer]

        remembered = ops.ones_like(memory[:, 0, :, 0], "bool")
        x = with_memory(self.decoder, x, ops.ones_like(ids, "bool"), recall, remembered, False)
        longer = ops.concatenate([memory, ops.stack(inputs, axis=1)], axis=2)
        return self.embedding.logits(x), ops.stop_gradient(longer[:, :, -keep:])

    def hidden_states(self, ids: Tensor, scores: bool = False, training: bool | None = None) -> Any:
        if scores:  # the same outputs, by way of the whole matrix
            return super().hidden_states(ids, scores, training)
        mask = self.embedding.compute_mask(ids)
        return in_segments(self.decoder, self.segment_length, self.embedding(ids), mask, training)

    def visible_past(self, mask: Tensor, cache: Any = None) -> Tensor:
        real = mask if cache is None else ops.concatenate([cache[0].mask, mask], axis=1)
        segments = (ops.cumsum(ops.cast(real, "int32"), axis=1) - 1) // self.segment_length
        of_queries = segments[:, ops.shape(real)[1] - ops.shape(mask)[1] :]
        return ops.expand_dims(segments, 1) >= ops.expand_dims(of_queries, 2) - 1
