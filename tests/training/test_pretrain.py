"""Pretraining tiny models on generated text, and using the result."""

import json
import math
import random
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

from tests.tiny import last_validation, no_export
from tests.training.program import launch
from tf_transformer import InputError, Predictor
from tf_transformer.cli.main import main
from tf_transformer.data.raw_text import RawText
from tf_transformer.tasks.generate import _with_blanks
from tf_transformer.tasks.table import LiveRunner
from tf_transformer.text.published import PublishedTokenizer
from tf_transformer.text.vocabulary import learn_vocabulary
from tf_transformer.training import finetune, pretrain
from tf_transformer.training.callbacks import SaveCheckpoint
from tf_transformer.training.pretraining import job
from tf_transformer.training.pretraining import pretrain as pretraining
from tf_transformer.training.pretraining.families import FAMILIES, choose_family
from tf_transformer.training.run_folder.best import load_best
from tf_transformer.training.run_folder.folder import RunFolder

HOMES = {"anna": "paris", "bob": "rome", "carl": "oslo"}
SMALL = {"num_layers": 1, "d_model": 32, "num_heads": 2, "context": 24, "batch_size": 16}
SMALL |= {"learning_rate": 0.02, "dropout_rate": 0.05, "verbose": False}


def write_text(path):
    names = random.Random(0).choices(list(HOMES), k=600)
    path.write_text("".join(f"{name} lives in {HOMES[name]}.\n" for name in names))
    return path


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    return write_text(tmp_path_factory.mktemp("text") / "homes.txt")


@pytest.fixture(autouse=True)
def without_xla():
    """Compiling would take longer than these runs do."""
    adapt = pretraining.for_text
    with mock.patch.object(
        pretraining, "for_text", lambda *a: replace(adapt(*a), jit_compile=False)
    ):
        yield


def trained(text, out, **options):
    """The best checkpoint's model, without an export."""
    with no_export():
        pretrain(text, out, **SMALL | options)
    return Predictor(LiveRunner(load_best(RunFolder(out))))


@pytest.mark.end_to_end
def test_a_language_model_is_exported_generates_and_becomes_a_classifier(text, tmp_path, capsys):
    run, flags = str(tmp_path / "run"), ["--num-layers=1", "--d-model=32", "--context=32"]
    flags += ["--preset=transformer-xl", "--batch-size=8", "--learning-rate=0.02"]
    assert main(["pretrain", str(text), "--out", run, "--steps=120", *flags]) == 0
    assert "(unigram: loss" in capsys.readouterr().err
    row = last_validation(tmp_path / "run")
    # A line has six tokens, two of which are one of three. Smoothing adds a little.
    assert row["baseline_lm_loss"] == pytest.approx(math.log(6) + math.log(3) / 3 + 0.1, abs=0.03)
    assert row["valid_lm_loss"] < 0.4
    assert main(["generate", run, "anna lives in paris.\nbob", "--max-new-tokens=4"]) == 0
    assert capsys.readouterr().out.rstrip().endswith(" lives in rome.")

    rows = [{"text": f"{' in' * n} {name}", "label": name} for name in HOMES for n in range(20)]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with no_export():
        options = {"task": "classify", "steps": 1, "learning_rate": 1e-7, "verbose": False}
        finetune(run, tmp_path / "rows.jsonl", tmp_path / "tuned", **options)
    ids, tuned = np.array([[270, 271, 272]]), load_best(RunFolder(tmp_path / "tuned")).model
    np.testing.assert_allclose(
        tuned.encode(ids), Predictor.load(run).model.hidden_states(ids), atol=1e-3
    )


@pytest.mark.end_to_end
def test_a_denoiser_fills_a_blank_and_learns_to_summarize_longer_texts(text, tmp_path):
    model = Predictor.load(pretrain(text, tmp_path / "run", objective="span", steps=200, **SMALL))
    assert "lives" in model.generate("anna lives in paris.\nbob [MASK] rome.\n", 6)

    rows = [
        {"text": f"{name} " * n, "summary": HOMES[name]} for name in HOMES for n in range(30, 50)
    ]
    rows.append({"text": "bob " * 600, "summary": "rome"})  # longer than the model reads
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    options = {"steps": 100, "verbose": False}
    with no_export():
        finetune(
            tmp_path / "run",
            tmp_path / "rows.jsonl",
            tmp_path / "tuned",
            task="summarize",
            learning_rate=0.01,
            **options,
        )
    tuned = Predictor(LiveRunner(load_best(RunFolder(tmp_path / "tuned"))))
    found = tuned.predict(["anna " * 35, "bob " * 600])
    assert [(row["output"], row["truncated"]) for row in found] == [
        ("paris", False),
        ("rome", True),
    ]


