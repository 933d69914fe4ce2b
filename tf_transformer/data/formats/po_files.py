"""A gettext catalogue, through polib. A catalogue is small, and is parsed whole."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

import polib

from tf_transformer.errors import InputError


def parse_po(lines: Iterable[str], name: str) -> polib.POFile:
    """The catalogue in these lines. `name` is for messages."""
    # Given a string, polib would also end a line at U+2028 and at a form feed.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "catalogue.po")
        with copy.open("w", encoding="utf-8") as out:
            for number, line in enumerate(map(str.strip, lines), 1):
                is_closed = line.endswith('"') and line.count('"') > 1
                if line and not line.startswith("#") and not is_closed:
                    # polib would drop the last character, taking it for the closing quote.
                    raise InputError(f"{name}, line {number}, is not valid PO: a quote is missing")
                out.write(line.replace("\r", " ") + "\n")
        try:
            return polib.pofile(str(copy), encoding="utf-8", autodetect_encoding=False)
        except (OSError, ValueError, IndexError) as error:
            found = re.search(r"\(line (\d+)\)", str(error))
            place = f"{name}, line {found[1]}," if found else name
            raise InputError(f"{place} is not valid PO: check it with msgfmt") from None
