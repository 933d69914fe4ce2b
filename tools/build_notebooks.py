"""Builds both editions of the course from notebooks/source/, in one kernel for each chapter.

A cell runs once for both editions, unless its labels differ: then each edition's own cell runs.
"""

import argparse
import ast
import os
import re
import tempfile
import time
from pathlib import Path
from unittest import mock

import nbformat
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from tools import course
from tools.course import FOLDER, KERNEL, SOLUTION, chapters, code_cells, edition, parse
from tools.opus_mirror import opus_mirror

QUICK = {"STEPS": 4, "JUDGED": 20, "REVIEWS": "generated"}
# What a model from the hub says when it is first imported. It names this machine's cache.
FIRST_USE = re.compile(r"(importing \S+ once, into .*\n|licence: .*\n| +\d+ s  .*\n)+")
DOUBT = re.compile(r"\S+ (UserWarning: the translation of .*\n)  .*\n")


def with_settings(code, settings):
    for name, value in settings.items():
        code = re.sub(rf"^{name} = .*", f"{name} = {value!r}", code, flags=re.MULTILINE)
    # Compiling would take far longer than a few steps do.
    return code.replace("jit_compile=True", "run_eagerly=True") if settings is QUICK else code


def run(parts, settings):
    """Each language's notebook, with outputs. An exercise must fail as set, and pass if solved."""
    notebooks = {language: edition(parts, language) for language in SOLUTION}
    to_run, outputs_from = [], []
    for twins in zip(*(code_cells(each.cells) for each in notebooks.values()), strict=True):
        by_meaning = {}
        for cell in twins:
            fresh = new_code_cell(with_settings(cell.source, settings))
            outputs_from.append((cell, by_meaning.setdefault(meaning(cell.source), fresh)))
        to_run.append(list(by_meaning.values()))
    exercises = (course.in_language(text, "en") for kind, text in parts if kind == "exercise")
    solved = [new_code_cell(course.split_exercise(text)[2]) for text in exercises]
    cells = [cell for twins in to_run for cell in twins] + solved
    with tempfile.TemporaryDirectory() as folder:
        options = {"coalesce_streams": True, "record_timing": False, "timeout": 3600}
        notebook = new_notebook(metadata={"kernelspec": KERNEL})
        notebook.cells = cells
        NotebookClient(notebook, resources={"metadata": {"path": folder}}, **options).execute()

    for cell in cells:
        remove_paths(cell)
    for twins in to_run:
        if len({tuple(re.findall(r"\d+\.\d+", printed(cell))) for cell in twins}) > 1:
            raise ValueError(f"the two editions print other numbers in:\n{twins[0].source}")
    for index, (cell, done) in enumerate(outputs_from):
        cell.outputs, cell.execution_count = done.outputs, 1 + index // len(SOLUTION)
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = cell.execution_count
        require_clean(cell, "✗" if cell.metadata.get("tags") else "")
    for cell in solved:
        require_clean(cell, "✓")
    return notebooks


def remove_paths(cell):
    """Drops the notice of a first import. A doubt about a translation stays, without its file."""
    cell.outputs = [out for out in cell.outputs if not FIRST_USE.fullmatch(out.get("text", ""))]
    for out in cell.outputs:
        if out.get("name") == "stderr" and not DOUBT.sub("", out.text):
            out.name, out.text = "stdout", DOUBT.sub(r"\1", out.text)


def meaning(code):
    return ast.dump(ast.parse(code))


def require_clean(cell, mark):
    if not printed(cell).startswith(mark):
        raise ValueError(f"expected {mark}, not {printed(cell)!r}, from:\n{cell.source}")
    noisy = any(output.get("name") == "stderr" for output in cell.outputs)
    if noisy or re.search(r"/(tmp|home|work|Users|var)/|site-packages", printed(cell)):
        raise ValueError(f"log noise or a local path: {printed(cell)}\nfrom:\n{cell.source}")


def printed(cell):
    texts = (out.get("text") or out.get("data", {}).get("text/plain", "") for out in cell.outputs)
    return "".join(texts)


def with_saved_outputs(parts, name):
    """Each language's notebook, with the outputs that it has now. Its code must be the same."""
    notebooks = {language: edition(parts, language) for language in SOLUTION}
    for language, notebook in notebooks.items():
        saved = code_cells(nbformat.read(FOLDER / language / name, as_version=4).cells)
        cells = code_cells(notebook.cells)
        if [meaning(cell.source) for cell in cells] != [meaning(cell.source) for cell in saved]:
            raise SystemExit(f"the code of {language}/{name} has changed: build without --prose")
        for cell, old in zip(cells, saved, strict=True):
            cell.outputs, cell.execution_count = old.outputs, old.execution_count
    return notebooks


def write_index():
    """Rewrites each link of the README's tables with its chapter's title."""
    text = (index := FOLDER / "README.md").read_text("utf-8")
    for chapter in chapters():
        for language, opening in parse(chapter)[: len(SOLUTION)]:
            title, path = opening.splitlines()[0].lstrip("# "), f"{language}/{chapter.stem}.ipynb"
            text = re.sub(rf"\[[^]]*\]\({path}\)", f"[{title}]({path})", text)
    index.write_text(text, "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int, help="chapters to build (default: all)")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="train briefly, and write nothing")
    mode.add_argument("--prose", action="store_true", help="run nothing, and keep the outputs")
    arguments = parser.parse_args()
    data = Path(os.environ.get("TF_TRANSFORMER_DATA", "../shared/data")).resolve()
    with opus_mirror(data) as variables, mock.patch.dict(os.environ, variables):
        build(arguments, {"REVIEWS": str(data / "sst2/train.tsv")})


def build(arguments, settings):
    for chapter in chapters():
        if arguments.numbers and int(chapter.name[:2]) not in arguments.numbers:
            continue
        began, parts, name = time.monotonic(), parse(chapter), f"{chapter.stem}.ipynb"
        if arguments.check:
            run(parts, QUICK)
        else:
            built = with_saved_outputs(parts, name) if arguments.prose else run(parts, settings)
            for language, notebook in built.items():
                nbformat.write(notebook, FOLDER / language / name)
        print(f"{chapter.stem}: {time.monotonic() - began:.0f} s", flush=True)
    if not arguments.check:
        write_index()


if __name__ == "__main__":
    main()
