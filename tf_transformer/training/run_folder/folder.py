"""The files of a run, each written atomically, and what a command must repeat to resume it."""

import csv
import fcntl
import hashlib
import io
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tf_transformer.errors import InputError
from tf_transformer.export.folders import versions
from tf_transformer.export.manifest import Manifest, read_versioned_json
from tf_transformer.files import PARTIAL, replacing, require_unused
from tf_transformer.training.recipes import Recipe
from tf_transformer.training.run_folder.checkpoints import Checkpoints

# An earlier version lacks some of the recipe's fields, and their defaults are what it did.
FORMAT_VERSION = 6


@dataclass(frozen=True)
class Settings:
    """What a run decided when it began."""

    fingerprint: dict[str, Any]  # what a command must repeat to resume the run
    recipe: Recipe
    manifest: Manifest


class RunFolder:
    """Reads and writes one run's folder."""

    def __init__(self, path: Path) -> None:
        self.path = path = path.expanduser()
        self.settings_file = path / "settings.json"
        self.tokenizer_file = path / "tokenizer.model"
        self.target_tokenizer_file = path / "target_tokenizer.model"
        self.examples_file = path / "examples.bin"
        self.general_file = path / "general.json"
        self.start_file = path / "start.npz"
        self.checkpoints = Checkpoints(path / "checkpoints")
        self.logs = path / "logs"
        self.history_file = path / "history.csv"
        self.curves_file = path / "curves.png"
        self.exports = path / "saved_model"

    @property
    def exists(self) -> bool:
        """Whether a run has begun here."""
        return self.settings_file.is_file()

    def require_usable(self) -> None:
        """Refuses a folder that holds anything but a run, or the start of one that was killed."""
        killed = self.settings_file.with_name(self.settings_file.name + PARTIAL)
        if not self.exists and not killed.exists():
            require_unused(self.path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Makes the folder, and keeps other processes from training in it."""
        self.path.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"another process is training in {self.path}: stop it") from None
            except OSError:  # some network file systems cannot lock a folder
                pass
            yield
        finally:
            os.close(descriptor)

    @contextmanager
    def creating(self) -> Iterator[Callable[[Settings, bytes], None]]:
        """Begins a run, and gives a function that takes its settings and its tokeniser's model.

        A run exists once its settings do, so they are completed last.
        """

        def finish(settings: Settings, tokenizer_model: bytes) -> None:
            with replacing(self.tokenizer_file) as file:
                file.write(tokenizer_model)
            fields = {"format_version": FORMAT_VERSION, **asdict(settings)}
            settings_file.write(json.dumps(fields, indent=2).encode() + b"\n")

        try:
            with replacing(self.settings_file) as settings_file:
                yield finish
        finally:
            if not self.exists:  # or the folder would look like someone else's
                tokenizers = self.tokenizer_file, self.target_tokenizer_file
                for path in (*tokenizers, self.examples_file, self.general_file, self.start_file):
                    path.unlink(missing_ok=True)
                    path.with_name(path.name + PARTIAL).unlink(missing_ok=True)

    def read_settings(self) -> Settings:
        """The settings of a run that exists."""
        fields = read_versioned_json(self.settings_file, FORMAT_VERSION)
        try:
            fields = fields if "fingerprint" in fields else _from_version_4(fields)
            recipe, manifest = Recipe(**fields["recipe"]), Manifest.from_fields(fields["manifest"])
            return Settings(fields["fingerprint"], recipe, manifest)
        except (KeyError, TypeError, AttributeError):
            raise InputError(f"{self.settings_file} is damaged") from None

    def write_history(self, history: list[dict[str, Any]]) -> None:
        """Writes the validations so far as a table and as a plot."""
        from tf_transformer.plots import training_curves

        table = io.StringIO()
        writer = csv.DictWriter(table, history[-1].keys(), lineterminator="\n")
        writer.writeheader()
        writer.writerows(history)
        with replacing(self.history_file) as file:
            file.write(table.getvalue().encode())
        with replacing(self.curves_file) as file:
            training_curves(history).savefig(file, format="png")

    def remove_unfinished_exports(self) -> None:
        """Removes what a killed export left. The caller must hold the lock."""
        for scratch in self.exports.glob(f".*{PARTIAL}"):
            shutil.rmtree(scratch)

    def next_export(self) -> Path:
        """The folder for the next version of the SavedModel."""
        earlier = versions(self.exports)
        return self.exports / str(int(earlier[-1].name) + 1 if earlier else 1)


def _from_version_4(fields: dict[str, Any]) -> dict[str, Any]:
    """Up to version 4, the fingerprint and the model's options had other names."""
    fingerprint, recipe = dict(fields["identity"]), dict(fields["recipe"])
    fingerprint["model options"] = fingerprint.pop("mechanisms", None)
    recipe["model_options"] = recipe.pop("mechanisms", {})
    return fields | {"fingerprint": fingerprint, "recipe": recipe}


def digest(rows: Iterable[Any]) -> str:
    """Changes when any row does."""
    hashed = hashlib.sha256()
    for row in rows:
        hashed.update(json.dumps(row).encode())
    return hashed.hexdigest()


def require_same(run: RunFolder, settings: Settings, fingerprint: dict[str, Any]) -> None:
    """Refuses to resume a run that the command does not describe."""
    stored = dict(settings.fingerprint)
    for name in fingerprint.keys() & vars(settings.recipe):
        # A command may give what the run had chosen by itself.
        if stored.get(name) is None and fingerprint[name] == getattr(settings.recipe, name):
            stored[name] = fingerprint[name]
    given, stored = _without_modules(fingerprint), _without_modules(stored)
    if changed := [name for name in given if given[name] != stored.get(name)]:
        raise InputError(
            f"the run in {run.path} differs in {' and '.join(changed)}: "
            "repeat its command to resume it, or choose a new folder"
        )


def _without_modules(value: Any) -> Any:
    """A variant is known by its registered name. The module that defines it may have moved."""
    if not isinstance(value, dict):
        return value
    is_ours = str(value.get("module")).startswith("tf_transformer.")
    return {k: _without_modules(v) for k, v in value.items() if not (is_ours and k == "module")}
