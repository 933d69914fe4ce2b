"""The base class of objectives, and what one must know of a vocabulary and of an encoder."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from tf_transformer.base import Tensor
from tf_transformer.models import EncoderOnly
from tf_transformer.models.encoder_only import Head
from tf_transformer.text.subwords import END_ID, PAD_ID, START_ID, UNKNOWN_ID

# A Han character is a word of its own. Bytes from 0x80 to 0xBF continue a character.
_INSIDE_WORD = re.compile(r"(?![\u3400-\u9fff])[^\W_].*|<0x[89AB].>")
_SENTENCE_END = re.compile(r".*[.!?。！？\n]|<0x0A>")


@dataclass(frozen=True)
class Tokens:
    """The ids that have a role. Those with a name here, and the `special` ones, are never chosen.

    Args:
        vocab_size: The largest id plus one, the mask and the sentinels included.
        sentinels: The ids that stand for spans, in `SpanCorruption`.
        inside_words: The ids that continue a word, for masking whole words.
        sentence_ends: The ids after which a sentence ends.

    >>> from tf_transformer.objectives import Tokens
    >>> tokens = Tokens.from_pieces(["<pad>", "<unk>", "<s>", "</s>", "▁run", "ning", "."])
    >>> tokens.vocab_size, tokens.mask_id, tokens.inside_words, tokens.sentence_ends
    (8, 7, [5], [6])
    """

    vocab_size: int
    mask_id: int
    pad_id: int = PAD_ID
    start_id: int = START_ID
    end_id: int = END_ID
    special: Sequence[int] = (PAD_ID, UNKNOWN_ID)
    sentinels: Sequence[int] = ()
    inside_words: Sequence[int] = field(default=(), repr=False)
    sentence_ends: Sequence[int] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        for token in (self.mask_id, self.start_id, self.end_id, *self.sentinels):
            if not 0 <= token < self.vocab_size:
                raise ValueError(f"the id {token} is outside a vocabulary of {self.vocab_size}")

    @classmethod
    def from_pieces(cls, pieces: Sequence[str], sentinels: int = 0) -> "Tokens":
        """From all pieces of a `Tokenizer`, by id. The mask and the sentinels get the next ids."""
        size = len(pieces)
        return cls(
            size + 1 + sentinels,
            mask_id=size,
            sentinels=range(size + 1, size + 1 + sentinels),
            inside_words=[n for n in range(size) if _INSIDE_WORD.fullmatch(pieces[n])],
            sentence_ends=[n for n in range(size) if _SENTENCE_END.fullmatch(pieces[n])],
        )

    @cached_property
    def _reserved(self) -> np.ndarray:
        named = (self.mask_id, self.pad_id, self.start_id, self.end_id)
        return np.array([*named, *self.special, *self.sentinels])

    @cached_property
    def ordinary(self) -> np.ndarray:
        return np.setdiff1d(np.arange(self.vocab_size), self._reserved)

    def is_ordinary(self, ids: np.ndarray) -> np.ndarray:
        return ~np.isin(ids, self._reserved)

    def begins_word(self, row: np.ndarray) -> np.ndarray:
        follows_break = np.roll(np.isin(row, self.sentence_ends) | ~self.is_ordinary(row), 1)
        return ~np.isin(row, self.inside_words) | follows_break | (np.arange(len(row)) == 0)

    def sentence_breaks(self, row: np.ndarray) -> np.ndarray:
        """The position after each sentence. A run of ends, such as a stop and a newline, is one."""
        ends = np.isin(row, self.sentence_ends)
        return np.flatnonzero(ends & ~np.append(ends[1:], False)) + 1


Batch = tuple[Any, Any, Any]  # inputs, targets and weights, as `model.fit` takes them
Random = np.random.Generator
Layers = dict[str, Any]


class Prediction(NamedTuple):
    """What one cross-entropy is taken of."""

    logits: Tensor  # (..., classes)
    labels: Tensor  # (...)
    weights: Tensor  # (...)
    scale: float = 1.0  # in the sum of all losses
    vectors: Tensor = None  # the encoder's output, for an objective that shares the pass


@dataclass(frozen=True)
class Objective:
    """From token ids and a seed to inputs, targets and weights.

    A subclass defines `make`, in NumPy, and says by `predict` how a model is scored.
    """

    tokens: Tokens
    name: ClassVar[str]
    makes_pairs: ClassVar[bool] = False  # of sentences
    makes_masks: ClassVar[bool] = False

    @tf.autograph.experimental.do_not_convert  # `Dataset.map` would rewrite the NumPy code
    def __call__(self, ids: Any, seed: Any) -> Batch:
        """From ids `(batch, length)`, padded at the end, and one or more whole numbers.

        Arrays give arrays and tensors give tensors, also in `Dataset.map`. The results' shapes
        follow from that of `ids` alone.
        """
        if not tf.is_tensor(ids):
            rows = np.array(ids, "int32")
            if rows.ndim != 2 or not rows.size:
                raise ValueError(f"ids must be (batch, length), not {rows.shape}: batch them first")
            return self.make(rows, np.random.default_rng(np.array(seed).astype("uint64").ravel()))
        # A trial on ids of the same shape shows what comes out.
        trial = self(np.full([size or 16 for size in ids.shape], self.tokens.ordinary[0]), 0)
        return in_graph(self, [ids, seed], trial, ids.shape.is_fully_defined())

    def __add__(self, other: "Objective") -> "Objective":
        return Combined(self.tokens, (*self.parts, *other.parts))

    @property
    def parts(self) -> tuple["Objective", ...]:
        return (self,)

    def make(self, rows: np.ndarray, random: Random) -> Batch:
        raise NotImplementedError

    def needs(self, model: Any) -> str | None:
        """The kind of model that it trains, unless `model` is one."""
        raise NotImplementedError

    def create_layers(self, model: Any) -> Layers:
        """Built layers that only pretraining needs, by name."""
        return {}

    def predict(
        self, model: Any, layers: Layers, batch: Batch, training: bool | None
    ) -> dict[str, Prediction]:
        inputs, targets, weights = batch
        return {self.name: Prediction(model(inputs, training=training), targets, weights)}


@dataclass(frozen=True)
class Combined(Objective):
    """Inputs, targets and weights are dicts by objective, and the losses are summed.

    Each objective has its own pass through the model, except that masks go onto the first kind
    of sentence pairs, as in BERT, so that one pass serves both.
    """

    members: tuple[Objective, ...]

    def __post_init__(self) -> None:
        if len({part.name for part in self.parts}) < len(self.parts):
            raise ValueError("each objective can be named only once")

    @property
    def parts(self) -> tuple[Objective, ...]:
        return self.members

    def _sharing(self) -> list[Any]:
        """The pairs and the masks, if there are both."""
        pairs = [part for part in self.parts if part.makes_pairs]
        masks = [part for part in self.parts if part.makes_masks]
        return [pairs[0], masks[0]] if pairs and masks else []

    def make(self, rows: np.ndarray, random: Random) -> Batch:
        batches, sharing = {}, self._sharing()
        if sharing:
            pairs, masks = sharing
            (ids, segments), *of_pairs = pairs.make(rows, random)
            ids, *of_masks = masks.make(ids, random)
            batches[pairs.name] = ((ids, segments), *of_pairs)
            batches[masks.name] = ((ids, segments), *of_masks)
        for part in self.parts:
            if part.name not in batches:
                batches[part.name] = part.make(rows, random)
        inputs, targets, weights = ({name: batches[name][n] for name in batches} for n in range(3))
        return inputs, targets, weights

    def needs(self, model: Any) -> str | None:
        return next(filter(None, (part.needs(model) for part in self.parts)), None)

    def create_layers(self, model: Any) -> Layers:
        return {k: v for part in self.parts for k, v in part.create_layers(model).items()}

    def predict(
        self, model: Any, layers: Layers, batch: Batch, training: bool | None
    ) -> dict[str, Prediction]:
        def predict(part: Any, *vectors: Any) -> dict[str, Prediction]:
            own = tuple(each[part.name] for each in batch)
            return part.predict(model, layers, own, training, *vectors)

        found: dict[str, Prediction] = {}
        if sharing := self._sharing():
            pairs, masks = sharing
            found = predict(masks)
            found |= predict(pairs, found[masks.name].vectors)
        for part in self.parts:
            if part.name not in found:
                found |= predict(part)
        return found


def in_graph(make: Callable[..., Any], arguments: list[Any], like: Any, same_shapes: bool) -> Any:
    """A NumPy function's nested arrays as tensors. `like` is one of its results."""
    examples = tf.nest.flatten(like)
    types = [tf.as_dtype(example.dtype) for example in examples]
    found = tf.numpy_function(lambda *given: tf.nest.flatten(make(*given)), arguments, types)
    shapes = [example.shape if same_shapes else [None] * example.ndim for example in examples]
    tensors = [tf.ensure_shape(*pair) for pair in zip(tf.nest.flatten(found), shapes, strict=True)]
    return tf.nest.pack_sequence_as(like, tensors)


