"""The committed notebooks match their sources. `make test-notebooks` runs their code."""

import nbformat
import pytest

from tools.build_notebooks import FOLDER, SOLUTION, chapters, edition, parse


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
