"""Pretraining as a `Job`, with its scores on held-out text beside those of a baseline."""

import random
from collections import defaultdict
from dataclasses import fields, replace
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
import tensorflow as tf

from tf_transformer.data.parallel.batching import Shard
from tf_transformer.data.raw_text import RawText, token_stream
from tf_transformer.errors import InputError
from tf_transformer.export.bundle import seed_states
from tf_transformer.export.manifest import Manifest
from tf_transformer.objectives import Pretrainer, Tokens
from tf_transformer.objectives.names import parse_objective
from tf_transformer.objectives.objective import Batch, Objective, in_graph, padded
from tf_transformer.objectives.pretrainer import cross_entropies
from tf_transformer.text.published import PAD, PublishedTokenizer
from tf_transformer.text.vocabulary import Vocabulary, learn_vocabulary
from tf_transformer.training.console import Console
from tf_transformer.training.job import Job, Scores, Validation
from tf_transformer.training.pretraining.families import FAMILIES, Sizes
from tf_transformer.training.pretraining.family_models import manifest_for
from tf_transformer.training.recipes import Recipe
from tf_transformer.training.run_folder.folder import RunFolder

_MOST_VALIDATION_TOKENS, _SENTINELS, _CHARACTERS_TO_LEARN_FROM = 50_000, 100, 20_000_000


