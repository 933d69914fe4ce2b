"""Exports a student as the SavedModel that ships."""

from pathlib import Path

import numpy as np

from tf_transformer.export.bundle import Bundle, create_model, load_weights, named_arrays
from tf_transformer.export.interpreters import make_thin
from tf_transformer.export.manifest import Manifest
from tf_transformer.text import Tokenizer
from tf_transformer.translation.exporting import write_translator
from tools.translators.recipe import DECODING, STUDENTS, other_language


def student(work: Path, name: str) -> Bundle:
    recipe, language, (source, target) = STUDENTS[name], other_language(name), name.split("-")
    manifest = Manifest(
        "translate",
        "Transformer",
        recipe.model_arguments(language),
        steps=recipe.steps,
        source=source,
        target=target,
        placeholders=True,
        **DECODING[name],
    )
    model = create_model(manifest)
    load_weights(model, np.load(work / f"{name}.npz").__getitem__)
    return Bundle(model, Tokenizer.read(work / f"{language}.model"), manifest)


def export(work: Path, name: str) -> None:
    bundle = student(work, name)
    write_translator(bundle, work / name)
    make_thin(work / name, named_arrays(bundle.model).values())
