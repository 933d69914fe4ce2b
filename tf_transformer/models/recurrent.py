"""The recurrent translators that the Transformer replaced.

Without attention: Cho et al. 2014. With it: Bahdanau et al. 2015, and Luong et al. 2015.
"""

from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

from tf_transformer.attention import Full, KeyValueCache, MultiHeadAttention, Score, Visibility
from tf_transformer.base import Choice, Layer, Shape, Tensor, require_positive
from tf_transformer.interception import interceptable
from tf_transformer.models.sides import EncoderDecoder, Side, read_sides, with_prefix
from tf_transformer.positions import Position
from tf_transformer.primitives import Dense, Dropout
from tf_transformer.search import State

CELLS = {
    "gru": (keras.layers.GRU, keras.layers.GRUCell),
    "lstm": (keras.layers.LSTM, keras.layers.LSTMCell),
}
_SCORE_OF = {None: None, "bahdanau": "additive", "luong": "general", "luong-local": "general"}


@keras.saving.register_keras_serializable("tf_transformer")
class Recurrent(EncoderDecoder):
    """A bidirectional encoder and a decoder of one layer each. It is called as `Transformer` is.

    The decoder's state s starts from the encoder's last states. With y the embedding of the token
    it reads and c what it gathers from the source, the logits come from tanh(W [s; c]).

    | attention | a step |
    | --- | --- |
    | None | s ← cell(y, s), and there is no c |
    | "bahdanau" | c ← attend(s), then s ← cell([y; c], s) |
    | "luong" | s ← cell(y, s), then c ← attend(s); this is the form without input feeding |
    | "luong-local" | the same, within `window` tokens of a position that s predicts |

    Args:
        d_model: The embeddings' width.
        units: The width of the decoder's state. Each direction of the encoder has half.
        cell: `"gru"` or `"lstm"`.
        score: By default the paper's: `"additive"` for Bahdanau, and `"general"` for Luong.
        The others are those of `Transformer`. Attention weights come as `{"cross": ...}`.

    >>> from keras import ops
    >>> from tf_transformer.models import Recurrent
    >>> model = Recurrent(8, 16, input_vocab_size=50, target_vocab_size=60, attention="luong")
    >>> tuple(model((ops.array([[7, 8, 9, 0]]), ops.array([[2, 5, 6]]))).shape)
    (1, 3, 60)
    """

    def __init__(
        self,
        d_model: int = 128,
        units: int = 256,
        input_vocab_size: int | None = None,
        target_vocab_size: int | None = None,
        dropout_rate: float = 0.1,
        *,
        cell: str = "gru",
        attention: str | None = "bahdanau",
        score: Choice = None,
        window: int = 10,
        tie_embeddings: bool = False,
        pad_id: int = 0,
        source_prefix: Sequence[int] = (),
        use_bias: bool = True,
        scale_embeddings: bool = True,
        embedding_norm: bool = False,
        output_bias: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        source_prefix = tuple(source_prefix)
        self.keep_arguments(locals())
        self.d_model, self.units, self.pad_id = d_model, units, pad_id
        self.source_prefix, self.target_prefix = source_prefix, ()
        self.create_embeddings(position=None)
        _require_known(units, cell, attention, score)
        self.has_cross_attention = attention is not None
        layer_class, cell_class = CELLS[cell]
        # XLA cannot compile cuDNN's kernel.
        reader = layer_class(
            units // 2,
            return_sequences=True,
            return_state=True,
            use_cudnn=False,
            **self.named(cell),
        )
        self.encoder = keras.layers.Bidirectional(reader, **self.named("encoder"))
        for copy in (self.encoder.forward_layer, self.encoder.backward_layer):
            copy.supports_jit = True  # on a GPU, Keras makes the copies as if they used cuDNN
        self.bridge = Dense(units, "tanh", **self.named("bridge"))
        cross_attention = None
        if attention is not None:
            cross_attention = MultiHeadAttention(
                num_heads=1,
                d_model=units,
                score=score or _SCORE_OF[attention],
                attention=LuongWindow(window) if attention == "luong-local" else "full",
                **self.named("cross_attention"),
            )
        own_cell = cell_class(units, **self.named(cell))
        step = DecoderCell(own_cell, cross_attention, attention == "bahdanau", **self.named("step"))
        self.decoder = keras.layers.RNN(step, return_sequences=True, **self.named("decoder"))
        self.readout = Dense(d_model, "tanh", **self.named("readout"))
        self.dropout = Dropout(dropout_rate, **self.named("dropout"))
        self.build(((None, None), (None, None)))  # no weight's shape depends on the input

    def build_encoder_and_decoder(self, d_model: int) -> None:
        self.encoder.build((None, None, d_model))
        self.bridge.build((None, self.units))
        self.decoder.build((None, None, d_model))
        self.readout.build((None, 2 * self.units if self.has_cross_attention else self.units))

    @interceptable
    def call(
        self,
        inputs: Any,
        return_attention_scores: bool = False,
        training: bool | None = None,
        return_hidden_states: bool = False,
    ) -> Any:
        source, target = read_sides(self, inputs)
        if return_attention_scores and not self.has_cross_attention:
            raise ValueError("a Recurrent model with attention=None has no weights to return")
        memory, first = self._encode(source, training)
        cell = self.decoder.cell
        x = self.dropout(self.target_embedding(target.ids), training=training)
        outputs = self.decoder(x, initial_state=cell.with_memory(first, memory))
        x = self.dropout(self._read_out(outputs, memory), training=training)
        logits = x if return_hidden_states else self.logits(x)
        if not return_attention_scores:
            return logits
        asking = outputs[..., : self.units]  # (batch, target, units)
        if cell.attends_first:
            asking = ops.concatenate([ops.expand_dims(first[0], 1), asking[:, :-1]], axis=1)
        _, weights = cell.gather(asking, memory)
        return logits, {"cross": target.weights_over(source, ops.expand_dims(weights, 1))}

    def start(self, source_ids: Tensor) -> State:
        """Encodes `(batch, source)` once. This and `step` are all that a search needs."""
        return State(*self._encode(with_prefix(self.source_prefix, source_ids), training=False))

    def step(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        """Reads one more token `(rows,)` and returns the next one's logits `(rows, vocabulary)`."""
        (memory, states), cell = state, self.decoder.cell
        states = [ops.reshape(part, (-1, self.units)) for part in states]  # a graph forgets widths
        token = ops.squeeze(self.target_embedding(ops.expand_dims(tokens, 1)), 1)
        output, new = cell(token, cell.with_memory(states, memory))
        return self.logits(self._read_out(output, memory)), State(memory, list(new[: len(states)]))

    def _encode(self, source: Side, training: bool | None) -> tuple[Any, list[Tensor]]:
        """What attention will read of the source, and the decoder's first states."""
        real, attention = (
            self.source_embedding.compute_mask(source.ids),
            self.decoder.cell.attention,
        )
        x = self.dropout(self.source_embedding(source.ids), training=training)
        context, *last = self.encoder(x, mask=real)  # (batch, source, units)
        first = self.bridge(ops.concatenate([last[0], last[len(last) // 2]], axis=1))
        states = [first] + [ops.zeros_like(first)] * (len(last) // 2 - 1)  # an LSTM has a second
        return () if attention is None else attention.context_cache(context, real), states

    def _read_out(self, outputs: Tensor, memory: Any) -> Tensor:
        cell = self.decoder.cell
        if self.has_cross_attention and not cell.attends_first:
            outputs = ops.concatenate([outputs, cell.gather(outputs, memory)[0]], axis=-1)
        return self.readout(outputs)


def _require_known(units: int, cell: str, attention: Any, score: Choice) -> None:
    require_positive(units=units)
    if units % 2:
        raise ValueError(f"units must be even, to split between two directions, not {units}")
    if cell not in CELLS:
        raise ValueError(f"cell must be 'gru' or 'lstm', not {cell!r}")
    if not isinstance(attention, str | None) or attention not in _SCORE_OF:
        names = ", ".join(map(repr, _SCORE_OF))
        raise ValueError(f"a recurrent model's attention must be {names}, not {attention!r}")
    if score is not None and attention is None:
        raise ValueError("a recurrent model without attention has no use for a score")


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
        self.output_size = 2 * self.units if attends_first else self.units

    def build(self, token_shape: Shape) -> None:
        gathered = self.units if self.attends_first else 0
        self.cell.build((None, token_shape[-1] + gathered))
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


@keras.saving.register_keras_serializable("tf_transformer")
class LuongWindow(Full):
    """Local attention (Luong et al. 2015, section 3.2), in a source of S tokens.

    The query predicts a centre p = S · sigmoid(vᵀ tanh(W q)).

    The softmax runs over the keys s with |s − p| ≤ D, the `window`. Each weight is then
    multiplied by exp(−(s − p)² / 2σ²), with σ = D / 2, which is what trains the prediction.
    """

    def __init__(self, window: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_positive(window=window)
        self.window = window

    def build(self, shape: Shape) -> None:
        width = shape[3]
        self.matrix = self.add_weight((width, width), "glorot_uniform", name="matrix")
        self.vector = self.add_weight((width,), "zeros", name="vector")

    def attend(
        self,
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
        visibility: Visibility,
        score: Score,
        position: Position,
        dropout: Callable[[Tensor], Tensor],
    ) -> tuple[Tensor, Tensor]:
        hidden = ops.tanh(ops.matmul(queries, self.matrix))
        share = ops.cast(ops.sigmoid(ops.sum(hidden * self.vector, -1, keepdims=True)), "float32")
        lengths = ops.sum(ops.cast(visibility.keys, "float32"), axis=1)
        centres = ops.expand_dims(lengths, (1, 2, 3)) * share  # (batch, heads, queries, 1)
        apart = ops.cast(ops.arange(ops.shape(keys)[2], dtype="int32"), "float32") - centres
        bell = ops.cast(ops.exp(-2 * (apart / self.window) ** 2), values.dtype)
        visibility = visibility.narrowed(ops.abs(apart) <= self.window)
        output, weights = super().attend(
            queries, keys, values, visibility, score, position, lambda w: dropout(w * bell)
        )
        return output, weights * bell

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"window": self.window}
