"""A translator's source and target side: their embeddings, and what their ids may hold.

Besides tokens, ids may have a fixed prefix, or several pairs in a row. The 2017 Transformer has
neither, and then each method of `Side` gives back its input, or None.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from keras import ops

from tf_transformer.base import Choice, Model, Shape, Tensor, describe
from tf_transformer.layers import PositionalEmbedding
from tf_transformer.primitives import Dense

_SOURCE_NAME = re.compile("source|src|encoder|context", re.IGNORECASE)
_TARGET_NAME = re.compile("target|tgt|decoder", re.IGNORECASE)


class EncoderDecoder(Model):
    """The base class of translators. It holds their embeddings and their output layer."""

    has_cross_attention = True

    def create_embeddings(self, position: Choice) -> None:
        given = self.arguments
        sizes = self.input_vocab_size, self.target_vocab_size = (
            given.input_vocab_size,
            given.target_vocab_size,
        )
        if None in sizes:
            raise ValueError(f"{type(self).__name__} needs input_vocab_size and target_vocab_size")
        if given.tie_embeddings and sizes[0] != sizes[1]:
            raise ValueError(
                f"tie_embeddings needs one vocabulary, but input_vocab_size={sizes[0]} "
                f"and target_vocab_size={sizes[1]}"
            )

        def embedding(name: str, size: int) -> PositionalEmbedding:
            options = {"scaled": given.scale_embeddings, "norm": given.embedding_norm}
            options |= self.select("d_model", "pad_id") | self.named(name)
            return PositionalEmbedding(size, position=position, **options)

        self.source_embedding = embedding("source_embedding", sizes[0])
        if given.tie_embeddings and not given.embedding_norm:
            self.target_embedding = self.source_embedding
        else:
            self.target_embedding = embedding("target_embedding", sizes[1])
        self.has_output_layer = not given.tie_embeddings or given.tie_embeddings == "inputs"
        if self.has_output_layer:
            self.output_dense = Dense(sizes[1], use_bias=given.use_bias, **self.named("output"))

    def build(self, inputs_shape: Any = None) -> None:
        if self.built:
            return
        self.source_embedding.build((None, None))
        self.build_encoder_and_decoder(self.d_model)
        if self.target_embedding is not self.source_embedding:
            if self.arguments.tie_embeddings:
                self.target_embedding.embeddings = self.source_embedding.embeddings
            self.target_embedding.build((None, None))
        if self.has_output_layer:
            self.output_dense.build((None, None, self.d_model))
        elif self.arguments.output_bias:
            self.bias = self.add_weight((self.target_vocab_size,), "zeros", name="output-bias")

    def build_encoder_and_decoder(self, d_model: int) -> None:
        """Builds the layers between the embeddings and the output layer."""
        raise NotImplementedError

    def logits(self, x: Tensor) -> Tensor:
        """`(..., d_model)` to `(..., target_vocab_size)`."""
        if self.has_output_layer:
            return self.output_dense(x)
        logits = self.target_embedding.logits(x)
        return logits + ops.cast(self.bias, logits.dtype) if self.arguments.output_bias else logits

    def compute_mask(self, inputs: Any, mask: Any = None) -> Tensor:
        return self.target_embedding.compute_mask(in_order(inputs)[1])

    def compute_output_shape(self, inputs_shape: Any) -> Shape:
        return (*in_order(inputs_shape)[1], self.target_embedding.vocab_size)


@dataclass(frozen=True)
class Side:
    """The source or the target."""

    ids: Tensor  # (batch, length), with the prefix
    prefix_length: int = 0
    segments: Tensor = None  # (batch, length): in packed rows, the pair that each token is of

    @property
    def positions(self) -> Tensor:
        """In packed rows, how many tokens of its pair come before each token."""
        if self.segments is None:
            return None
        return ops.sum(ops.tril(ops.cast(self.may_see(self), "int32"), -1), axis=2)

    def may_see(self, other: "Side") -> Tensor:
        """In packed rows, the mask `(batch, queries, keys)` that keeps the pairs apart."""
        if self.segments is None:
            return None
        return ops.equal(ops.expand_dims(self.segments, 2), ops.expand_dims(other.segments, 1))

    def without_prefix(self, x: Tensor) -> Tensor:
        """Of `(batch, length, ...)`, the part for the tokens that the caller gave."""
        return x[:, self.prefix_length :] if self.prefix_length else x

    def weights_over(self, other: "Side", weights: Tensor) -> Tensor:
        """Attention weights `(..., queries, keys)`, without those of either prefix."""
        return weights[..., self.prefix_length :, other.prefix_length :]


def with_prefix(prefix: Sequence[int], ids: Tensor) -> Side:
    """`(batch, length)`, with the same few ids before each row."""
    if not prefix:
        return Side(ids)
    zeros = ops.zeros((ops.shape(ids)[0], 1), "int32")
    parts = [zeros + ops.array(list(prefix), "int32"), ops.cast(ids, "int32")]
    return Side(ops.concatenate(parts, 1), len(prefix))


def in_order(inputs: Any) -> Any:
    """A dict of two inputs as (source, target), by their names. Keras keeps no order of keys."""
    if not isinstance(inputs, Mapping):
        return inputs
    orders = [[*inputs], [*inputs][::-1]] if len(inputs) == 2 else []
    fitting = [(a, b) for a, b in orders if _SOURCE_NAME.search(a) or _TARGET_NAME.search(b)]
    if len(fitting) != 1:
        raise ValueError(
            f"cannot tell the source from the target among {', '.join(inputs)}: name the two "
            "inputs source and target, or encoder_inputs and decoder_inputs"
        )
    return tuple(inputs[name] for name in fitting[0])


def read_sides(model: Any, inputs: Any) -> tuple[Side, Side]:
    """A model's inputs: both sides' ids, and perhaps their segments."""
    inputs = in_order(inputs)
    count = len(inputs) if isinstance(inputs, tuple | list) else 0
    if count == 2:
        source, target = inputs
        return with_prefix(model.source_prefix, source), with_prefix(model.target_prefix, target)
    if count != 4:
        raise ValueError(f"{type(model).__name__} takes a pair: (source_ids, target_ids)")
    if not can_pack(vars(model.arguments)):
        raise ValueError(
            "packed rows need full dot-product attention, a built-in position and no "
            "prefix: pass (source_ids, target_ids) alone"
        )
    return Side(inputs[0], segments=inputs[2]), Side(inputs[1], segments=inputs[3])


def can_pack(arguments: dict[str, Any]) -> bool:
    """Whether a `Transformer` with these arguments reads each pair of a packed row as if alone.

    Other kernels go by where a token stands in its row. So do other scores under RoPE.
    """

    def name_of(option: str, default: str) -> str:
        choice = describe(arguments.get(option, default))
        is_object = isinstance(choice, dict)
        return str(choice["registered_name"] if is_object else f"tf_transformer>{choice}").lower()

    return (
        name_of("attention", "full") == "tf_transformer>full"
        and name_of("score", "dot") == "tf_transformer>dot"
        and name_of("position", "sinusoidal").startswith("tf_transformer>")
        and not (arguments.get("source_prefix") or arguments.get("target_prefix"))
    )
