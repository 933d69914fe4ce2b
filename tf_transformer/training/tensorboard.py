"""Event files for TensorBoard, which need not be installed to write them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tf_transformer.training.budget import Progress

_BATCHES_BETWEEN_POINTS = 10
_SCALAR = tf.compat.v1.SummaryMetadata(plugin_data={"plugin_name": "scalars"}).SerializeToString()


class TensorBoard(keras.callbacks.Callback):
    """Logs by the run's own step count, so that a resumed run continues its curves."""

    def __init__(self, progress: Progress, folder: Path) -> None:
        super().__init__()
        self.progress, self._validations = progress, len(progress.history)
        self._writer = tf.summary.create_file_writer(str(folder))

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self.progress.batches % _BATCHES_BETWEEN_POINTS == 0:
            rate = self.model.optimizer.learning_rate.numpy()
            self._write({"train/loss": logs["loss"], "train/learning_rate": rate})
        for row in self.progress.history[self._validations :]:
            self._write({name.replace("_", "/"): row[name] for name in row if "valid_" in name})
        self._validations = len(self.progress.history)

    def _write(self, scalars: Mapping[str, float]) -> None:
        with self._writer.as_default():
            for tag, value in scalars.items():
                tf.summary.write(tag, float(value), self.progress.steps, _SCALAR)
        self._writer.flush()

    def on_train_end(self, logs: Any = None) -> None:
        self._writer.close()
