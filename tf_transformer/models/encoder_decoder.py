"""The base class of translators: token ids at both ends, and the interface for search."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from tf_transformer.base import Choice, Model, Shape, Tensor
from tf_transformer.dense import Dense
from tf_transformer.layers import PositionalEmbedding
from tf_transformer.search import State


class EncoderDecoder(Model):
    """The embeddings and the output layer. A subclass adds what lies between them."""

    has_cross_attention = True

    def __init__(
        self,
        d_model: int,
        input_vocab_size: int | None,
        target_vocab_size: int | None,
        tie_embeddings: bool | str,
        position: Choice,
        pad_id: int = 0,
        source_prefix: Sequence[int] = (),
        use_bias: bool = True,
        *,
        scale_embeddings: bool = True,
        embedding_norm: bool = False,
        output_bias: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if input_vocab_size is None or target_vocab_size is None:
            raise ValueError(f"{type(self).__name__} needs input_vocab_size and target_vocab_size")
        if tie_embeddings and input_vocab_size != target_vocab_size:
            raise ValueError(
                f"tie_embeddings needs one vocabulary, but input_vocab_size={input_vocab_size} "
                f"and target_vocab_size={target_vocab_size}"
            )
        self.store_config(input_vocab_size=input_vocab_size, target_vocab_size=target_vocab_size)
        self.store_config(d_model=d_model, tie_embeddings=tie_embeddings, pad_id=pad_id)
        self.store_config(source_prefix=tuple(source_prefix), use_bias=use_bias)
        self.store_config(scale_embeddings=scale_embeddings, embedding_norm=embedding_norm)
        self.store_config(output_bias=output_bias)

        def embedding(name: str, size: int) -> PositionalEmbedding:
            own = self.named(name) | {"scaled": scale_embeddings, "norm": embedding_norm}
            return PositionalEmbedding(size, d_model, position=position, pad_id=pad_id, **own)

        self.source_embedding = embedding("source_embedding", input_vocab_size)
        if tie_embeddings and not embedding_norm:
            self.target_embedding = self.source_embedding
        else:
            self.target_embedding = embedding("target_embedding", target_vocab_size)
        self.has_output_layer = not tie_embeddings or tie_embeddings == "inputs"
        if self.has_output_layer:
            self.output_dense = Dense(target_vocab_size, None, use_bias, **self.named("output"))

    def build(self, inputs_shape: Any = None) -> None:
        if self.built:
            return
        self.source_embedding.build((None, None))
        self.build_between(self.d_model)
        if self.target_embedding is not self.source_embedding:
            if self.tie_embeddings:
                self.target_embedding.embeddings = self.source_embedding.embeddings
            self.target_embedding.build((None, None))
        if self.has_output_layer:
            self.output_dense.build((None, None, self.d_model))
        elif self.output_bias:
            self.bias = self.add_weight((self.target_vocab_size,), "zeros", name="output-bias")

    def build_between(self, d_model: int) -> None:
        """Builds the subclass's own layers."""
        raise NotImplementedError

    def start(self, source_ids: Tensor) -> State:
        raise NotImplementedError

    def step(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        raise NotImplementedError

    def unpack(self, inputs: Any) -> tuple[Tensor, Tensor]:
        """The source's ids and the target's."""
        if not isinstance(inputs, tuple | list) or len(inputs) != 2:
            raise ValueError(f"{type(self).__name__} takes a pair: (source_ids, target_ids)")
        return inputs[0], inputs[1]

    def embed_source(self, ids: Tensor, positions: Tensor = None) -> tuple[Tensor, Tensor]:
        """`source_prefix` and the source as `(batch, length, d_model)`, and their padding mask."""
        ids = after_prefix(self.source_prefix, ids)
        x = self.source_embedding(ids, positions=positions)
        return x, self.source_embedding.compute_mask(ids)

    def over_source(self, weights: Tensor) -> Tensor:
        """Cross-attention's weights, with a column for each token that the caller gave."""
        return weights[..., len(self.source_prefix) :]

    def logits(self, x: Tensor) -> Tensor:
        """`(..., d_model)` to `(..., target_vocab_size)`."""
        if self.has_output_layer:
            return self.output_dense(x)
        logits = self.target_embedding.logits(x)
        return logits + ops.cast(self.bias, logits.dtype) if self.output_bias else logits

    def compute_mask(self, inputs: Any, mask: Any = None) -> Tensor:
        return self.target_embedding.compute_mask(inputs[1])

    def compute_output_shape(self, inputs_shape: Any) -> Shape:
        return (*inputs_shape[1], self.target_embedding.vocab_size)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"source_prefix": list(self.source_prefix)}


def after_prefix(prefix: Sequence[int], ids: Tensor) -> Tensor:
    """`(batch, length)`, with the same few ids before each row."""
    if not prefix:
        return ids
    zeros = ops.zeros((ops.shape(ids)[0], 1), "int32")
    return ops.concatenate([zeros + ops.array(list(prefix), "int32"), ops.cast(ids, "int32")], 1)
