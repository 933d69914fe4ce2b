"""The package's one training loop, which is `model.fit`."""

import os
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import keras

from tf_transformer.data.batching import training_batches
from tf_transformer.data.buckets import plan_buckets
from tf_transformer.data.corpus import Corpus, read_training_data
from tf_transformer.errors import InputError
from tf_transformer.export.graph import TranslationGraph
from tf_transformer.export.manifest import Manifest, versions
from tf_transformer.export.saved_model import write_saved_model
from tf_transformer.export.weights import load_weights
from tf_transformer.models import Transformer
from tf_transformer.text.tokenizer import Tokenizer
from tf_transformer.training import callbacks, prepare
from tf_transformer.training.budget import Budget, Progress
from tf_transformer.training.console import Console
from tf_transformer.training.loss import SmoothedCrossentropy
from tf_transformer.training.memory import pool_memory
from tf_transformer.training.muon import BatchedMuon
from tf_transformer.training.recipes import Recipe, adapt, find_preset
from tf_transformer.training.run_folder import Arrays, RunFolder
from tf_transformer.training.validation import Validation, short_enough


def train(
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    source: str | None = None,
    target: str | None = None,
    valid: str | os.PathLike[str] | None = None,
    preset: str = "cpu",
    minutes: float | None = None,
    epochs: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    verbose: bool = True,
) -> Path:
    """Trains a translator, exports it, and returns the SavedModel's folder.

    The same call again resumes the run, and with a larger budget it trains further.

    Args:
        data: `"tfds:NAME[:SPLIT]"`, a TSV file, or the prefix of two line-aligned files.
        out: The run folder.
        source, target: The languages, where `data` does not settle them.
        valid: Validation data. Without it, some of `data` is held out.
        preset: `"cpu"`, or the paper's `"base"` or `"big"`.
        minutes, epochs, steps: The budget; give at most one.
        seed: Fixes the first weights, the dropout and the order of the data.
        verbose: Shows progress on stderr.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as run:
    ...     train("tfds:practice_zh_en", run, steps=2, verbose=False).name
    '1'
    """
    began = time.monotonic()
    pool_memory()
    recipe, default_budget = find_preset(preset)
    budget = Budget.choose(default_budget, minutes=minutes, epochs=epochs, steps=steps)
    if not 0 <= seed < 2**31:
        raise InputError(f"the seed must be 0 to {2**31 - 1}, not {seed}")
    if keras.backend.backend() != "tensorflow":
        raise InputError("training needs Keras's TensorFlow back end: set KERAS_BACKEND=tensorflow")
    run, console = RunFolder(Path(out)), Console(verbose)
    run.require_usable()

    valid = None if valid is None else os.fspath(valid)
    corpus, held_out = read_training_data(os.fspath(data), valid, source, target, seed)
    identity = prepare.identify(corpus, held_out, preset, seed)
    if preset == "cpu":
        recipe = adapt(recipe, corpus.pairs, budget)
    with run.locked(), closing(console):
        prepared = (prepare.resume if run.exists else prepare.begin)(run, corpus, identity, recipe)
        valid_pairs = short_enough(held_out.pairs, prepared.tokenizer)
        _describe(console, "training", corpus, len(prepared.examples.lengths))
        _describe(console, "validation", held_out, len(valid_pairs))
        if not valid_pairs:
            raise InputError("every validation pair is too long: put a sentence on a line")

        checkpoint, progress = None, Progress()
        if run.last_file.exists():
            checkpoint, progress = run.read_checkpoint(run.last_file)
        if budget.spent(progress) < 1:
            _fit(run, prepared, valid_pairs, budget, checkpoint, progress, console, began)
            console.close()
        return _export(run, console)


def _describe(console: Console, role: str, corpus: Corpus, used: int) -> None:
    skipped = corpus.skipped.copy()
    skipped["too many tokens"] += len(corpus.pairs) - used
    reasons = ", ".join(f"{count:,} ({reason})" for reason, count in skipped.items() if count)
    counts = f"{used:,} pairs, {corpus.source} → {corpus.target}"
    console.say(f"{role}: {counts}" + (f"; skipped {reasons}" if reasons else ""))
    for note in corpus.notes:
        console.say(f"  {note}")


