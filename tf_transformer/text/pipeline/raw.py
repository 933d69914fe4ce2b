"""A model's own output, without the pipeline: for other tasks than translation, and for study."""

from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

from tf_transformer.text.pipeline import checks
from tf_transformer.text.pipeline.layout import cut_long
from tf_transformer.text.pipeline.model import Model, Output, Request, Translate
from tf_transformer.text.pipeline.pipeline import SentencePair, Translation
from tf_transformer.text.sentences import join_sentences, split_sentences


def translate_raw(
    lines: Sequence[str], target_prefixes: Sequence[str], model: Model, split: bool
) -> list[Translation]:
    """Gives the model each line as it is, or with `split` each of its sentences."""

    def parts_of(line: str) -> list[str]:
        if not split:
            return [line]
        count, most = model.source.count, model.longest_source
        return [part for each in split_sentences(line) for part in cut_long(each, count, most)]

    requests = [Request(*each) for each in zip(lines, target_prefixes, strict=True)]
    outputs = in_parts(model.translate, parts_of)(requests)
    return [
        Translation([text], score, [SentencePair(line, [text], checks.TRUNCATED if cut else None)])
        for line, (text, score, cut) in zip(lines, outputs, strict=True)
    ]


def in_parts(translate: Translate, parts_of: Callable[[str], Iterable[str]]) -> Translate:
    """A function like `translate`, which cuts each text into parts and joins their outputs."""

    def translate_parts(requests: Sequence[Request]) -> list[Output]:
        cut = []
        for text, prefix in requests:
            parts = [part.strip() for part in parts_of(text) if part.strip()]
            cut.append([Request(part, "" if n else prefix) for n, part in enumerate(parts)])
        outputs = iter(translate([request for own in cut for request in own]))
        return [_joined([next(outputs) for _ in own]) for own in cut]

    return translate_parts


def _joined(outputs: Sequence[Output]) -> Output:
    if not outputs:
        return Output("")
    texts, scores, truncated = zip(*outputs, strict=True)
    return Output(join_sentences(texts), fmean(scores), any(truncated))
