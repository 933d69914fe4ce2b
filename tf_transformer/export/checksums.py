"""The checksums of an export's files. A damaged model may well load, and then answer wrongly."""

import json
import zlib
from pathlib import Path

from tf_transformer.errors import InputError
from tf_transformer.export.manifest import extras_in

_FILE = "checksums.json"
# The manifest may be edited, and TensorFlow Serving's users may replace its warm-up file.
_UNCHECKED = ("*.json", "*.md", "tf_serving_warmup_requests")
_BYTES_AT_ONCE = 1 << 20


def write_checksums(folder: Path) -> None:
    """Notes the CRC-32 of each file of a finished export."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    checked = (p for p in files if p.name == "vocabulary.json" or not any(map(p.match, _UNCHECKED)))
    checksums = {path.relative_to(folder).as_posix(): _checksum(path) for path in checked}
    (extras_in(folder) / _FILE).write_text(json.dumps(checksums, indent=2) + "\n", "utf-8")


def verify_checksums(folder: Path) -> None:
    """Refuses an export whose files have changed. One from before format 4 has no checksums."""
    listing = extras_in(folder) / _FILE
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
