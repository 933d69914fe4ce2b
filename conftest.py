"""Set-up for the tests and the docstrings' examples alike."""

import functools
import gc
import inspect
import os
import random
from dataclasses import replace
from unittest import mock

import pytest

from tests.checkpoints import require_hub
from tools.build_reference import public_names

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
    # The longest test starts first, so that neither core is left waiting for it at the end.
    items.sort(key=lambda item: item.path.name != "test_install.py")


def pytest_collection_finish():
    """Keras collects after each layer that it quantises, and need not visit what was imported."""
    gc.freeze()


def pytest_runtest_setup(item):
    """A public example starts from an empty file, and not from its module's names."""
    if isinstance(item, pytest.DoctestItem) and f"{item.name}.".startswith(public_definitions()):
        item.dtest.globs = {"__name__": "__main__"}


def pytest_runtest_teardown(item):
    """A long test leaves graphs behind, whose reference cycles would add up to gigabytes."""
    if item.get_closest_marker("end_to_end"):
        gc.collect()


@functools.cache
def public_definitions():
    """Where each public name is defined, and each class from which one inherits methods."""
    lineages = (each.__mro__ if inspect.isclass(each) else [each] for *_, each in public_names())
    return tuple(f"{each.__module__}.{each.__qualname__}." for line in lineages for each in line)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return failed_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return failed_if_skipped_in_ci((yield))


def failed_if_skipped_in_ci(report):
    """CI installs all that the tests need, apart from the corpora outside the repository."""
    is_skip = report.skipped and not hasattr(report, "wasxfail")
    if is_skip and os.environ.get("TF_TRANSFORMER_NO_SKIPS"):
        *_, reason = report.longrepr
        if "TF_TRANSFORMER_DATA" not in reason:  # which only `shared_data` names
            report.outcome, report.longrepr = "failed", f"CI must run every test. {reason}"
    return report


@pytest.fixture(autouse=True)
def same_weights_in_every_run():
    """A Keras initialiser or dropout that is given no seed draws one from `random`."""
    random.seed(0)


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
