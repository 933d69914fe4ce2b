"""What a saved model says about itself, and where to find one."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tf_transformer.errors import InputError

FORMAT_VERSION = 2  # version 1 lacks `prefixes` and `backward`
MANIFEST_FILE = "assets.extra/translator.json"
TOKENIZER_FILE = "assets.extra/tokenizer.model"
TASK_FILE = "assets.extra/task.json"
VOCABULARY_FILE = "assets.extra/vocabulary.json"
DEFAULT_NEW_TOKENS = 64
MAX_NEW_TOKENS = 1024
DEFAULT_BEAM_SIZE = 4
MAX_BEAM_SIZE = 64
MAX_SOURCE_TOKENS = 1024
OUTPUT_MARGIN = 10


@dataclass(frozen=True)
class Manifest:
    """All that a translator is, apart from its weights and its tokeniser."""

    source: str
    target: str
    model: dict[str, Any]  # the arguments of `Transformer` or `Recurrent`
    length_penalty: float
    length_ratio: float  # an output may have this many tokens per source token, plus the margin
    longest_source: int  # the most tokens in a sentence that the model has had practice on
    steps: int = 0  # how long these weights were trained
    prefixes: list[str] = field(default_factory=list)  # each task's, if there are several

    def write(self, folder: Path) -> None:
        """Writes the manifest into a SavedModel's folder."""
        _write(self, folder / MANIFEST_FILE)

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        """Reads the manifest of a SavedModel's folder."""
        if isinstance(manifest := read_manifest(folder), TaskManifest):
            remedy = "use predict or generate, or import T5 with --source and --target"
            raise InputError(f"{folder} holds a model for {manifest.task}, no translator: {remedy}")
        return manifest


@dataclass(frozen=True)
class TaskManifest:
    """All that any other model is, apart from its weights and its tokeniser."""

    task: str
    model: dict[str, Any]  # the model's arguments
    max_length: int  # in tokens, special ones included
    labels: list[str] = field(default_factory=list)
    prefix: str = ""  # goes before every prompt
    steps: int = 0  # how long these weights were trained here
    backward: bool = False  # a language model that reads and writes from right to left

    def write(self, folder: Path) -> None:
        """Writes the manifest into a SavedModel's folder."""
        _write(self, folder / TASK_FILE)

    @classmethod
    def read(cls, folder: Path) -> "TaskManifest":
        """Reads the manifest of a SavedModel's folder."""
        if isinstance(manifest := read_manifest(folder), Manifest):
            raise InputError(f"{folder} holds a translator: use translate, or Translator")
        return manifest


def _write(manifest: Manifest | TaskManifest, path: Path) -> None:
    fields = {"format_version": FORMAT_VERSION, **asdict(manifest)}
    path.write_text(json.dumps(fields, indent=2) + "\n", "utf-8")


def read_manifest(folder: Path) -> Manifest | TaskManifest:
    """The manifest of either kind of SavedModel."""
    for kind, path in ((Manifest, folder / MANIFEST_FILE), (TaskManifest, folder / TASK_FILE)):
        if path.is_file():
            try:
                return kind(**read_versioned_json(path, FORMAT_VERSION))
            except TypeError:
                raise InputError(f"{path} is damaged: export the model again") from None
    raise InputError(f"{folder} is a SavedModel, but not one that tf-transformer exported")


def read_versioned_json(path: Path, newest: int) -> dict[str, Any]:
    """The fields of a JSON file of ours, without its `format_version`."""
    try:
        fields = json.loads(path.read_text("utf-8"))
        too_new = fields.pop("format_version") > newest
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{path} is damaged, or was not written by tf-transformer") from None
    if too_new:
        raise InputError(f"{path} was written by a newer tf-transformer: upgrade the package")
    return fields


def shipped_translators() -> dict[str, Path]:
    """The translators that come with the package, by name."""
    package = Path(__file__).resolve().parents[1]
    # A wheel has them inside the package, and a checkout beside it.
    for folder in (package / "saved_models", package.parent / "saved_models"):
        if found := sorted(folder.glob("*/saved_model.pb")):
            return {graph.parent.name: graph.parent for graph in found}
    return {}


def versions(base: Path) -> list[Path]:
    """The numbered SavedModels in a folder, oldest first."""
    folders = (graph.parent for graph in base.glob("*/saved_model.pb"))
    return sorted((f for f in folders if f.name.isdecimal()), key=lambda f: int(f.name))


def is_exported(model: str | os.PathLike[str]) -> bool:
    """Whether this is a folder of ours, and not a published checkpoint."""
    path = Path(model).expanduser()
    ours = ("saved_model.pb", "settings.json")
    return any((path / name).is_file() for name in ours) or bool(versions(path))


def find_saved_model(model: str | os.PathLike[str]) -> Path:
    """The SavedModel that a folder or a shipped translator's name stands for."""
    path, shipped = Path(model).expanduser(), shipped_translators()
    if (path / "saved_model.pb").is_file():
        return path
    if numbered := versions(path / "saved_model") or versions(path):
        return numbered[-1]
    if (path / "settings.json").is_file():
        raise InputError(
            f"the run in {model} has not finished: run its command again, "
            f"or export it as it is with `tf-transformer export {model} --out DIR`"
        )
    if str(model) in shipped:
        return shipped[str(model)]
    names = f" ({', '.join(shipped)})" if shipped else ""
    raise InputError(f"{model} is not a run folder, a SavedModel or a shipped translator{names}")
