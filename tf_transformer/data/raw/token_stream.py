"""Running text as one long row of ids, in a temporary file."""

import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import tensorflow as tf

from tf_transformer.data.raw.text import END, RawText
from tf_transformer.text.published import PublishedTokenizer

_LINES_AT_ONCE = 1024


def token_stream(text: RawText, tokenizer: PublishedTokenizer, folder: Path) -> np.ndarray:
    """The ids, with an end token after each document. The file is gone when they are."""
    with tempfile.TemporaryFile(dir=folder) as file:
        lines: Iterator[str] = iter(text)
        while batch := list(islice(lines, _LINES_AT_ONCE)):
            ids = tokenizer.tokenize(tf.constant(batch))
            ends = ids.row_starts().numpy()[[line == END for line in batch]]
            file.write(np.insert(ids.values.numpy(), ends, tokenizer.id_of("last")).tobytes())
        file.flush()
        return np.memmap(file, "int32", "r") if file.tell() else np.zeros(0, "int32")
