"""What the objectives for an encoder and a decoder share."""

from typing import Any

import numpy as np

from tf_transformer.models import EncoderDecoder
from tf_transformer.objectives.objective import Batch, Objective, Random, padded


class TextToText(Objective):
    """A subclass turns each text into a source and a target. Both get an end token."""

    def _rewrite(self, text: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
        """A source no longer than the text, and a target within `_target_length`."""
        raise NotImplementedError

    def _target_length(self, length: int) -> int:
        return length

    def make(self, rows: np.ndarray, random: Random) -> Batch:
        pad, start, end = self.tokens.pad_id, self.tokens.start_id, self.tokens.end_id
        texts = [row[row != pad] for row in rows]
        texts = [text[:-1] if len(text) and text[-1] == end else text for text in texts]
        sources, targets = zip(*(self._rewrite(text, random) for text in texts), strict=True)
        width = self._target_length(rows.shape[1]) + 1
        source = padded([np.append(each, end) for each in sources], rows.shape[1] + 1, pad)
        inputs = padded([np.append(start, each) for each in targets], width, pad)
        labels = padded([np.append(each, end) for each in targets], width, 0)
        return (source, inputs), labels, (inputs != pad).astype("float32")

    def needs(self, model: Any) -> str | None:
        return None if isinstance(model, EncoderDecoder) else "a Transformer"
