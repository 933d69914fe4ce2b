"""Adapting a translator keeps what it knew."""

import json
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from tests.tiny import last_validation, number_pairs
from tests.training.program import main
from tf_transformer import InputError
from tf_transformer.export import folders
from tf_transformer.export.folders import find_saved_model
from tf_transformer.training.translation import adapting, start
from tf_transformer.training.translation.adapting import AdaptingJob
from tf_transformer.training.translation.start import Start

# A domain with one answer for all, in which a model soon forgets how to translate.
DOMAIN = [(f"七{source}", "six six six six.") for source, _ in number_pairs(200, seed=3)]
VALID = DOMAIN[:20]
SAMPLE = Path(__file__).parents[1] / "samples/v5"


@pytest.mark.end_to_end
def test_rehearsal_keeps_what_is_otherwise_lost_and_the_loss_is_told(trained_run, tmp_path, capsys):
    options = {
        "start_from": trained_run,
        "valid": VALID,
        "steps": 160,
        "every": 99,
        "verbose": True,
    }
    main(DOMAIN, tmp_path / "forgets", rehearsal=0, **options)
    assert "has lost much of what it knew" in capsys.readouterr().err
    with mock.patch.object(
        AdaptingJob, "batches", autospec=True, side_effect=AdaptingJob.batches
    ) as spy:
        main(DOMAIN, tmp_path / "keeps", **options)
    messages = capsys.readouterr().err
    assert "before adapting: valid BLEU" in messages
    assert "on general text" in messages.partition("after adapting")[2]
    assert "has lost" not in messages
    forgets, keeps = (last_validation(tmp_path / name) for name in ("forgets", "keeps"))
    assert min(forgets["valid_bleu"], keeps["valid_bleu"]) > 90
    assert forgets["valid_general_bleu"] < 30 < 80 < keeps["valid_general_bleu"]
    assert json.loads((tmp_path / "keeps/general.json").read_bytes())["is_real"]

    # A resumed run goes on with the batch that was next, whichever kind that is.
    job = spy.call_args.args[0]
    with (tmp_path / "keeps/examples.bin").open("rb") as file:
        job.examples = type(job.examples)(file)
        whole, resumed = (list(job.batches(skip, None).take(6 - skip)) for skip in (0, 3))
    for (inputs, labels), (same_inputs, same_labels) in zip(whole[3:], resumed, strict=True):
        np.testing.assert_array_equal(inputs[0], same_inputs[0])
        np.testing.assert_array_equal(labels, same_labels)


@pytest.mark.end_to_end
def test_a_run_resumes_after_its_shipped_translator_was_replaced(
    trained_run, tmp_path, monkeypatch
):
    old, new = find_saved_model(trained_run), SAMPLE / "run/saved_model/1"
    options = {"start_from": "zh-en", "general": number_pairs(50, 1), "valid": VALID}
    shipped = {"zh-en": old}
    for module in (folders, start):
        monkeypatch.setattr(module, "shipped_translators", lambda: shipped)
    main(DOMAIN, tmp_path, steps=4, **options)

    shipped["zh-en"] = new
    with pytest.raises(InputError, match="differs in starting model"):
        main(DOMAIN, tmp_path, steps=6, **options | {"start_from": new})
    main(DOMAIN, tmp_path, steps=6, **options)
    assert last_validation(tmp_path)["step"] == 6

    (tmp_path / "start.npz").unlink()  # as in a run from before format 6
    with pytest.raises(InputError, match="differs in starting model"):
        main(DOMAIN, tmp_path, steps=8, **options)
    monkeypatch.setitem(start._FORMERLY_SHIPPED, "zh-en", [Start(old).digest])
    main(DOMAIN, tmp_path, steps=8, **options)
    assert last_validation(tmp_path)["step"] == 8
    assert last_validation(tmp_path)["valid_general_bleu"] > 50

    shutil.rmtree(tmp_path / "checkpoints")
    with pytest.raises(InputError, match="has since been replaced"):
        main(DOMAIN, tmp_path, steps=8, **options)


@pytest.mark.end_to_end
def test_general_text_is_generated_for_a_model_that_comes_without_its_run():
    pairs, is_real = adapting.general_pairs(Start("en-zh"), 100, print)
    words = [word for source, _ in pairs for word in source.split()]
    assert not is_real
    assert len(pairs) > 80
    assert np.mean([word.isascii() for word in words]) > 0.95
    assert {"the", "I", "to"} <= set(words)
    assert not any(target.isascii() for _, target in pairs)
