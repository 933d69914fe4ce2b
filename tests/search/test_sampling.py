import numpy as np
import pytest
from keras import ops

from tests.small_layers import numpy
from tf_transformer.search import State, sample_search

CHANCES = np.array([0.1, 0.4, 0.05, 0.25, 0.2])


def draws(rows=4000, length=2, **settings):
    def step(tokens, state):
        return ops.array(np.tile(np.log(CHANCES), (len(tokens), 1)), "float32"), state

    limits = {"start_id": 0, "end_id": 9, "max_length": length}
    return numpy(sample_search(step, State((), ops.zeros(rows)), **limits, **settings))


@pytest.mark.parametrize(
    ("settings", "weights"),
    [
        ({}, CHANCES),
        ({"temperature": 0.5}, CHANCES**2),
        ({"temperature": 0.0}, [0, 1, 0, 0, 0]),
        ({"top_k": 2}, [0, 0.4, 0, 0.25, 0]),
        ({"top_p": 0.7}, [0, 0.4, 0, 0.25, 0.2]),
        ({"top_k": 3, "top_p": 0.7}, [0, 0.4, 0, 0.25, 0]),
    ],
)
def test_pairs_of_tokens_come_as_often_as_independent_draws_should(settings, weights):
    ids, scores = draws(**settings)
    expected = np.outer(weights, weights) / np.sum(weights) ** 2
    shares = np.bincount(ids[:, 0] @ [5, 1], minlength=25).reshape(5, 5) / len(ids)
    np.testing.assert_allclose(shares, expected, atol=0.025)
    assert not shares[expected == 0].any()
    np.testing.assert_allclose(scores[:, 0], np.log(CHANCES)[ids[:, 0]].sum(1), atol=1e-5)


def test_an_output_depends_on_its_own_seed_only():
    together = draws(rows=3, length=12, seed=7).ids
    np.testing.assert_array_equal(
        draws(rows=2, length=12, seed=np.array([9, 7])).ids, together[[2, 0]]
    )
    assert len(np.unique(together, axis=0)) == 3
