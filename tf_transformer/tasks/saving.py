"""A task's model as a SavedModel that needs only tensorflow and tensorflow-text."""

from pathlib import Path

import tensorflow as tf

from tf_transformer.export.manifest import VOCABULARY_FILE, TaskManifest
from tf_transformer.export.saved_model import read_model, save
from tf_transformer.files import new_folder
from tf_transformer.tasks.bundle import Bundle
from tf_transformer.tasks.table import TASKS
from tf_transformer.text.published import PublishedTokenizer
from tf_transformer.text.vocabulary import Vocabulary


def write_bundle(bundle: Bundle, folder: Path) -> None:
    """Writes the whole of `folder`, or nothing."""
    signatures = TASKS[bundle.manifest.task].signatures(bundle)
    with new_folder(folder) as scratch:
        save(tf.Module(), bundle.model, bundle.tokenizer, signatures, scratch)
        (scratch / VOCABULARY_FILE).write_bytes(bundle.tokenizer.vocabulary.to_bytes())
        bundle.manifest.write(scratch)


def read_bundle(folder: Path) -> Bundle:
    """What `write_bundle` was given. Only the weights are read, not the graph."""
    manifest = TaskManifest.read(folder)
    tokenizer = PublishedTokenizer(Vocabulary.read(folder / VOCABULARY_FILE))
    return Bundle(read_model(manifest.model, folder), tokenizer, manifest)
