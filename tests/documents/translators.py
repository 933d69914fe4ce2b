"""Stand-ins for a model, and a way to run one on a document in memory."""

import random

from tf_transformer.documents.job import DocumentJob, TranslationMemory
from tf_transformer.documents.markup import Tagged, Verbatim

# What would be markup in one format or another.
_PRINTED = r"""< > & * ** _ __ | \ ` ``` ~ ~~ # ## - + = ! [ ] ( ) " ' $ % { } : 1. 2) --- === -->
<b> </i> <!-- <script> &amp; &#35; [a](b) ![a](b) [^1] $x$ *a* _a_ ]]> {\an8} \N
%s %(a)s {0} 中文 。 é"""
MARKS = [*_PRINTED.split(), "\n", "\n\n", " ", "    "]


def each_string(change):
    """A translator that applies `change` to every string."""

    def translate(segment):
        return [
            change(part)
            if isinstance(part, str)
            else Tagged(part.payload, translate(part.content))
            if isinstance(part, Tagged)
            else part
            for part in segment
        ]

    return lambda segments: [translate(segment) for segment in segments]


identity = each_string(str)
upper = each_string(str.upper)


def always(text):
    return each_string(lambda _: text)


def backwards(segments):
    """Reverses the order of a segment's parts, and of the words in each."""

    def reverse(part):
        if isinstance(part, str):
            return " ".join(reversed(part.split(" ")))
        return (
            part if isinstance(part, Verbatim) else Tagged(part.payload, *backwards([part.content]))
        )

    return [[reverse(part) for part in reversed(segment)] for segment in segments]


def unruly(seed):
    """Shuffles a segment's parts, and writes marks of every format between and around words."""
    generator = random.Random(seed)

    def noise(_):
        parts = [*generator.choices([*MARKS, " "], k=generator.randint(0, 4)), "word"]
        return "".join(generator.sample(parts, len(parts)))

    def translate(segments):
        return [generator.sample(each, len(each)) for each in each_string(noise)(segments)]

    return translate


def show(segment):
    """A segment as one string, with ◊ for a Verbatim and ⟨⟩ around a Tagged."""
    return "".join(
        part
        if isinstance(part, str)
        else "◊"
        if isinstance(part, Verbatim)
        else f"⟨{show(part.content)}⟩"
        for part in segment
    )


def run(translate_format, text, translate, source="en", target="fr"):
    memory = TranslationMemory()
    translate_format(text, DocumentJob("file", memory.collect, source, target))
    memory.fill(translate, progress=False)
    return translate_format(text, DocumentJob("file", memory.look_up, source, target))


def segments(translate_format, text):
    """What the model is asked to translate."""
    asked = []
    run(translate_format, text, lambda batch: asked.extend(batch) or batch)
    return [show(segment) for segment in asked]
