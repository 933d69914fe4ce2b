"""Exports a translator as the SavedModel that ships."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tf_transformer.export.bundle import Bundle, create_model, load_weights, named_arrays
from tf_transformer.export.interpreters import make_thin
from tf_transformer.export.manifest import Manifest
from tf_transformer.text import Tokenizer
from tf_transformer.training.run_folder.best import load_best
from tf_transformer.training.run_folder.folder import RunFolder
from tf_transformer.translation.exporting import write_translator
from tools.translators.recipe import LENGTH_PENALTIES, STUDENT


def export_run(work: Path, name: str) -> None:
    _export(load_best(RunFolder(work / f"run-{name}")), name, work / name)


def export_student(work: Path, name: str) -> None:
    _export(student(work, name), name, work / f"distilled-{name}")


def student(work: Path, name: str) -> Bundle:
    source, target = name.split("-")
    manifest = Manifest(
        "translate",
        "Transformer",
        STUDENT.model_arguments(),
        steps=STUDENT.steps,
        source=source,
        target=target,
        longest_source=110,
        placeholders=True,
    )
    model = create_model(manifest)
    load_weights(model, np.load(work / f"{name}.npz").__getitem__)
    return Bundle(model, Tokenizer.read(work / "zh.model"), manifest)


def _export(bundle: Bundle, name: str, folder: Path) -> None:
    manifest = replace(bundle.manifest, length_penalty=LENGTH_PENALTIES[name])
    write_translator(replace(bundle, manifest=manifest), folder)
    make_thin(folder, named_arrays(bundle.model).values())
