"""Pretraining: from raw text to a model for `finetune`, `generate` and `predict`."""

import os
from dataclasses import asdict, replace
from pathlib import Path

import tensorflow as tf

from tf_transformer.data.formats.reading import Hints
from tf_transformer.data.parallel.corpus import Data
from tf_transformer.data.raw_text import RawText
from tf_transformer.errors import InputError
from tf_transformer.export.bundle import create_model
from tf_transformer.objectives import Tokens
from tf_transformer.objectives.names import parse_objective
from tf_transformer.objectives.objective import Objective
from tf_transformer.process import pool_memory
from tf_transformer.text.published import PAD
from tf_transformer.training.budget import Budget
from tf_transformer.training.pretraining.families import FAMILIES, Sizes, choose_family
from tf_transformer.training.pretraining.family_models import manifest_for
from tf_transformer.training.pretraining.job import PretrainingJob
from tf_transformer.training.recipes import CPU, Recipe, for_text, require_size, with_hardware
from tf_transformer.training.trainer import Trainer

_DEFAULT_BUDGET = Budget("minutes", 10)
_BATCH_TOKENS = 2048


def pretrain(
    text: Data,
    out: str | os.PathLike[str],
    *,
    objective: str | None = None,
    preset: str | None = None,
    position: str | None = None,
    valid: Data | None = None,
    minutes: float | None = None,
    epochs: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    num_layers: int | None = None,
    d_model: int | None = None,
    num_heads: int | None = None,
    context: int | None = None,
    batch_size: int | None = None,
    vocab_size: int | None = None,
    characters: bool = False,
    learning_rate: float | None = None,
    dropout_rate: float | None = None,
    precision: str = "float32",
    accumulate: int | None = None,
    strategy: tf.distribute.Strategy | None = None,
    encoding: str | None = None,
    feature: str | None = None,
    verbose: bool = True,
) -> Path:
    r"""Learns a tokeniser and a new model from text, and returns the SavedModel's folder.

    The same call again resumes the run, as with `train`, whose other arguments it shares.

    Args:
        text: A file, a folder of .txt files, `"tfds:NAME[:SPLIT]"`, or a list of them.
        objective: Such as `"lm"`, `"dae:delete=0.1"` or `"mlm:whole_words=true+sop"`.
        preset: The model, such as `"gpt"`, `"bert"` or `"t5"`. It and the objective each default
            to what goes with the other.
        position: Such as `"learned"` or `"rotary"`, in place of the preset's.
        valid: Validation text. Without it, the last tenth is, up to 200,000 characters.
        num_layers, d_model, num_heads: By default 4, 128 and 4.
        context, batch_size: The tokens in a row, and the rows in a step.
        vocab_size, characters: How many subwords to learn, or a token for each character.
        feature: The text's name in a TFDS data set, if that is not `text`.

    >>> import tempfile
    >>> from pathlib import Path
    >>> from tf_transformer.training import pretrain
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = (text := Path(folder, "text.txt")).write_text("One thing after another.\n" * 99)
    ...     small = {"num_layers": 1, "context": 16, "steps": 1, "verbose": False}
    ...     pretrain(text, Path(folder, "run"), objective="mlm", **small).name
    '1'
    """
    pool_memory()
    budget = Budget.choose(_DEFAULT_BUDGET, minutes=minutes, epochs=epochs, steps=steps)
    preset = choose_family(preset, objective)
    objective = objective or FAMILIES[preset].objective
    position = position or FAMILIES[preset].options["position"]
    given = {"num_layers": num_layers, "d_model": d_model, "num_heads": num_heads}
    given["context"] = FAMILIES[preset].context if context is None else context
    sizes = Sizes(**{name: size for name, size in given.items() if size is not None})
    trainer = Trainer(out, seed, strategy, verbose)
    usual_rows = max(1, round(_BATCH_TOKENS / sizes.context / trainer.replicas))
    rows = usual_rows * trainer.replicas if batch_size is None else batch_size
    recipe = _recipe(sizes, rows, learning_rate, precision, accumulate)
    if vocab_size is not None:
        require_size("vocab_size", vocab_size, 300, 500_000)
    if not 0 <= (dropout_rate or 0) < 1:
        raise InputError(f"dropout_rate must be from 0 to under 1, not {dropout_rate}")
    trial = _try_out(preset, position, objective, sizes)
    names = [part.name for part in trial.parts]
    _require_rows(recipe.batch_tokens // sizes.context, trainer.replicas, names)
    encoding = Hints.parse(encoding).encoding

    with trainer.working():
        training = RawText.open(text, encoding, feature, "train")
        if valid:
            held_out = RawText.open(valid, encoding, feature, "validation")
        else:
            training, held_out = training.held_out()
        for line in (*training.notes, *held_out.notes):
            trainer.console.say(line)
        fingerprint = {
            "preset": preset,
            "position": position,
            "objective": objective,
            "training data": training.digest,
            "validation data": held_out.digest if valid else None,
            **asdict(sizes),
            "batch size": rows,
            "vocabulary": [vocab_size, characters],
            "learning rate": recipe.learning_rate,
            "dropout rate": dropout_rate,
            "precision": precision,
            "accumulation": accumulate,
            "seed": seed,
        }

        def plan(*speed: float) -> Recipe:
            adapted = for_text(recipe, len(training), characters, budget, *speed)
            if dropout_rate is not None:
                adapted = replace(adapted, dropout_rate=dropout_rate)
            # XLA ignores the order that keeps Reformer's memory low.
            return replace(adapted, jit_compile=False) if preset == "reformer" else adapted

        job = PretrainingJob(fingerprint, plan(), trainer.console, (training, held_out), trial)
        job.plan = plan
        return trainer.train(job, budget)


def _recipe(
    sizes: Sizes, rows: int, rate: float | None, precision: str, accumulate: int | None
) -> Recipe:
    require_size("batch_size", rows, 1, 65_536)
    rate = CPU.learning_rate * min(1, 128 / sizes.d_model) ** 0.5 if rate is None else rate
    if not 0 < rate <= 1:
        raise InputError(f"the learning rate must be above 0 and at most 1, not {rate}")
    recipe = replace(CPU, batch_tokens=rows * sizes.context, learning_rate=rate)
    recipe = with_hardware(recipe, precision, accumulate)
    if rows % recipe.batches_per_step:
        raise InputError(f"a batch of {rows} rows does not split into {accumulate} equal parts")
    return recipe


def _try_out(preset: str, position: str, objective: str, sizes: Sizes) -> Objective:
    """Refuses what cannot work, before any text is read."""
    try:
        tokens = Tokens(8, 4, PAD, sentinels=[5], inside_words=[6])
        parsed = parse_objective(objective, tokens)
        model = create_model(
            manifest_for(preset, position, parsed, replace(sizes, num_layers=1), 8)
        )
    except ValueError as error:
        raise InputError(str(error)) from None
    if needed := parsed.needs(model):
        raise InputError(f"{preset} cannot be trained with {objective}, which needs {needed}")
    return parsed


def _require_rows(rows: int, replicas: int, objectives: list[str]) -> None:
    if rows % replicas:
        raise InputError(f"{rows} rows do not split among {replicas} devices: give --batch-size")
    # `nsp` draws from the whole batch, but `dim` contrasts on each device.
    if ("nsp" in objectives and rows < 2) or ("dim" in objectives and rows < 2 * replicas):
        raise InputError("nsp and dim compare a row with others: raise the batch size")
