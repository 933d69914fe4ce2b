"""The committed notebooks match their sources, and their code runs."""

from importlib import metadata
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


WHEEL = f"tf_transformer-{__version__}-py3-none-any.whl"


def run_first_cell(is_installed, updates=()):
    """The commands that it runs. The mock of pip gives the distributions in `updates` a version."""
    first, commands = code_cells(edition(parse(chapters()[0]), "en").cells)[0].source, []
    version = metadata.version
    with (
        mock.patch("subprocess.run", lambda command, check: commands.append(command)),
        mock.patch("importlib.util.find_spec", return_value=is_installed or None),
        mock.patch.object(
            metadata,
            "version",
            lambda name: "99" if commands and name in updates else version(name),
        ),
        mock.patch.dict("os.environ"),
    ):
        exec(first, {})
    return commands


def test_the_first_cell_installs_the_wheel_if_it_must_and_keeps_tensorflow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_first_cell(is_installed=True) == []
    with pytest.raises(AssertionError, match=f"put {WHEEL} beside"):
        run_first_cell(is_installed=False)
    (tmp_path / WHEEL).touch()
    (command,) = run_first_cell(is_installed=False)
    assert command[-2:] == [WHEEL, f"tensorflow=={metadata.version('tensorflow')}"]


def test_the_first_cell_asks_for_a_restart_only_if_an_imported_library_changed(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / WHEEL).touch()
    assert run_first_cell(is_installed=False, updates=["ruff"])
    with pytest.raises(AssertionError, match="nbformat was updated: restart"):
        run_first_cell(is_installed=False, updates=["ruff", "nbformat"])


@pytest.mark.end_to_end
@every_chapter
def test_a_chapter_runs_in_a_new_kernel(chapter, request):
    if any(text.startswith("CORPUS = ") for _, text in parse(chapter)):
        request.getfixturevalue("opus")
    if "Hugging Face hub" in parse(chapter)[0][1]:
        require_hub("distilbert/distilbert-base-uncased")
    for notebook in run(parse(chapter), QUICK).values():
        assert any(cell.outputs for cell in code_cells(notebook.cells))
