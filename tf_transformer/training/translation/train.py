"""Training a translator: from a corpus to a SavedModel."""

import os
from pathlib import Path
from typing import Any

import tensorflow as tf

from tf_transformer.data.formats.reading import Hints, Pair
from tf_transformer.data.parallel import report
from tf_transformer.data.parallel.corpus import Corpus, Data, store_training_data
from tf_transformer.data.parallel.mixture import Mixture
from tf_transformer.errors import InputError
from tf_transformer.export.saved_model import write_saved_model
from tf_transformer.training.budget import Budget
from tf_transformer.training.console import Console
from tf_transformer.training.memory import pool_memory
from tf_transformer.training.recipes import adapt, find_preset, with_hardware
from tf_transformer.training.run_folder.best import load_best
from tf_transformer.training.run_folder.folder import RunFolder
from tf_transformer.training.trainer import Conductor
from tf_transformer.training.translation import prepare
from tf_transformer.training.translation.job import TranslationJob
from tf_transformer.training.translation.model_options import with_mechanisms
from tf_transformer.training.translation.start import Start
from tf_transformer.training.translation.validation import choose_pairs


def train(
    data: Data | Mixture,
    out: str | os.PathLike[str],
    *,
    source: str | None = None,
    target: str | None = None,
    valid: Data | None = None,
    preset: str = "cpu",
    minutes: float | None = None,
    epochs: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    start_from: str | os.PathLike[str] | None = None,
    precision: str = "float32",
    accumulate: int | None = None,
    strategy: tf.distribute.Strategy | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    columns: str | None = None,
    verbose: bool = True,
    **mechanisms: Any,
) -> Path:
    """Trains a translator, exports it, and returns the SavedModel's folder.

    The same call again resumes the run, and with a larger budget it trains further. A worker that
    is not the chief writes nothing, and returns the folder of the chief's versions.

    Args:
        data: `"tfds:NAME[:SPLIT]"`, a file, the prefix of two line-aligned files, or a list.
            Or a `Mixture` of tasks, each with its own data.
        out: The run folder.
        source, target: The languages, where `data` does not settle them.
        valid: Validation data. Without it, some of `data` is held out.
        preset: `"cpu"`, or the paper's `"base"` or `"big"`.
        minutes, epochs, steps: The budget; give at most one.
        seed: Fixes the first weights, the dropout and the order of the data.
        start_from: A translator to adapt: a run folder, a SavedModel or a shipped name.
        precision: `"bfloat16"` or `"float16"` computes in that type, with float32 weights.
        accumulate: Splits each step into this many batches, which need less memory.
        strategy: By default, the workers in `TF_CONFIG`, or else all of this machine's GPUs.
        encoding, delimiter, columns: For a file that does not settle them, as `columns="2,3"`.
        verbose: Shows progress on stderr.
        mechanisms: `score`, `position`, `attention` and `norm_first`, as `Transformer` takes
            them. Or `cell="gru"` or `"lstm"`, with the `attention` and `score` of `Recurrent`.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as run:
    ...     train("tfds:practice_zh_en", run, steps=2, verbose=False).name
    '1'
    """
    pool_memory()
    recipe, default_budget = find_preset(preset)
    with_hardware(recipe, precision, accumulate)  # refuses a bad value before the corpus is read
    budget = Budget.choose(default_budget, minutes=minutes, epochs=epochs, steps=steps)
    hints = Hints.parse(encoding, delimiter, columns)
    if mechanisms and start_from is not None:
        raise InputError(f"a model that is adapted keeps its {' and '.join(mechanisms)}: omit that")
    recipe = with_mechanisms(recipe, mechanisms)
    conductor = Conductor(out, seed, strategy, verbose)
    with conductor.working():
        start = None if start_from is None else Start(start_from)
        if isinstance(data, Mixture):
            if valid or source or target:
                raise InputError("each task of a mixture has its own source, target and valid")
            corpus, held_out = data._store(seed, hints)
        else:
            if start and not (source or target):
                source, target = start.language("source"), start.language("target")
            corpus, held_out = store_training_data(data, valid, source, target, seed, hints)
        if preset == "cpu":
            recipe = adapt(recipe, corpus.pairs, budget)
        recipe = with_hardware(start.fitted(recipe) if start else recipe, precision, accumulate)
        choices = {
            "starting model": start and start.digest,
            "precision": None if precision == "float32" else precision,
            "accumulation": accumulate,
            "mechanisms": None if start else recipe.mechanisms or None,
        }
        identity = prepare.identify(corpus, held_out, preset=preset, seed=seed, **choices)
        prefixes = data._prefixes if isinstance(data, Mixture) else []
        plan = prepare.Plan(corpus, identity, recipe, start, prefixes)

        def job_in(run: RunFolder) -> TranslationJob:
            open_run, console = prepare.resume if run.exists else prepare.begin, conductor.console
            prepared = open_run(run, plan, conductor.files, console.say)
            return TranslationJob(prepared, _describe(corpus, held_out, prepared, console), start)

        return conductor.conduct(
            job_in, budget, lambda run, to: write_saved_model(*load_best(run), to)
        )


def _describe(
    corpus: Corpus, held_out: Corpus, prepared: prepare.Prepared, console: Console
) -> list[Pair]:
    """Says what is used of each corpus, and returns the pairs to validate on."""
    valid_pairs, unused = choose_pairs(held_out.pairs, prepared.tokenizer)
    too_long = {"too many tokens": len(corpus.pairs) - len(prepared.examples.lengths)}
    lines = [
        *report.summary("training", corpus, too_long),
        *report.summary("validation", held_out, unused),
    ]
    shared, warning = report.overlap(corpus.pairs, held_out.pairs)
    for line in [*lines, warning] if shared else lines:
        console.say(line)
    if not valid_pairs:
        raise InputError("every validation pair is too long: put a sentence on a line")
    return valid_pairs
