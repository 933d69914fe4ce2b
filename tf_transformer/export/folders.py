"""From a folder, a shipped name or a name on the hub, as a user gives it, to a SavedModel."""

import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

from tf_transformer.errors import InputError
from tf_transformer.export.manifest import LITERT_FILE, THIN_LITERT_FILE, Manifest, extras_in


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


def find_saved_model(
    model: str | os.PathLike[str], source: str | None = None, target: str | None = None
) -> Path:
    """The SavedModel for a folder or a name. The languages choose among those of a hub's model."""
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
    if (path / LITERT_FILE).is_file():
        raise InputError(f"{model} is a LiteRT export: give the SavedModel that it was made from")
    if str(model) in shipped:
        return shipped[str(model)]
    if isinstance(model, str) and is_hub_name(model):
        return imported(model, source, target)
    if (path / "config.json").is_file():
        raise InputError(
            f"{model} is a published checkpoint: convert it with `tf-transformer import`"
        )
    names = f" ({', '.join(shipped)})" if shipped else ""
    raise InputError(f"{model} is not a run folder, a SavedModel or a shipped translator{names}")


def find_translator(
    model: str | os.PathLike[str],
    source: str | None = None,
    target: str | None = None,
    must_match: bool = False,
) -> Path:
    """`find_saved_model`, which also takes a LiteRT export, and can refuse other languages."""
    path = Path(model).expanduser()
    path = path if (path / LITERT_FILE).is_file() else find_saved_model(model, source, target)
    if must_match and not has_languages(own := Manifest.read(path, True), source, target):
        raise InputError(f"{model} translates only {own.source} → {own.target}")
    return path


def litert_file(folder: Path) -> Path:
    """Where a translator's LiteRT form lies, if it has one."""
    thin = extras_in(folder) / THIN_LITERT_FILE
    return thin if thin.is_file() else extras_in(folder) / LITERT_FILE


def has_litert_form(folder: Path) -> bool:
    return litert_file(folder).is_file()
