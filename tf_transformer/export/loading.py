"""Opening a SavedModel's graph, and reading its refusals. This needs none of the layers."""

import re
from pathlib import Path
from typing import Any

import tensorflow as tf

from tf_transformer.errors import InputError


def load(folder: Path) -> Any:
    """The SavedModel's graph."""
    try:
        return tf.saved_model.load(str(folder))
    except (OSError, RuntimeError, IndexError, ValueError, tf.errors.OpError) as error:
        raise InputError(f"the SavedModel in {folder} is damaged: export it again") from error


def refusal_in(error: tf.errors.OpError) -> str | None:
    """The message of the graph's own check, if that is what failed."""
    found = re.search(r"assertion failed: \[(.*?)\]", error.message)
    return found[1] if found else None
