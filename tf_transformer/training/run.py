"""A whole run: read, prepare or resume, fit, export."""

import errno
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tf_transformer.data import report
from tf_transformer.data.corpus import Corpus, Data, store_training_data
from tf_transformer.data.readers.seam import Hints, Pair
from tf_transformer.errors import InputError
from tf_transformer.export.manifest import Manifest, versions
from tf_transformer.export.saved_model import write_saved_model
from tf_transformer.export.weights import load_weights
from tf_transformer.models import EncoderDecoder, create_model
from tf_transformer.text.tokenizer import Tokenizer
from tf_transformer.training import prepare
from tf_transformer.training.budget import Budget, Progress
from tf_transformer.training.cluster import Cluster
from tf_transformer.training.console import Console
from tf_transformer.training.fit import Fit
from tf_transformer.training.mechanisms import with_mechanisms
from tf_transformer.training.memory import pool_memory
from tf_transformer.training.recipes import adapt, find_preset, with_hardware
from tf_transformer.training.run_folder import RunFolder
from tf_transformer.training.start import Start
from tf_transformer.training.validation import choose_pairs

_LOST_WORKER = (
    tf.errors.UnavailableError,
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
)


def train(
    data: Data,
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
    began = time.monotonic()
    pool_memory()
    recipe, default_budget = find_preset(preset)
    with_hardware(recipe, precision, accumulate)  # refuses a bad value before the corpus is read
    budget = Budget.choose(default_budget, minutes=minutes, epochs=epochs, steps=steps)
    hints = Hints.parse(encoding, delimiter, columns)
    if not 0 <= seed < 2**31:
        raise InputError(f"the seed must be 0 to {2**31 - 1}, not {seed}")
    if keras.backend.backend() != "tensorflow":
        raise InputError("training needs Keras's TensorFlow back end: set KERAS_BACKEND=tensorflow")
    if mechanisms and start_from is not None:
        raise InputError(f"a model that is adapted keeps its {' and '.join(mechanisms)}: omit that")
    recipe = with_mechanisms(recipe, mechanisms)
    cluster, run = Cluster(strategy), RunFolder(Path(out))
    console = Console(verbose and cluster.is_chief)
    if cluster.is_chief:
        run.require_usable()

    with _faults_explained(cluster), closing(console), ExitStack() as files:
        start = None if start_from is None else Start(start_from)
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
        plan = prepare.Plan(corpus, identity, recipe, start)

        if cluster.is_chief:
            files.enter_context(run.locked())
            prepared = (prepare.resume if run.exists else prepare.begin)(
                run, plan, files, console.say
            )
            run.remove_unfinished_exports()
            checkpoint = run.checkpoints.recover(console.warn)
        mine = _share(run, cluster, files)
        if not cluster.is_chief:
            prepared = prepare.resume(mine, plan, files, console.say)
            checkpoint = mine.checkpoints.recover(console.warn)
        valid_pairs = _describe(corpus, held_out, prepared, console)

        arrays, progress = checkpoint or (None, Progress())
        if budget.spent(progress) < 1:
            fit = Fit(mine, prepared, valid_pairs, budget, progress, cluster, console, began)
            fit(arrays, start)
            console.close()
        exported = _export(run, console) if cluster.is_chief else run.exports
        cluster.total(0)  # a worker that left early would look to the chief like a failure
        return exported


@contextmanager
def _faults_explained(cluster: Cluster) -> Iterator[None]:
    kept = "The last good checkpoint is kept"
    full = InputError(f"the disk is full. {kept}: free some space, and run the same command again")
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise full from None
        raise
    except tf.errors.OpError as error:
        if any(os.strerror(code) in error.message for code in (errno.ENOSPC, errno.EDQUOT)):
            raise full from None
        if isinstance(error, tf.errors.ResourceExhaustedError) and "OOM" in error.message:
            raise InputError("out of memory: raise --accumulate, in a new folder") from None
        if isinstance(error, _LOST_WORKER) and cluster.workers > 1:
            raise InputError(f"a worker is gone. {kept}: start every worker again") from None
        raise


def _share(run: RunFolder, cluster: Cluster, files: ExitStack) -> RunFolder:
    """This worker's run folder: the chief's own, or a temporary copy of what resuming needs."""
    if cluster.workers == 1:
        return run
    mine = run
    if not cluster.is_chief:
        mine = RunFolder(Path(files.enter_context(tempfile.TemporaryDirectory())))
    for path in (mine.settings_file, mine.tokenizer_file, mine.checkpoints.last):
        data = cluster.chiefs_bytes(path.read_bytes() if path.exists() else b"")
        if data and not cluster.is_chief:
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(data)
    if mine is not run and run.exists and run.read_settings() == mine.read_settings():
        mine.examples_file.symlink_to(run.examples_file.resolve())  # the disk is shared
    return mine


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


def load_best(run: RunFolder) -> tuple[EncoderDecoder, Tokenizer, Manifest]:
    """The model that a run has kept, with what it needs to translate."""
    manifest = run.read_settings().manifest
    weights, progress = run.checkpoints.read(run.checkpoints.best)
    model = create_model(manifest.model)
    load_weights(model, weights.__getitem__)
    return model, Tokenizer.read(run.tokenizer_file), replace(manifest, steps=progress.steps)


def _export(run: RunFolder, console: Console) -> Path:
    """Exports the kept model, unless the newest SavedModel already holds it."""
    kept = run.checkpoints.read(run.checkpoints.best)[1]
    bleu = kept.history[-1]["valid_bleu"]
    console.say(f"kept the model of step {kept.steps:,}, valid BLEU {bleu:.1f}")
    earlier = versions(run.exports)
    if earlier and Manifest.read(earlier[-1]).steps == kept.steps:
        console.say("it is already exported; a larger budget trains further")
        return earlier[-1]
    folder = run.next_export()
    write_saved_model(*load_best(run), folder)
    return folder
