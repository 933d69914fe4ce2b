"""The parts of `tools.translators` that decide what a model sees. Its stages take hours."""

import pytest

from tools.translators import __main__ as script
from tools.translators import texts, training


@pytest.mark.parametrize(
    ("text", "is_held_out"),
    [
        ("DELETE account!", True),
        ("请勿空腹服用此药", True),
        ("They said that the strike is expected to delay hundreds of trains.", True),
        ("Delete my account", False),
        ("The strike is expected to end.", False),
    ],
)
def test_evaluation_text_is_known_in_other_forms(text, is_held_out, tmp_path):
    held_out = [
        "Delete account",
        "请勿空腹服用此药。",
        "The strike is expected to delay hundreds of flights.",
    ]
    texts.write_rows(tmp_path / "held_out.txt", zip(held_out))
    assert (text in texts.HeldOut(tmp_path)) == is_held_out


def test_french_gets_one_typography():
    typed = "«C’est vrai?» dit-il\u202f: à 9:30, sur http://a.fr!"
    assert texts.tidy_french(typed) == "« C'est vrai ? » dit-il : à 9:30, sur http://a.fr !"


def test_a_source_is_seen_as_often_as_its_weight_says(tmp_path):
    for name in "interface", "massive", "unweighted":
        texts.write_rows(tmp_path / f"zh/{name}.tsv", [(name, str(n)) for n in range(10)])
    names = [name for name, _ in training.weighted_pairs(tmp_path, "zh")]
    assert [*map(names.count, ("interface", "massive", "unweighted"))] == [40, 5, 10]


def test_a_stage_that_is_done_is_not_run_again(tmp_path):
    (tmp_path / "done").mkdir()
    (tmp_path / "done/en-fr").touch()
    script.main("en-fr", tmp_path / "no data", tmp_path)
    assert [path.name for path in tmp_path.rglob("*")] == ["done", "en-fr"]
