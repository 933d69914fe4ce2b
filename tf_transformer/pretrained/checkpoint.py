"""A published checkpoint's files: in a folder, or from the Hugging Face hub."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  # teaches NumPy bfloat16
import numpy as np
import yaml
from safetensors import SafetensorError, safe_open

from tf_transformer.errors import InputError

_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
_PICKLE, _CONVERSION_BOT = "pytorch_model.bin", "SFconvertbot"
_MOST_JSON_BYTES = 100_000_000


class _NoRevision(InputError):
    pass


class Checkpoint:
    """Fetches only the files that are asked for. None of them is a pickle, or is run."""

    def __init__(self, name_or_folder: str | os.PathLike[str], revision: str | None = None) -> None:
        self.name, self._revision = os.fspath(name_or_folder), revision
        self._read: dict[str, dict[str, Any]] = {}
        folder = Path(self.name).expanduser()
        self._folder = folder if folder.is_dir() else None
        looks_like_a_name = re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", self.name)
        if not self._folder and (folder.exists() or not looks_like_a_name):
            raise InputError(f"{self.name} is not a checkpoint's folder, nor a name on the hub")
        if self._folder and revision:
            raise InputError(f"{self.name} is a folder: only a name on the hub has a revision")
        self.config = self.json("config.json")
        if not self.config:
            raise InputError(f"{self.name} has no config.json: give what save_pretrained wrote")

    def file(self, name: str) -> Path | None:
        """The path of a file, if the checkpoint has it."""
        if self._folder:
            return self._folder / name if (self._folder / name).is_file() else None
        from huggingface_hub import errors, hf_hub_download

        try:
            return Path(hf_hub_download(self.name, name, revision=self._revision))
        except errors.RevisionNotFoundError:
            raise _NoRevision(f"{self.name} has no revision {self._revision!r}") from None
        except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
            raise InputError(
                f"{self.name} is no folder, and the hub does not give it "
                f"({_status(error) or 'not a valid name'}): "
                "check the name, or set HF_TOKEN for a private model"
            ) from None
        except Exception as error:  # the client, which has retried, passes on its transport's too
            # Only a 404 says that a file is absent: now, or when the cache was filled.
            if (status := _status(error)) == 404 or self._is_cached_as_absent(name):
                return None
            if isinstance(error, OSError) and error.errno:  # such as a full disk
                raise
            if status is None:
                raise InputError(
                    f"cannot reach the hub for {name} of {self.name}, and it is no folder"
                ) from error
            remedy = "check the name and HF_TOKEN" if status in (401, 403) else "try again later"
            raise InputError(
                f"the hub answered {status} for {name} of {self.name}: {remedy}"
            ) from None

    def json(self, name: str) -> dict[str, Any]:
        """A JSON file's fields, or none if there is no such file."""
        if name not in self._read:
            self._read[name] = self._parse(name)
        return self._read[name]

    def generation(self) -> dict[str, Any]:
        """What generation_config.json sets. An older checkpoint says it in its config.json."""
        settings = self.json("generation_config.json") or self.config
        return {name: value for name, value in settings.items() if value is not None}

    def licence(self) -> str | None:
        """The one that the model card names."""
        try:
            card = self.file("README.md")
            text = card.read_text("utf-8-sig", "replace") if card else ""
            front = re.match(r"(?s)\s*---\n(.*?)\n---", text)
            fields = yaml.load(front[1], yaml.BaseLoader) if front else {}
            named = fields.get("license_name") or fields.get("license")
        except (InputError, yaml.YAMLError, AttributeError, RecursionError):
            return None
        names = named if isinstance(named, list) else [named]
        return ", ".join(name for name in names if isinstance(name, str)) or None

    def _parse(self, name: str) -> dict[str, Any]:
        if (path := self.file(name)) is None:
            return {}
        try:
            fields = path.stat().st_size <= _MOST_JSON_BYTES and json.loads(path.read_bytes())
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise InputError(f"{name} of {self.name} is damaged, or over 100 MB: fetch it again")
        return fields

    def weights(self) -> dict[str, np.ndarray]:
        """Every tensor, by its published name."""
        paths = self.weight_files()
        if not paths and not self._folder and (conversion := self._conversion()):
            paths = Checkpoint(self.name, conversion).weight_files()
        if not paths or None in paths:
            raise InputError(
                f"{self.name} has no whole {_WEIGHTS}. A .bin or .pt file is a pickle, which can "
                "run code and is never opened: if you trust it, load it with transformers, call "
                "save_pretrained(FOLDER) on the model and its tokeniser, and import that folder"
            )
        weights: dict[str, np.ndarray] = {}
        for path in paths:
            try:
                with safe_open(str(path), "np") as file:
                    weights |= {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            except (SafetensorError, TypeError, AttributeError):
                raise InputError(f"the weights of {self.name} are damaged or quantised") from None
        return weights

    def weight_files(self) -> list[Path | None]:
        """The safetensors file or its shards, with None for a shard that is missing."""
        if whole := self.file(_WEIGHTS):
            return [whole]
        shards = set(self.json(_INDEX).get("weight_map", {}).values())
        return [self.file(Path(str(shard)).name) for shard in sorted(shards)]

    def _conversion(self) -> str | None:
        """The pull request in which the hub's own bot turned this very pickle into safetensors."""
        from huggingface_hub import HfApi, errors, get_hf_file_metadata, hf_hub_url

        def pickles_in(revision: str | None) -> list[str | None]:
            """The checksum of the pickle or of each of its shards, or None for a missing one."""
            index = Checkpoint(self.name, revision).json(f"{_PICKLE}.index.json")
            checksums = []
            for name in sorted({*map(str, index.get("weight_map", {}).values())}) or [_PICKLE]:
                try:
                    url = hf_hub_url(self.name, name, revision=revision)
                    checksums.append(get_hf_file_metadata(url).etag)
                except errors.EntryNotFoundError:
                    checksums.append(None)
            return checksums

        try:
            if None in (own := pickles_in(self._revision)):
                return None
            for request in HfApi().get_repo_discussions(self.name, author=_CONVERSION_BOT):
                # Anyone can open a pull request, and the weights may have changed since this one.
                revision = request.author == _CONVERSION_BOT and request.git_reference
                with suppress(_NoRevision):  # a closed one may have been deleted
                    if revision and pickles_in(revision) == own:
                        return revision
        except Exception as error:
            if _status(error) != 404:
                raise InputError(
                    f"{self.name} has no {_WEIGHTS}, and the hub did not list its conversions: "
                    "try again, or give the pull request of one, as --revision refs/pr/N"
                ) from error
        return None

    def _is_cached_as_absent(self, name: str) -> bool:
        from huggingface_hub import try_to_load_from_cache

        # It gives a path, None if it knows nothing, or a marker.
        return not isinstance(
            try_to_load_from_cache(self.name, name, revision=self._revision), str | None
        )


def _status(error: BaseException) -> int | None:
    """The HTTP status behind an error. "Not in the cache" has the hub's answer as its cause."""
    responses = (getattr(each, "response", None) for each in (error, error.__cause__))
    return next((response.status_code for response in responses if response is not None), None)
