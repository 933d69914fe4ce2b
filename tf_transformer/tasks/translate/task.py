"""Translation as a task: the signatures of its SavedModel."""

from typing import Any

import tensorflow as tf

from tf_transformer.export.bundle import Bundle
from tf_transformer.tasks.task import Task, over_texts
from tf_transformer.tasks.translate.explain import explainer
from tf_transformer.tasks.translate.graph import TranslationGraph


class Translate(Task):
    def signatures(self, bundle: Bundle) -> dict[str, Any]:
        graph = TranslationGraph(bundle)

        @over_texts("text")
        def serve(text: tf.Tensor) -> dict[str, tf.Tensor]:
            results = graph.beam(text, bundle.manifest.beam_size, bundle.manifest.length_penalty)
            return {"translation": results["translation"], "score": results["score"]}

        @tf.function(input_signature=[tf.TensorSpec(None, tf.string, "text")], autograph=False)
        def call(text: tf.Tensor) -> tf.Tensor:
            return tf.reshape(serve(tf.reshape(text, [-1]))["translation"], tf.shape(text))

        functions = {"serving_default": serve, "greedy": graph.greedy, "beam": graph.beam}
        if bundle.model.has_cross_attention:
            functions["explain"] = explainer(graph)
        if bundle.manifest.architecture is None:  # else they are built from the weights, on demand
            functions |= graph.options
        return functions | {"__call__": call}
