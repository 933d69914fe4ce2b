"""Writes that leave the old state or the new one, never a part."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tf_transformer.errors import InputError

PARTIAL = ".partial"


@contextmanager
def replacing(path: Path, keep_as: Path | None = None, shared: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole and on the disk.

    The file that it replaces is renamed to `keep_as`, if that is given. If the folder is
    `shared`, and not locked as a run's is, the scratch file gets a name that no other has.
    """
    partial = path.with_name(f".{secrets.token_hex(8)}{PARTIAL}" if shared else path.name + PARTIAL)
    try:
        with partial.open("wb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if keep_as and path.exists():
            path.replace(keep_as)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def require_unused(folder: Path) -> None:
    """Refuses a path that holds anything."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already holds other files: choose a new or empty folder")


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """A scratch folder that becomes `folder` once it is whole. Nothing is overwritten."""
    folder = folder.expanduser().resolve()
    require_unused(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(PARTIAL, ".", folder.parent))
    try:
        inner = scratch / folder.name  # unlike `scratch`, it gets the usual permissions
        inner.mkdir()
        yield inner
        if folder.exists():
            folder.rmdir()
        inner.rename(folder)
    finally:
        shutil.rmtree(scratch)
