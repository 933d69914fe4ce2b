"""Set-up for the tests and the docstrings' examples alike."""

import gc

import pytest

from tests.checkpoints import require_hub

# Tracing makes millions of objects that live on, and the collector would visit them all too often.
gc.set_threshold(100_000, 20, 100)


@pytest.fixture(autouse=True)
def skip_an_example_that_needs_the_hub(request):
    if request.node.name.endswith(".load_pretrained"):
        require_hub("distilbert/distilgpt2")
