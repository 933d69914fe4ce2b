"""Resolves the `serve` command's MODEL arguments to names and folders."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tf_transformer.errors import InputError
from tf_transformer.export.folders import find_saved_model


class Source(NamedTuple):
    """The folder that holds a model's versions."""

    folder: Path
    watched: bool  # it holds numbered versions; otherwise it is the only version itself

    def versions(self) -> dict[int, Path]:
        """Each version's folder by its number, including any that is half-written."""
        if not self.watched:
            return {int(self.folder.name) if self.folder.name.isdecimal() else 1: self.folder}
        folders = self.folder.iterdir()
        return {int(f.name): f for f in folders if f.name.isdecimal() and f.is_dir()}

    def labels(self) -> dict[str, int]:
        """The version labels, which are symbolic links beside the versions: `stable -> 3`."""
        links = filter(Path.is_symlink, self.folder.iterdir()) if self.watched else ()
        targets = {link.name: link.readlink().name for link in links if not link.name.isdecimal()}
        return {label: int(target) for label, target in targets.items() if target.isdecimal()}


def find_sources(models: Sequence[str]) -> dict[str, Source]:
    """The source for each `PATH`, `NAME=PATH` or shipped translator's name."""
    sources: dict[str, Source] = {}
    for model in models:
        name, equals, given = model.partition("=")
        if not equals or Path(model).exists():
            name, given = _absolute(model).name, model
        if not given:
            raise InputError(f"{model} names no folder: write NAME=PATH")
        newest = _absolute(find_saved_model(given))
        if not re.fullmatch(r"[^/:]+", name) or not name.isprintable() or name in (".", ".."):
            raise InputError(f"{name!r} cannot be a model's name in a URL: write NAME={given}")
        if name in sources:
            raise InputError(f"two models are named {name}: give one another name, as NAME={given}")
        watched = newest != _absolute(given) and newest.name.isdecimal()
        sources[name] = Source(newest.parent if watched else newest, watched)
    return sources


def _absolute(path: str | Path) -> Path:
    # Symbolic links are not resolved: their names are the ones that the user knows.
    return Path(os.path.normpath(Path(path).expanduser().absolute()))
