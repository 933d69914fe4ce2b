"""What a command must repeat to resume a run."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from tf_transformer.errors import InputError
from tf_transformer.training.run_folder.folder import RunFolder, Settings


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