def compiled_model(recipe: Recipe, vocab_size: int) -> Transformer:
    """A new model with its optimiser and its loss."""
    model = Transformer(**recipe.model_arguments(vocab_size))
    accumulate = recipe.batches_per_step if recipe.batches_per_step > 1 else None
    shared = {"learning_rate": recipe.learning_rate, "gradient_accumulation_steps": accumulate}
    if recipe.optimizer == "muon":  # which leaves embeddings and vectors to Adam
        optimizer = BatchedMuon(
            **shared,
            ns_steps=recipe.muon_steps,
            weight_decay=recipe.weight_decay,
            adam_weight_decay=None,
            adam_beta_2=0.98,
        )
    else:
        optimizer = keras.optimizers.Adam(**shared, beta_2=0.98, epsilon=1e-9)
    loss = SmoothedCrossentropy(recipe.label_smoothing)
    model.compile(optimizer, loss, jit_compile=recipe.jit_compile)
    model.optimizer.build(model.trainable_weights)
    return model


def _fit(
    run: RunFolder,
    prepared: prepare.Prepared,
    valid_pairs: list[tuple[str, str]],
    budget: Budget,
    checkpoint: Arrays | None,
    progress: Progress,
    console: Console,
    began: float,
) -> None:
    settings, tokenizer, examples = prepared
    recipe, seed = settings.recipe, settings.identity["seed"]
    keras.utils.set_random_seed(seed)
    model = compiled_model(recipe, tokenizer.vocab_size)
    console.say(f"model: {model.count_params():,} parameters, {tokenizer.vocab_size:,} subwords")
    buckets = plan_buckets(examples.lengths, recipe.batch_shapes, recipe.batch_tokens)

    # A second model holds the averaged weights, so validating never disturbs the first.
    graph = TranslationGraph(Transformer(**settings.manifest.model), tokenizer, settings.manifest)
    validation = Validation(graph, valid_pairs, recipe.label_smoothing)
    validate_every = min(max(round(buckets.batches_per_epoch), 200), 2000)
    average = callbacks.Average(progress, recipe.average_over)
    with callbacks.Checkpoint(average, run) as saver:
        if checkpoint is not None:
            saver.restore(model, checkpoint)
            console.say(f"resuming at step {progress.steps:,}")
        model.fit(
            training_batches(examples, buckets, seed, progress.batches, recipe.token_dropout),
            shuffle=False,
            verbose=0,
            callbacks=[
                callbacks.Schedule(progress, budget, recipe, buckets.batches_per_epoch, began),
                callbacks.ProgressBar(progress, budget, console),
                average,
                callbacks.Validate(validation, average, run, budget, validate_every, console),
                saver,
            ],
        )


def load_best(run: RunFolder) -> tuple[Transformer, Tokenizer, Manifest]:
    """The model that a run has kept, with what it needs to translate."""
    manifest = run.read_settings().manifest
    weights, progress = run.read_checkpoint(run.best_file)
    model = Transformer(**manifest.model)
    load_weights(model, weights.__getitem__)
    return model, Tokenizer.read(run.tokenizer_file), replace(manifest, steps=progress.steps)


def _export(run: RunFolder, console: Console) -> Path:
    """Exports the kept model, unless the newest SavedModel already holds it."""
    kept = run.kept_history()[-1]
    console.say(f"kept the model of step {kept['step']:,}, valid BLEU {kept['valid_bleu']:.1f}")
    earlier = versions(run.exports)
    if earlier and Manifest.read(earlier[-1]).steps == kept["step"]:
        console.say("it is already exported; a larger budget trains further")
        return earlier[-1]
    folder = run.next_export()
    write_saved_model(*load_best(run), folder)
    return folder
