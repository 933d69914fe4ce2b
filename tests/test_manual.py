"""The Python examples of the manual run: each page as one program, on a short budget."""

import re
import subprocess
import sys
from contextlib import nullcontext

import keras
import pytest

from tests import readme
from tests.fresh_process import ROOT
from tests.small_layers import global_policy, no_warnings
from tests.tiny import litert_form

# The reference's examples are doctests. test_tutorials.py and test_environments.py run the others.
RUN_ELSEWHERE = {"reference", "from_keras_io", "from_tensorflow", "environments"}
# These pages check what their model has learned, which two steps would not teach it.
WHOLE_BUDGET = {"layers"}
# These pages use only Keras and our layers. Libraries that the others use may give warnings.
WITHOUT_WARNINGS = {
    *("layers", "block_options", "saving", "embeddings"),
    *("variants", "own_variants", "pretraining", "long_memory"),
}
SLOW_CALL = re.compile(rf"\b({'|'.join(readme.TRAINERS)}|fit|export|import_model)\(")
# An example that calls this address gets a real server, on a free port.
GRPC_ADDRESS = "127.0.0.1:8500"


def python_blocks(page):
    """Each block, with the number of its first line."""
    text = page.read_text("utf-8")
    found = re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return [(text.count("\n", 0, block.start(1)) + 1, block[1]) for block in found]


def pages():
    for page in sorted(ROOT.glob("docs/*.md")):
        if page.stem not in RUN_ELSEWHERE and (blocks := python_blocks(page)):
            is_slow = any(SLOW_CALL.search(block) or GRPC_ADDRESS in block for _, block in blocks)
            yield pytest.param(page, id=page.stem, marks=pytest.mark.end_to_end if is_slow else ())


@pytest.fixture
def grpc_address(monkeypatch):
    """The gRPC address of `tf-transformer serve zh-en`, which runs on loopback."""
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")
    flags = ["--port", "0", "--grpc-port", "0"]
    command = [sys.executable, "-m", "tf_transformer", "serve", "zh-en", *flags]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            _, address = (server.stdout.readline().strip() for _ in range(2))
            assert address.startswith("grpc://127.0.0.1:"), "the server did not start"
            yield address.removeprefix("grpc://")
        finally:
            server.kill()


@pytest.mark.parametrize("page", list(pages()))
def test_the_python_examples_of_a_page_run(page, tmp_path, monkeypatch, request):
    if "opus_pairs" in page.read_text("utf-8"):
        request.getfixturevalue("opus")
    readme.write_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    keras.utils.set_random_seed(0)
    namespace = {"__name__": "manual"}
    warnings = no_warnings() if page.stem in WITHOUT_WARNINGS else nullcontext()
    with global_policy("float32"), litert_form(page.stem == "export"), warnings:
        for line, block in python_blocks(page):
            program = block if page.stem in WHOLE_BUDGET else readme.brief_program(block)
            if GRPC_ADDRESS in program:
                program = program.replace(GRPC_ADDRESS, request.getfixturevalue("grpc_address"))
            exec(compile(program, f"<{page.name}, block at line {line}>", "exec"), namespace)
