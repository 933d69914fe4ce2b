"""Masked language modelling (Devlin et al. 2019; Liu et al. 2019), and ELECTRA, built on it."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import keras
import numpy as np
from keras import ops

from tf_transformer.base import Layer, Shape, Tensor
from tf_transformer.layers import Encoder
from tf_transformer.layers.stacks import STACK_OPTIONS
from tf_transformer.objectives.objective import (
    Batch,
    Layers,
    Objective,
    Prediction,
    Random,
    built,
    chosen_only,
    needs_encoder,
    require_shares,
    share_of,
    to_embedding,
    two_way_choice,
)
from tf_transformer.primitives import Dense


@dataclass(frozen=True)
class MaskedLM(Objective):
    """`mlm`: of the chosen tokens, 80% become the mask, 10% a random token, and 10% stay.

    It is for an `EncoderOnly(head="fill-mask")`. With `whole_words`, a word's pieces are chosen
    together, as long as they fit within the `rate`.

    >>> import tensorflow as tf
    >>> from tf_transformer.objectives import MaskedLM, Tokens
    >>> mlm = MaskedLM(Tokens(vocab_size=50, mask_id=4))
    >>> batches = tf.data.Dataset.range(5, 45).batch(20).batch(2).repeat()
    >>> examples = batches.enumerate().map(lambda step, ids: mlm(ids, seed=step))
    >>> inputs, targets, weights = next(iter(examples))
    >>> weights.numpy().sum(axis=1).tolist()
    [3.0, 3.0]
    """

    rate: float = 0.15
    whole_words: bool = False
    name = "mlm"
    makes_masks = True
    _masked_and_replaced: ClassVar[tuple[float, float]] = (0.8, 0.1)

    def __post_init__(self) -> None:
        require_shares(rate=self.rate)
        if self.whole_words and not len(self.tokens.inside_words):
            raise ValueError("whole_words needs Tokens with inside_words")

    def make(self, rows: np.ndarray, random: Random) -> Batch:
        chosen = np.stack([self._choose(row, random) for row in rows])
        chance, (masked, replaced) = random.random(rows.shape), self._masked_and_replaced
        others = random.choice(self.tokens.ordinary, rows.shape)
        fates = [~chosen, chance < masked, chance < masked + replaced]
        inputs = np.select(fates, [rows, self.tokens.mask_id, others], default=rows)
        return inputs.astype("int32"), rows * chosen, chosen.astype("float32")

    def _choose(self, row: np.ndarray, random: Random) -> np.ndarray:
        positions = np.flatnonzero(self.tokens.is_ordinary(row))
        room, chosen = share_of(len(positions), self.rate, random), np.zeros(len(row), bool)
        if not self.whole_words:
            chosen[random.choice(positions, room, replace=False)] = True
            return chosen
        words = np.split(positions, np.flatnonzero(self.tokens.begins_word(row)[positions])[1:])
        for word in (words[index] for index in random.permutation(len(words))):
            if len(word) <= room:
                chosen[word], room = True, room - len(word)
        return chosen

    def needs(self, model: Any) -> str | None:
        fits = getattr(model, "head_kind", None) == "fill-mask"
        return None if fits else 'an EncoderOnly with head="fill-mask"'

    def predict(
        self, model: Any, layers: Layers, batch: Batch, training: bool | None
    ) -> dict[str, Prediction]:
        inputs, targets, weights = batch
        vectors = model.encode(inputs, training=training)
        weights, targets, chosen = chosen_only(self.rate, weights, targets, vectors)
        logits = model.logits(ops.reshape(chosen, (-1, chosen.shape[-1])), training)
        targets, weights = ops.reshape(targets, (-1,)), ops.reshape(weights, (-1,))
        return {"mlm": Prediction(logits, targets, weights, vectors=vectors)}


# Replaced-token detection (Clark et al. 2020, "ELECTRA").

_DETECTION_SCALE = 50.0  # the paper's: a choice of two has a far smaller loss than one of thousands


@dataclass(frozen=True)
class ReplacedTokens(MaskedLM):
    """`rtd`: a generator fills the masks, and the model says of each token if it was replaced.

    The batch is the generator's: that of `MaskedLM`, with every chosen token masked. `Pretrainer`
    trains the generator, half as wide and with the same embeddings, beside an `EncoderOnly`. A
    sample that happens to be the right token counts as not replaced.

    >>> from tf_transformer.objectives import ReplacedTokens, Tokens
    >>> inputs, targets, weights = ReplacedTokens(Tokens(50, mask_id=4))([range(5, 25)], seed=0)
    >>> inputs[weights > 0].tolist()
    [4, 4, 4]
    """

    name = "rtd"
    _masked_and_replaced = (1.0, 0.0)

    def needs(self, model: Any) -> str | None:
        return needs_encoder(model)

    def create_layers(self, model: Any) -> Layers:
        generator = _Generator(model.encoder.select(*STACK_OPTIONS), **model.named("generator"))
        return {
            "generator": built(generator, None, None, model.embedding.d_model),
            "generator_head": to_embedding(model, "generator_head", generator.encoder.d_model),
            "rtd": two_way_choice(model, "rtd", "gelu"),
        }

    def predict(
        self, model: Any, layers: Layers, batch: Batch, training: bool | None
    ) -> dict[str, Prediction]:
        inputs, targets, weights = batch
        masked, segments = inputs if isinstance(inputs, tuple) else (inputs, 0)
        real, generator = model.embedding.compute_mask(masked), layers["generator"]
        vectors = generator(model.embed(inputs), mask=real, training=training)
        counted, answers, vectors = chosen_only(self.rate, weights, targets, vectors)
        logits = model.embedding.logits(layers["generator_head"](vectors))

        is_ordinary = self.tokens.is_ordinary(np.arange(logits.shape[-1]))
        samples = generator.sample(ops.where(is_ordinary, ops.cast(logits, "float32"), -1e9))
        chosen = weights > 0
        turn = ops.maximum(ops.cumsum(ops.cast(chosen, "int32"), axis=1) - 1, 0)
        ids = ops.where(chosen, ops.take_along_axis(samples, turn, axis=1), masked)
        replaced = ops.cast(ops.logical_and(chosen, ops.not_equal(ids, targets)), "int32")

        vectors = model.encode((ids, segments), training=training)
        judged = ops.logical_and(real, ops.take(is_ordinary, ops.maximum(ids, 0)))
        verdicts = (layers["rtd"](vectors), replaced, ops.cast(judged, "float32"))
        return {
            "generator": Prediction(logits, answers, counted),
            "rtd": Prediction(*verdicts, _DETECTION_SCALE, vectors),
        }


class _Generator(Layer):
    def __init__(self, like: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        heads = max(1, like["num_heads"] // 2)
        width = heads * like["d_model"] // like["num_heads"]
        sizes = {"num_heads": heads, "d_model": width, "dff": max(1, like["dff"] // 2)}
        sizes["num_key_value_heads"] = math.gcd(heads, like["num_key_value_heads"] or heads)
        self.projection = Dense(width, **self.named("projection"))
        self.encoder = Encoder(**like | sizes | self.named("encoder"))
        self.seeds = keras.random.SeedGenerator()

    def build(self, x_shape: Shape) -> None:
        self.projection.build(x_shape)
        self.encoder.build((None, None, self.encoder.d_model))

    def call(self, x: Tensor, mask: Tensor = None, training: bool | None = None) -> Tensor:
        return self.encoder(self.projection(x), mask=mask, training=training)

    def sample(self, logits: Tensor) -> Tensor:
        """One token for each `(..., vocabulary)`. No gradient passes through a choice."""
        totals = ops.cumsum(ops.softmax(ops.stop_gradient(logits)), axis=-1)
        draws = keras.random.uniform((*ops.shape(logits)[:-1], 1), seed=self.seeds)
        return ops.cast(
            ops.argmax(ops.cast(totals > draws * totals[..., -1:], "int32"), -1), "int32"
        )
