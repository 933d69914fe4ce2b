"""Mixing a corpus's files by weight."""

from collections import Counter

import pytest

from tf_transformer import InputError
from tf_transformer.cli.main import main
from tf_transformer.data.parallel.corpus import read_corpus, store_training_data


@pytest.fixture
def paths(tmp_path):
    paths = []
    for name in ("a/memory.tsv", "a/crawl.tsv", "b/crawl.tsv"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        rows = (f"{name} page {n}\t{name} Seite {n}\n" for n in range(1000))
        path.write_text("en\tde\n" + "".join(rows))
        paths.append(str(path))
    return paths


def test_each_file_counts_as_its_weight_says_and_always_alike(paths):
    weights = {"memory.tsv": 2.5, "b/crawl.tsv": 0.2}
    pairs = read_corpus(paths, weights=weights).pairs
    counts = Counter(source.split()[0] for source, _ in pairs)
    assert counts["a/crawl.tsv"] == 1000
    assert counts["a/memory.tsv"] == pytest.approx(2500, abs=50)
    assert counts["b/crawl.tsv"] == pytest.approx(200, abs=40)
    assert {n for (source, _), n in Counter(pairs).items() if "memory" in source} == {2, 3}
    assert read_corpus(paths, weights=weights).pairs == pairs


def test_no_copy_of_a_validation_pair_is_trained_on(paths):
    training, valid = store_training_data(paths, None, None, None, 0, weights={paths[0]: 3})
    assert any("memory" in source for source, _ in valid.pairs)
    assert not set(training.pairs) & set(valid.pairs)


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ({"crawl.tsv": 2}, "fits .*a/crawl.tsv and .*b/crawl.tsv"),
        ({"emory.tsv": 2}, "none of the data's paths"),
        ({"": 2}, "none of the data's paths"),
        *(({"memory.tsv": bad}, "above 0") for bad in (0, -1, 101, float("nan"), "2")),
    ],
)
def test_a_bad_weight_is_refused(paths, weights, cause):
    with pytest.raises(InputError, match=cause):
        read_corpus(paths, weights=weights)


def test_the_flag_reaches_the_reader(paths, tmp_path, capsys):
    assert main(["train", *paths, "--weight", "a=b.tsv=2", "--out", str(tmp_path / "run")]) == 2
    assert "'a=b.tsv' has a weight" in capsys.readouterr().err
