"""Every preset that the docs name trains."""

import math
import random
import re
from dataclasses import asdict

import pytest

from tests.fresh_process import ROOT
from tests.tiny import last_validation, no_export, stored_recipe
from tf_transformer.training import pretrain, train
from tf_transformer.training.pretraining.families import FAMILIES
from tf_transformer.training.recipes import PRESETS


def presets_named_in(page):
    """After `--preset`, before the word "preset", and at the head of a row or a column."""
    names = re.findall(r'(?:--preset[ =]|\bpreset=")([a-z][\w-]*)', page)
    names += re.findall(r"`([a-z][\w-]*)`\s+preset", page)
    for heading, section in re.findall(r"^#+ (.*)\n((?:(?!#+ ).*\n)*)", page, re.MULTILINE):
        for table in re.findall(r"(?:^\|.*\n)+", section, re.MULTILINE):
            rows = [row.split("|")[1:-1] for row in table.splitlines()]
            if rows[0][0].strip() == "preset":
                names += re.findall(r"`([\w-]+)`", " ".join(row[0] for row in rows))
            elif "preset" in heading.lower():
                names += re.findall(r"`([a-z][\w-]*)`", " ".join(rows[0]))
    return set(names)


def test_presets_are_found_in_commands_prose_and_tables():
    page = """# Presets
Use `--preset a`, `preset="b"` or the `c` preset, but not `x`.

| | `d` (default) | `e` |
| --- | --- | --- |
| `x` | `x` | `x` |

# Results
| preset | `x` |
| --- | --- |
| `f`, `g-h` | `x` |
"""
    assert presets_named_in(page) == {"a", "b", "c", "d", "e", "f", "g-h"}


def test_the_docs_name_exactly_the_presets_that_are_trained_here():
    pages = [*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/source/*.md")]
    named = set().union(*(presets_named_in(page.read_text("utf-8")) for page in pages))
    assert named == {*PRESETS, *FAMILIES}


@pytest.mark.end_to_end
@pytest.mark.parametrize("preset", PRESETS)
def test_a_translation_preset_takes_a_step(preset, tmp_path):
    """With one layer on each side, since six of `big`'s take minutes and 9 GB to compile and save.

    The other settings are the preset's. Batches and vocabulary are small because the corpus is.
    """
    data, run = tmp_path / "pairs.tsv", tmp_path / "run"
    data.write_text("".join(f"{n} a\t{n} b\n" for n in range(8)))  # one shape for XLA to compile
    with no_export():
        train(data, run, preset=preset, valid=data, steps=1, num_layers=1, verbose=False)
    row = last_validation(run)
    assert row["step"] == 1
    assert math.isfinite(row["loss"] + row["valid_loss"])
    if preset != "cpu":  # which fits its recipe to the corpus
        given = {"num_layers": 1, "precision": "auto", "placeholders": True}
        assert stored_recipe(run) == asdict(PRESETS[preset][0]) | given


@pytest.mark.end_to_end
@pytest.mark.parametrize("preset", FAMILIES)
def test_a_pretraining_preset_learns(preset, tmp_path):
    """With one layer and four rows, for the fewest steps that use XLA as a real run does."""
    text, run = tmp_path / "text.txt", tmp_path / "run"
    names = random.Random(0).choices(["anna", "bob", "carl"], k=2000)
    text.write_text("".join(f"{name} lives at home.\n" for name in names))
    with no_export():
        pretrain(text, run, preset=preset, steps=30, num_layers=1, batch_size=4, verbose=False)
    row = last_validation(run)
    assert row["step"] == 30
    assert stored_recipe(run)["jit_compile"] == (preset != "reformer")
    assert row["valid_loss"] < row["loss"]  # the mean of all the steps
