"""Several tasks as one corpus."""

from collections import Counter

import pytest

from tf_transformer import InputError
from tf_transformer.data import Mixture
from tf_transformer.data.formats.reading import Hints
from tf_transformer.data.parallel.mixture import store_mixture


@pytest.fixture
def tasks(tmp_path):
    pairs, labels = tmp_path / "pairs.tsv", tmp_path / "labels.csv"
    pairs.write_text("en\tde\n" + "".join(f"text {n}\tText Nr. {n}\n" for n in range(900)))
    labels.write_text("sentence,label\n" + "".join(f"text {n},{n % 2}\n" for n in range(100)))
    return [("to German:", pairs, "en", "de"), ("odd?", labels, "sentence", "label")]


@pytest.mark.parametrize(("temperature", "ratio"), [(1, 9), (2, 3), (float("inf"), 1)])
def test_the_temperature_sets_each_tasks_share(tasks, temperature, ratio):
    training, validation = store_mixture(Mixture(tasks, temperature), 0, Hints())
    counts = Counter(source.split(" text")[0] for source, _ in training.pairs)
    assert counts["to German:"] / counts["odd?"] == pytest.approx(ratio, rel=0.1)
    trained, held = ({text.split()[-1] for text, _ in c.pairs} for c in (training, validation))
    assert (trained & held, len(trained | held)) == (set(), 900)
    assert {target for text, target in validation.pairs if text.startswith("odd? ")} <= {"0", "1"}


@pytest.mark.parametrize(
    ("tasks", "temperature", "cause"),
    [
        ([("a", "data", "en")], 2, "needs a prefix, data"),
        ([(" ", "data", "en", "de")], 2, "a prefix must have"),
        ([("a", "data", "en", "de")] * 2, 2, "same prefix"),
        ([("a", "data", "en", "de")], float("nan"), "at least 1"),
    ],
)
def test_a_bad_mixture_is_refused(tasks, temperature, cause):
    with pytest.raises(InputError, match=cause):
        Mixture(tasks, temperature)


def test_a_table_without_a_header_is_reversed_by_numbers_and_never_by_guessing(tmp_path):
    path = tmp_path / "pairs.tsv"
    path.write_text("".join(f"text {n}\tText Nr. {n}\n" for n in range(200)))
    tasks = [("there:", path, "1", "2"), ("back:", path, "2", "1")]
    pairs = list(store_mixture(Mixture(tasks), 0, Hints())[0].pairs)
    assert {(s.split()[0], "Nr." in s, "Nr." in t) for s, t in pairs} == {
        ("there:", False, True),
        ("back:", True, False),
    }
    with pytest.raises(InputError, match="give the columns' numbers"):
        store_mixture(
            Mixture([("there:", path, "en", "de"), ("back:", path, "de", "en")]), 0, Hints()
        )