class PretrainingJob(Job):
    def __init__(
        self,
        fingerprint: dict[str, Any],
        recipe: Recipe,
        console: Console,
        texts: tuple[RawText, RawText],  # for training, and for validation
        objective: Objective,  # on stand-in tokens, until there is a vocabulary
    ) -> None:
        super().__init__(fingerprint, recipe, console)
        self.texts, self.objective, self.preset = texts, objective, fingerprint["preset"]
        self.kind = FAMILIES[self.preset].kind

    def begin(self, run: RunFolder) -> tuple[Manifest, PublishedTokenizer]:
        size, characters = self.fingerprint["vocabulary"]
        sentinels = _SENTINELS if any(part.name == "span" for part in self.objective.parts) else 0
        lines = _sample(self.texts[0])
        vocabulary = learn_vocabulary(lines, size, characters, self.kind == "both", sentinels)
        sizes = Sizes(**{field.name: self.fingerprint[field.name] for field in fields(Sizes)})
        position, size = self.fingerprint["position"], len(vocabulary.pieces)
        manifest = manifest_for(self.preset, position, self.objective, sizes, size)
        return manifest, PublishedTokenizer(vocabulary)

    def open(self, run: RunFolder) -> None:
        name, context = self.fingerprint["objective"], self.fingerprint["context"]
        self.objective = parse_objective(name, _tokens(self.tokenizer.vocabulary))
        ids, valid_ids = (token_stream(text, self.tokenizer, run.path) for text in self.texts)
        self.ids, self.valid_ids = ids, valid_ids
        self.console.say(
            f"{self.preset} with {name}: {len(ids):,} tokens, and {len(valid_ids):,} held out"
        )
        self.rows = self.recipe.batch_tokens // context
        # The text in a row. A decoder reads all but its last token; the others add special ones.
        self.width = context + {"decoder": 1, "encoder": -2, "both": -1}[self.kind]
        self.stride = min(self.width, context)
        self.blocks = (len(ids) - self.width) // self.stride
        if self.blocks < 1 or len(valid_ids) < 4:
            raise InputError(
                f"{len(ids):,} tokens, and {len(valid_ids):,} to validate on, are too few for a "
                f"context of {context}: add text, or lower --context"
            )
        self.epoch_size = self.blocks / self.rows
        self.valid_batches = self._valid_batches()

    def loss(self) -> Objective:
        return self.objective

    def _rows_at(self, ids: np.ndarray, firsts: np.ndarray) -> np.ndarray:
        tokens, rows = self.objective.tokens, []
        for first in firsts:
            if self.kind != "decoder":  # begin with a sentence, as a task's texts will
                ahead = np.asarray(ids[first : min(first + self.width, len(ids) - self.width)])
                first += next(iter(tokens.sentence_breaks(ahead)), 0)
            text = ids[first : first + self.width]
            rows.append([tokens.start_id, *text, tokens.end_id] if self.kind == "encoder" else text)
        width = self.width + 2 if self.kind == "encoder" else self.width  # with its special tokens
        return padded(rows, width, tokens.pad_id)

    def _shuffled(self, epoch: int) -> np.ndarray:
        """Where each row of an epoch begins. The borders move from one epoch to the next."""
        draw = np.random.default_rng([self.seed, epoch])
        return draw.permutation(self.blocks) * self.stride + draw.integers(self.stride)

    def batches(self, skip: int, shard: Shard | None) -> tf.data.Dataset:
        (replicas, total), shuffled = shard or Shard([0], 1), lru_cache(2)(self._shuffled)

        def part(count: Any) -> Batch:
            number, turn = divmod(int(count), len(replicas))
            number += skip
            rows = (divmod(number * self.rows + row, self.blocks) for row in range(self.rows))
            firsts = np.array([shuffled(epoch)[index] for epoch, index in rows])
            # Drawn for the whole batch, so that the number of replicas changes nothing.
            whole = self.objective(self._rows_at(self.ids, firsts), [self.seed, number])
            return tf.nest.map_structure(lambda array: array[replicas[turn] :: total], whole)

        like = part(0)
        batches = tf.data.Dataset.counter().map(lambda count: in_graph(part, [count], like, True))
        return batches.prefetch(2 * len(replicas))

    def _valid_batches(self) -> list[Batch]:
        firsts = np.arange(0, max(1, len(self.valid_ids) - self.width + 1), self.stride)
        firsts = firsts[:: -(-len(firsts) * self.stride // _MOST_VALIDATION_TOKENS)]
        # Shuffled as in training, so that a row's rivals in `nsp` and `dim` are not its neighbours.
        firsts = np.random.default_rng(0).permutation(firsts)
        count = max(1, len(firsts) // self.rows)
        parts = np.resize(firsts, (count, self.rows))
        batches = [self.objective(self._rows_at(self.valid_ids, parts[n]), n) for n in range(count)]
        for weights in zip(*(tf.nest.flatten(batch[2]) for batch in batches), strict=True):
            if not np.any(weights):
                raise InputError(
                    "the objective finds nothing to ask in the validation text: "
                    "give longer text by --valid, or a larger --context"
                )
        return batches

    def validation(self) -> "PretrainingValidation":
        model = Pretrainer(self.new_bundle().model, self.objective)
        return PretrainingValidation(model, self.objective.tokens, self.valid_batches, self.ids)


def _sample(text: RawText) -> list[str]:
    """Lines from all over the text. Every nth could miss one of two alternating languages."""
    share, draw = _CHARACTERS_TO_LEARN_FROM / max(1, len(text)), random.Random(0).random
    return [line for line in text if draw() < share] or list(islice(text, 1))


def _tokens(vocabulary: Vocabulary) -> Tokens:
    learned = vocabulary.pieces[: vocabulary.roles["mask"]]
    sentinels = len(vocabulary.pieces) - len(learned) - 1
    return replace(Tokens.from_pieces(learned, sentinels), pad_id=PAD)


_TOKENS_TO_COUNT = 10_000_000
_CHOICES = ("rtd", "nsp", "sop", "dim")  # their labels are classes, not tokens


class PretrainingValidation(Validation):
    """The same batches each time. `valid_loss` is the sum that is trained on. Its parts' scores
    leave out special tokens, which are too easy to predict."""

    metric = "valid_loss"

    def __init__(self, model: Pretrainer, tokens: Tokens, batches: list[Batch], ids: Any) -> None:
        self.model, self._tokens, self._batches = model, tokens, batches
        sample = ids[:: -(-len(ids) // _TOKENS_TO_COUNT)]
        self._unigram_counts = np.bincount(sample, minlength=tokens.vocab_size) + 1
        self._seeds = seed_states(model)

        def measure(batch: Batch) -> Any:
            parts = {
                name: (cross_entropies(logits, labels), tf.argmax(logits, -1), labels, weights)
                for name, (logits, labels, weights) in model(batch, training=False).items()
            }
            return sum(model.losses), parts

        self._measure = tf.function(measure, autograph=False)

    def run(self) -> Scores:
        for seed in self._seeds:  # the generator's samples must not depend on earlier validations
            seed.assign([0, 0])
        totals, found = [], defaultdict(list)
        for batch in self._batches:
            total, parts = self._measure(batch)
            totals.append(float(total))
            for name, arrays in parts.items():
                found[name].append(np.stack([np.ravel(array) for array in arrays]))
        scores = {"valid_loss": float(np.mean(totals))}
        self._names = sorted(found)
        for name in self._names:
            scores |= self._scores(name, np.concatenate(found[name], axis=1))
        return {name: round(score, 4) for name, score in scores.items()}

    def _scores(self, name: str, columns: np.ndarray) -> dict[str, float]:
        counted = (columns[3] > 0) & (name in _CHOICES or self._tokens.is_ordinary(columns[2]))
        losses, guesses, labels, _ = columns[:, counted]
        labels = labels.astype(int)
        counts = np.bincount(labels) if name in _CHOICES else self._unigram_counts
        return {
            f"valid_{name}_loss": float(losses.mean()),
            f"valid_{name}_accuracy": float(np.mean(guesses == labels)),
            f"baseline_{name}_loss": float(-np.log(counts[labels] / counts.sum()).mean()),
            f"baseline_{name}_accuracy": float(np.mean(labels == counts.argmax())),
        }

    def show(self, console: Console, row: Scores) -> None:
        console.say(
            f"epoch {row['epoch']:.1f}: loss {row['loss']:.2f}, valid {row['valid_loss']:.2f}"
        )
        for name in self._names:
            own, trivial = (
                "loss {:.3f}, accuracy {:.1%}".format(
                    row[f"{who}_{name}_loss"], row[f"{who}_{name}_accuracy"]
                )
                for who in ("valid", "baseline")
            )
            baseline = "majority" if name in _CHOICES else "unigram"
            console.say(f"  {name}: {own} ({baseline}: {trivial})")
