"""Fine-tuning small random models on generated tasks, and using the result."""

import json
import random
from unittest import mock

import pytest

from tests.checkpoints import small_checkpoint
from tests.serving.conftest import serving
from tf_transformer import InputError, Predictor
from tf_transformer.cli.main import main
from tf_transformer.training import finetune
from tf_transformer.training.run_folder.folder import RunFolder

NAMES, CITIES = ["anna", "bob", "carl"], ["paris", "rome", "oslo"]


def write_rows(path, count=400):
    """Rows that have every task's fields."""
    generator, rows = random.Random(0), []
    for _ in range(count):
        name, city = generator.choice(NAMES), generator.choice(CITIES)
        filler = generator.choices(["the", "film", "was", "good", "and"], k=generator.randint(1, 5))
        text = " ".join(words := [*filler, name, "lives", "in", city])
        tags = ["O"] * len(filler) + ["B-PER", "O", "O", "B-LOC"]
        row = {
            "text": text,
            "label": city,
            "tokens": words,
            "tags": tags,
            "brief": " ".join([*filler, *[city] * 4]),
            "summary": city,
        }
        rows.append(row | {"context": text, "question": "who?", "answer": name})
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def tuned(folder, architecture, task, **options):
    if not (folder / "start").exists():
        small_checkpoint(architecture, folder / "start", spread=0.1)
    data = write_rows(folder / "rows.jsonl")
    settings = {"steps": 120, "learning_rate": 0.015, "batch_size": 16, "verbose": False}
    finetune(folder / "start", data, folder / "run", task=task, **settings | options)
    return RunFolder(folder / "run")


@pytest.fixture
def no_export():
    with mock.patch("tf_transformer.training.trainer.write_bundle"):
        yield


@pytest.mark.usefixtures("no_export")
@pytest.mark.parametrize(
    ("architecture", "task", "is_learned"),
    [
        ("BertForMaskedLM", "answer", lambda row: row["valid_exact_match"] > 90),
        ("T5ForConditionalGeneration", "summarize", lambda row: row["valid_rouge1"] > 90),
        ("GPT2LMHeadModel", "generate", lambda row: row["valid_perplexity"] < 12),  # of 260 bytes
    ],
    ids=["answer", "summarize", "generate"],
)
@pytest.mark.end_to_end
def test_a_task_is_learned(architecture, task, is_learned, tmp_path):
    # T5 is on a plateau for its first hundred steps.
    slow = {"columns": "brief,summary", "steps": 300, "learning_rate": 0.008}
    run = tuned(tmp_path, architecture, task, **slow if task == "summarize" else {"steps": 100})
    assert is_learned(row := run.checkpoints.best_history()[-1]), row


@pytest.mark.usefixtures("no_export")
@pytest.mark.end_to_end
def test_a_classifier_resumes_and_only_with_the_same_settings(tmp_path):
    tuned(tmp_path, "DistilBertModel", "classify", steps=3)
    run = tuned(tmp_path, "DistilBertModel", "classify")
    first, last = run.checkpoints.best_history()
    assert (first["step"], last["step"], last["valid_accuracy"]) == (3, 120, 100)
    assert run.read_settings().manifest.labels == sorted(CITIES)
    with pytest.raises(InputError, match="differs in learning rate"):
        tuned(tmp_path, "DistilBertModel", "classify", learning_rate=0.5)
    with pytest.raises(InputError, match="--task classify or tag or answer"):
        tuned(tmp_path, "DistilBertModel", "summarize")


@pytest.mark.end_to_end
def test_a_taggers_export_predicts_evaluates_and_is_served(tmp_path, capsys):
    run = str(tuned(tmp_path, "BertForMaskedLM", "tag").path)
    text = "the film Bob lives in Oslo"
    capsys.readouterr()
    assert (
        main(["predict", run, text])
        == main(["evaluate", run, str(tmp_path / "rows.jsonl"), "--json"])
        == 0
    )
    predicted, scores = map(json.loads, capsys.readouterr().out.splitlines())
    found = [(e["text"], e["label"], e["start"], e["end"]) for e in predicted["entities"]]
    assert (found, scores["f1"]) == ([("Bob", "PER", 9, 12), ("Oslo", "LOC", 22, 26)], 100)
    assert main(["translate", run, text]) == 2

    words, tags = text.split() * 16, ["O", "O", "B-PER", "O", "O", "B-LOC"] * 16
    (tmp_path / "long.jsonl").write_text(json.dumps({"tokens": words, "tags": tags}))
    assert Predictor.load(run).evaluate(tmp_path / "long.jsonl")["recall"] > 90  # read in parts

    with serving(run) as client:
        _, answer = client.ask("/v1/models/run:predict", {"instances": [text, ""]})
        status, too_long = client.ask("/v1/models/run:predict", {"instances": ["a " * 50]})
    assert [row["label"] for row in answer["predictions"]] == [["PER", "LOC"], ["", ""]]
    assert (status, "46 tokens" in too_long["error"]) == (400, True)
