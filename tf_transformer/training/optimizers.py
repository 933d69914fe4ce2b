"""Keras's optimisers, made to work on several replicas, and Muon made quicker."""

from collections import defaultdict
from typing import Any

import keras
import tensorflow as tf
from keras import ops

from tf_transformer import bfloat16
from tf_transformer.training.recipes import Recipe


class _SumsFirst(keras.optimizers.Optimizer):
    """Sums the replicas' gradients before anything else, so each replica can update on its own.

    Keras sums them last. By then it has entered the `cond` of gradient accumulation, where replicas
    cannot meet, and has checked the loss scale against one replica's gradients only.
    """

    def apply_gradients(self, grads_and_vars: Any) -> Any:
        gradients, variables = zip(*grads_and_vars, strict=True)
        dense = [tf.convert_to_tensor(gradient) for gradient in gradients]
        if tf.distribute.has_strategy():
            dense = tf.distribute.get_replica_context().all_reduce("SUM", dense)
        return super().apply_gradients(zip(dense, variables, strict=True))

    def _backend_update_step(self, grads: Any, variables: Any, learning_rate: Any) -> None:
        for gradient, variable in zip(grads, variables, strict=True):
            self.update_step(gradient, variable, learning_rate)

    def _backend_increment_gradient_accumulators(self, grads: Any, totals: Any) -> None:
        for gradient, total in zip(grads, totals, strict=True):
            self.assign_add(total, gradient)


@keras.saving.register_keras_serializable("tf_transformer")
class SummingAdam(_SumsFirst, keras.optimizers.Adam):
    """Keras's, for any number of replicas."""


@keras.saving.register_keras_serializable("tf_transformer")
class SummingLossScale(_SumsFirst, keras.optimizers.LossScaleOptimizer):
    """Keras's, for any number of replicas."""


@keras.saving.register_keras_serializable("tf_transformer")
class BatchedMuon(_SumsFirst, keras.optimizers.Muon):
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
        self._update_by_adam(for_adam, learning_rate)

        for (_, longer), group in by_shape.items():
            matrices, directions = zip(*group, strict=True)
            updates = self.zeropower_via_newtonschulz5(ops.stack(directions), self.ns_steps)
            updates *= learning_rate * self.rms_rate * longer**0.5  # as large as Adam's
            for matrix, update in zip(matrices, ops.unstack(updates), strict=True):
                self.assign_sub(matrix, _wide(update, matrix))

    def _update_by_adam(self, grads_and_vars: Any, learning_rate: Any) -> None:
        """Updates the embeddings and the vectors."""
        scalars = self._adam_scalars(learning_rate)
        for gradient, variable in grads_and_vars:  # one op each, where Keras would make forty
            index = self._get_variable_index(variable)
            slots = {"m": self.momentums[index].handle, "v": self.adam_velocities[index].handle}
            tf.raw_ops.ResourceApplyAdam(var=variable.handle, **slots, **scalars, grad=gradient)

    def _adam_scalars(self, learning_rate: Any) -> dict[str, tf.Tensor]:
        step = ops.cast(self.iterations + 1, "float32")
        scalars = {
            "lr": learning_rate * self.adam_lr_ratio,
            "beta1": self.adam_beta_1,
            "beta2": self.adam_beta_2,
            "beta1_power": self.adam_beta_1**step,
            "beta2_power": self.adam_beta_2**step,
            "epsilon": self.epsilon,
        }
        return {name: tf.convert_to_tensor(value, tf.float32) for name, value in scalars.items()}

    def zeropower_via_newtonschulz5(self, x: Any, steps: int) -> Any:
        is_alone = x.shape[0] == 1  # XLA would undo a stack of one
        if is_alone or not bfloat16.is_on_for(*x.shape[-2:]):
            return super().zeropower_via_newtonschulz5(x, steps)
        x = x / (ops.norm(x, axis=(1, 2), keepdims=True) + 1e-7)  # (matrices, rows, columns)
        for _ in range(steps):
            gram = bfloat16.product(x, x, transpose_b=True)
            polynomial = self.muon_b * gram + self.muon_c * bfloat16.product(gram, gram)
            x = self.muon_a * x + bfloat16.product(polynomial, x)
        return x


def _wide(x: Any, weight: keras.Variable) -> Any:
    """Transposes what belongs to a tall weight, there and back, so that it joins the wide ones."""
    return ops.transpose(x) if weight.shape[0] > weight.shape[1] else x


def create_optimizer(recipe: Recipe) -> keras.optimizers.Optimizer:
    """The recipe's optimiser."""
    accumulate = recipe.batches_per_step if recipe.batches_per_step > 1 else None
    shared = {"learning_rate": recipe.learning_rate, "gradient_accumulation_steps": accumulate}
    if recipe.optimizer == "muon":  # which leaves embeddings and vectors to Adam
        optimizer = BatchedMuon(
            **shared,
            ns_steps=recipe.muon_steps,
            weight_decay=recipe.weight_decay,
            adam_weight_decay=None,
            adam_beta_2=0.98,
        )
    else:
        optimizer = SummingAdam(**shared, beta_2=0.98, epsilon=1e-9)
    return SummingLossScale(optimizer) if recipe.precision == "float16" else optimizer
