"""What the objectives for a plain encoder share."""

from typing import Any

from tf_transformer.models import EncoderOnly
from tf_transformer.models.encoder_only import Head
from tf_transformer.objectives.objective import built


def needs_encoder(model: Any) -> str | None:
    fits = isinstance(model, EncoderOnly) and not model.direction
    return None if fits else "an EncoderOnly without a direction"


def two_way_choice(model: Any, name: str, activation: str) -> Any:
    """A head with two logits for each of the model's vectors."""
    width = model.encoder.d_model
    return built(Head(width, activation, None, 0.0, 2, **model.named(name)), None, width)


def to_embedding(model: Any, name: str, width: int) -> Any:
    """A head from vectors of this width to those that the model's embedding turns into logits."""
    head = Head(model.embedding.d_model, "gelu", 1e-5, 0.0, None, **model.named(name))
    return built(head, None, width)
