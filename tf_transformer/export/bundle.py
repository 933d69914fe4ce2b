"""A bundle: a Keras model with its tokeniser and its manifest."""

from dataclasses import dataclass
from typing import Any

from tf_transformer import models
from tf_transformer.errors import InputError
from tf_transformer.export.manifest import Manifest


@dataclass(frozen=True)
class Bundle:
    """All that a task needs to go from text to results."""

    model: Any
    tokenizer: Any  # a `BaseTokenizer`, of the kind that the manifest names
    manifest: Manifest
    target_tokenizer: Any = None  # of a translator whose languages have one each

    @property
    def output_tokenizer(self) -> Any:
        """The tokeniser of what the model generates."""
        return self.target_tokenizer or self.tokenizer


def model_class(manifest: Manifest) -> Any:
    """The class that a manifest names."""
    if manifest.architecture is None:
        raise InputError(
            "the SavedModel of a model of your own design holds its graph alone: for the Keras "
            "model or its attention, load its .keras file and use Translator.from_model"
        )
    if manifest.architecture not in models.__all__:
        raise InputError(f"there is no model {manifest.architecture!r}: upgrade the package")
    return getattr(models, manifest.architecture)


def create_model(manifest: Manifest) -> Any:
    """A new model with random weights, as a manifest describes it."""
    return model_class(manifest)(**manifest.model)
