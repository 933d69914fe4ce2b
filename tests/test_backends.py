"""The layer tests again on JAX. Keras fixes its back end at import, so they need a new process.

JAX compiles every op for each new shape, so this is a subset. For all of them:

    KERAS_BACKEND=jax pytest tests/{attention,positions,layers,models,search,test_contract.py}
"""

import importlib.util

import pytest

from tests.fresh_process import run_python

CONTRACT = "tests/test_contract.py::TestContract::"
SUBSET = [
    "tests/positions/test_sinusoidal.py::test_formula[5-12-0]",
    "tests/attention/test_multi_head.py::test_formula_with_all_masks_at_once",
    "tests/layers/test_same_as_keras.py",
    "tests/layers/test_dropout.py::test_dropout_acts_only_in_training_and_draws_afresh",
    "tests/layers/test_in_keras_models.py::test_sequential_carries_the_mask_into_pooling[True]",
    "tests/layers/test_in_keras_models.py::test_the_loss_leaves_padding_out_in_a_compiled_step",
    "tests/layers/test_in_keras_models.py::test_bfloat16_gradients_of_a_common_token_add_up",
    "tests/models/test_transformer.py::test_formula[True-True]",
    "tests/attention/test_variants.py::test_both_forms_equal_the_formula[lsh-dot-relative-True]",
    CONTRACT + "test_the_future_changes_nothing[defaults]",
    CONTRACT + "test_cached_equals_uncached_with_beams[defaults]",
    CONTRACT + "test_a_fully_masked_row_is_finite_and_harms_no_other[defaults]",
    CONTRACT + "test_keras_file_round_trip[own]",
    "tests/search/test_scripted.py::test_a_model_that_never_ends_stops_at_each_limit",
]
RUN = """
import sys
import keras
import pytest

assert keras.backend.backend() == "jax"
sys.exit(pytest.main(["-q", "--tb=short", "-p", "no:cacheprovider", *sys.argv[1:]]))
"""


@pytest.mark.end_to_end
@pytest.mark.skipif(importlib.util.find_spec("jax") is None, reason="needs JAX")
def test_the_layers_on_jax():
    environment = {"JAX_PLATFORMS": "cpu", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    done = run_python("-c", RUN, *SUBSET, KERAS_BACKEND="jax", PYTEST_ADDOPTS="", **environment)
    assert "skipped" not in done.stdout
