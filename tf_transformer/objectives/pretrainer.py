"""A model and an objective, as one model for `fit`."""

from typing import Any

from keras import ops

from tf_transformer.base import Model, Tensor
from tf_transformer.objectives.objective import Batch, Objective, Prediction


class Pretrainer(Model):
    """Adds the layers and the loss that an objective needs, and trains `model` in place.

    Compile it without a loss, and fit it on the objective's batches, on TensorFlow. Afterwards,
    save and use `model` itself.

    >>> import tensorflow as tf
    >>> from tf_transformer.models import EncoderOnly
    >>> from tf_transformer.objectives import MaskedLM, Pretrainer, SentenceOrder, Tokens
    >>> tokens = Tokens(vocab_size=50, mask_id=4)
    >>> objective = MaskedLM(tokens) + SentenceOrder(tokens)
    >>> model = EncoderOnly(50, head="fill-mask", num_layers=1, d_model=8, num_heads=2, dff=8)
    >>> pretrainer = Pretrainer(model, objective)
    >>> pretrainer.compile("sgd")
    >>> rows = tf.data.Dataset.range(5, 45).batch(10).batch(2).enumerate()
    >>> batches = rows.map(lambda step, ids: objective(ids, seed=step))
    >>> list(pretrainer.fit(batches, shuffle=False, verbose=0).history)
    ['loss']
    """

    def __init__(self, model: Any, objective: Objective, **kwargs: Any) -> None:
        super().__init__(**{"dtype": model.dtype_policy} | kwargs)
        if needed := objective.needs(model):
            names = "+".join(part.name for part in objective.parts)
            raise ValueError(f"{names} trains {needed}")
        self.model, self._objective = model, objective
        self.build(None)

    def build(self, batch_shape: Any = None) -> None:
        if not self.built:
            self.helpers = self._objective.create_layers(self.model)

    def call(self, batch: Batch, training: bool | None = None) -> dict[str, Any]:
        """Each loss's logits, labels and weights. The weighted sum goes to `losses`."""
        found = self._objective.predict(self.model, self.helpers, batch, training)
        self.add_loss(sum(each.scale * _mean_loss(each) for each in found.values()))
        return {name: tuple(each[:3]) for name, each in found.items()}

    # ELECTRA's second model reads what the first made of the targets, so `call` takes them too.
    def train_step(self, data: Batch) -> Any:
        return super().train_step((data,))

    def test_step(self, data: Batch) -> Any:
        return super().test_step((data,))


def cross_entropies(logits: Tensor, labels: Tensor) -> Tensor:
    """For each label, in float32."""
    logits = ops.cast(logits, "float32")
    right = ops.equal(ops.arange(ops.shape(logits)[-1], dtype="int32"), ops.expand_dims(labels, -1))
    return ops.logsumexp(logits, axis=-1) - ops.sum(ops.where(right, logits, 0), axis=-1)


def _mean_loss(found: Prediction) -> Tensor:
    total = ops.sum(cross_entropies(found.logits, found.labels) * found.weights)
    return total / ops.maximum(ops.sum(found.weights), 1)
