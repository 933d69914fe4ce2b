"""The encoder-decoder Transformer (Vaswani et al. 2017)."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from tf_transformer.attention.masks import positions_in, same_segment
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
            For sequence packing, `source_segments` and `target_segments` follow. They have the
            same shapes, and number the pairs that share a row. Each pair is then read as if alone.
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
        source_ids, target_ids, source_segments, target_segments = self._with_segments(inputs)
        scores = return_attention_scores
        options = {"return_attention_scores": scores, "training": training}
        # (batch, source, d_model)
        source, _ = self.embed_source(source_ids, positions_in(source_segments))
        mask = same_segment(source_segments, source_segments)
        result = self.encoder(source, attention_mask=mask, **options)
        context, encoder_weights, _ = split_extras(result, scores, has_cache=False)

        target_ids, skipped = after_prefix(self.target_prefix, target_ids), len(self.target_prefix)
        # (batch, target, d_model)
        target = self.target_embedding(target_ids, positions=positions_in(target_segments))
        masks = {
            "attention_mask": same_segment(target_segments, target_segments),
            "cross_attention_mask": same_segment(target_segments, source_segments),
        }
        result = self.decoder(target, context, **masks, **options)
        x, weights, _ = split_extras(result, scores, has_cache=False)
        if scores:
            own = weights["self"][..., skipped:, skipped:]
            cross = self.over_source(weights["cross"][..., skipped:, :])
            weights = {"encoder": encoder_weights, "decoder": own, "cross": cross}
        return with_extras(self.logits(x[:, skipped:] if skipped else x), weights)

    def _with_segments(self, inputs: Any) -> Sequence[Tensor]:
        """Both sides' ids, then their segment ids, which are None unless the rows are packed."""
        if not isinstance(inputs, tuple | list) or len(inputs) != 4:
            return *self.unpack(inputs), None, None
        if not can_pack(self.get_config()):
            raise ValueError(
                "packed rows need full dot-product attention, a built-in position and no "
                "prefix: pass (source_ids, target_ids) alone"
            )
        return inputs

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


def can_pack(arguments: dict[str, Any]) -> bool:
    """Whether a `Transformer` with these arguments reads each pair of a packed row as if alone.

    Other kernels go by where a token stands in its row. So do other scores under RoPE.
    """

    def name_of(option: str, default: str) -> str:
        choice = arguments.get(option, default)
        is_object = isinstance(choice, dict)
        return str(choice["registered_name"] if is_object else f"tf_transformer>{choice}").lower()

    return (
        name_of("attention", "full") == "tf_transformer>full"
        and name_of("score", "dot") == "tf_transformer>dot"
        and name_of("position", "sinusoidal").startswith("tf_transformer>")
        and not (arguments.get("source_prefix") or arguments.get("target_prefix"))
    )
