"""Checkpoints that survive a kill, a full disk and damage. None is a pickle."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from tf_transformer.errors import InputError
from tf_transformer.files import replacing
from tf_transformer.training.budget import Progress

Arrays = dict[str, np.ndarray]
Checkpoint = tuple[Arrays, Progress]


class Checkpoints:
    """`last` is for resuming, `previous` is the one before it, and `best` scored best."""

    def __init__(self, folder: Path) -> None:
        self.last, self.previous = folder / "last.npz", folder / "previous.npz"
        self.best = folder / "best.npz"

    def write(self, path: Path, arrays: Arrays, progress: Progress) -> None:
        """Writes `last` or `best`."""
        # The loss is measured before an update, so it can be finite while the weights are not.
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise diverged("a weight is no longer finite", progress.steps)
        path.parent.mkdir(exist_ok=True)
        contents: dict[str, Any] = {"progress": np.array(json.dumps(asdict(progress))), **arrays}
        with replacing(path, keep_as=self.previous if path == self.last else None) as file:
            np.savez(file, **contents)

    def read(self, path: Path) -> Checkpoint:
        """Reads one of the three."""
        if not path.exists():
            run = path.parents[1]
            raise InputError(f"{run} has no {path.name} yet: run its command again")
        arrays = read_arrays(path)
        try:
            return arrays, Progress(**json.loads(str(arrays.pop("progress"))))
        except (KeyError, ValueError, TypeError):
            raise _damaged(path) from None

    def best_history(self) -> list[dict[str, Any]]:
        """The validations up to that of the best checkpoint."""
        return self.read(self.best)[1].history

    def recover(self, warn: Callable[[str], None]) -> Checkpoint | None:
        """The newest whole checkpoint, if there is any. It becomes `last`, and `best` is mended."""
        checkpoint = self._newest_whole(warn)
        if checkpoint and checkpoint[1].history and not self._is_whole(self.best):
            arrays, progress = checkpoint
            self._set_aside(self.best)
            self.write(self.best, averaged_weights(arrays), progress)
            warn(f"{self.best} was missing or damaged: it now holds step {progress.steps:,}")
        elif self.best.exists() and not self._is_whole(self.best):
            self._set_aside(self.best)
            warn(f"{self.best} is damaged: the next validation replaces it")
        return checkpoint

    def _newest_whole(self, warn: Callable[[str], None]) -> Checkpoint | None:
        try:
            return self.read(self.last)
        except InputError:
            if not self._is_whole(self.previous):
                if self.last.exists() or self.previous.exists():
                    self.read(self.last if self.last.exists() else self.previous)  # says why not
                return None
        checkpoint = self.read(self.previous)
        if self.last.exists():  # and if not, a kill came between the two renames
            warn(f"{self.last} is damaged: going back to step {checkpoint[1].steps:,}")
            self._set_aside(self.last)
        self.previous.replace(self.last)
        return checkpoint

    def _is_whole(self, path: Path) -> bool:
        try:
            self.read(path)
        except InputError:
            return False
        return True

    @staticmethod
    def _set_aside(path: Path) -> None:
        if path.exists():
            path.replace(path.with_suffix(".damaged"))


def read_arrays(path: Path) -> Arrays:
    """The arrays of an `.npz` file of a run."""
    with path.open("rb") as file:
        try:
            with np.load(file, allow_pickle=False) as archive:
                return dict(archive)
        except MemoryError:
            raise
        except Exception:  # damage can surface anywhere in the zip's or NumPy's parser
            raise _damaged(path) from None


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged: restore it, or train in a new folder")


def averaged_weights(arrays: Arrays) -> Arrays:
    """The moving average within `last`'s arrays."""
    prefix = "average/"
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def diverged(sign: str, step: int) -> InputError:
    """The error for a run whose numbers have overflowed."""
    return InputError(
        f"{sign} at step {step:,}: the last good checkpoint is kept; "
        "try another seed, precision or learning rate in a new folder"
    )
