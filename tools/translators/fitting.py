"""Fits the Chinese teacher and its students with `model.fit`, on JAX."""

import multiprocessing
import os
import random
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np

from tf_transformer import Transformer
from tf_transformer.data.parallel.buckets import fill_rows
from tf_transformer.export.bundle import named_arrays
from tf_transformer.text.subwords import END_ID, PAD_ID, START_ID, Subwords
from tf_transformer.training import SmoothedCrossentropy
from tf_transformer.training.muon import StackedMuon
from tf_transformer.training.schedules import trapezoid
from tf_transformer.training.translation.augmentation import Augmenter
from tools.translators import recipe
from tools.translators.recipe import ROW_TOKENS, Recipe, weighted_pairs
from tools.translators.texts import Pair, turned_round

EPOCH_STEPS, WARMUP_STEPS, EPOCHS_PER_CHECKPOINT = 100, 400, 20
PAIRS_TO_AUGMENT = 800_000  # about a third of them give a changed copy


def fit_teacher(work: Path) -> None:
    """One model for both directions. It needs no tag, since the script of a source shows it."""
    pairs = weighted_pairs(work, "zh", random.Random(0))
    rows = pack_in_parallel(pairs + turned_round(pairs), work / "zh.model")
    fit(recipe.TEACHER, rows, work / "teacher.npz")


def fit_student(work: Path, name: str) -> None:
    chance = random.Random(0)
    pairs = weighted_pairs(work, "zh", chance) + weighted_pairs(work, f"for-{name}", chance)
    pairs = pairs if name.startswith("en") else turned_round(pairs)
    augmenter = Augmenter(chance.sample(pairs, min(len(pairs), 25_000)), name.split("-"))
    rows = pack_in_parallel(pairs, work / "zh.model", augmenter)
    fit(recipe.STUDENT, rows, work / f"{name}.npz")


def pack_in_parallel(
    pairs: list[Pair], subwords: Path, augmenter: Augmenter | None = None
) -> np.ndarray:
    random.Random(0).shuffle(pairs)
    parts, share = os.cpu_count() or 1, PAIRS_TO_AUGMENT / len(pairs)
    with multiprocessing.Pool(parts) as pool:
        work = partial(pack, subwords=subwords, augmenter=augmenter, share=share)
        return np.concatenate(pool.map(work, (pairs[part::parts] for part in range(parts))))


def pack(
    pairs: list[Pair], subwords: Path, augmenter: Augmenter | None = None, share: float = 0.0
) -> np.ndarray:
    """Ids `(rows, 2, ROW_TOKENS)`, with changed copies of a `share` of the pairs as in `train`."""
    if augmenter:
        chance, chosen = random.Random(pairs[0][0]), pairs[: int(share * len(pairs))]
        changes = augmenter, augmenter.with_placeholders
        pairs = pairs + [new for old in chosen for f in changes if (new := f(old, chance)) != old]
    sides = map(Subwords.read(subwords).encode, zip(*pairs, strict=True))
    encoded = [pair for pair in zip(*sides, strict=True) if max(map(len, pair)) < ROW_TOKENS]
    lengths = np.array([[len(source) + 1, len(target) + 1] for source, target in encoded])
    order, sizes = fill_rows(lengths, np.array([ROW_TOKENS, ROW_TOKENS]))
    rows = np.full((len(sizes), 2, ROW_TOKENS), PAD_ID, "int16")
    for row, members in zip(rows, np.split(order, sizes.cumsum()[:-1]), strict=True):
        for side in 0, 1:
            ids = [token for index in members for token in (*encoded[index][side], END_ID)]
            row[side, : len(ids)] = ids
    return rows


def as_batch(rows: np.ndarray) -> Any:
    """`((source, target, source_segments, target_segments), labels)` for packed rows."""
    source, labels = rows.astype("int32").swapaxes(0, 1)
    previous = np.pad(labels[:, :-1], [[0, 0], [1, 0]], constant_values=END_ID)
    target = np.where(labels == PAD_ID, PAD_ID, np.where(previous == END_ID, START_ID, previous))
    segments = (np.cumsum(ends, 1, "int32") - ends for ends in (source == END_ID, labels == END_ID))
    return (source, target, *segments), labels


def batches(rows: np.ndarray, size: int, seed: int) -> Iterator[Any]:
    chance = np.random.default_rng(seed)
    while True:
        order = chance.permutation(len(rows))
        for start in range(0, len(rows) - size + 1, size):
            yield as_batch(rows[order[start : start + size]])


def fit(settings: Recipe, rows: np.ndarray, out: Path) -> None:
    """Writes the weights in float16. An unfinished run goes on from its checkpoint."""
    tokens = np.count_nonzero(rows[:, 1])
    passes = settings.steps * settings.batch_rows / len(rows)
    print(f"{len(rows):,} rows, {tokens:,} target tokens, {passes:.1f} passes", flush=True)
    keras.utils.set_random_seed(0)
    model = Transformer(**settings.model_arguments(), dtype="mixed_bfloat16")
    decay = dict.fromkeys(("weight_decay", "adam_weight_decay"), settings.weight_decay)
    optimizer = StackedMuon(adam_beta_2=0.98, adam_lr_ratio=0.5, **decay)
    optimizer.exclude_from_weight_decay([weight for weight in model.weights if weight.ndim == 1])
    optimizer.build(model.trainable_weights)
    model.compile(optimizer, SmoothedCrossentropy(0.1, ignore_class=PAD_ID, from_logits=True))
    if (checkpoint := out.with_suffix(".weights.h5")).exists():
        model.load_weights(checkpoint)
    first, start = int(optimizer.iterations) // EPOCH_STEPS, time.time()

    def learning_rate(epoch: int) -> float:
        step = (epoch + 0.5) * EPOCH_STEPS
        return settings.learning_rate * trapezoid(step, WARMUP_STEPS, step / settings.steps)

    def after_epoch(epoch: int, logs: dict[str, float]) -> None:
        step, seconds = (epoch + 1) * EPOCH_STEPS, time.time() - start
        print(f"step {step:,}: loss {logs['loss']:.3f}, {seconds:.0f} s", flush=True)
        if (epoch + 1) % EPOCHS_PER_CHECKPOINT == 0:
            model.save_weights(unfinished := out.with_suffix(".unfinished.weights.h5"))
            unfinished.replace(checkpoint)

    model.fit(
        batches(rows, settings.batch_rows, seed=first),
        initial_epoch=first,
        epochs=settings.steps // EPOCH_STEPS,
        steps_per_epoch=EPOCH_STEPS,
        shuffle=False,
        verbose=0,
        callbacks=[
            keras.callbacks.LearningRateScheduler(learning_rate),
            keras.callbacks.LambdaCallback(on_epoch_end=after_epoch),
        ],
    )
    np.savez(out, **{name: array.astype("float16") for name, array in named_arrays(model).items()})
