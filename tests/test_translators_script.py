"""The parts of `tools.translators` that decide what a model sees. Its stages need a GPU."""

import numpy as np
import pytest

from tests.tiny import number_pairs
from tf_transformer import Transformer
from tf_transformer.text.subwords import END_ID, START_ID, Subwords
from tools.translators import __main__ as script
from tools.translators import fitting, texts


def test_packed_rows_give_each_pair_the_logits_that_it_has_alone(tmp_path):
    pairs = number_pairs(40, seed=0)
    subwords = Subwords.learn([text for pair in pairs for text in pair], 300)
    (file := tmp_path / "subwords.model").write_bytes(subwords.to_bytes())
    inputs, labels = fitting.as_batch(fitting.pack([*pairs, ("一" * 900, "one")], file))
    source, _, source_segments, target_segments = inputs
    model = Transformer(1, 16, 2, 16, 300, 300)
    logits, found = np.array(model(inputs)), []
    for row in range(len(labels)):
        for segment in range(np.sum(labels[row] == END_ID)):
            ids, own = source[row][source_segments[row] == segment], target_segments[row] == segment
            found.append(tuple(subwords.decode([ids, labels[row][own]])))
            if segment == 1:
                alone = model((ids[None], np.array([[START_ID, *labels[row][own][:-1]]])))
                np.testing.assert_allclose(logits[row][own], alone[0], atol=1e-4)
    assert sorted(found) == sorted(pairs)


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


def test_a_stage_that_is_done_is_not_run_again(tmp_path):
    (tmp_path / "done").mkdir()
    (tmp_path / "done/en-fr").touch()
    script.main("en-fr", tmp_path / "no data", tmp_path)
    assert [path.name for path in tmp_path.rglob("*")] == ["done", "en-fr"]
