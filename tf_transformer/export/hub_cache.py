"""A name on the Hugging Face hub, as a model: imported once, and then read from a cache."""

import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

from tf_transformer.errors import InputError
from tf_transformer.export.manifest import Manifest


def is_hub_name(model: str) -> bool:
    """`OWNER/NAME`, unless that could be a mistyped path."""
    is_named = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model, re.ASCII)
    return bool(is_named) and not os.path.lexists(model.partition("/")[0])


def imported(name: str, source: str | None, target: str | None) -> Path:
    """The model's folder in the cache. A multilingual model has one for each pair of languages."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "tf-transformer"
    given = {side: code for side, code in (("source", source), ("target", target)) if code}
    plain = cache / name.replace("/", "--")
    if plain.is_dir() and has_languages(Manifest.read(plain), source, target):
        return plain
    suffix = "".join(f"--{side}-{quote(code, '')}" for side, code in given.items())
    folder = plain.with_name(plain.name + suffix)
    if not folder.is_dir():
        # In a process of its own, whose memory and TensorFlow the caller is then free of.
        flags = [f"--{side}={code}" for side, code in given.items()]
        command = [sys.executable, "-P", "-m", "tf_transformer.cli.import_", name, *flags]
        paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
        done = subprocess.run(
            [*command, f"--out={folder}"],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths), "PYTHONUTF8": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            check=False,
        )
        if not folder.is_dir():
            status = f"importing {name} ended with status {done.returncode}: is memory short?"
            raise InputError(done.stdout.strip() or status)
    return folder


def has_languages(manifest: Manifest, source: str | None, target: str | None) -> bool:
    """Whether each language that is given is the model's."""
    pairs = ((source, manifest.source), (target, manifest.target))
    if not (differing := [(given, own) for given, own in pairs if given and given != own]):
        return True
    from tf_transformer.data.languages import canonical  # slow to import, and seldom needed

    return all(canonical(given) == canonical(own) for given, own in differing)
