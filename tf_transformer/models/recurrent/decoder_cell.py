"""One step of a recurrent decoder, and what it gathers from the source."""

from typing import Any

import keras
from keras import ops

from tf_transformer.attention import KeyValueCache, MultiHeadAttention
from tf_transformer.base import Layer, Shape, Tensor


class DecoderCell(Layer):
    """A GRU or LSTM cell, for `keras.layers.RNN`. It gives its new state s.

    With `attends_first` it reads what the old s gathers, c, beside the token, and gives [s; c].
    An RNN hands a cell nothing but states, so the source's keys, values and mask then come last
    among them.
    """

    def __init__(
        self,
        cell: keras.layers.Layer,
        attention: MultiHeadAttention | None,
        attends_first: bool,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.cell, self.attention, self.attends_first = cell, attention, attends_first
        self.units = cell.units
        self.state_size = keras.tree.flatten(cell.state_size)
        self.output_size = self.units * (1 + attends_first)

    def build(self, token_shape: Shape) -> None:
        self.cell.build((None, token_shape[-1] + self.units * self.attends_first))
        if self.attention is not None:
            self.attention.build((None, None, self.units))

    def call(self, token: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        if not self.attends_first:
            return self.cell(token, list(states))
        *own, keys, values, mask = states
        gathered, _ = self.gather(own[0], KeyValueCache(keys, values, ops.cast(mask, "bool")))
        state, own = self.cell(ops.concatenate([token, gathered], axis=-1), own)
        return ops.concatenate([state, gathered], axis=-1), [*own, keys, values, mask]

    def with_memory(self, states: list[Tensor], memory: Any) -> list[Tensor]:
        """The states that `call` takes."""
        if not self.attends_first:
            return states
        return [*states, memory.keys, memory.values, ops.cast(memory.mask, self.compute_dtype)]

    def gather(self, states: Tensor, memory: KeyValueCache) -> tuple[Tensor, Tensor]:
        """What the states `(..., units)` take from the source, and their weights."""
        assert self.attention is not None
        # The beams of one source ask as one longer query, so its keys are never copied.
        queries = ops.reshape(states, (ops.shape(memory.mask)[0], -1, self.units))
        gathered, weights, _ = self.attention(
            queries, None, cache=memory, return_attention_scores=True
        )
        return ops.reshape(gathered, ops.shape(states)), weights
