"""Reads the corpus that a command's DATA argument names. TFDS is imported only when it is used."""

from collections import Counter
from dataclasses import dataclass, field, replace

from tf_transformer.data.holdout import hold_out, validation_size
from tf_transformer.data.readers.choice import read_path
from tf_transformer.data.readers.seam import Pair, Reading
from tf_transformer.data.readers.tfds_spec import parse_tfds_spec
from tf_transformer.errors import InputError


@dataclass
class Corpus:
    """Sentence pairs, and what the user should know about how they were read.

    `source` and `target` are language codes, or "source" and "target" where nothing names them.
    `skipped` counts the rows left out, by reason. Each of the `notes` is one line.
    """

    pairs: list[Pair]
    source: str
    target: str
    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


def read_corpus(
    data: str, source: str | None = None, target: str | None = None, *, default_split: str = "train"
) -> Corpus:
    """Reads `tfds:NAME[:SPLIT]`, a TSV file, a zip, or the prefix of two line-aligned files.

    A language that is None is taken from the data. `default_split` is for TFDS only.
    """
    # An earlier corpus's stand-ins for unknown languages ask for no language here.
    reading = Reading(
        None if source == "source" else source, None if target == "target" else target
    )
    if spec := parse_tfds_spec(data):
        from tf_transformer.data.readers.tfds import read_tfds

        pairs = list(read_tfds(spec, spec.split or default_split, reading))
    else:
        pairs = list(read_path(data, reading))
    if not pairs:
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in reading.skipped.items())
        why = f" (skipped {reasons})" if reasons else ""
        raise InputError(f"{data} has no sentence pairs{why}: give data with text on both sides")
    return Corpus(
        pairs,
        reading.source or "source",
        reading.target or "target",
        reading.skipped,
        reading.notes,
    )


def read_training_data(
    data: str,
    valid: str | None = None,
    source: str | None = None,
    target: str | None = None,
    seed: int = 0,
) -> tuple[Corpus, Corpus]:
    """The training and the validation corpus.

    Validation is `valid` if given; else a TFDS data set's own validation split, if `data` names
    no split; else pairs held out of `data`. Each corpus has `pairs`, `source`, `target`, a count
    of the rows `skipped` for each reason, and `notes`.

    >>> training, validation = read_training_data("tfds:practice_zh_en")
    >>> training.source, len(training.pairs), len(validation.pairs)
    ('zh', 12000, 300)
    """
    training = read_corpus(data, source, target)
    if valid is None and _brings_validation_split(data):
        valid = data
    if valid is not None:
        return training, read_corpus(
            valid, training.source, training.target, default_split="validation"
        )
    rest, held = hold_out(training.pairs, validation_size(len(training.pairs)), seed)
    if not held:
        raise InputError(
            f"{data} has no pair that shares no sentence with the rest, so none can be held out "
            "for validation: add more pairs, or give --valid"
        )
    return replace(training, pairs=rest), Corpus(held, training.source, training.target)


def _brings_validation_split(data: str) -> bool:
    spec = parse_tfds_spec(data)
    if spec is None or spec.split:
        return False
    from tf_transformer.data.readers.tfds import has_split

    return has_split(spec, "validation")
