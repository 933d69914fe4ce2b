"""The recurrent translators that the Transformer replaced.

Without attention: Cho et al. 2014. With it: Bahdanau et al. 2015, and Luong et al. 2015.
"""

from typing import Any

import keras
from keras import ops

from tf_transformer.attention import MultiHeadAttention
from tf_transformer.base import Choice, Tensor, describe, require_positive
from tf_transformer.dense import Dense
from tf_transformer.layers.dropout import Dropout
from tf_transformer.models.encoder_decoder import EncoderDecoder
from tf_transformer.models.recurrent.decoder_cell import DecoderCell
from tf_transformer.models.recurrent.luong_window import LuongWindow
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
        **kwargs: Any,
    ) -> None:
        super().__init__(
            d_model, input_vocab_size, target_vocab_size, tie_embeddings, None, **kwargs
        )
        _require_known(units, cell, attention, score)
        self.store_config(units=units, dropout_rate=dropout_rate, cell=cell, window=window)
        self.store_config(attention=attention, score=describe(score))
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

    def build_between(self, d_model: int) -> None:
        self.encoder.build((None, None, d_model))
        self.bridge.build((None, self.units))
        self.decoder.build((None, None, d_model))
        self.readout.build((None, self.units * (1 + self.has_cross_attention)))

    def call(
        self, inputs: Any, return_attention_scores: bool = False, training: bool | None = None
    ) -> Any:
        source_ids, target_ids = self.unpack(inputs)
        if return_attention_scores and not self.has_cross_attention:
            raise ValueError("a Recurrent model with attention=None has no weights to return")
        memory, first = self._encode(source_ids, training)
        cell = self.decoder.cell
        x = self.dropout(self.target_embedding(target_ids), training=training)
        outputs = self.decoder(x, initial_state=cell.with_memory(first, memory))
        logits = self.logits(self.dropout(self._read_out(outputs, memory), training=training))
        if not return_attention_scores:
            return logits
        asking = outputs[..., : self.units]  # (batch, target, units)
        if cell.attends_first:
            asking = ops.concatenate([ops.expand_dims(first[0], 1), asking[:, :-1]], axis=1)
        _, weights = cell.gather(asking, memory)
        return logits, {"cross": self.over_source(ops.expand_dims(weights, 1))}

    def start(self, source_ids: Tensor) -> State:
        """Encodes `(batch, source)` once. This and `step` are all that a search needs."""
        return State(*self._encode(source_ids, training=False))

    def step(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        """Reads one more token `(rows,)` and returns the next one's logits `(rows, vocabulary)`."""
        (memory, states), cell = state, self.decoder.cell
        states = [ops.reshape(part, (-1, self.units)) for part in states]  # a graph forgets widths
        token = ops.squeeze(self.target_embedding(ops.expand_dims(tokens, 1)), 1)
        output, new = cell(token, cell.with_memory(states, memory))
        return self.logits(self._read_out(output, memory)), State(memory, list(new[: len(states)]))

    def _encode(self, source_ids: Tensor, training: bool | None) -> tuple[Any, list[Tensor]]:
        """What attention will read of the source, and the decoder's first states."""
        (x, real), attention = self.embed_source(source_ids), self.decoder.cell.attention
        x = self.dropout(x, training=training)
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
