"""Pretraining, as a `Job`."""

from functools import lru_cache
from typing import Any

import numpy as np
import tensorflow as tf

from tf_transformer.data.parallel.batching import Shard
from tf_transformer.errors import InputError
from tf_transformer.models import create_model
from tf_transformer.objectives import Pretrainer
from tf_transformer.objectives.objective import Batch, Objective, in_graph, padded
from tf_transformer.training.console import Console
from tf_transformer.training.pretraining.families import FAMILIES
from tf_transformer.training.pretraining.validation import PretrainingValidation
from tf_transformer.training.run_folder.checkpoints import Arrays
from tf_transformer.training.run_folder.folder import Settings

_MOST_VALIDATION_TOKENS = 50_000


class PretrainingJob:
    def __init__(
        self, settings: Settings, objective: Objective, ids: np.ndarray, valid_ids: np.ndarray
    ) -> None:
        self.recipe, self.seed = settings.recipe, settings.identity["seed"]
        self.arguments = settings.manifest.model | {"dropout_rate": self.recipe.dropout_rate}
        self.first_weights: Arrays = {}
        self.objective, self.ids, self.valid_ids = objective, ids, valid_ids
        context = settings.identity["context"]
        self.kind = FAMILIES[settings.identity["preset"]].kind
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
        self.epoch_size: float = self.blocks / self.rows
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
        return padded(rows, self.width + 2 * (self.kind == "encoder"), tokens.pad_id)

    def _shuffled(self, epoch: int) -> np.ndarray:
        """Where each row of an epoch begins. The borders move from one epoch to the next."""
        random = np.random.default_rng([self.seed, epoch])
        return random.permutation(self.blocks) * self.stride + random.integers(self.stride)

    def batches(self, skip: int, shard: Shard | None) -> tf.data.Dataset:
        (replicas, total), shuffled = shard or Shard([0], 1), lru_cache(2)(self._shuffled)

        def part(count: Any) -> Batch:
            number, turn = divmod(int(count), len(replicas))
            number += skip
            places = (divmod(number * self.rows + row, self.blocks) for row in range(self.rows))
            firsts = np.array([shuffled(epoch)[index] for epoch, index in places])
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

    def scorer(self, console: Console, is_new: bool) -> PretrainingValidation:
        model = Pretrainer(create_model(self.arguments), self.objective)
        return PretrainingValidation(model, self.objective.tokens, self.valid_batches, self.ids)
