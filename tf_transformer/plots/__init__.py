"""matplotlib figures. Each function returns a `Figure`, and leaves pyplot's state alone."""

from tf_transformer.plots.architecture import heads_diagram, transformer_diagram
from tf_transformer.plots.canvas import font_families
from tf_transformer.plots.charts import bar_chart, line_chart, training_curves
from tf_transformer.plots.diagrams import flow_chart, search_tree
from tf_transformer.plots.heat_map import attention_heat_map, matrices

__all__ = [
    "attention_heat_map",
    "bar_chart",
    "flow_chart",
    "font_families",
    "heads_diagram",
    "line_chart",
    "matrices",
    "search_tree",
    "training_curves",
    "transformer_diagram",
]
