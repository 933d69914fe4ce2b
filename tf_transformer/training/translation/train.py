"""Training a translator: from a corpus to a SavedModel."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tf_transformer.data.formats.reading import Hints
from tf_transformer.data.parallel.corpus import Data, read_corpus, store_training_data
from tf_transformer.data.parallel.mixture import Mixture, prefixes_of, store_mixture
from tf_transformer.errors import InputError
from tf_transformer.process import pool_memory
from tf_transformer.training.budget import Budget
from tf_transformer.training.recipes import Recipe, adapt, find_preset, with_hardware
from tf_transformer.training.run_folder.folder import RunFolder, digest
from tf_transformer.training.trainer import Trainer
from tf_transformer.training.translation.adapting import AdaptingJob
from tf_transformer.training.translation.job import TranslationJob
from tf_transformer.training.translation.options import (
    SHAPE,
    require_sizes,
    with_model_options,
    with_sizes,
)
from tf_transformer.training.translation.start import Start


def train(
    data: Data | Mixture,
    out: str | os.PathLike[str],
    *,
    source: str | None = None,
    target: str | None = None,
    valid: Data | None = None,
    weights: Mapping[str, float] | None = None,
    preset: str = "cpu",
    minutes: float | None = None,
    epochs: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    num_layers: int | None = None,
    num_decoder_layers: int | None = None,
    d_model: int | None = None,
    num_heads: int | None = None,
    dff: int | None = None,
    dropout_rate: float | None = None,
    vocab_size: int | None = None,
    batch_tokens: int | None = None,
    learning_rate: float | None = None,
    augment: bool | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    start_from: str | os.PathLike[str] | None = None,
    general: Data | None = None,
    rehearsal: float | None = None,
    lora_rank: int | None = None,
    precision: str = "auto",
    accumulate: int | None = None,
    strategy: tf.distribute.Strategy | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    columns: str | None = None,
    header: bool | None = None,
    verbose: bool = True,
    **model_options: Any,
) -> Path:
    """Trains a translator, exports it, and returns the SavedModel's folder.

    The same call again resumes the run, and with a larger budget it trains further. A worker that
    is not the chief writes nothing, and returns the folder of the chief's versions.

    Args:
        data: `"tfds:NAME[:SPLIT]"`, a file, the prefix of two line-aligned files, or a list.
            Or pairs of strings, in a list or a `tf.data.Dataset`. Or a `Mixture` of tasks.
        out: The run folder.
        source, target: The languages, where `data` does not settle them.
        valid: Validation data. Without it, some of `data` is held out.
        weights: How much some of `data`'s paths count, as `{"memory.tmx": 3, "crawl.tsv": 0.2}`.
            An epoch has the first three times, and a fifth of the second. A file's name is enough.
        preset: `"cpu"`, or the paper's `"base"` or `"big"`.
        minutes, epochs, steps: The budget; give at most one.
        seed: Fixes the first weights, the dropout and the order of the data.
        num_layers, d_model, num_heads, dff, dropout_rate, vocab_size: The model's. What is not
            given is chosen by the preset, the corpus and the budget.
        num_decoder_layers: If it is not `num_layers`. A shallow decoder translates sooner.
        batch_tokens, learning_rate: The target tokens in a step, and the peak rate.
        augment: Adds copies of pairs that teach casing, copying, terms and the placeholders.
            By default it does, unless a model is adapted or the data is a `Mixture`.
        callbacks: Keras's. For them an epoch ends at each validation, which logs `val_loss`,
            `val_accuracy`, `val_bleu` and `val_chrf`.
        start_from: A translator to adapt: a run folder, a SavedModel, a shipped name or a hub name.
        general: Pairs for it to rehearse, so that it keeps what it knew. By default they come from
            its own run folder, or are generated.
        rehearsal: Their share of the training, by default 0.5. With 0, it forgets.
        lora_rank: Adapts with LoRA of this rank, or with 0 trains every weight. The default is
            16 for a published model, and else 0.
        precision: `"bfloat16"` or `"float16"` computes in that type, with float32 weights.
            `"auto"` is `"float32"`, but gives matmuls bfloat16 inputs if the CPU has that type.
        accumulate: Splits each step into this many batches, which need less memory.
        strategy: By default, the workers in `TF_CONFIG`, or else this machine's GPUs: all of them,
            but only the first for the `cpu` preset.
        encoding, delimiter, columns, header: For a file that does not settle them, as
            `columns="2,3"` or `header=False`.
        verbose: Shows progress on stderr.
        model_options: `score`, `position`, `attention` and `norm_first`, as `Transformer` takes
            them. Or `cell="gru"` or `"lstm"`, with the `attention` and `score` of `Recurrent`.

    >>> import tempfile
    >>> from tf_transformer.training import train
    >>> with tempfile.TemporaryDirectory() as run:
    ...     train("tfds:practice_zh_en", run, steps=2, verbose=False).name
    '1'
    """
    pool_memory()
    recipe, default_budget = find_preset(preset)
    with_hardware(recipe, precision, accumulate)  # refuses a bad value before the corpus is read
    budget = Budget.choose(default_budget, minutes=minutes, epochs=epochs, steps=steps)
    hints = Hints.parse(encoding, delimiter, columns, header)
    sizes = {
        "num_layers": num_layers,
        "num_decoder_layers": num_decoder_layers,
        "d_model": d_model,
        "num_heads": num_heads,
        "dff": dff,
        "dropout_rate": dropout_rate,
        "vocab_size": vocab_size,
        "batch_tokens": batch_tokens,
        "learning_rate": learning_rate,
        "rehearsal": rehearsal,
        "lora_rank": lora_rank,
    }
    given = {name: size for name, size in sizes.items() if size is not None}
    require_sizes(given)
    if augment and isinstance(data, Mixture):
        raise InputError("augmenting is for translation, and would change a task's prefix: omit it")
    _require_consistent(given, model_options, start_from is not None, general is not None)
    recipe = with_model_options(with_sizes(recipe, given), model_options)
    # Several GPUs would cost the small preset its XLA, and its steps are too short to share.
    trainer = Trainer(out, seed, strategy, verbose, callbacks, all_gpus=preset != "cpu")
    with trainer.working():
        start = None if start_from is None else Start(start_from, source, target)
        if start:
            start.stand_in_for_former(RunFolder(Path(out)))
        if isinstance(data, Mixture):
            if valid is not None or source or target:
                raise InputError("each task of a mixture has its own source, target and valid")
            if weights:
                raise InputError("each task of a mixture has its own weight: omit weights")
            corpus, held_out = store_mixture(data, seed, hints)
        else:
            if start and not (source or target):
                source, target = start.language("source"), start.language("target")
            reading = (source, target, seed, hints, weights)
            corpus, held_out = store_training_data(data, valid, *reading)
        general_pairs = None
        if general is not None:
            general_pairs = read_corpus(general, corpus.source, corpus.target, hints=hints).pairs

        prefixes = prefixes_of(data) if isinstance(data, Mixture) else []
        is_usual = recipe.augment and not (start or isinstance(data, Mixture))
        augments = is_usual if augment is None else bool(augment)
        # A model that knows the placeholders keeps practising them.
        placeholders = augments or bool(start and start.manifest.placeholders and not prefixes)

        def plan(*speed: float) -> Recipe:
            chosen = adapt(recipe, corpus.pairs, budget, *speed) if preset == "cpu" else recipe
            chosen = start.fitted(chosen, lora_rank, rehearsal) if start else chosen
            chosen = with_sizes(chosen, given)
            chosen = replace(chosen, augment=augments, placeholders=placeholders)
            return with_hardware(chosen, precision, accumulate)

        fingerprint = {  # a choice that was not made is None, and the budget is no part of it
            "languages": [corpus.source, corpus.target],
            "training data": digest(corpus.pairs),
            "validation data": digest(held_out.pairs),
            "preset": preset,
            "seed": seed,
            "starting model": start and start.digest,
            "precision": None if precision == "auto" else precision,
            "accumulation": accumulate,
            "model options": None if start else recipe.model_options or None,
            "general text": general_pairs and digest(general_pairs),
            "augment": augment,
            **sizes,
        }
        shared = (fingerprint, plan(), trainer.console, trainer.files, (corpus, held_out), prefixes)
        job = (
            AdaptingJob(start, general_pairs, budget, *shared) if start else TranslationJob(*shared)
        )
        job.plan = plan
        return trainer.train(job, budget)


def _require_consistent(
    sizes: dict[str, Any], options: dict[str, Any], adapts: bool, has_general: bool
) -> None:
    if adapts and (fixed := [*(name for name in SHAPE if name in sizes), *options]):
        raise InputError(f"a model that is adapted keeps its {' and '.join(fixed)}: omit that")
    if not adapts and (has_general or "rehearsal" in sizes):
        raise InputError("general text is rehearsed by a model that is adapted: give --from")
    if not adapts and "lora_rank" in sizes:
        raise InputError("LoRA adapts a model that is already trained: give --from")
    if "cell" in options and (unused := sizes.keys() & {*SHAPE} - {"d_model", "vocab_size"}):
        raise InputError(f"a recurrent model has no {' or '.join(sorted(unused))}: omit that")