@pytest.mark.end_to_end
def test_a_backward_model_generates_what_came_before(text, tmp_path):
    model = trained(text, tmp_path, objective="lm:direction=backward", steps=60)
    assert model.generate([" in rome.\n", " oslo.\nbob lives in rome.\n"], 2)[1] == " lives in"
    assert model.choose([" rome.\n"], [" in lives", " lives in"]) == [" lives in"]
    (tmp_path / "valid.txt").write_text("bob lives in rome.\n" * 9)
    assert model.evaluate(tmp_path / "valid.txt")["perplexity"] < 2.5  # the other way, thousands


@pytest.mark.parametrize(
    ("sentinels", "shown"), [(2, "a<0> b<1><1>"), (0, "a[MASK] b[MASK][MASK]")]
)
def test_a_prompts_blanks_become_what_hid_spans_in_pretraining(sentinels, shown):
    tokenizer = PublishedTokenizer(learn_vocabulary(["a b"], None, False, True, sentinels))
    ids = _with_blanks(tokenizer, tf.constant(["a [MASK] b [MASK][MASK]", "", "<0>"]))
    assert tokenizer.detokenize(ids).numpy().tolist() == [shown.encode(), b"", b"<0>"]
    assert max(ids[2]) < tokenizer.id_of("mask")


@pytest.mark.end_to_end
def test_a_stopped_run_ends_as_an_unbroken_one(text, tmp_path):
    options = {"objective": "rtd+sop", "steps": 14}
    whole = trained(text, tmp_path / "whole", **options)
    save = SaveCheckpoint.on_train_batch_end

    def interrupted(self, batch, logs):
        if batch == 11:  # in the second epoch
            self._interrupted.set()
        save(self, batch, logs)

    with (
        mock.patch.object(SaveCheckpoint, "on_train_batch_end", interrupted),
        pytest.raises(KeyboardInterrupt),
    ):
        trained(text, tmp_path / "broken", **options)
    resumed = trained(text, tmp_path / "broken", **options)
    assert all(map(np.array_equal, whole.model.get_weights(), resumed.model.get_weights()))
    with pytest.raises(InputError, match="differs in objective and context"):
        trained(text, tmp_path / "whole", objective="rtd", context=16)


@pytest.mark.end_to_end
def test_two_devices_pretrain_as_one_does_and_fine_tune(text, tmp_path):
    options = SMALL | {"steps": 4, "dropout_rate": 0, "accumulate": 2}
    rows = [{"text": f"{name} {n}", "label": name} for name in HOMES for n in range(9)]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    process = launch(text, tmp_path / "two", devices=2, pretraining=True, **options)
    alone = trained(text, tmp_path / "one", **options)
    log, status = process.finish()
    assert status == 0, log
    shared = load_best(RunFolder(tmp_path / "two")).model
    for ours, theirs in zip(alone.model.weights, shared.weights, strict=True):
        if ours.name == "kernel":  # Adam magnifies the rounding in a gradient that should be 0
            np.testing.assert_allclose(ours.numpy(), theirs.numpy(), atol=1e-3)
    assert last_validation(tmp_path / "tuned")["step"] == 2


@pytest.mark.parametrize("preset", FAMILIES)
def test_an_objective_chooses_its_preset(preset):
    objective = FAMILIES[preset].objective
    assert choose_family(None, objective) == ("gpt" if objective == "lm" else preset)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"preset": "gpt", "objective": "mlm"}, "gpt cannot be trained with mlm"),
        ({"objective": "lm+mlm"}, "cannot be trained"),
        ({"position": "learned", "objective": "plm"}, "xlnet cannot be trained with plm"),
        ({"position": "learned", "preset": "transformer-xl"}, "needs relative positions"),
        ({"position": "lerned"}, "lerned"),
        ({"objective": "dim:length=23"}, "nothing to ask in the validation text"),
        ({"objective": "cloze"}, "no objective 'cloze'"),
        ({"objective": "nsp", "batch_size": 1}, "raise the batch size"),
        ({"num_heads": 5}, "multiple of num_heads"),
        ({"context": 0}, "context must be"),
        ({"accumulate": 3}, "equal parts"),
        ({"context": 60_000}, "too few for a context"),
    ],
)
def test_a_mistake_is_refused_and_leaves_nothing(text, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        pretrain(text, tmp_path, **SMALL | options)
    assert not list(tmp_path.iterdir())


def test_a_large_texts_sample_has_both_of_two_alternating_lines(tmp_path):
    (tmp_path / "text.txt").write_text("one\nzwei\n" * 100)
    with mock.patch.object(job, "_CHARACTERS_TO_LEARN_FROM", 450):
        sample = job._sample(RawText.open(tmp_path / "text.txt", None, None, "train"))
    assert 35 < sample.count("one\n") < 65 and 35 < sample.count("zwei\n") < 65


@pytest.mark.parametrize(("rows", "cause"), [(3, "do not split"), (2, "raise the batch size")])
def test_each_device_needs_its_own_rows(rows, cause):
    with pytest.raises(InputError, match=cause):
        pretraining._require_rows(rows, 2, ["mlm", "dim"])
