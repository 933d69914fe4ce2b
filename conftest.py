"""Set-up for the tests and the docstrings' examples alike."""

import gc
import os
import time
from dataclasses import replace
from unittest import mock

import pytest

from tests.checkpoints import require_hub

# Tracing makes millions of objects that live on, and the collector would visit them all too often.
gc.set_threshold(100_000, 20, 100)
# Tests run side by side, and their ops are too small to gain from a second thread.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.name.endswith((".train.train", ".finetune")):  # an example cannot carry a mark
            item.add_marker(pytest.mark.end_to_end)


def pytest_runtest_setup(item):
    deadline = float(os.environ.get("TF_TRANSFORMER_TEST_DEADLINE", "inf"))  # as from `date +%s`
    if item.get_closest_marker("end_to_end") and time.time() > deadline:
        pytest.skip("out of time on this machine: run `make test-end-to-end`")


@pytest.fixture(autouse=True)
def set_up_examples(request):
    """Two examples need the hub, and one trains, for which a single layer will do."""
    if request.node.name.endswith(".load_pretrained"):
        require_hub("distilbert/distilgpt2")
    if request.node.name.endswith(".import_model"):
        require_hub("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    if request.node.name.endswith(".train.train"):
        from tf_transformer.training.recipes import PRESETS

        recipe, budget = PRESETS["cpu"]
        with mock.patch.dict(PRESETS, cpu=(replace(recipe, num_layers=1), budget)):
            yield
    else:
        yield
