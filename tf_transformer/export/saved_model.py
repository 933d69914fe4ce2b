"""A bundle as a SavedModel, which needs only tensorflow and tensorflow-text."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from tf_transformer.errors import InputError
from tf_transformer.export.bundle import Bundle, create_model, load_weights, named_weights
from tf_transformer.export.loading import read_tokenizers
from tf_transformer.export.manifest import (
    EXTRAS,
    LITERT_FILE,
    TARGET,
    WARM_UP_TEXT,
    Manifest,
    extras_in,
    verify_checksums,
    write_checksums,
)
from tf_transformer.files import new_folder
from tf_transformer.process import claim_tensorflow, without_tensorflow_notes


def write_saved_model(
    bundle: Bundle, functions: dict[str, Any], folder: Path, litert: Iterable[bytes] = ()
) -> None:
    """Writes the whole of `folder`, or nothing. `functions` are signatures, or `__call__`."""
    module, signatures = tf.Module(), dict(functions)
    if "__call__" in signatures:
        module.__call__ = signatures.pop("__call__")
    # Only the variables: tracking the Keras model would save its optimiser's state as well.
    weights = named_weights(bundle.model)
    if bundle.manifest.architecture is None:  # the names in a user's own model need not differ
        weights = {str(index): weight for index, weight in enumerate(bundle.model.weights)}
    module.weights = {name: weight.value for name, weight in weights.items()}
    module.tokenizer, module.target_tokenizer = bundle.tokenizer, bundle.target_tokenizer
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with new_folder(folder) as scratch:
        with without_tensorflow_notes():
            tf.saved_model.save(module, str(scratch), signatures, options)
        (scratch / EXTRAS).mkdir()
        write_description(bundle, scratch)
        if litert:
            with (scratch / EXTRAS / LITERT_FILE).open("wb") as file:
                file.writelines(litert)
        if bundle.manifest.translates:
            write_warm_up(scratch)
        write_checksums(scratch)


def write_description(bundle: Bundle, folder: Path) -> None:
    """Writes the manifest and the tokenisers."""
    for prefix, tokenizer in (("", bundle.tokenizer), (TARGET, bundle.target_tokenizer)):
        if tokenizer is not None:
            tokenizer.write(extras_in(folder) / f"{prefix}{tokenizer.FILE}")
    bundle.manifest.write(folder)


def read_bundle(folder: Path, translates: bool | None = None) -> Bundle:
    """What `write_saved_model` was given. Only the weights are read, not the graph."""
    manifest = Manifest.read(folder, translates)
    verify_checksums(folder)
    claim_tensorflow()
    model = create_model(manifest)
    try:
        read = tf.train.load_checkpoint(str(folder / "variables" / "variables")).get_tensor
        load_weights(model, lambda name: read(f"weights/{name}/.ATTRIBUTES/VARIABLE_VALUE"))
    except (ValueError, IndexError, tf.errors.OpError) as error:
        raise InputError(f"the weights in {folder} are damaged: export them again") from error
    tokenizer, target_tokenizer = read_tokenizers(folder, manifest)
    return Bundle(model, tokenizer, manifest, target_tokenizer)


WARM_UP_FILE = "assets.extra/tf_serving_warmup_requests"


def write_warm_up(folder: Path) -> None:
    """Writes the warm-up file into a SavedModel's folder."""
    log = PredictionLog()
    request = log.predict_log.request
    # The other signatures take scalars. A server that batches refuses those, and a warm-up
    # request that is refused would keep the whole model from loading.
    request.model_spec.signature_name = "serving_default"
    request.inputs["text"].CopyFrom(tf.make_tensor_proto([WARM_UP_TEXT] * 2))
    with tf.io.TFRecordWriter(str(folder / WARM_UP_FILE)) as file:
        file.write(log.SerializeToString())
