"""The encoder-decoder Transformer (Vaswani et al. 2017)."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from tf_transformer.base import Choice, Tensor, split_extras, with_extras
from tf_transformer.layers import Decoder, Encoder
from tf_transformer.layers.residual import NORM_EPSILON
from tf_transformer.models.encoder_decoder import EncoderDecoder
from tf_transformer.search import State


@keras.saving.register_keras_serializable("tf_transformer")
class Transformer(EncoderDecoder):
    """Reads a source and the target so far, and scores every next token.

    Args:
        num_layers: Blocks in the encoder, and as many in the decoder.
        input_vocab_size: The largest source id plus one. Id 0 is padding.
        target_vocab_size: The largest target id plus one.
        tie_embeddings: One matrix is the source embedding, the target embedding and the output
            layer. The two vocabularies must then be the same. `"inputs"` ties only the embeddings.
        pad_id: As in `PositionalEmbedding`.
        source_prefix: Ids that go before every source, as T5's instructions do. Cross-attention's
            weights are returned without them.
        The others are those of `Encoder`.

    Call arguments:
        inputs: `(source_ids, target_ids)`, shaped `(batch, source)` and `(batch, target)`.
        return_attention_scores: Also returns `{"encoder": ..., "decoder": ..., "cross": ...}`,
            each `(batch, layers, heads, queries, keys)`.

    Returns:
        Logits `(batch, target, target_vocab_size)`. They carry the target's mask, so Keras's
        losses and metrics leave padding out.

    >>> model = Transformer(2, 16, 2, 32, input_vocab_size=50, target_vocab_size=60)
    >>> tuple(model((ops.array([[7, 8, 9, 0]]), ops.array([[2, 5, 6]]))).shape)
    (1, 3, 60)
    """

    def __init__(
        self,
        num_layers: int = 6,
        d_model: int = 512,
        num_heads: int = 8,
        dff: int = 2048,
        input_vocab_size: int | None = None,
        target_vocab_size: int | None = None,
        dropout_rate: float = 0.1,
        *,
        norm_first: bool = False,
        tie_embeddings: bool | str = False,
        activation: Any = "relu",
        score: Choice = "dot",
        position: Choice = "sinusoidal",
        attention: Choice = "full",
        key_dim: int | None = None,
        gated: bool = False,
        use_bias: bool = True,
        norm: str = "layer",
        norm_epsilon: float = NORM_EPSILON,
        share_layers: bool = False,
        pad_id: int = 0,
        source_prefix: Sequence[int] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(
            d_model,
            input_vocab_size,
            target_vocab_size,
            tie_embeddings,
            position,
            pad_id,
            use_bias,
            **kwargs,
        )
        self.source_prefix = tuple(source_prefix)
        options: dict[str, Any] = {
            "dropout_rate": dropout_rate,
            "norm_first": norm_first,
            "activation": activation,
            "score": score,
            "position": position,
            "attention": attention,
            "key_dim": key_dim,
            "gated": gated,
            "use_bias": use_bias,
            "norm": norm,
            "norm_epsilon": norm_epsilon,
            "share_layers": share_layers,
            "dtype": self.dtype_policy,
        }
        self.encoder = Encoder(num_layers, d_model, num_heads, dff, name="encoder", **options)
        self.decoder = Decoder(num_layers, d_model, num_heads, dff, name="decoder", **options)
        self.build(((None, None), (None, None)))  # no weight's shape depends on the input

    def build_between(self, d_model: int) -> None:
        self.encoder.build((None, None, d_model))
        self.decoder.build((None, None, d_model), (None, None, d_model))

    def call(
        self, inputs: Any, return_attention_scores: bool = False, training: bool | None = None
    ) -> Any:
        source_ids, target_ids = self.unpack(inputs)
        scores = return_attention_scores
        source = self.source_embedding(self._prefixed(source_ids))  # (batch, source, d_model)
        result = self.encoder(source, return_attention_scores=scores, training=training)
        context, encoder_weights, _ = split_extras(result, scores, has_cache=False)

        target = self.target_embedding(target_ids)  # (batch, target, d_model)
        result = self.decoder(target, context, return_attention_scores=scores, training=training)
        x, weights, _ = split_extras(result, scores, has_cache=False)
        if scores:
            weights = {
                "encoder": encoder_weights,
                "decoder": weights["self"],
                "cross": weights["cross"][..., len(self.source_prefix) :],
            }
        return with_extras(self.logits(x), weights)

    def start(self, source_ids: Tensor) -> State:
        """Encodes `(batch, source)` once. This and `step` are all that a search needs."""
        source_ids = self._prefixed(source_ids)
        context = self.encoder(self.source_embedding(source_ids), training=False)
        return State(
            per_input=self.decoder.context_cache(
                context, self.source_embedding.compute_mask(source_ids)
            ),
            per_hypothesis=self.decoder.empty_cache(ops.shape(source_ids)[0]),
        )

    def step(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        """Reads one more token `(rows,)` and returns the next one's logits `(rows, vocabulary)`."""
        context, cache = state
        x = self.target_embedding(ops.expand_dims(tokens, 1), offset=cache[0].length)
        x, cache = self.decoder(x, context, cache=cache, training=False)  # (rows, 1, d_model)
        return self.logits(x[:, 0]), State(context, cache)

    def _prefixed(self, ids: Tensor) -> Tensor:
        if not self.source_prefix:
            return ids
        ids = ops.cast(ids, "int32")
        prefix = ops.zeros_like(ids[:, :1]) + ops.array(list(self.source_prefix), "int32")
        return ops.concatenate([prefix, ids], axis=1)

    def get_config(self) -> dict[str, Any]:
        config = self.encoder.get_config() | super().get_config()
        del config["vocab_size"]
        return config | {
            "pad_id": self.source_embedding.pad_id,
            "source_prefix": list(self.source_prefix),
        }
