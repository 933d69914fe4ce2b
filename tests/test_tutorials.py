"""The pages on moving from a tutorial: their programs run as written, up to a served SavedModel."""

import json
import runpy
import sys
from pathlib import Path

import pytest

from tests import readme
from tests.fresh_process import run_python
from tests.test_install import NewUser, ask_a_server
from tests.tiny import litert_form


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    ("page", "has_litert"), [("from_keras_io", True), ("from_tensorflow", False)]
)
def test_from_fit_to_a_served_saved_model(page, has_litert, tmp_path, monkeypatch):
    (_, program), (_, command) = readme.examples(f"docs/{page}.md")
    monkeypatch.chdir(tmp_path)
    Path("program.py").write_text(program, "utf-8")
    with litert_form(has_litert):
        made = runpy.run_path("program.py")
    translator, (*_, folder) = made["translator"], readme.words_of(command)
    assert translator._engine.bundle.model.has_kv_cache
    texts, references = zip(*made["valid"].pairs[:40], strict=True)
    found = translator.translate(texts)
    right = [letters(a) == letters(b) for a, b in zip(found, references, strict=True)]
    assert sum(right) >= 20

    script = Path(__file__).parent / "export/fresh_process.py"
    seen = json.loads(run_python("-I", script, tmp_path / folder, json.dumps(texts[:4])).stdout)
    assert seen["signature"] == seen["session"] == found[:4]
    assert ask_a_server(NewUser(Path(sys.prefix), tmp_path), folder, [], texts[0]) == found[0]


def letters(text):
    return [letter for letter in text.lower() if letter.isalnum()]
