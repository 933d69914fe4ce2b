"""Writes a translator as a SavedModel that needs only tensorflow and tensorflow-text."""

import logging
from pathlib import Path
from typing import Any

import tensorflow as tf

from tf_transformer.errors import InputError
from tf_transformer.export.explain import explainer
from tf_transformer.export.graph import TranslationGraph
from tf_transformer.export.manifest import DEFAULT_BEAM_SIZE, TOKENIZER_FILE, Manifest
from tf_transformer.export.warm_up import write_warm_up
from tf_transformer.export.weights import load_weights, named_weights
from tf_transformer.files import new_folder
from tf_transformer.models import EncoderDecoder, create_model
from tf_transformer.text.tokenizer import Tokenizer


def write_saved_model(
    model: EncoderDecoder, tokenizer: Tokenizer, manifest: Manifest, folder: Path
) -> None:
    """Writes the whole of `folder`, or nothing."""
    graph = TranslationGraph(model, tokenizer, manifest)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "text")], autograph=False)
    def serve(text: tf.Tensor) -> dict[str, tf.Tensor]:
        results = graph.beam(text, DEFAULT_BEAM_SIZE, manifest.length_penalty)
        return {"translation": results["translation"], "score": results["score"]}

    @tf.function(input_signature=[tf.TensorSpec(None, tf.string, "text")], autograph=False)
    def call(text: tf.Tensor) -> tf.Tensor:
        return tf.reshape(serve(tf.reshape(text, [-1]))["translation"], tf.shape(text))

    module = tf.Module()
    module.__call__ = call
    signatures = {"serving_default": serve, "greedy": graph.greedy, "beam": graph.beam}
    if model.has_cross_attention:
        signatures["explain"] = explainer(graph)
    with new_folder(folder) as scratch:
        save(module, model, tokenizer, signatures, scratch)
        (scratch / TOKENIZER_FILE).write_bytes(tokenizer.model)
        manifest.write(scratch)
        write_warm_up(scratch)


def read_saved_model(folder: Path) -> tuple[EncoderDecoder, Tokenizer, Manifest]:
    """What `write_saved_model` was given. Only the weights are read, not the graph."""
    manifest = Manifest.read(folder)
    return read_model(manifest.model, folder), Tokenizer.read(folder / TOKENIZER_FILE), manifest


def save(
    module: tf.Module, model: Any, tokenizer: tf.Module, signatures: dict[str, Any], folder: Path
) -> None:
    """Saves the module with these parts, and makes the folder for our own files."""
    # Only the variables: tracking the Keras model would save its optimiser's state as well.
    module.weights = {name: weight.value for name, weight in named_weights(model).items()}
    module.tokenizer = tokenizer
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    log = tf.get_logger()  # it would name the scratch folder, in a notebook too
    level = log.level
    log.setLevel(max(level, logging.WARNING))
    try:
        tf.saved_model.save(module, str(folder), signatures, options)
    finally:
        log.setLevel(level)
    (folder / TOKENIZER_FILE).parent.mkdir()


def read_model(arguments: dict[str, Any], folder: Path) -> Any:
    """A Keras model with a SavedModel's weights."""
    model = create_model(arguments)
    try:
        read = tf.train.load_checkpoint(str(folder / "variables" / "variables")).get_tensor
        load_weights(model, lambda name: read(f"weights/{name}/.ATTRIBUTES/VARIABLE_VALUE"))
    except (ValueError, IndexError, tf.errors.OpError) as error:
        raise InputError(f"the weights in {folder} are damaged: export them again") from error
    return model
