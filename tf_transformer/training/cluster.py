"""The devices and the processes that train together, through tf.distribute."""

import json
import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf

from tf_transformer.data.parallel.batching import Shard
from tf_transformer.errors import InputError

_NUMBERS_AT_ONCE = 1 << 22


class Cluster:
    """One device, several, or several workers. Every worker must make the same calls in turn."""

    def __init__(
        self, strategy: tf.distribute.Strategy | None = None, all_gpus: bool = True
    ) -> None:
        if tf.distribute.has_strategy():
            raise InputError("train outside the strategy's scope, and pass it as strategy=")
        self.strategy = strategy or _default_strategy(all_gpus)
        self.replicas = self.strategy.num_replicas_in_sync
        self._local = len(self.strategy.extended.worker_devices) if self.replicas > 1 else 1
        self.workers = self.replicas // self._local
        self.is_chief = self.workers == 1 or self.strategy.extended.should_checkpoint
        numbers = tf.TensorSpec([None], tf.int64)
        self._sum = tf.function(self._sum_over_workers, [numbers], autograph=False)

    def _sum_over_workers(self, numbers: tf.Tensor) -> tf.Tensor:
        def once_for_each_worker() -> tf.Tensor:
            replica = tf.distribute.get_replica_context().replica_id_in_sync_group
            return numbers * tf.cast(replica % self._local == 0, tf.int64)

        return self.strategy.reduce("SUM", self.strategy.run(once_for_each_worker), axis=None)

    def describe(self) -> str:
        """The devices, as a user knows them."""
        gpus = tf.config.get_visible_devices("GPU")
        names = {
            tf.config.experimental.get_device_details(gpu).get("device_name", "GPU") for gpu in gpus
        }
        devices = ", ".join(sorted(names)) or "the CPU"
        return f"{devices}, {self.replicas} replicas" if self.replicas > 1 else devices

    def total(self, number: int) -> int:
        """The sum of every worker's `number`. Each waits here for the others."""
        return number if self.workers == 1 else int(self._sum([number])[0])

    def chiefs_number(self, number: int) -> int:
        """The chief's `number`, on every worker."""
        return self.total(number if self.is_chief else 0)

    def chiefs_bytes(self, data: bytes) -> bytes:
        """The chief's `data`, on every worker. The others pass `b""`."""
        size = self.chiefs_number(len(data))
        numbers = np.frombuffer(data.ljust(size + -size % 8, b"\0"), "int64")
        parts = np.array_split(numbers, 1 + len(numbers) // _NUMBERS_AT_ONCE) if size else []
        return b"".join(self._sum(part).numpy().tobytes() for part in parts)[:size]

    def distribute(self, batches: Callable[[Shard | None], tf.data.Dataset]) -> Any:
        """What `model.fit` reads: each replica's own part of every batch."""
        if self.replicas == 1:
            return batches(None)

        def of_this_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
            first = context.input_pipeline_id * self._local
            return batches(Shard(range(first, first + self._local), self.replicas))

        return self.strategy.distribute_datasets_from_function(of_this_worker)


def _default_strategy(all_gpus: bool) -> tf.distribute.Strategy:
    if config := os.environ.get("TF_CONFIG"):
        return _multi_worker_strategy(config)
    if all_gpus and len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


@cache  # a process can join a cluster only once
def _multi_worker_strategy(config: str) -> tf.distribute.Strategy:
    try:
        if not json.loads(config).get("cluster"):
            return tf.distribute.get_strategy()
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
        return strategy if strategy.num_replicas_in_sync > 1 else tf.distribute.get_strategy()
    except (
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        RuntimeError,
        tf.errors.OpError,
    ) as error:
        cause = str(error).strip().splitlines()[0][:200]
        raise InputError(f"cannot join the cluster in TF_CONFIG: {cause}") from None
