"""The encoder-only Transformer, as in BERT (Devlin et al. 2019), with a head for each task."""

from typing import Any

import keras
from keras import ops

from tf_transformer.base import Choice, Layer, Model, Outputs, Shape, Tensor
from tf_transformer.layers import Encoder, PositionalEmbedding
from tf_transformer.layers.stacks import STACK_OPTIONS
from tf_transformer.primitives import Dense, create_norm

_HEADS = (None, "classify", "tag", "answer", "fill-mask")


@keras.saving.register_keras_serializable("tf_transformer")
class EncoderOnly(Model):
    """An encoder-only model, as BERT is: norm(word + position + segment), an `Encoder`, a head.

    | head | gives |
    | --- | --- |
    | None | a vector for each token, `(batch, length, d_model)` |
    | "classify" | logits from the first token, `(batch, num_labels)` |
    | "tag" | logits for each token, `(batch, length, num_labels)` |
    | "answer" | the logits of a span's start and end, `(batch, 2, length)` |
    | "fill-mask" | logits for each token, `(batch, length, vocab_size)`, through the embedding |

    Args:
        vocab_size: The largest id plus one.
        head_activation: Gives the head a hidden layer with this activation.
        segments: How many parts of an input get an embedding of their own.
        embedding_dim: A width for the embeddings, which are then projected to `d_model`.
        direction: For an encoder made of language models, whose embeddings have no norm.
            With `"forward"` a token sees only those before it, as in GPT. `"both"` adds a second
            stack that sees only those after it, and joins the two vectors, as in ELMo. "classify"
            then reads each stack where it has seen the whole text.
        position, pad_id: As in `PositionalEmbedding`.
        scale_embeddings: Its `scaled`.
        The others are those of `Encoder`.

    Call arguments:
        inputs: Ids `(batch, length)`, or the pair of them and their segments' numbers.
        return_attention_scores: Also returns `(batch, layers, heads, length, length)`.

    >>> from keras import ops
    >>> from tf_transformer.models import EncoderOnly
    >>> model = EncoderOnly(50, head="classify", num_layers=2, d_model=16, num_heads=2, dff=32)
    >>> tuple(model(ops.array([[7, 8, 9, 0]])).shape)
    (1, 2)
    """

    def __init__(
        self,
        vocab_size: int,
        *,
        head: str | None = None,
        num_labels: int = 2,
        head_activation: str | None = None,
        segments: int = 0,
        embedding_dim: int | None = None,
        pad_id: int = 0,
        scale_embeddings: bool = True,
        direction: str | None = None,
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
        if head not in _HEADS:
            raise ValueError(f"head must be {', '.join(map(repr, _HEADS))}, not {head!r}")
        if direction not in (None, "forward", "both"):
            raise ValueError(f"direction must be None, 'forward' or 'both', not {direction!r}")
        if direction and head == "fill-mask":
            raise ValueError("a model with a direction has no fill-mask head")
        self.vocab_size, self.pad_id, self.segments = vocab_size, pad_id, segments
        self.head_kind, self.num_labels, self.direction = head, num_labels, direction
        self.encoder = Encoder(**self.select(*STACK_OPTIONS), **self.named("encoder"))
        if direction == "both":
            self.backward = Encoder(**self.select(*STACK_OPTIONS), **self.named("backward"))
        width = embedding_dim or d_model
        self.embedding = PositionalEmbedding(
            vocab_size,
            width,
            position=position,
            scaled=scale_embeddings,
            pad_id=pad_id,
            **self.named("embedding"),
        )
        self.norm = None if direction else create_norm(self)
        self.projection = embedding_dim and Dense(d_model, **self.named("projection"))
        parts: tuple[int, Any, float | None, float, int | None]
        if head == "fill-mask":
            parts = (width, head_activation or "gelu", norm_epsilon, 0.0, None)
        else:
            outputs = 2 if head == "answer" else num_labels
            parts = (d_model, head_activation, None, dropout_rate, outputs)
        self.head = head and Head(*parts, **self.named("head"))
        self.build((None, None))  # no weight's shape depends on the input

    def build(self, inputs_shape: Any = None) -> None:
        if self.built:
            return
        narrow, wide = (None, None, self.embedding.d_model), (None, None, self.encoder.d_model)
        self.embedding.build((None, None))
        if self.segments:
            # As large as a word's. From zeros, a short run never learns to compare two segments.
            shape, size = (
                (self.segments, narrow[2]),
                1 if self.embedding.scaled else narrow[2] ** -0.5,
            )
            initializer = keras.initializers.RandomNormal(stddev=size)
            self.segment_embeddings = self.add_weight(shape, initializer, name="segment_embeddings")
        if self.norm:
            self.norm.build(narrow)
        if self.projection:
            self.projection.build(narrow)
        self.encoder.build(wide)
        if self.direction == "both":
            self.backward.build(wide)
        if self.head:
            self.head.build((None, wide[2] * (2 if self.direction == "both" else 1)))
        if self.head_kind == "fill-mask":
            self.word_bias = self.add_weight(
                (self.embedding.vocab_size,), "zeros", name="word_bias"
            )

    def call(
        self, inputs: Any, return_attention_scores: bool = False, training: bool | None = None
    ) -> Any:
        x, weights, _ = self._encode(inputs, return_attention_scores, training)
        if self.head_kind == "classify":
            x = self._summary(x, _unpack(inputs)[0])
        if self.head:
            rows = self.logits(ops.reshape(x, (-1, x.shape[-1])), training)
            x = ops.reshape(rows, (*ops.shape(x)[:-1], rows.shape[-1]))
        if self.head_kind == "answer":  # no span starts or ends in padding
            real = self.embedding.compute_mask(_unpack(inputs)[0])
            x = ops.where(ops.expand_dims(real, 1), ops.swapaxes(x, 1, 2), -1e4)
        return Outputs(x, weights).returned()

    def encode(
        self, inputs: Any, return_attention_scores: bool = False, training: bool | None = None
    ) -> Any:
        """A vector for each token, `(batch, length, d_model)`, whatever the head."""
        return self._encode(inputs, return_attention_scores, training).returned()

    def _encode(self, inputs: Any, scores: bool, training: bool | None) -> Outputs:
        x, mask = self.embed(inputs), self.embedding.compute_mask(_unpack(inputs)[0])
        x = self.projection(x) if self.projection else x
        options = {"mask": mask, "return_attention_scores": scores, "return_named": True}
        result = self.encoder(x, use_causal_mask=bool(self.direction), **options, training=training)
        if self.direction != "both":
            return result
        positions = ops.arange(ops.shape(x)[1])
        not_past = positions >= ops.expand_dims(positions, 1)
        other = self.backward(x, attention_mask=not_past, **options, training=training)
        x = ops.concatenate([result.x, other.x], axis=2)
        return Outputs(x, ops.concatenate([result.weights, other.weights], 2) if scores else None)

    def embed(self, inputs: Any) -> Tensor:
        ids, segments = _unpack(inputs)
        x = self.embedding(ids)
        if self.segments:  # a model with one segment puts both texts of a pair in it
            numbers = ops.minimum(ops.cast(segments, "int32"), self.segments - 1)
            x = x + ops.cast(ops.take(self.segment_embeddings, numbers, axis=0), x.dtype)
        return self.norm(x) if self.norm else x

    def _summary(self, x: Tensor, ids: Tensor) -> Tensor:
        """The vector that stands for a whole text."""
        if not self.direction:
            return x[:, 0]
        lengths = ops.sum(ops.cast(self.embedding.compute_mask(ids), "int32"), axis=1)
        is_last = ops.one_hot(lengths - 1, ops.shape(x)[1], dtype=x.dtype)
        last, width = ops.einsum("bl,bld->bd", is_last, x), self.encoder.d_model
        return ops.concatenate([last[:, :width], x[:, 0, width:]], axis=1)

    def logits(self, vectors: Tensor, training: bool | None = None) -> Tensor:
        """The head alone, on `(rows, d_model)`."""
        assert self.head
        x = self.head(vectors, training=training)
        if self.head_kind != "fill-mask":
            return x
        return self.embedding.logits(x) + ops.cast(self.word_bias, x.dtype)

    def compute_mask(self, inputs: Any, mask: Tensor = None) -> Tensor:
        if self.head_kind in ("classify", "answer"):
            return None
        return self.embedding.compute_mask(_unpack(inputs)[0])


class Head(Layer):
    """Any of these, in this order: a hidden layer, a layer norm, dropout, an output layer."""

    def __init__(
        self,
        hidden_units: int,
        activation: Any,  # None leaves out the hidden layer
        norm_epsilon: float | None,
        dropout_rate: float,
        outputs: int | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.steps: list[keras.layers.Layer] = []
        if activation is not None:
            self.steps.append(Dense(hidden_units, activation, **self.named("hidden")))
        if norm_epsilon is not None:
            norm = keras.layers.LayerNormalization(epsilon=norm_epsilon, **self.named("norm"))
            self.steps.append(norm)
        if outputs is not None:
            small = keras.initializers.RandomNormal(stddev=0.02)  # so a new head starts undecided
            self.steps.append(keras.layers.Dropout(dropout_rate, **self.named("dropout")))
            self.steps.append(Dense(outputs, kernel_initializer=small, **self.named("output")))

    def build(self, x_shape: Shape) -> None:
        for step in self.steps:
            step.build(x_shape)
            x_shape = step.compute_output_shape(x_shape)

    def call(self, x: Tensor, training: bool | None = None) -> Tensor:
        for step in self.steps:
            x = step(x, training=training)
        return x


def _unpack(inputs: Any) -> tuple[Tensor, Tensor]:
    return (inputs[0], inputs[1]) if isinstance(inputs, tuple | list) else (inputs, 0)
