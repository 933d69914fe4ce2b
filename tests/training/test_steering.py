"""`train` with sizes and callbacks of the user's own, and what it says of its result."""

import os
import signal
import threading
from types import SimpleNamespace
from unittest import mock

import keras
import pytest
import tensorflow as tf

from tests.tiny import number_pairs
from tests.training.program import main
from tf_transformer import InputError
from tf_transformer.cli.main import main as command
from tf_transformer.training import clock, trainer
from tf_transformer.training.budget import Budget, Progress
from tf_transformer.training.cluster import Cluster
from tf_transformer.training.console import deferred_interrupts
from tf_transformer.training.recipes import CPU, PRESETS, adapt
from tf_transformer.training.run_folder.folder import RunFolder
from tf_transformer.training.translation.options import with_sizes

PAIRS = number_pairs(300, seed=0)


@pytest.mark.end_to_end
def test_a_steered_run_on_a_dataset_obeys_callbacks_and_says_it_was_too_short(tmp_path, capsys):
    sizes = {"num_layers": 1, "d_model": 12, "num_heads": 3, "dff": 20, "dropout_rate": 0.25}
    rates = {"vocab_size": 295, "batch_tokens": 64, "learning_rate": 1e-4}
    epochs = []

    class StopAtThree(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs):
            self.model.stop_training = batch == 2

        def on_epoch_end(self, epoch, logs):
            epochs.append((epoch, logs))

    options = {"source": "zh", "target": "en", "steps": 50, **sizes, **rates}
    dataset = tf.data.Dataset.from_tensor_slices(tuple(map(list, zip(*PAIRS, strict=True))))
    main(dataset, tmp_path, callbacks=[StopAtThree()], verbose=True, **options)
    run = RunFolder(tmp_path)
    settings, (row,) = run.read_settings(), run.checkpoints.best_history()
    assert (sizes | {"input_vocab_size": 295}).items() <= settings.manifest.model.items()
    assert rates.items() <= vars(settings.recipe).items()
    assert [(n, logs["val_bleu"], row["step"]) for n, logs in epochs] == [(0, row["valid_bleu"], 3)]
    messages = capsys.readouterr().err
    assert "on the CPU" in messages
    assert "3 steps are too few; repeat the command with --steps 1000" in messages

    # A list of the same pairs is the same data.
    with pytest.raises(InputError, match=r"differs in d_model and learning_rate:"):
        main(PAIRS, tmp_path, **options | {"d_model": 24, "learning_rate": 0.01})


def test_a_resumed_run_may_be_given_what_it_chose_by_itself(trained_run, numbers):
    main(numbers, trained_run, steps=500, num_layers=1, d_model=32)
    with pytest.raises(InputError, match="differs in num_layers:"):
        main(numbers, trained_run, steps=500, num_layers=2)


@pytest.mark.parametrize("preset", ["cpu", "base"])
@pytest.mark.parametrize("width", [2, 50, 96, 256, 1000])
def test_what_is_not_given_follows_the_width(preset, width):
    usual = PRESETS[preset][0]
    recipe = with_sizes(usual, {"d_model": width, "batch_tokens": 4096})
    assert width % recipe.num_heads == 0
    assert recipe.dff / width == usual.dff / usual.d_model
    assert (recipe.learning_rate < usual.learning_rate) == (width > usual.d_model)
    assert recipe.batch_tokens * recipe.batches_per_step == 4096
    assert with_sizes(usual, {}) == usual


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--num-layers 0", "num_layers must be a whole number from 1"),
        ("--d-model 100 --num-heads 8", "multiple of num_heads"),
        ("--dropout-rate 1", "under 1"),
        ("--learning-rate nan", "learning_rate"),
        ("--learning-rate 0", "above 0"),
        ("--from zh-en --d-model 64", "keeps its d_model"),
        ("--rehearsal 0.2", "give --from"),
        ("--cell gru --num-heads 2", "has no num_heads"),
    ],
)
def test_a_bad_size_is_refused_before_the_corpus_is_read(flags, reason, tmp_path, capsys):
    assert command(["train", "absent.tsv", "--out", str(tmp_path / "run"), *flags.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert reason in line


@pytest.mark.parametrize("callbacks", [[print], [keras.callbacks.ReduceLROnPlateau()]])
def test_a_callback_that_would_do_nothing_is_refused(callbacks, tmp_path):
    with pytest.raises(InputError, match=r"Callback objects|sets the learning rate"):
        main(PAIRS, tmp_path, callbacks=callbacks)


@pytest.mark.parametrize(
    ("budget", "earlier", "counted"),
    [
        (Budget("minutes", 1), 0, 30 + 20),  # start-up gets half
        (Budget("minutes", 1), 5, 20),  # and on resuming, nothing
        (Budget("minutes", 10), 0, 70 + 20),
        (Budget("steps", 99), 5, 70 + 20),
    ],
)
def test_start_up_cannot_use_up_a_budget_of_minutes(budget, earlier, counted):
    progress = Progress(batches=earlier)
    timer = clock.Clock(progress, budget, Cluster(), began=0)
    with mock.patch.object(clock.time, "monotonic", side_effect=[70 + n / 2 for n in range(41)]):
        for _ in range(41):
            timer.tick(batch_tokens=1000)
    assert progress.seconds == pytest.approx(counted)
    assert progress.tokens_per_minute == 120_000


def test_a_tiny_batch_is_planned_for():
    assert adapt(with_sizes(CPU, {"batch_tokens": 16}), PAIRS, Budget("epochs", 1)).batch_tokens > 0


@pytest.mark.parametrize(("seconds", "rate"), [(2e-2, 0.08), (1e-4, 0.3)])
def test_a_budget_of_minutes_gets_the_dropout_of_the_passes_that_the_device_allows(seconds, rate):
    pairs, budget = number_pairs(50_000, 0), Budget("minutes", 6)

    def plan(*speed):
        return adapt(CPU, pairs, budget, *speed)

    job = SimpleNamespace(recipe=plan(), plan=plan)
    first, times = job.recipe, [0, seconds] * 4
    with mock.patch.object(clock, "time", SimpleNamespace(perf_counter=iter(times).__next__)):
        trainer.Fit(None, job, budget, Progress(), Cluster(), None, 0, None)._plan()
    assert job.recipe.dropout_rate == pytest.approx(rate, abs=0.04)
    assert job.recipe.batch_tokens == first.batch_tokens  # or the place in the data would be lost


def test_ctrl_c_is_acknowledged_while_python_cannot_run_its_handler():
    console, said = mock.Mock(), threading.Event()
    console.say.side_effect = lambda _: said.set()
    before = signal.getsignal(signal.SIGINT)
    with deferred_interrupts(console) as interrupted:
        handler = signal.signal(signal.SIGINT, lambda *_: None)  # as if it had to wait
        os.kill(os.getpid(), signal.SIGINT)
        assert said.wait(30)
        assert not interrupted.is_set()
        handler()
        assert interrupted.is_set()
    assert signal.getsignal(signal.SIGINT) is before
