"""Builds the course and the docs into a static site with search, in build/site.

MkDocs reads Markdown, so each notebook becomes a page with its saved outputs. Nothing is run.
"""

import base64
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
from latex2mathml.converter import convert
from mkdocs.commands.build import build
from mkdocs.config import load_config

ROOT = Path(__file__).parents[1]
PAGES = (
    "README*.md",
    "CHANGELOG.md",
    "docs/*.md",
    "docs/site.css",
    "docs/images/*",
    "saved_models/**/README.md",
    "notebooks/*.md",
)
EDITIONS = {"en": ("Course", "Download this notebook"), "zh": ("课程", "下载本章的笔记本")}
_CODE_OR_FORMULA = re.compile(r"```.*?```|`[^`]*`|\$\$(.+?)\$\$|\$(.+?)\$", re.DOTALL)


def with_mathml(text):
    """Browsers draw MathML themselves, so no script is needed."""

    def replace(found):
        block, inline = found.groups()
        if not (block or inline):
            return found[0]
        formula = convert(block or inline, display="block" if block else "inline")
        return formula.replace("*", "&#42;").replace("_", "&#95;")

    return _CODE_OR_FORMULA.sub(replace, text)


def with_links_to_pages(text):
    return re.sub(r"(\]\([^)]*)\.ipynb\)", r"\1.md)", text)


def page_of(notebook, download):
    """A notebook's Markdown. Its figures are written beside it."""
    parts = []
    for cell in nbformat.read(notebook, as_version=4).cells:
        if cell.cell_type == "markdown":
            text = cell.source.replace("<details>", '<details class="tip" markdown="1">')
            parts.append(with_links_to_pages(with_mathml(text)))
            continue
        parts.append(f"````python\n{cell.source}\n````")
        for output in cell.outputs:
            if picture := output.get("data", {}).get("image/png"):
                name = f"{notebook.stem}-{len(parts)}.png"
                notebook.with_name(name).write_bytes(base64.b64decode(picture))
                parts.append(f"![The figure that the code above draws]({name})")
            else:
                printed = output.get("text") or output["data"]["text/plain"]
                parts.append(f'````text title="→"\n{printed.rstrip()}\n````')
    parts.insert(1, f"[{download}]({notebook.name})")
    return "\n\n".join(parts) + "\n"


def gather(pages):
    """Copies every page into one folder, and returns the course's part of the navigation."""
    for path in (
        path for pattern in (*PAGES, "notebooks/??/*.ipynb") for path in ROOT.glob(pattern)
    ):
        (copy := pages / path.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
        if copy.suffix == ".md":
            copy.write_text(with_links_to_pages(copy.read_text("utf-8")), "utf-8")
    sections = []
    for language, (title, download) in EDITIONS.items():
        # The index has the chapters in the order of reading.
        names = re.findall(
            rf"\(({language}/\w+)\.md\)", (pages / "notebooks/README.md").read_text()
        )
        for name in names:
            notebook = pages / "notebooks" / f"{name}.ipynb"
            notebook.with_suffix(".md").write_text(page_of(notebook, download), "utf-8")
        index = ["notebooks/README.md"] if language == "en" else []
        sections.append({title: index + [f"notebooks/{name}.md" for name in names]})
    return sections


def add_wheel(pages):
    """Offers the file that a notebook's first cell installs."""
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", pages, ROOT]
    subprocess.run(command, check=True)
    (wheel,) = pages.glob("*.whl")
    for name, words in {"README.md": "Download", "README.zh.md": "下载"}.items():
        title, _, rest = (pages / name).read_text("utf-8").partition("\n")
        (pages / name).write_text(
            f"{title}\n\n[{words} {wheel.name}]({wheel.name})\n{rest}", "utf-8"
        )


def build_site(folder, with_wheel=True):
    """Fails if a link or an anchor leads nowhere."""
    pages = folder / "pages"
    shutil.rmtree(pages, ignore_errors=True)
    course = gather(pages)
    if with_wheel:
        add_wheel(pages)
    folders = {"docs_dir": str(pages), "site_dir": str(folder / "site")}
    config = load_config(str(ROOT / "mkdocs.yml"), strict=True, **folders)
    config.nav[1:1] = course
    build(config)
    return folder / "site"


if __name__ == "__main__":
    print(build_site(ROOT / "build") / "index.html")