def require_shares(**shares: float) -> None:
    for name, share in shares.items():
        if not 0 < share < 1:
            raise ValueError(f"{name} must be between 0 and 1, not {share}")


def share_of(count: int, rate: float, random: Random) -> int:
    """`rate` × `count`, rounded at random so that it is right on average, and at least one."""
    return min(count, max(1, int(rate * count + random.random())))


def padded(rows: Sequence[Sequence[int] | np.ndarray], width: int, value: int) -> np.ndarray:
    batch = np.full((len(rows), width), value, "int32")
    for line, row in zip(batch, rows, strict=True):
        line[: len(row)] = row
    return batch


def chosen_only(rate: float, weights: Tensor, *others: Tensor) -> list[Tensor]:
    """Each `(batch, length, ...)` at the chosen positions, in order. Some of weight 0 may follow.

    The output layer is the dearest part of a small model, so it should see only these.
    """
    batch, length = ops.shape(weights)
    most = min(int(rate * length) + 1, length) if isinstance(length, int) else length
    earliness = length - ops.arange(length, dtype="int32")
    _, positions = ops.top_k(ops.where(weights > 0, earliness, 0), most)
    positions = positions + ops.expand_dims(ops.arange(batch, dtype="int32") * length, 1)
    flat = (ops.reshape(x, (-1, *x.shape[2:])) for x in (weights, *others))
    return [ops.take(x, positions, axis=0) for x in flat]


def built(layer: keras.layers.Layer, *shape: int | None) -> keras.layers.Layer:
    layer.build(shape)
    return layer


def needs_encoder(model: Any) -> str | None:
    fits = isinstance(model, EncoderOnly) and not model.direction
    return None if fits else "an EncoderOnly without a direction"


def two_way_choice(model: Any, name: str, activation: str) -> Any:
    """A head with two logits for each of the model's vectors."""
    width = model.encoder.d_model
    return built(Head(width, activation, None, 0.0, 2, **model.named(name)), None, width)


def to_embedding(model: Any, name: str, width: int) -> Any:
    """A head from vectors of this width to those that the model's embedding turns into logits."""
    head = Head(model.embedding.d_model, "gelu", 1e-5, 0.0, None, **model.named(name))
    return built(head, None, width)
