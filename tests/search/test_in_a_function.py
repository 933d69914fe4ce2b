"""The searches inside a user's own `tf.function`, against the same searches in Python."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tf_transformer import Transformer
from tf_transformer.search import State, beam_search, greedy_search, sample_search
from tf_transformer.search.graph_control import GraphControlFlow

SOURCES = np.array([[5, 6, 7, 3], [8, 3, 0, 0], [4, 4, 3, 0]], "int32")
LIMITS = {"start_id": 2, "end_id": 3, "max_length": 6}


def assert_equal(found, expected):
    np.testing.assert_array_equal(found.ids, expected.ids)
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-4)


@pytest.mark.parametrize(
    ("search", "signature"),
    [(greedy_search, None), (beam_search, [tf.TensorSpec([None, None], tf.int32)])],
    ids=["greedy, fixed shapes", "beam, any shape"],
)
def test_a_transformer_decodes_in_a_graph(search, signature):
    keras.utils.set_random_seed(0)
    model = Transformer(1, 8, 2, 8, 9, 9)

    def translate(ids):
        return search(model.step, model.start(ids), **LIMITS)

    assert_equal(tf.function(translate, signature)(SOURCES), translate(SOURCES))


@pytest.mark.parametrize("search", [greedy_search, beam_search, sample_search])
def test_a_users_own_state_may_have_a_fixed_width_and_a_growing_length(search):
    keras.utils.set_random_seed(0)
    dense = keras.layers.Dense(5)
    dense.build((None, 5))

    def step(tokens, state):
        hidden, seen = state.per_hypothesis
        seen = tf.concat([seen, tf.one_hot(tokens, 5)[:, None]], 1)
        hidden = dense(hidden) + tf.reduce_mean(seen, 1)
        return hidden, State((), (hidden, seen))

    def decode(hidden):
        return search(step, State((), (hidden, tf.zeros((3, 0, 5)))), **LIMITS)

    first = tf.random.stateless_normal((3, 5), [0, 0])
    assert_equal(tf.function(decode)(first), decode(first))


@pytest.mark.parametrize("count", [1, 8, 200])
@pytest.mark.parametrize("vocab_size", [640, 700, 701, 720])
def test_looking_in_groups_finds_the_best_tokens(count, vocab_size):
    logits = np.random.default_rng(count).normal(size=(5, vocab_size)).astype("float32")
    best, tokens = GraphControlFlow().best_tokens(tf.constant(logits), count)
    np.testing.assert_array_equal(tokens, np.argsort(-logits)[:, :count])
    np.testing.assert_array_equal(best, -np.sort(-logits)[:, :count])
