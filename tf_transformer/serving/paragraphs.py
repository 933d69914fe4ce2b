"""For `:predict`: cuts a translator's texts into sentences, and joins their outputs again."""

from __future__ import annotations

from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from tf_transformer.errors import InputError
from tf_transformer.serving.inputs import Arrays
from tf_transformer.serving.limits import MAX_COST
from tf_transformer.text.pipeline.layout import cut_long
from tf_transformer.text.sentences import join_sentences, split_sentences

if TYPE_CHECKING:
    from tf_transformer.serving.servable import Servable

Layout = list[list[bytes]]  # each line's sentences


def cut(text: bytes, servable: Servable, beams: int) -> Layout:
    """A text's sentences. One that has just one, or is not for translating, stays as it is."""
    try:
        task, rest = servable.lines.split_task(text.decode(errors="replace"))
    except InputError:  # it names no task, and the model may make of it what it can
        return [[text]]
    if not any(each.translates for each in servable.directions if each.task == task):
        return [[text]]
    start = f"{task} " if task else ""
    most = min(servable.manifest.longest_source, MAX_COST // beams) - servable.count(task)
    lines = [
        [
            (start + part.strip()).encode()
            for sentence in split_sentences(line)
            for part in cut_long(sentence, servable.count, most)
        ]
        for line in rest.split("\n")
    ]
    return lines if sum(map(len, lines)) > 1 else [[text]]


def join(layouts: list[Layout], outputs: Arrays) -> Arrays:
    """From the outputs of all the sentences to those of the texts."""
    rows = iter(range(len(outputs["translation"])))
    texts = [[[next(rows) for _ in line] for line in layout] for layout in layouts]
    translations = [text.decode(errors="replace") for text in outputs["translation"]]

    def joined(name: str, lines: list[list[int]]) -> object:
        own = outputs[name][[row for line in lines for row in line]]
        if len(own) == 1:
            return own[0]
        if name == "translation":
            sentences = ([translations[row] for row in line] for line in lines)
            return "\n".join(map(join_sentences, sentences)).encode()
        return any(own) if name == "truncated" else fmean(own)

    return {
        name: np.array([joined(name, lines) for lines in texts], array.dtype)
        for name, array in outputs.items()
    }
