"""The decoder-only Transformer, as in GPT (Radford et al. 2018 and 2019)."""

from typing import Any

import keras
from keras import ops

from tf_transformer.base import Choice, Model, Outputs, Tensor
from tf_transformer.layers import Encoder, PositionalEmbedding
from tf_transformer.layers.stacks import STACK_OPTIONS
from tf_transformer.search import State


@keras.saving.register_keras_serializable("tf_transformer")
class DecoderOnly(Model):
    """A decoder-only language model, as GPT is: it scores the token after each one.

    With no source to attend to, its blocks are those of an `Encoder` under a causal mask.

    Args:
        vocab_size: The largest id plus one. The embedding is the output layer too.
        position, pad_id: As in `PositionalEmbedding`.
        scale_embeddings: Its `scaled`.
        The others are those of `Encoder`.

    Call arguments:
        ids: `(batch, length)`, with any padding at the end.
        return_attention_scores: Also returns `(batch, layers, heads, length, length)`.

    >>> from keras import ops
    >>> from tf_transformer.models import DecoderOnly
    >>> model = DecoderOnly(vocab_size=50, num_layers=2, d_model=16, num_heads=2, dff=32)
    >>> tuple(model(ops.array([[7, 8, 9]])).shape)
    (1, 3, 50)
    """

    def __init__(
        self,
        vocab_size: int,
        *,
        pad_id: int = 0,
        scale_embeddings: bool = True,
        num_layers: int = 6,
        d_model: int = 512,
        num_heads: int = 8,
        dff: int = 2048,
        dropout_rate: float = 0.1,
        share_layers: bool = False,
        norm_first: bool = False,
        norm: str = "layer",
        norm_epsilon: float = 1e-5,
        activation: Any = "relu",
        gated: bool = False,
        use_bias: bool = True,
        key_dim: int | None = None,
        num_key_value_heads: int | None = None,
        attention_dropout_rate: float = 0.0,
        drop_path_rate: float = 0.0,
        kernel_initializer: Any = "glorot_uniform",
        kernel_regularizer: Any = None,
        score: Choice = "dot",
        position: Choice = "sinusoidal",
        attention: Choice = "full",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.keep_arguments(locals())
        self.vocab_size, self.pad_id = vocab_size, pad_id
        self.decoder = self.create_stack(**self.select(*STACK_OPTIONS), **self.named("decoder"))
        self.embedding = PositionalEmbedding(
            vocab_size,
            d_model,
            position=position,
            scaled=scale_embeddings,
            pad_id=pad_id,
            **self.named("embedding"),
        )
        self.build((None, None))  # no weight's shape depends on the input

    def create_stack(self, **arguments: Any) -> Encoder:
        return Encoder(**arguments)

    def build(self, ids_shape: Any = None) -> None:
        if not self.built:
            self.embedding.build((None, None))
            self.decoder.build((None, None, self.decoder.d_model))

    def call(
        self, ids: Tensor, return_attention_scores: bool = False, training: bool | None = None
    ) -> Any:
        x, weights, _ = self._states(ids, return_attention_scores, training)
        return Outputs(self.embedding.logits(x), weights).returned()

    def hidden_states(self, ids: Tensor, scores: bool = False, training: bool | None = None) -> Any:
        """`call` without the output layer: `(batch, length, d_model)`."""
        return self._states(ids, scores, training).returned()

    def _states(self, ids: Tensor, scores: bool, training: bool | None) -> Outputs:
        mask = self.embedding.compute_mask(ids)
        return self.decoder(
            self.embedding(ids),
            attention_mask=self.visible_past(mask),
            use_causal_mask=True,
            return_attention_scores=scores,
            training=training,
            return_named=True,
        )

    def visible_past(self, mask: Tensor, cache: Any = None) -> Tensor:
        return None  # all of it; a subclass may return an `attention_mask`

    def start(self, prompt: Tensor) -> State:
        """Reads `(batch, length)`, padded at the front, up to but without its last column.

        That column is the `start_id` of a search.
        """
        # With one column of padding more, a prompt of one token still leaves something to read.
        earlier = ops.pad(prompt, [[0, 0], [1, 0]], constant_values=self.embedding.pad_id)[:, :-1]
        padding = ops.sum(ops.cast(ops.equal(earlier, self.embedding.pad_id), "int32"), axis=1)
        cache = self.decoder.empty_cache(ops.shape(prompt)[0])
        return State((), self._read(earlier, -padding, cache)[1])

    def step(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        """Reads one more token `(rows,)` and returns the next one's logits `(rows, vocabulary)`."""
        cache = state.per_hypothesis
        lengths = ops.sum(ops.cast(cache[0].mask, "int32"), axis=1)
        x, cache = self._read(ops.expand_dims(tokens, 1), lengths, cache)
        return self.embedding.logits(x[:, 0]), State((), cache)

    def _read(self, ids: Tensor, offsets: Tensor, cache: Any) -> tuple[Tensor, Any]:
        x = self.embedding(ids, offset=ops.expand_dims(offsets, 1))
        mask = self.embedding.compute_mask(ids)
        masks = {"mask": mask, "attention_mask": self.visible_past(mask, cache)}
        return self.decoder(x, **masks, use_causal_mask=True, cache=cache, training=False)

    def compute_mask(self, ids: Tensor, mask: Tensor = None) -> Tensor:
        return self.embedding.compute_mask(ids)
