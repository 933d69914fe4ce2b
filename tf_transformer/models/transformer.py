"""The encoder-decoder Transformer (Vaswani et al. 2017)."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from tf_transformer.base import Choice, Tensor
from tf_transformer.layers import Decoder, Encoder
from tf_transformer.layers.stacks import STACK_OPTIONS
from tf_transformer.models.sides import EncoderDecoder, read_sides, with_prefix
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
            A dict works too, with keys such as `source` and `target`, or `encoder_inputs` and
            `decoder_inputs`. For sequence packing, a tuple goes on with `source_segments` and
            `target_segments`. They have the same shapes, and number the pairs that share a row.
            Each pair is then read as if alone.
        return_attention_scores: Also returns `{"encoder": ..., "decoder": ..., "cross": ...}`,
            each `(batch, layers, heads, queries, keys)`.
        return_hidden_states: Returns the decoder's output in place of the logits.

    Returns:
        Logits `(batch, target, target_vocab_size)`. They carry the target's mask, so Keras's
        losses and metrics leave padding out.

    >>> import numpy as np
    >>> from tf_transformer import Transformer
    >>> model = Transformer(2, 16, 2, 32, input_vocab_size=50, target_vocab_size=60)
    >>> tuple(model((np.array([[7, 8, 9, 0]]), np.array([[2, 5, 6]]))).shape)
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
        num_decoder_layers: int | None = None,
        tie_embeddings: bool | str = False,
        pad_id: int = 0,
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
        source_prefix: Sequence[int] = (),
        target_prefix: Sequence[int] = (),
        scale_embeddings: bool = True,
        embedding_norm: bool = False,
        output_bias: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        source_prefix, target_prefix = tuple(source_prefix), tuple(target_prefix)
        self.keep_arguments(locals())
        self.d_model, self.pad_id, self.num_decoder_layers = d_model, pad_id, num_decoder_layers
        self.source_prefix, self.target_prefix = source_prefix, target_prefix
        self.create_embeddings(position)  # source_embedding, target_embedding and the output layer
        options = self.select(*STACK_OPTIONS)
        self.encoder = Encoder(**options, **self.named("encoder"))
        if num_decoder_layers is not None:
            options["num_layers"] = num_decoder_layers
        self.decoder = Decoder(**options, **self.named("decoder"))
        self.build(((None, None), (None, None)))  # no weight's shape depends on the input

    def build_encoder_and_decoder(self, d_model: int) -> None:
        self.encoder.build((None, None, d_model))
        self.decoder.build((None, None, d_model), (None, None, d_model))

    def call(
        self,
        inputs: Any,
        return_attention_scores: bool = False,
        training: bool | None = None,
        return_hidden_states: bool = False,
    ) -> Any:
        source, target = read_sides(self, inputs)
        options = {"return_attention_scores": return_attention_scores, "training": training}
        # Each embedding carries its padding mask, and Keras hands that to the stacks.
        x = self.source_embedding(source.ids, positions=source.positions)
        encoded = self.encoder(  # (batch, source, d_model)
            x, attention_mask=source.may_see(source), return_named=True, **options
        )
        x = self.target_embedding(target.ids, positions=target.positions)
        decoded = self.decoder(  # (batch, target, d_model)
            x,
            encoded.x,
            attention_mask=target.may_see(target),
            cross_attention_mask=target.may_see(source),
            return_named=True,
            **options,
        )
        x = target.without_prefix(decoded.x)
        logits = x if return_hidden_states else self.logits(x)  # (batch, target, vocabulary)
        if not return_attention_scores:
            return logits
        return logits, {
            "encoder": encoded.weights,
            "decoder": target.weights_over(target, decoded.weights["self"]),
            "cross": target.weights_over(source, decoded.weights["cross"]),
        }

    def start(self, source_ids: Tensor) -> State:
        """Encodes `(batch, source)` once. This and `step` are all that a search needs."""
        source = with_prefix(self.source_prefix, source_ids).ids
        encoded = self.encoder(self.source_embedding(source), training=False)
        context = self.decoder.context_cache(encoded, self.source_embedding.compute_mask(source))
        cache = self.decoder.empty_cache(ops.shape(source_ids)[0])
        if self.target_prefix:
            prefix = self.target_embedding(with_prefix(self.target_prefix, source_ids[:, :0]).ids)
            _, cache = self.decoder(prefix, context, cache=cache, training=False)
        return State(per_input=context, per_hypothesis=cache)

    def step(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        """Reads one more token `(rows,)` and returns the next one's logits `(rows, vocabulary)`."""
        context, cache = state
        x = self.target_embedding(ops.expand_dims(tokens, 1), offset=cache[0].length)
        x, cache = self.decoder(x, context, cache=cache, training=False)  # (rows, 1, d_model)
        return self.logits(x[:, 0]), State(context, cache)
