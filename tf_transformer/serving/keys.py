"""The API keys that a server accepts."""

import hashlib
import hmac
import re
from collections.abc import Iterable
from pathlib import Path

from tf_transformer.data.formats.decoding import Decoding
from tf_transformer.data.formats.text_files import decode_text
from tf_transformer.errors import InputError


def read_keys(path: Path) -> list[str]:
    """The keys of a file that has one on each line, and perhaps `#` comments."""
    keys, text = [], decode_text(path.read_bytes(), str(path), Decoding())
    for number, line in enumerate(text.splitlines(), 1):
        if (key := line.strip()) and not key.startswith("#"):
            if not re.fullmatch("[!-~]+", key):  # all that a header can carry
                raise InputError(f"{path}, line {number}: a key must be ASCII, without spaces")
            keys.append(key)
    if not keys:
        raise InputError(f"{path} has no key: write one on each line")
    return keys


class Keys:
    """Without any keys, it lets everyone in."""

    def __init__(self, keys: Iterable[str] = ()) -> None:
        self._digests = [_digest(key) for key in keys]

    def accept(self, authorization: str, key: object = None) -> bool:
        """Whether an `Authorization: Bearer` header, or else `key`, holds one of the keys."""
        if not self._digests:
            return True
        scheme, _, bearer = authorization.partition(" ")
        given = [bearer.strip() if scheme.lower() == "bearer" else "", str(key or "")]
        # Digests are of one length, and all are compared, so the time tells nothing.
        pairs = [(_digest(each), digest) for each in given for digest in self._digests]
        return sum(hmac.compare_digest(*pair) for pair in pairs) > 0


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="backslashreplace")).digest()
