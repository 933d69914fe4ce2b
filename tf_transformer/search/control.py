"""Chooses how a search loops: in Python, or in the graph of the `tf.function` that calls it."""

import keras

from tf_transformer.search.interface import ControlFlow


def current_control_flow() -> ControlFlow:
    if keras.backend.backend() == "tensorflow":
        from tf_transformer.search import graph_control

        if graph_control.is_tracing():
            return graph_control.GraphControlFlow()
    return ControlFlow()
