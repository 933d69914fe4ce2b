"""BLEU on clean and on typed text, and spans that survive, without and with the pipeline.

python -m benchmarks.typed_text MODEL DATA [--sentences N]

The last row is how often the SavedModel, called directly, agrees with `Translator` on FLORES `dev`.
"""

import argparse
import re
import warnings
from collections import Counter

import opencc
import polib
from lxml import etree

from benchmarks.harness import DATA
from tf_transformer import Translator
from tf_transformer.data.parallel.corpus import read_corpus
from tf_transformer.export.folders import find_saved_model
from tf_transformer.export.loading import load_graph
from tf_transformer.translation.metrics import Metrics

PLACEHOLDER = r"%(?:\(\w+\))?[sd]|\{\{ \w+ \}\}"
FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}


def curly(text):
    return re.sub(r'"(?=\w)', "“", text).replace('"', "”").replace("'", "’")


def without_stop(text):
    return re.sub(r"[\s.!?。！？]+$", "", text)


def heading(text):
    small = {"a", "an", "the", "of", "to", "in", "on", "at", "and", "or", "for"}
    words = without_stop(text).split()
    return " ".join(w if n and w in small else w[0].upper() + w[1:] for n, w in enumerate(words))


def perturbations(language):
    """By name, what is done to the source and what to the reference."""
    if language == "zh":
        return {
            "clean": (str, str),
            "no full stop": (without_stop, without_stop),
            "ASCII punctuation": (
                lambda text: text.translate(str.maketrans("，。？！", ",.?!")),
                str,
            ),
            "Traditional": (opencc.OpenCC("s2tw").convert, str),
        }
    return {
        "clean": (str, str),
        "curly quotes": (curly, str),
        "no-break spaces": (lambda text: text.replace(" ", "\xa0"), str),
        "full-width": (lambda text: text.translate(FULL_WIDTH), str),
        "capitals": (str.upper, str.upper),
        "headings in title case, no full stop": (heading, without_stop),
        "lower case, no full stop": (lambda text: without_stop(text).lower(),) * 2,
    }


def interface_strings():
    """The English messages of WTForms and Symfony that have placeholders."""
    folder = DATA / "formats"
    texts = [entry.msgid for entry in polib.pofile(str(folder / "wtforms.ru.po"))]
    symfony = etree.parse(folder / "symfony.validators.zh_CN.v12.xlf")
    texts += [source.text for source in symfony.iter("{*}source")]
    return [text for text in texts if re.search(PLACEHOLDER, text)]


def intact(pattern, sources, translations):
    """How many translations have each of their source's matches, and no others."""
    return sum(
        Counter(re.findall(pattern, source)) == Counter(re.findall(pattern, translation))
        for source, translation in zip(sources, translations, strict=True)
    )


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.typed_text", description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--sentences", type=int, default=300)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    translator = Translator.load(arguments.model)
    source, target = translator.source, translator.target
    pairs = read_corpus(arguments.data, source, target).pairs[: arguments.sentences]

    def row(name, sources, measure):
        before, after = (measure(translator.translate(sources, raw=raw)) for raw in (True, False))
        print(f"| {name} | {before} | {after} |", flush=True)

    print(f"| {arguments.model} | raw | pipeline |\n| --- | --- | --- |")
    for name, (of_source, of_reference) in perturbations(source).items():
        metrics = Metrics([of_reference(reference) for _, reference in pairs], target)
        # There, only the words are scored: a name's capital or an added stop is no mistake.
        fold = of_reference if "no full stop" in name else str
        row(
            f"BLEU, {name}",
            [of_source(text) for text, _ in pairs],
            lambda texts, metrics=metrics, fold=fold: f"{metrics([*map(fold, texts)])['bleu']:.1f}",
        )
    if source == "en":
        texts = interface_strings()
        name = f"placeholders intact, of {len(texts)} interface strings"
        row(name, texts, lambda translations: intact(PLACEHOLDER, texts, translations))
    texts = [text for text, _ in read_corpus(DATA / "flores200/dev.tsv", source, target).pairs]
    in_graph = load_graph(find_saved_model(arguments.model))(texts).numpy()
    same = sum(a.decode() == b for a, b in zip(in_graph, translator.translate(texts), strict=True))
    print(f"| the SavedModel agrees, of {len(texts)} | | {same} |")


if __name__ == "__main__":
    main()
