"""A user's own Keras callbacks in a run, where an epoch is the stretch between two validations."""

from collections.abc import Sequence
from typing import Any

import keras

from tf_transformer.errors import InputError
from tf_transformer.training.budget import Progress

_SET_THE_RATE = (keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau)


class UserCallbacks(keras.callbacks.Callback):
    """Passes each batch on, and ends an epoch at each validation: `fit` sees one endless epoch."""

    def __init__(self, callbacks: Sequence[keras.callbacks.Callback]) -> None:
        super().__init__()
        if not isinstance(callbacks, list | tuple) or not all(
            isinstance(each, keras.callbacks.Callback) for each in callbacks
        ):
            raise InputError("callbacks must be a list of keras.callbacks.Callback objects")
        if any(isinstance(each, _SET_THE_RATE) for each in callbacks):
            raise InputError("the run sets the learning rate at each step: give learning_rate")
        self._callbacks = keras.callbacks.CallbackList(
            callbacks, verbose=0, epochs=None, steps=None
        )
        self._epoch, self._batch = 0, 0

    def resume_at(self, progress: Progress) -> None:
        self._epoch = len(progress.history)

    def on_train_begin(self, logs: Any = None) -> None:
        self.model.model.stop_training = False
        self._callbacks.set_model(self.model.model)
        self._callbacks.on_train_begin(logs)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if self._batch == 0:
            self._callbacks.on_epoch_begin(self._epoch)
        self._callbacks.on_train_batch_begin(self._batch, logs)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._callbacks.on_train_batch_end(self._batch, logs)
        self._batch += 1
        self.model.stop_training |= self.model.model.stop_training

    def on_validated(self, row: dict[str, Any]) -> None:
        scores = {name.replace("valid_", "val_"): row[name] for name in row if "valid_" in name}
        self._callbacks.on_epoch_end(self._epoch, {"loss": row["loss"], **scores})
        self._epoch, self._batch = self._epoch + 1, 0
        self.model.stop_training |= self.model.model.stop_training

    def on_train_end(self, logs: Any = None) -> None:
        self._callbacks.on_train_end(logs)
