"""The committed notebooks match their sources, and their code runs."""

from unittest import mock

import nbformat
import pytest

from tests.checkpoints import require_hub
from tf_transformer import __version__
from tools.build_notebooks import QUICK, run
from tools.course import FOLDER, SOLUTION, chapters, code_cells, edition, parse

every_chapter = pytest.mark.parametrize("chapter", chapters(), ids=lambda path: path.stem)


@pytest.mark.parametrize("language", SOLUTION)
@every_chapter
def test_a_notebook_is_built_executed_small_and_listed(chapter, language):
    name = f"{language}/{chapter.stem}.ipynb"
    cells = nbformat.read(FOLDER / name, as_version=4).cells
    expected = edition(parse(chapter), language).cells
    assert [cell.source for cell in cells] == [cell.source for cell in expected], "make notebooks"
    assert all(cell.execution_count for cell in code_cells(cells))
    assert sum(bool(cell.metadata.get("tags")) for cell in cells) in (2, 3), "exercises"
    assert (FOLDER / name).stat().st_size < 400_000
    assert f"({name})" in (FOLDER / "README.md").read_text("utf-8")


def test_the_first_cell_installs_this_versions_wheel_only_if_the_package_is_missing(
    tmp_path, monkeypatch
):
    first = code_cells(edition(parse(chapters()[0]), "en").cells)[0].source
    wheel = f"tf_transformer-{__version__}-py3-none-any.whl"
    monkeypatch.chdir(tmp_path)
    with mock.patch("subprocess.run") as pip, mock.patch.dict("os.environ"):
        exec(first, {})
        with mock.patch("importlib.util.find_spec", return_value=None):
            with pytest.raises(AssertionError, match=f"put {wheel} beside"):
                exec(first, {})
            (tmp_path / wheel).touch()
            exec(first, {})
    ((command,),) = (call.args for call in pip.call_args_list)
    assert command[-3:] == ["install", "--quiet", wheel]


@pytest.mark.end_to_end
@every_chapter
def test_a_chapter_runs_in_a_new_kernel(chapter):
    if "Hugging Face hub" in parse(chapter)[0][1]:
        require_hub("distilbert/distilbert-base-uncased")
    for notebook in run(parse(chapter), QUICK).values():
        assert any(cell.outputs for cell in code_cells(notebook.cells))
