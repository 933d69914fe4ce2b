"""The model that a run has kept, with its tokeniser and manifest."""

from dataclasses import replace
from typing import Any

from tf_transformer.export.manifest import Manifest
from tf_transformer.export.weights import load_weights
from tf_transformer.models import EncoderDecoder, create_model
from tf_transformer.tasks.bundle import Bundle
from tf_transformer.text.published import PublishedTokenizer
from tf_transformer.text.tokenizer import Tokenizer
from tf_transformer.text.vocabulary import Vocabulary
from tf_transformer.training.run_folder.folder import RunFolder


def load_best(run: RunFolder) -> tuple[EncoderDecoder, Tokenizer, Manifest]:
    """Of a translator's run."""
    model, manifest = _model_and_manifest(run)
    return model, Tokenizer.read(run.tokenizer_file), manifest


def load_kept(run: RunFolder) -> Bundle:
    """Of a fine-tuning or pretraining run."""
    model, manifest = _model_and_manifest(run)
    return Bundle(model, PublishedTokenizer(Vocabulary.read(run.tokenizer_file)), manifest)


def _model_and_manifest(run: RunFolder) -> tuple[Any, Any]:
    manifest = run.read_settings().manifest
    weights, progress = run.checkpoints.read(run.checkpoints.best)
    model = create_model(manifest.model)
    load_weights(model, weights.__getitem__)
    return model, replace(manifest, steps=progress.steps)
