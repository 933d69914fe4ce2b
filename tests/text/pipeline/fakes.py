"""Scripted models behind the shipped vocabularies."""

import random
import re
from functools import cache
from pathlib import Path

import numpy as np
from sentencepiece import SentencePieceProcessor

from tf_transformer.text.pipeline.model import Lexicon, Model, Output
from tf_transformer.text.pipeline.pipeline import Pipeline

SHIPPED = Path(__file__).parents[3] / "saved_models"


@cache
def lexicons(name):
    file = SHIPPED / name.replace("fr-en", "en-fr") / "assets.extra" / "tokenizer.model"
    tokenizer = SentencePieceProcessor(model_file=str(file))
    pieces = tokenizer.id_to_piece(list(range(tokenizer.vocab_size())))
    return [Lexicon(each, pieces, lambda t: len(tokenizer.encode(t))) for each in name.split("-")]


class Fake:
    """Answers by a function or a dict, and remembers what it was asked. By default it copies."""

    def __init__(self, answer=str, name="en-fr", align=None):
        self.answer = answer.__getitem__ if isinstance(answer, dict) else answer
        self.asked = []
        self.model = Model(self._translate, *lexicons(name), longest_source=40, align=align)

    def _translate(self, requests):
        self.asked += [request.text for request in requests]
        answers = [self.answer(request.text) for request in requests]
        return [each if isinstance(each, Output) else Output(each) for each in answers]

    def result(self, text, target_prefix="", **options):
        segment = [text] if isinstance(text, str) else text
        return Pipeline(self.model, **options).translate([segment], [target_prefix])[0]

    def __call__(self, text, **options):
        return "".join(self.result(text, **options).segment)


INVENTIONS = [
    *["Tom", "Mary", "汤姆", "30", "15", "trente", "7", "3.5", "-", "%s", "%", "{0}", "{", "<b>"],
    *["</i>", "\n", "\r", "😴", "https://example.org/a_b?x=1", "\U00040000", "\U00090000", "好"],
]


def hostile(seed, name="en-fr"):
    """A model that drops, repeats, reorders and invents, and attends at random."""
    rng = random.Random(seed)

    def answer(text):
        words = re.findall(r"[A-Za-z]+|\d+|汤姆|\S", text)
        for _ in range(rng.randrange(4)):
            at = rng.randrange(len(words) + 1)
            change = rng.choice(["drop", "repeat", "reorder", "invent", "invent", "stop"])
            if change == "reorder":
                rng.shuffle(words)
            else:
                new = {"drop": [], "repeat": words[at : at + 1] * 2, "stop": []}.get(change)
                end = len(words) if change == "stop" else at + 1
                words[at:end] = [rng.choice(INVENTIONS), *words[at:end]] if new is None else new
        return Output(rng.choice([" ", " ", ""]).join(words), truncated=rng.random() < 0.05)

    def align(pairs):
        source, target = lexicons(name)
        shapes = [(2, 2, target.count(new), source.count(old)) for old, new in pairs]
        return [np.random.default_rng(seed).random(shape) ** 8 for shape in shapes]

    return Fake(answer, name, align if seed % 3 else None)
