"""The committed notebooks match their sources, and their code runs."""

import re

import nbformat
import pytest

from tests.checkpoints import require_hub
from tools.build_notebooks import FOLDER, SOLUTION, chapters, edition, parse, run


@pytest.mark.parametrize("language", SOLUTION)
@pytest.mark.parametrize("chapter", chapters(), ids=lambda path: path.stem)
def test_a_notebook_is_built_executed_small_and_listed(chapter, language):
    name = f"{language}/{chapter.stem}.ipynb"
    cells = nbformat.read(FOLDER / name, as_version=4).cells
    expected = edition(parse(chapter), language).cells
    assert [cell.source for cell in cells] == [cell.source for cell in expected], "make notebooks"
    assert all(cell.execution_count for cell in cells if cell.cell_type == "code")
    assert (FOLDER / name).stat().st_size < 400_000
    assert f"({name})" in (FOLDER / "README.md").read_text("utf-8")


@pytest.mark.end_to_end
@pytest.mark.parametrize("chapter", chapters(), ids=lambda path: path.stem)
def test_a_chapter_runs_in_a_new_kernel(chapter, tmp_path, monkeypatch):
    if re.search(r"\b(load_pretrained|import_model|finetune)\(", chapter.read_text("utf-8")):
        require_hub("distilbert/distilbert-base-uncased")
    monkeypatch.chdir(tmp_path)
    assert all(cell.execution_count for cell in run(parse(chapter), quick=True))
