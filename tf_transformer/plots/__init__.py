"""matplotlib figures. Each function returns a `Figure`, and leaves pyplot's state alone."""

from tf_transformer.plots.curves import training_curves
from tf_transformer.plots.heat_map import attention_heat_map

__all__ = ["attention_heat_map", "training_curves"]
