"""Standard input as batches of lines, with progress."""

import os
import sys
import warnings
from collections.abc import Iterator

from tf_transformer.data.formats.text_files import Decoding, line_batches

_QUIET_SECONDS = 30  # a shorter job shows no progress


def standard_input(language: str | None, encoding: str | None) -> Iterator[list[str]]:
    """The lines that have arrived: one when they are typed, and 64 KB of them from a file."""
    from tqdm import tqdm  # a text on the command line should not wait for it

    stream, known, count = sys.stdin.buffer, Decoding([language], encoding), 0
    size = os.fstat(stream.fileno()).st_size if stream.seekable() else 0
    with tqdm(
        total=size or None,
        bar_format="{percentage:3.0f}%|{bar:20}| {remaining} left, {desc}" if size else "{desc}",
        # On a terminal the translations themselves show the progress.
        disable=sys.stdout.isatty() or stream.isatty(),
        delay=_QUIET_SECONDS,
        mininterval=0.5 if sys.stderr.isatty() else 30,
        miniters=0,
    ) as bar:
        for batch in line_batches(stream, "standard input", known):
            if known.notes:
                warnings.warn(known.notes.pop(), stacklevel=2)
            yield batch
            count += len(batch)
            bar.set_description_str(f"{count:,} lines", refresh=False)
            bar.update(min(stream.tell(), size) - bar.n if size else len(batch))
