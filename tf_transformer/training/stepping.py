"""The model that `fit` steps. All that makes a step quicker, or lets replicas share it, is here."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_transformer.bfloat16 import bfloat16_matmuls, cpu_has_bfloat16
from tf_transformer.export.bundle import model_class
from tf_transformer.export.manifest import Manifest
from tf_transformer.internals import BuiltModel, with_mask
from tf_transformer.objectives import Pretrainer
from tf_transformer.objectives.objective import Objective
from tf_transformer.primitives import tied_logits
from tf_transformer.text.subwords import PAD_ID
from tf_transformer.training.cluster import Cluster
from tf_transformer.training.optimizers import create_optimizer
from tf_transformer.training.recipes import Recipe


@dataclass
class SampledSoftmax:
    """Sampled softmax (Jean et al. 2015): a step scores its labels and a draw of other tokens.

    In a small model the output layer would otherwise take half of the step.
    """

    counts: np.ndarray  # (vocabulary,) how often each token is a label
    size: int  # of the draw: less than the vocabulary, and no less than a batch's labels
    seed: int

    def candidates(self, labels: tf.Tensor, step: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """Token ids `(size,)`, and the number of tokens that each one stands for.

        This is priority sampling (Duffield et al. 2007). A sum over the candidates, weighted by
        those numbers, is an unbiased estimate of the sum over the whole vocabulary.
        """
        vocabulary = len(self.counts)
        favour = tf.constant(np.sqrt(self.counts + 1), tf.float32)
        labels = tf.reshape(labels, (-1, 1))
        is_label = tf.scatter_nd(labels, tf.ones_like(labels[:, 0]), (vocabulary,)) > 0
        seed = tf.stack([self.seed, tf.cast(step, tf.int32)])
        chance = 1 - tf.random.stateless_uniform((vocabulary,), seed)
        priorities = tf.where(is_label, np.inf, favour / chance)
        priorities, ids = tf.math.top_k(priorities, self.size + 1)
        threshold, ids = priorities[-1], ids[:-1]
        stands_for = tf.where(is_label, 1.0, tf.maximum(1.0, threshold / favour))
        return ids, tf.gather(stands_for, ids)

    def labels_and_logits(
        self, labels: tf.Tensor, states: tf.Tensor, table: Any, step: Any
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Each label's place among the candidates, and their logits `(batch, length, size)`."""
        ids, stands_for = self.candidates(labels, step)
        logits = tf.cast(tied_logits(states, tf.gather(table, ids)), tf.float32)
        column_of = tf.scatter_nd(ids[:, None], tf.range(self.size), self.counts.shape)
        logits = with_mask(logits + tf.math.log(stands_for), labels != PAD_ID)
        return tf.gather(column_of, labels), logits


class Stepped(BuiltModel):
    """Trains `model` in place, which is what checkpoints and a user's callbacks see."""

    train_function: Callable[[Any], Any] | None

    def __init__(self, model: keras.Model, softmax: SampledSoftmax | None, rounds: bool) -> None:
        """With `rounds`, matmuls round their inputs to bfloat16."""
        super().__init__(dtype=model.dtype_policy, autocast=False)
        self.model, self.softmax, self.rounds, self.built = model, softmax, rounds, True

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        if self.softmax is None:
            return self.model(inputs, training=training)
        # The output layer has to wait for the labels.
        return self.model(inputs, training=training, return_hidden_states=True)

    def compute_loss(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None, training: bool = True
    ) -> tf.Tensor:
        if self.softmax is not None:
            table = self.model.target_embedding.embeddings
            y, y_pred = self.softmax.labels_and_logits(y, y_pred, table, self.optimizer.iterations)
        return super().compute_loss(x, y, y_pred, sample_weight, training)

    def make_train_function(self, force: bool = False) -> None:
        if not self.jit_compile:
            super().make_train_function(force)
        elif force or self.train_function is None:
            # Keras would call the compiled step from a second graph, which is slow to prepare.
            step = tf.function(self.train_step, jit_compile=True, autograph=False)
            traced = step.get_concrete_function
            self.train_function = lambda batches: traced(batches.element_spec)(next(batches))

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        with bfloat16_matmuls() if self.rounds and self.jit_compile else nullcontext():
            # A `Pretrainer` takes its targets as inputs too.
            logs = super().train_step((data,) if isinstance(self.model, Pretrainer) else data)
        strategy = self.distribute_strategy
        replicas = strategy.num_replicas_in_sync
        if replicas == 1 or replicas == len(strategy.extended.worker_devices):
            return logs
        # Keras 3.15 averages the workers' logs over axis 0, which a scalar lacks.
        return {name: value[None] for name, value in logs.items()}


def compiled_model(
    recipe: Recipe,
    manifest: Manifest,
    loss: keras.losses.Loss | Objective,
    cluster: Cluster | None = None,
    softmax: SampledSoftmax | None = None,
) -> Stepped:
    """A new model with its optimiser and its loss."""
    cluster = cluster or Cluster(all_gpus=False)
    compiles = recipe.jit_compile and cluster.replicas == 1  # XLA cannot compile across devices
    policy = f"mixed_{recipe.precision}" if recipe.precision.endswith("16") else "float32"
    on_cpu = not tf.config.get_visible_devices("GPU")
    rounds = recipe.precision == "auto" and on_cpu and cpu_has_bfloat16()
    with cluster.strategy.scope():
        model, own_loss = model_class(manifest)(**manifest.model | {"dtype": policy}), loss
        if isinstance(loss, Objective):
            model, own_loss = Pretrainer(model, loss), None
        stepped = Stepped(model, softmax, rounds)
        stepped.compile(create_optimizer(recipe), own_loss, jit_compile=compiles)
        stepped.optimizer.build(stepped.trainable_weights)
        model.compile(stepped.optimizer, own_loss, jit_compile=False, auto_scale_loss=False)
    return stepped
