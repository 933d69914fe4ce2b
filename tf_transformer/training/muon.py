"""Keras's Muon optimiser, made quicker. It works on any back end."""

from collections import defaultdict
from typing import Any

import keras
from keras import ops


class StackedMuon(keras.optimizers.Muon):
    """Makes Muon's updates from a few batched matmuls, not a thousand small ones to compile."""

    def _backend_update_step(self, grads: Any, variables: Any, learning_rate: Any) -> None:
        by_shape, for_adam = defaultdict(list), []
        for gradient, variable in zip(grads, variables, strict=True):
            index = self._get_variable_index(variable)
            if self.adam_velocities[index] is not None:
                for_adam.append((gradient, variable))
                continue
            momentum = self.momentums[index]
            self.assign(momentum, new := self.momentum * momentum + gradient)
            direction = gradient + self.momentum * new if self.nesterov else new
            by_shape[tuple(sorted(variable.shape))].append((variable, _wide(direction, variable)))
        self.update_by_adam(for_adam, learning_rate)

        for (_, longer), group in by_shape.items():
            matrices, directions = zip(*group, strict=True)
            updates = self.zeropower_via_newtonschulz5(ops.stack(directions), self.ns_steps)
            updates *= learning_rate * self.rms_rate * longer**0.5  # as large as Adam's
            for matrix, update in zip(matrices, ops.unstack(updates), strict=True):
                self.assign_sub(matrix, _wide(update, matrix))

    def update_by_adam(self, grads_and_vars: Any, learning_rate: Any) -> None:
        """Updates the embeddings and the vectors."""
        for gradient, variable in grads_and_vars:
            self.update_step(gradient, variable, learning_rate)


def _wide(x: Any, weight: keras.Variable) -> Any:
    """Transposes what belongs to a tall weight, there and back, so that it joins the wide ones."""
    return ops.transpose(x) if weight.shape[0] > weight.shape[1] else x
