"""Reads the course's sources, and makes each language's notebook of them, not yet run.

notebooks/README.md describes the source format.
"""

import re
import subprocess
import sys
from pathlib import Path

from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

FOLDER = Path(__file__).parents[1] / "notebooks"
SOLUTION = {"en": "Solution", "zh": "参考答案"}
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_FENCE = r"```(python|exercise|reuse)(?: as (\w+))?"
_PART = re.compile(
    rf"^{_FENCE}\n(.*?)\n```$|^::: (\w+)\n(.*?)(?=^::: |^```(?:python|exercise|reuse)\b|\Z)",
    re.MULTILINE | re.DOTALL,
)
_TWO_LANGUAGES = re.compile(r"«([^|»]*)\|([^»]*)»")
_BETWEEN_CELLS = "\n# %%\n"


def chapters():
    return sorted((FOLDER / "source").glob("[0-9]*.md"))


def _found_in(path):
    return _PART.findall(path.read_text("utf-8"))


def _parts(path):
    named = {name: code for each in chapters() for _, name, code, _, _ in _found_in(each) if name}
    for fence, _, code, language, prose in _found_in(path):
        if fence == "reuse":
            yield "python", "\n\n\n".join(named[name] for name in code.split())
        else:
            yield fence or language, (code or prose).strip()


def parse(chapter):
    """The chapter's parts as (kind, text): its opening prose, the shared set-up, and the rest."""
    own, opening = list(_parts(chapter)), len(SOLUTION)
    prose = [kind for kind, _ in own if kind not in ("python", "exercise")]
    if prose != list(SOLUTION) * (len(prose) // len(SOLUTION)):
        raise ValueError(f"{chapter.name}: each `::: en` needs a `::: zh` after it")
    return [*own[:opening], *_parts(FOLDER / "source" / "setup.md"), *own[opening:]]


def in_language(code, language):
    """The code with one language's comments and labels."""
    return _TWO_LANGUAGES.sub(lambda both: both[1 + list(SOLUTION).index(language)], code)


def split_exercise(text):
    """The cell that the reader sees, the solution, and the cell with the solution put in."""
    stub, solution, check = (part.strip() for part in re.split(r"# solution\n|# check\n", text))
    return f"{stub}\n\n{check}", solution, f"{stub}\n\n{solution}\n\n{check}"


def _formatted(codes):
    """Labels differ in length between the languages, so lines are broken for each anew."""
    command = [sys.executable, "-m", "ruff", "format", "--config", "pyproject.toml", "-"]
    options = {"cwd": FOLDER.parent, "encoding": "utf-8", "stdout": subprocess.PIPE, "check": True}
    text = subprocess.run(command, input=_BETWEEN_CELLS.join(codes), **options).stdout
    return [code.strip() for code in text.split(_BETWEEN_CELLS)]


def edition(parts, language):
    """One language's notebook. A cell with an exercise has the tag `exercise`."""
    cells = []
    for kind, text in parts:
        if kind == language:
            cells.append(new_markdown_cell(text))
        elif kind == "python":
            cells.append(new_code_cell(in_language(text, language)))
        elif kind == "exercise":
            shown, solution, _ = split_exercise(in_language(text, language))
            (solution,) = _formatted([solution])
            folded = f"<summary>{SOLUTION[language]}</summary>\n\n```python\n{solution}\n```"
            cells.append(new_code_cell(shown, metadata={"tags": ["exercise"]}))
            cells.append(new_markdown_cell(f"<details>{folded}\n\n</details>"))
    code = code_cells(cells)
    for cell, source in zip(code, _formatted(cell.source for cell in code), strict=True):
        cell.source = source
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"  # random ids would change with every build
    return new_notebook(cells=cells, metadata={"kernelspec": KERNEL})


def code_cells(cells):
    return [cell for cell in cells if cell.cell_type == "code"]
