"""Keras's Muon optimiser, with like-shaped matrices orthogonalised together."""

from collections import defaultdict
from typing import Any

import keras
import tensorflow as tf
from keras import ops


class BatchedMuon(keras.optimizers.Muon):
    """Makes Muon's updates from a few batched matmuls, not a thousand small ones to compile."""

    def _backend_update_step(self, grads: Any, variables: Any, learning_rate: Any) -> None:
        if tf.distribute.has_strategy():  # the parent also sums the replicas' gradients
            super()._backend_update_step(grads, variables, learning_rate)
            return
        by_shape = defaultdict(list)
        for gradient, variable in zip(grads, variables, strict=True):
            index = self._get_variable_index(variable)
            if self.adam_velocities[index] is not None:
                self.update_step(tf.convert_to_tensor(gradient), variable, learning_rate)
                continue
            momentum = self.momentum * self.momentums[index] + gradient
            self.assign(self.momentums[index], momentum)
            direction = gradient + self.momentum * momentum if self.nesterov else momentum
            by_shape[tuple(variable.shape)].append((variable, direction))

        for group in by_shape.values():
            matrices, directions = zip(*group, strict=True)
            updates = self.zeropower_via_newtonschulz5(ops.stack(directions), self.ns_steps)
            for matrix, update in zip(matrices, ops.unstack(updates), strict=True):
                self.assign_sub(matrix, self.lr_adjust(learning_rate * update))
