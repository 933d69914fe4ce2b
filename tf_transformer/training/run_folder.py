"""The files of a run. Each is written atomically, and none is a pickle."""

import csv
import fcntl
import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tf_transformer.errors import InputError
from tf_transformer.export.manifest import Manifest, read_versioned_json, versions
from tf_transformer.files import PARTIAL, replacing, require_unused
from tf_transformer.training.budget import Progress
from tf_transformer.training.recipes import Recipe

FORMAT_VERSION = 1
Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Settings:
    """What a run decided when it began."""

    identity: dict[str, Any]  # what a command must repeat to resume the run
    recipe: Recipe
    manifest: Manifest


class RunFolder:
    """Reads and writes one run's folder."""

    def __init__(self, path: Path) -> None:
        self.path = path = path.expanduser()
        self.settings_file = path / "settings.json"
        self.tokenizer_file = path / "tokenizer.model"
        self.last_file = path / "checkpoints" / "last.npz"
        self.best_file = path / "checkpoints" / "best.npz"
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

    def create(self, settings: Settings, tokenizer_model: bytes) -> None:
        """Begins a run. It exists once its settings do, so they are completed last."""
        fields = {"format_version": FORMAT_VERSION, **asdict(settings)}
        with replacing(self.settings_file) as settings_file:
            settings_file.write(json.dumps(fields, indent=2).encode() + b"\n")
            with replacing(self.tokenizer_file) as file:
                file.write(tokenizer_model)

    def read_settings(self) -> Settings:
        """The settings of a run that exists."""
        fields = read_versioned_json(self.settings_file, FORMAT_VERSION)
        try:
            recipe, manifest = Recipe(**fields["recipe"]), Manifest(**fields["manifest"])
            return Settings(fields["identity"], recipe, manifest)
        except (KeyError, TypeError):
            raise InputError(f"{self.settings_file} is damaged") from None

    def write_checkpoint(self, path: Path, arrays: Arrays, progress: Progress) -> None:
        """Writes `last_file` or `best_file`."""
        path.parent.mkdir(exist_ok=True)
        contents: dict[str, Any] = {"progress": np.array(json.dumps(asdict(progress))), **arrays}
        with replacing(path) as file:
            np.savez(file, **contents)

    def read_checkpoint(self, path: Path) -> tuple[Arrays, Progress]:
        """Reads `last_file` or `best_file`."""
        if not path.exists():
            raise InputError(f"{self.path} has no {path.name} yet: run its train command again")
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            return arrays, Progress(**json.loads(str(arrays.pop("progress"))))
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            raise InputError(f"{path} is damaged: restore it, or train in a new folder") from None

    def kept_history(self) -> list[dict[str, Any]]:
        """The validations up to that of the kept model."""
        return self.read_checkpoint(self.best_file)[1].history

    def write_history(self, history: list[dict[str, Any]]) -> None:
        """Writes the validations so far as a table and as a plot."""
        from tf_transformer.plots import training_curves

        table = io.StringIO()
        writer = csv.DictWriter(table, history[0].keys(), lineterminator="\n")
        writer.writeheader()
        writer.writerows(history)
        with replacing(self.history_file) as file:
            file.write(table.getvalue().encode())
        with replacing(self.curves_file) as file:
            training_curves(history).savefig(file, format="png")

    def next_export(self) -> Path:
        """The folder for the next version of the SavedModel."""
        earlier = versions(self.exports)
        return self.exports / str(int(earlier[-1].name) + 1 if earlier else 1)
