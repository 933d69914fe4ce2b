"""What describes an export: its manifest, and the checksums of its files."""

from __future__ import annotations

import json
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tf_transformer.errors import InputError

FORMAT_VERSION = 4
EXTRAS = "assets.extra"  # the folder of a SavedModel that TensorFlow leaves to us
LITERT_FILE, THIN_LITERT_FILE = "translator.tflite", "translator.thin.npz"
TARGET = "target_"  # before the file name of the target language's own tokeniser
_TRANSLATOR_FILE, _TASK_FILE = "translator.json", "task.json"

DEFAULT_NEW_TOKENS = 64
MAX_NEW_TOKENS = 1024
OWN_LENGTH = -1  # as `max_new_tokens`: the length that a published model sets
DEFAULT_BEAM_SIZE = 4
MAX_BEAM_SIZE = 64
MAX_SOURCE_TOKENS = 1024
MAX_EXPLAINED_TOKENS = 100  # attention's weights grow with the square of the length
OUTPUT_MARGIN = 10
WARM_UP_TEXT = "1."  # short, since a user's own model may take few tokens


@dataclass(frozen=True)
class Manifest:
    """All that a model is, apart from its weights and its tokeniser."""

    task: str
    architecture: str | None  # a class in `models`, or None for a user's own, which is not stored
    model: dict[str, Any]  # that class's arguments
    tokenizer: str = "sentencepiece"  # or "vocabulary", or "foreign"
    steps: int = 0  # how long these weights were trained here
    max_length: int = MAX_SOURCE_TOKENS  # of an input, in tokens, special ones included

    # Classifying and tagging
    labels: list[str] = field(default_factory=list)

    # Generating
    prefix: str = ""  # goes before every prompt
    backward: bool = False  # a language model that runs from right to left
    # Also translating: what a published model's generation_config sets, under the same names.
    generation: dict[str, Any] = field(default_factory=dict)

    # Translating
    source: str = "source"
    target: str = "target"
    length_penalty: float = 1.0
    length_ratio: float = 2.0  # an output may have this many tokens per source token, plus a margin
    longest_source: int = 32  # the most tokens in a sentence that the model was trained on
    prefixes: list[str] = field(default_factory=list)  # each task's, if there are several
    target_tokenizer: bool = False  # whether the target language has a tokeniser of its own
    placeholders: bool = False  # whether the model was trained to copy the placeholder tokens

    @property
    def translates(self) -> bool:
        return self.task == "translate"

    @property
    def beam_size(self) -> int:
        """The model's default."""
        return int(self.generation.get("num_beams", DEFAULT_BEAM_SIZE if self.translates else 1))

    @property
    def new_tokens(self) -> int:
        """The default of `max_new_tokens`."""
        has_own = self.generation.keys() & {"max_length", "max_new_tokens"}
        return OWN_LENGTH if has_own else DEFAULT_NEW_TOKENS

    def write(self, folder: Path) -> None:
        """Writes the manifest into a SavedModel's folder."""
        fields = {"format_version": FORMAT_VERSION, **asdict(self)}
        path = extras_in(folder) / (_TRANSLATOR_FILE if self.translates else _TASK_FILE)
        path.write_text(json.dumps(fields, indent=2) + "\n", "utf-8")

    @classmethod
    def read(cls, folder: Path, translates: bool | None = None) -> Manifest:
        """Reads a SavedModel's manifest. `translates` refuses the other kind of model."""
        candidates = (extras_in(folder) / name for name in (_TRANSLATOR_FILE, _TASK_FILE))
        paths = [path for path in candidates if path.exists()]
        if not paths:
            raise InputError(f"{folder} is a SavedModel, but not one that tf-transformer exported")
        try:
            manifest = cls.from_fields(read_versioned_json(paths[0], FORMAT_VERSION))
        except (TypeError, KeyError):
            raise InputError(f"{paths[0]} is damaged: export the model again") from None
        if translates and not manifest.translates:
            remedy = "use predict or generate, or import T5 with --source and --target"
            raise InputError(f"{folder} holds a model for {manifest.task}, no translator: {remedy}")
        if translates is False and manifest.translates:
            raise InputError(f"{folder} holds a translator: use translate, or Translator")
        return manifest

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Manifest:
        """From the JSON of any format version."""
        return cls(**(fields if "architecture" in fields else _from_version_2(fields)))


def extras_in(folder: Path) -> Path:
    """Where the manifest, the tokenisers and the LiteRT form lie. A LiteRT export is that."""
    return folder if (folder / LITERT_FILE).is_file() else folder / EXTRAS


def _from_version_2(fields: dict[str, Any]) -> dict[str, Any]:
    """Up to version 2, only the keys that were present told the task and the model's class."""
    signs = {
        "head": "EncoderOnly",
        "segment_length": "TransformerXL",
        "chunks": "Reformer",
        "vocab_size": "DecoderOnly",
        "cell": "Recurrent",
    }
    architecture = next((signs[key] for key in signs if key in fields["model"]), "Transformer")
    kind = {"tokenizer": "vocabulary"} if "task" in fields else {"task": "translate"}
    return fields | kind | {"architecture": architecture}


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


_CHECKSUMS_FILE = "checksums.json"
# The manifest may be edited, and TensorFlow Serving's users may replace its warm-up file.
_UNCHECKED = ("*.json", "*.md", "tf_serving_warmup_requests")
_BYTES_AT_ONCE = 1 << 20


def write_checksums(folder: Path) -> None:
    """Notes the CRC-32 of each file, since a damaged model may well load, and answer wrongly."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    checked = (p for p in files if p.name == "vocabulary.json" or not any(map(p.match, _UNCHECKED)))
    checksums = {path.relative_to(folder).as_posix(): _checksum(path) for path in checked}
    listing = extras_in(folder) / _CHECKSUMS_FILE
    listing.write_text(json.dumps(checksums, indent=2) + "\n", "utf-8")


def verify_checksums(folder: Path) -> None:
    """Refuses an export whose files have changed. One from before format 4 has no checksums."""
    listing = extras_in(folder) / _CHECKSUMS_FILE
    try:
        checksums = dict(json.loads(listing.read_bytes())) if listing.exists() else {}
    except (ValueError, TypeError):
        raise InputError(f"{listing} is damaged: copy or export the model again") from None
    for path in folder.rglob("*") if checksums else ():
        expected = checksums.get(path.relative_to(folder).as_posix())
        if expected is not None and _checksum(path) != expected:
            remedy = "copy or export the model again"
            raise InputError(f"{path} is damaged, or belongs to another model: {remedy}")


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while data := file.read(_BYTES_AT_ONCE):
            checksum = zlib.crc32(data, checksum)
    return checksum
