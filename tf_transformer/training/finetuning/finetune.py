"""Fine-tuning a pretrained model on a task."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import tensorflow as tf

from tf_transformer.data.labelled.task_files import Row, TaskFile
from tf_transformer.errors import InputError
from tf_transformer.export.bundle import Bundle, named_arrays
from tf_transformer.export.folders import find_saved_model, is_exported
from tf_transformer.export.manifest import Manifest
from tf_transformer.export.saved_model import read_bundle
from tf_transformer.pretrained.importing import load_bundle
from tf_transformer.process import pool_memory
from tf_transformer.tasks.table import TASKS, for_task
from tf_transformer.training.budget import Budget
from tf_transformer.training.console import Console
from tf_transformer.training.finetuning.job import TaskJob
from tf_transformer.training.recipes import Recipe
from tf_transformer.training.run_folder.folder import RunFolder, digest
from tf_transformer.training.trainer import Trainer

_HELD_OUT_SHARE = 0.1
_RATE_AFTER_PRETRAIN = 5e-4  # such a model is far smaller than a published one


def finetune(
    model: str | os.PathLike[str],
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    task: str,
    valid: str | os.PathLike[str] | None = None,
    minutes: float | None = None,
    epochs: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    strategy: tf.distribute.Strategy | None = None,
    columns: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    tag_names: str | Sequence[str] | None = None,
    unlabelled: str | None = None,
    verbose: bool = True,
) -> Path:
    r"""Trains all of a model's weights on a task, exports it, and returns the SavedModel's folder.

    The same call again resumes the run, as with `train`, whose other arguments it shares.

    Args:
        model: What `import_model`, `pretrain` or `finetune` wrote, or what `import_model` takes.
        data, valid: A file each. Without `valid`, up to a tenth of `data` is held out.
        task: `"classify"`, `"tag"` or `"answer"` for an encoder, `"summarize"` for T5, and
            `"generate"` or `"classify"` for GPT.
        minutes, epochs, steps: The budget, by default two epochs, or four for `"tag"`.
        learning_rate, batch_size: The peak rate, and the rows in a step. Each task has its own,
            but the rate is 5e-4 for a model from `pretrain`.
        tag_names: The names of integer tags, from 0, as `"O,B-PER,I-PER"`.
        unlabelled: The label of a row that has none, by default `"-1"`; or `"none"`.

    >>> import tempfile
    >>> from pathlib import Path
    >>> from tf_transformer.training import finetune, pretrain
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     rows, brief = Path(folder, "rows.csv"), {"steps": 1, "verbose": False}
    ...     _ = rows.write_text("text,label\n" + "".join(f"day {n},{n % 2}\n" for n in range(50)))
    ...     start = pretrain(rows, f"{folder}/a", objective="mlm", num_layers=1, context=8, **brief)
    ...     finetune(start, rows, f"{folder}/b", task="classify", **brief).name
    '1'
    """
    pool_memory()
    if task not in (trainable := [name for name in TASKS if TASKS[name].metric]):
        raise InputError(f"the task must be {', '.join(trainable)}")
    kind = TASKS[task]
    budget = Budget.choose(
        Budget("epochs", kind.epochs), minutes=minutes, epochs=epochs, steps=steps
    )
    batch_size = kind.batch_rows if batch_size is None else batch_size
    if not (learning_rate is None or 0 < learning_rate <= 1) or batch_size < 1:
        raise InputError(
            "the learning rate must be above 0 and at most 1, and the batch size above 0"
        )
    trainer = Trainer(out, seed, strategy, verbose)
    run = RunFolder(Path(out))
    if unlabelled is None and run.exists and "-1" in run.read_settings().manifest.labels:
        unlabelled = "none"  # the run began with -1 as a class
    with trainer.working():
        console, hints = (
            trainer.console,
            (columns, encoding, delimiter, header, tag_names, unlabelled),
        )
        rows = _read(task, TaskFile(data, *hints), "training", console)
        valid_rows = valid and _read(task, TaskFile(valid, *hints), "validation", console)
        start = (
            read_bundle(find_saved_model(model), translates=False)
            if is_exported(model)
            else load_bundle(model)
        )
        manifest = for_task(start.manifest, task)
        is_own = start.tokenizer.vocabulary.kind == "subwords"
        rate = learning_rate or (_RATE_AFTER_PRETRAIN if is_own else kind.learning_rate)
        labels = kind.labels(rows + (valid_rows or []), manifest.labels)
        manifest, weights = _with_head(start, replace(manifest, labels=labels))
        bundle = replace(start, manifest=manifest)
        rows, valid_rows = _split(rows, valid_rows or [], task, seed)
        console.say(f"training on {len(rows):,} rows, and validating on {len(valid_rows):,}")
        if labels:
            console.say(f"labels: {', '.join(labels)[:300]}")
        examples = kind.examples(bundle, rows)
        fingerprint = {
            "task": task,
            "starting model": hashlib.sha256(
                b"".join(w.flat[:4096].tobytes() for w in weights.values())
            ).hexdigest(),
            "training data": digest(rows),
            "validation data": digest(valid_rows),
            "learning rate": rate,
            "batch size": batch_size,
            "seed": seed,
        }
        warmup = int(np.clip(len(examples) / batch_size / 10, 1, 100))
        recipe = Recipe(
            batches_per_step=1,
            jit_compile=False,  # each batch has its own length
            schedule="trapezoid",
            learning_rate=rate,
            warmup_steps=warmup,
        )
        job = TaskJob(fingerprint, recipe, console, bundle, examples, valid_rows, weights)
        return trainer.train(job, budget)


def _read(task: str, file: TaskFile, part: str, console: Console) -> list[Row]:
    rows = TASKS[task].read(file)
    skipped = "".join(f"; skipped {count:,} ({reason})" for reason, count in file.skipped.items())
    for line in (f"{part}: {len(rows):,} rows{skipped}", *file.notes):
        console.say(line)
    return rows


def _with_head(start: Bundle, manifest: Manifest) -> tuple[Manifest, dict[str, np.ndarray]]:
    """The model to train, and the weights that it takes over. A head that does not fit is new."""
    weights = named_arrays(start.model)
    fits = (manifest.task, manifest.labels) == (start.manifest.task, start.manifest.labels)
    if fits or manifest.task in ("generate", "summarize"):
        return manifest, weights
    model = manifest.model
    if manifest.architecture != "EncoderOnly":  # a language model is an encoder that looks one way
        model = {name: model[name] for name in model if name != "segment_length"}
        model["direction"] = "forward"
        weights = {name.replace("decoder-", "encoder-"): array for name, array in weights.items()}
    head = {"head": manifest.task, "num_labels": len(manifest.labels), "head_activation": None}
    body = {name: array for name, array in weights.items() if not name.startswith("head-")}
    return replace(manifest, architecture="EncoderOnly", model=model | head), body


def _split(rows: list[Row], valid: list[Row], task: str, seed: int) -> tuple[list[Row], list[Row]]:
    """Training and validation rows. Rows that share a text or a passage are held out together."""
    most = TASKS[task].most_validation_rows
    if valid:
        return rows, valid[:most] if task == "generate" else valid[:: -(-len(valid) // most)]
    wanted = int(np.clip(_HELD_OUT_SHARE * len(rows), 1, most))
    if task == "generate":  # running text keeps its order
        rows, valid = rows[:-wanted], rows[-wanted:]
    else:
        texts, held = [row.get("context") or row["text"] for row in rows], set()
        counts = Counter(texts)
        for index in np.random.default_rng(seed).permutation(len(rows)):
            if wanted > 0 and texts[index] not in held:
                held.add(texts[index])
                wanted -= counts[texts[index]]
        valid = [row for row, text in zip(rows, texts, strict=True) if text in held]
        rows = [row for row, text in zip(rows, texts, strict=True) if text not in held]
    if not rows:
        raise InputError("there are too few different rows to hold some out: add more, or --valid")
    return rows, valid
