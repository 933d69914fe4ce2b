"""The syntax of `tfds:NAME[:VERSION][:SPLIT]`, kept apart from the slow import of TFDS."""

import re
from dataclasses import dataclass

from tf_transformer.errors import InputError

_PREFIX = "tfds:"
_SPEC = re.compile(r"(?P<name>[^:\s]+(?::[\d*]+\.[\d*]+\.[\d*]+)?)(?::(?P<split>.+))?")


@dataclass(frozen=True)
class TfdsSpec:
    """A data set's name, with any config and version, and its split if one was named."""

    name: str
    split: str | None

    def __str__(self) -> str:
        return _PREFIX + self.name


def parse_tfds_spec(data: str) -> TfdsSpec | None:
    """None if `data` is a path.

    >>> parse_tfds_spec("tfds:opus/medical:0.1.0:train[:10%]")
    TfdsSpec(name='opus/medical:0.1.0', split='train[:10%]')
    """
    if not data.startswith(_PREFIX):
        return None
    if spec := _SPEC.fullmatch(data.removeprefix(_PREFIX)):
        return TfdsSpec(spec["name"], spec["split"])
    raise InputError(f"{data!r} is incomplete: write tfds:NAME or tfds:NAME:SPLIT")
