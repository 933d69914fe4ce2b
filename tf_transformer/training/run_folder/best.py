"""A run's best checkpoint, as a model."""

from dataclasses import replace

from tf_transformer.export.bundle import Bundle, create_model
from tf_transformer.export.weights import load_weights
from tf_transformer.text.kinds import TOKENIZERS
from tf_transformer.training.run_folder.folder import RunFolder


def load_best(run: RunFolder) -> Bundle:
    """The best weights so far, with the run's tokeniser and manifest."""
    manifest = run.read_settings().manifest
    weights, progress = run.checkpoints.read(run.checkpoints.best)
    model = create_model(manifest)
    load_weights(model, weights.__getitem__)
    tokenizer = TOKENIZERS[manifest.tokenizer].read(run.tokenizer_file)
    return Bundle(model, tokenizer, replace(manifest, steps=progress.steps))
