"""What a pretrained model is used for: each task's graph, its files, and its scores."""

from typing import TYPE_CHECKING

from tf_transformer.lazy import on_first_use

if TYPE_CHECKING:
    from tf_transformer.tasks.predictor import Predictor

__all__ = ["Predictor"]
__getattr__ = on_first_use(__name__, {"Predictor": "predictor"})
