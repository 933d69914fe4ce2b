import re

import keras
import pytest

from tests.fresh_process import ROOT
from tests.small_layers import global_policy, no_warnings


@pytest.mark.parametrize("name", ["layers.md", "variants.md", "pretraining.md", "long_memory.md"])
def test_the_manuals_code_runs(name, tmp_path, monkeypatch):
    page = ROOT / "docs" / name
    text = page.read_text(encoding="utf-8")
    blocks = list(re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    assert blocks
    monkeypatch.chdir(tmp_path)
    keras.utils.set_random_seed(0)
    namespace = {"__name__": "manual"}
    with global_policy("float32"), no_warnings():
        for block in blocks:
            blank_lines = "\n" * text.count("\n", 0, block.start(1))  # for true line numbers
            exec(compile(blank_lines + block[1], page, "exec"), namespace)
