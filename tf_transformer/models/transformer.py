"""The encoder-decoder Transformer (Vaswani et al. 2017)."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from tf_transformer.base import Tensor, split_extras, with_extras
from tf_transformer.layers import Decoder, Encoder
from tf_transformer.layers.config import StackConfig
from tf_transformer.models.encoder_decoder import EncoderDecoder, after_prefix
from tf_transformer.search import State


@keras.saving.register_keras_serializable("tf_transformer")
class Transformer(EncoderDecoder):
    """The encoder-decoder: reads a source and the target so far, and scores every next token.

    Args:
        num_layers: Blocks in the encoder, and in the decoder unless `num_decoder_layers` is set.
        input_vocab_size, target_vocab_size: The largest id plus one. Id `pad_id` is padding.
        tie_embeddings: One matrix is the source embedding, the target embedding and the output
            layer. The two vocabularies must then be the same. `"inputs"` ties only the embeddings.
        source_prefix: Ids that go before every source. Cross-attention's weights leave them out.
        target_prefix: Ids that the decoder reads before every target. They get no logits.
        scale_embeddings: False leaves out the embeddings' factor of √d_model.
        embedding_norm: Layer norm on the embeddings. Each side then has its own norm and its own
            positions, even if the table is tied.
        output_bias: Gives a tied output layer a bias. An untied one follows `use_bias`.
        The others are those of `Encoder`.

    Call arguments:
        inputs: `(source_ids, target_ids)`, shaped `(batch, source)` and `(batch, target)`.
        return_attention_scores: Also returns `{"encoder": ..., "decoder": ..., "cross": ...}`,
            each `(batch, layers, heads, queries, keys)`.

    Returns:
        Logits `(batch, target, target_vocab_size)`. They carry the target's mask, so Keras's
        losses and metrics leave padding out.

    >>> import numpy as np
    >>> from tf_transformer import Transformer
    >>> model = Transformer(2, 16, 2, 32, input_vocab_size=50, target_vocab_size=60)
    >>> tuple(model((np.array([[7, 8, 9, 0]]), np.array([[2, 5, 6]]))).shape)
    (1, 3, 60)
    """

    @StackConfig.as_keywords_of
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
        num_decoder_layers: int | None = None,
        tie_embeddings: bool | str = False,
        pad_id: int = 0,
        source_prefix: Sequence[int] = (),
        target_prefix: Sequence[int] = (),
        scale_embeddings: bool = True,
        embedding_norm: bool = False,
        output_bias: bool = False,
        **kwargs: Any,
    ) -> None:
        sizes = (d_model, num_heads, dff, dropout_rate)
        config = StackConfig.take(kwargs, *sizes, num_layers=num_layers)
        embeddings = (input_vocab_size, target_vocab_size, tie_embeddings, config.position, pad_id)
        kwargs |= {"scale_embeddings": scale_embeddings, "embedding_norm": embedding_norm}
        kwargs |= {"use_bias": config.use_bias, "output_bias": output_bias}
        super().__init__(d_model, *embeddings, source_prefix, **kwargs)
        self.store_config(num_decoder_layers=num_decoder_layers, target_prefix=tuple(target_prefix))
        depth = {} if num_decoder_layers is None else {"num_layers": num_decoder_layers}
        self.encoder = Encoder(**vars(config), **self.named("encoder"))
        self.decoder = Decoder(**vars(config) | depth, **self.named("decoder"))
        self.build(((None, None), (None, None)))  # no weight's shape depends on the input

    def build_between(self, d_model: int) -> None:
        self.encoder.build((None, None, d_model))
        self.decoder.build((None, None, d_model), (None, None, d_model))

    def call(
        self, inputs: Any, return_attention_scores: bool = False, training: bool | None = None
    ) -> Any:
        source_ids, target_ids = self.unpack(inputs)
        scores = return_attention_scores
        source, _ = self.embed_source(source_ids)  # (batch, source, d_model)
        result = self.encoder(source, return_attention_scores=scores, training=training)
        context, encoder_weights, _ = split_extras(result, scores, has_cache=False)

        target_ids, skipped = after_prefix(self.target_prefix, target_ids), len(self.target_prefix)
        target = self.target_embedding(target_ids)  # (batch, target, d_model)
        result = self.decoder(target, context, return_attention_scores=scores, training=training)
        x, weights, _ = split_extras(result, scores, has_cache=False)
        if scores:
            own = weights["self"][..., skipped:, skipped:]
            cross = self.over_source(weights["cross"][..., skipped:, :])
            weights = {"encoder": encoder_weights, "decoder": own, "cross": cross}
        return with_extras(self.logits(x[:, skipped:] if skipped else x), weights)

    def start(self, source_ids: Tensor) -> State:
        """Encodes `(batch, source)` once. This and `step` are all that a search needs."""
        source, mask = self.embed_source(source_ids)
        context = self.decoder.context_cache(self.encoder(source, training=False), mask)
        cache = self.decoder.empty_cache(ops.shape(source_ids)[0])
        if self.target_prefix:
            prefix = self.target_embedding(after_prefix(self.target_prefix, source_ids[:, :0]))
            _, cache = self.decoder(prefix, context, cache=cache, training=False)
        return State(per_input=context, per_hypothesis=cache)

    def step(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        """Reads one more token `(rows,)` and returns the next one's logits `(rows, vocabulary)`."""
        context, cache = state
        x = self.target_embedding(ops.expand_dims(tokens, 1), offset=cache[0].length)
        x, cache = self.decoder(x, context, cache=cache, training=False)  # (rows, 1, d_model)
        return self.logits(x[:, 0]), State(context, cache)

    def get_config(self) -> dict[str, Any]:
        prefix = {"target_prefix": list(self.target_prefix)}
        return super().get_config() | self.encoder.stack_config.serialized() | prefix
