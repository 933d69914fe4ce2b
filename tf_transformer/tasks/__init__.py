"""What a model is used for: each task's graph, examples and metrics."""

from typing import TYPE_CHECKING

from tf_transformer.lazy import on_first_use

if TYPE_CHECKING:
    from tf_transformer.tasks.predictor import Predictor

__all__ = ["Predictor"]
__getattr__ = on_first_use(__name__, {"Predictor": "predictor"})
