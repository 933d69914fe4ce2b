"""Opening a SavedModel's graph and tokenisers. This needs none of the layers."""

import re
from pathlib import Path
from typing import Any

import tensorflow as tf

from tf_transformer.errors import InputError
from tf_transformer.export.manifest import TARGET, Manifest, extras_in, verify_checksums
from tf_transformer.process import claim_tensorflow
from tf_transformer.text.published import TOKENIZERS


def load_graph(folder: Path) -> Any:
    """The SavedModel's graph."""
    verify_checksums(folder)
    claim_tensorflow()
    try:
        return tf.saved_model.load(str(folder))
    except (OSError, RuntimeError, IndexError, ValueError, tf.errors.OpError) as error:
        raise InputError(f"the SavedModel in {folder} is damaged: export it again") from error


def read_tokenizers(folder: Path, manifest: Manifest) -> tuple[Any, Any]:
    """A SavedModel's tokeniser, and its target language's own or None."""
    kind, extras = TOKENIZERS[manifest.tokenizer], extras_in(folder)
    target = kind.read(extras / f"{TARGET}{kind.FILE}") if manifest.target_tokenizer else None
    return kind.read(extras / kind.FILE), target


def refusal_in(error: tf.errors.OpError) -> str | None:
    """The message of the graph's own check, if that is what failed."""
    found = re.search(r"assertion failed: \[(.*?)\]", error.message)
    return found[1] if found else None
