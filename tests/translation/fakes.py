"""Scripted models behind the shipped vocabularies."""

import random
import re
from functools import cache
from pathlib import Path

import numpy as np

from tf_transformer.export.manifest import Manifest
from tf_transformer.text.subwords import Subwords
from tf_transformer.translation.engine import Output
from tf_transformer.translation.texts import TextTranslator, TranslateOptions

SHIPPED = Path(__file__).parents[2] / "saved_models"


@cache
def subwords(name):
    folder = SHIPPED / ("zh-en" if "zh" in name else "en-fr")
    return Subwords.read(folder / "assets.extra" / "tokenizer.model")


class _Engine:
    has_attention = False

    def __init__(self, name, placeholders):
        source, target = name.split("-")
        self.subwords = subwords(name), subwords(name)
        self.manifest = Manifest(
            "translate",
            None,
            {},
            source=source,
            target=target,
            longest_source=40,
            placeholders=placeholders,
        )
        self.search, self.attention = None, lambda pairs: []


@cache
def _translator(name, placeholders):
    return TextTranslator(_Engine(name, placeholders))


class Fake:
    """Answers by a function or a dict, and remembers what it was asked. By default it copies."""

    def __init__(self, answer=str, name="en-fr", attention=None, placeholders=False):
        self.answer = answer.__getitem__ if isinstance(answer, dict) else answer
        self.asked, self.name, self.placeholders = [], name, placeholders
        self.translator = _translator(name, placeholders).searching_with(self._search)
        if attention:
            self.translator.engine = _Engine(name, placeholders)
            self.translator.engine.attention, self.translator.engine.has_attention = attention, True

    def _search(self, requests, options=None):
        self.asked += [request.text for request in requests]
        answers = [self.answer(request.text) for request in requests]
        return [[each if isinstance(each, Output) else Output(each)] for each in answers]

    def result(self, text, target_prefix="", **options):
        options = TranslateOptions(self.translator.search_options(), **options)
        if isinstance(text, str):
            return self.translator.translate([text], options, [target_prefix])[0]
        return self.translator.for_segments("", options)([text])[0]

    def __call__(self, text, **options):
        return self.result(text, **options).text

    def in_graph(self, texts):
        """What the ops of a SavedModel make of the texts, with this model's answers."""
        import tensorflow as tf

        from tf_transformer.translation.saved_model import through_pipeline

        def search(shown):
            found = [self.answer(text.decode()) for text in shown.numpy()]
            found = [each if isinstance(each, Output) else Output(each) for each in found]
            columns = ([each[n] for each in found] for n in range(3))
            return tuple(map(tf.constant, columns, (tf.string, tf.float64, tf.bool)))

        pipeline = _graph_pipeline(self.name, self.placeholders)
        found = through_pipeline(pipeline, tf.constant(texts), search, 40)["translation"]
        return [text.decode() for text in found.numpy()]


@cache
def _graph_pipeline(name, placeholders):
    from tf_transformer.text import Tokenizer
    from tf_transformer.translation.saved_model import graph_pipeline

    tokenizer = Tokenizer(subwords(name).model)
    return graph_pipeline((tokenizer, tokenizer), _Engine(name, placeholders).manifest)


INVENTIONS = [
    *["Tom", "Mary", "汤姆", "30", "15", "trente", "7", "3.5", "-", "%s", "%", "{0}", "{", "<b>"],
    *["</i>", "\n", "\r", "😴", "https://example.org/a_b?x=1", "\U00040000", "\U00090000", "好"],
    *["\x01", "\x0e", "\x0f", "\ufdd2", "\ufdd3"],
]


def hostile(seed, name="en-fr"):
    """A model that drops, repeats, reorders and invents, and attends at random.

    Its answer depends on the seed and the sentence alone. Every other one knows the placeholders.
    """

    def answer(text):
        rng = random.Random(f"{seed} {text}")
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

    def attention(pairs):
        count = subwords(name).count
        shapes = [(2, 2, count(new) + 1, count(old) + 1) for old, new in pairs]
        return [np.random.default_rng(seed).random(shape) ** 8 for shape in shapes]

    return Fake(answer, name, attention if seed % 3 else None, placeholders=seed % 2 == 1)
