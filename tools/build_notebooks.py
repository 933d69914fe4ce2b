"""Builds both editions of the course from notebooks/source/, running each chapter's code once.

notebooks/README.md describes the source format.
"""

import argparse
import re
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

FOLDER = Path(__file__).parents[1] / "notebooks"
SOLUTION = {"en": "Solution", "zh": "参考答案"}
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
QUICK_STEPS = 4
_PART = re.compile(
    r"^```(python|exercise)\n(.*?)\n```$|^::: (\w+)\n(.*?)(?=^::: |^```(?:python|exercise)$|\Z)",
    re.MULTILINE | re.DOTALL,
)


def chapters():
    return sorted((FOLDER / "source").glob("[0-9]*.md"))


def parse(chapter):
    """The chapter's parts as (kind, text): its opening prose, the shared set-up, and the rest."""

    def parts(path):
        found = _PART.findall(path.read_text("utf-8"))
        return [
            (fence or language, (code or prose).strip()) for fence, code, language, prose in found
        ]

    own = parts(chapter)
    prose = [kind for kind, _ in own if kind not in ("python", "exercise")]
    if prose != list(SOLUTION) * (len(prose) // len(SOLUTION)):
        raise ValueError(f"{chapter.name}: each `::: en` needs a `::: zh` after it")
    opening = len(SOLUTION)
    return own[:opening] + parts(FOLDER / "source" / "setup.md") + own[opening:]


def split_exercise(text):
    """The cell that the reader sees, the solution, and the cell with the solution put in."""
    stub, solution, check = (part.strip() for part in re.split(r"# solution\n|# check\n", text))
    return f"{stub}\n\n{check}", solution, f"{solution}\n\n{check}"


def edition(parts, language):
    """One language's notebook, not yet run."""
    cells = []
    for kind, text in parts:
        if kind == language:
            cells.append(new_markdown_cell(text))
        elif kind == "python":
            cells.append(new_code_cell(text))
        elif kind == "exercise":
            shown, solution, _ = split_exercise(text)
            folded = (
                f"<details><summary>{SOLUTION[language]}</summary>\n\n```python\n{solution}\n```"
            )
            cells += [new_code_cell(shown), new_markdown_cell(folded + "\n\n</details>")]
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"  # random ids would change with every build
    return new_notebook(cells=cells, metadata={"kernelspec": KERNEL})


def run(parts, quick):
    """The executed code cells. Each exercise must fail as it is set, and pass when solved."""
    cells = [cell for cell in edition(parts, "en").cells if cell.cell_type == "code"]
    if quick:
        for cell in cells:
            cell.source = re.sub(r"^STEPS = \d+", f"STEPS = {QUICK_STEPS}", cell.source, flags=re.M)
    exercises = [split_exercise(text) for kind, text in parts if kind == "exercise"]
    solved = [new_code_cell(with_solution) for _, _, with_solution in exercises]
    notebook = new_notebook(cells=cells + solved, metadata={"kernelspec": KERNEL})
    NotebookClient(notebook, timeout=900, coalesce_streams=True, record_timing=False).execute()

    cells, solved = notebook.cells[: len(cells)], notebook.cells[len(cells) :]
    unsolved = [cell for cell in cells if cell.source in {shown for shown, _, _ in exercises}]
    for group, mark in ((unsolved, "✗"), (solved, "✓")):
        for cell in group:
            if not printed(cell).startswith(mark):
                raise ValueError(f"expected {mark}, not {printed(cell)!r}, from:\n{cell.source}")
    for cell in cells:
        noisy = any(output.get("name") == "stderr" for output in cell.outputs)
        if noisy or re.search(r"/(tmp|home|Users|var)/|site-packages", printed(cell)):
            raise ValueError(f"log noise or a local path: {printed(cell)}\nfrom:\n{cell.source}")
    return cells


def printed(cell):
    texts = (out.get("text") or out.get("data", {}).get("text/plain", "") for out in cell.outputs)
    return "".join(texts)


def write(chapter, parts, executed):
    for language in SOLUTION:
        notebook = edition(parts, language)
        code = [cell for cell in notebook.cells if cell.cell_type == "code"]
        for cell, done in zip(code, executed, strict=True):
            cell.outputs, cell.execution_count = done.outputs, done.execution_count
        (FOLDER / language).mkdir(exist_ok=True)
        nbformat.write(notebook, FOLDER / language / f"{chapter.stem}.ipynb")


def write_index():
    rows = ["| English | 中文 |", "| --- | --- |"]
    for chapter in chapters():
        links = (
            f"[{text.splitlines()[0].lstrip('# ')}]({language}/{chapter.stem}.ipynb)"
            for language, text in parse(chapter)[: len(SOLUTION)]
        )
        rows.append(f"| {' | '.join(links)} |")
    index = FOLDER / "README.md"
    table = re.compile(r"^\| English .*?\n\n", re.MULTILINE | re.DOTALL)
    index.write_text(table.sub("\n".join(rows) + "\n\n", index.read_text("utf-8"), 1), "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int, help="chapters to build (default: all)")
    parser.add_argument("--check", action="store_true", help="train briefly, and write nothing")
    arguments = parser.parse_args()
    for chapter in chapters():
        if arguments.numbers and int(chapter.name[:2]) not in arguments.numbers:
            continue
        began, parts = time.monotonic(), parse(chapter)
        executed = run(parts, quick=arguments.check)
        if not arguments.check:
            write(chapter, parts, executed)
        print(f"{chapter.stem}: {time.monotonic() - began:.0f} s", flush=True)
    if not arguments.check:
        write_index()


if __name__ == "__main__":
    main()
