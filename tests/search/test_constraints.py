"""Logit processors and forced decoding, against searches in plain Python."""

from functools import partial

import numpy as np
import pytest
from keras import ops

from tests.formulas import log_softmax
from tests.search import oracles
from tests.search.oracles import END, outputs
from tests.search.test_scripted import Script
from tf_transformer.search import beam_search, greedy_search
from tf_transformer.search.constraints import with_placeholders, with_prefix, without_repeats
from tf_transformer.search.greedy import forced_search

LIMIT, VOCABULARY = 9, 6
PREFIXES = [(), (4,), (5, 5, 5)]


def repetitive_script():
    def logits(source, prefix):
        random = np.random.default_rng([source, *prefix[-1:]]).normal(size=VOCABULARY)
        return random - 3 * (np.arange(VOCABULARY) == END)

    return Script(logits)


def constrained(predict, forced, size):
    def predict_constrained(ids):
        if len(ids) < len(forced):
            return np.where(np.arange(VOCABULARY) == forced[len(ids)], 0, -1e9)
        seen = {ids[start : start + size] for start in range(len(ids) - size + 1)}
        context = ids[len(ids) - size + 1 :]
        is_banned = [size > 0 and (*context, token) in seen for token in range(VOCABULARY)]
        return log_softmax(np.where(is_banned, -1e9, predict(ids)))

    return predict_constrained


@pytest.mark.parametrize("size", [0, 1, 2, 3])
@pytest.mark.parametrize("beam_size", [1, 3])
def test_prefixes_and_banned_ngrams(size, beam_size):
    script = repetitive_script()
    plain = greedy_search if beam_size == 1 else partial(beam_search, beam_size=beam_size)

    def search(step, state, **bounds):
        ids = ops.array([[*prefix, *[0] * (3 - len(prefix))] for prefix in PREFIXES])
        return plain(*with_prefix(*without_repeats(step, state, size), ids), **bounds)

    found = outputs(script.run(search, [0, 1, 2], LIMIT), [LIMIT] * 3)
    for source, (prefix, beams) in enumerate(zip(PREFIXES, found, strict=True)):
        predict = constrained(script.predict(source), prefix, size)
        greedy = beam_size == 1
        best = oracles.greedy(predict, LIMIT) if greedy else oracles.beam(predict, LIMIT, beam_size)
        assert beams[0] == (best, pytest.approx(oracles.score(predict, best), abs=1e-4))


@pytest.mark.parametrize("beam_size", [1, 3])
def test_each_placeholder_of_the_source_comes_once_and_no_other(beam_size):
    sources, placeholders = [(), (4,), (5, 4)], [4, 5]
    plain = greedy_search if beam_size == 1 else partial(beam_search, beam_size=beam_size)

    def logits(source, prefix):
        random = np.random.default_rng([source, len(prefix), *prefix]).normal(size=VOCABULARY)
        return random + 2 * (np.arange(VOCABULARY) == END)  # it would like to stop at once

    def search(step, state, **bounds):
        ids = ops.array([[*source, END, 0, 0][:3] for source in sources])
        return plain(*with_placeholders(step, state, ids, placeholders, END), **bounds)

    found = outputs(Script(logits).run(search, [0, 1, 2], LIMIT), [LIMIT] * 3)
    for number, (source, beams) in enumerate(zip(sources, found, strict=True)):

        def predict(ids, number=number, source=source):
            pending, scores = [t for t in source if t not in ids], logits(number, ids)
            scores[pending] += 2
            scores[[t for t in placeholders if t not in pending] + [END] * len(pending)] = -1e9
            return log_softmax(scores)

        greedy = beam_size == 1
        best = oracles.greedy(predict, LIMIT) if greedy else oracles.beam(predict, LIMIT, beam_size)
        assert beams[0] == (best, pytest.approx(oracles.score(predict, best), abs=1e-4))
        assert sorted(token for token in best if token in placeholders) == sorted(source)


def test_forced_decoding_sums_the_given_tokens():
    script, given = repetitive_script(), [(4, 1, END), (END,), (5, END)]
    ids = ops.array([[*row, *[0] * (3 - len(row))] for row in given])
    found = outputs(script.run(partial(forced_search, ids=ids), [0, 1, 2], LIMIT), [LIMIT] * 3)
    for source, row in enumerate(given):
        total = oracles.score(script.predict(source), row, penalty=0)
        assert found[source] == [(row, pytest.approx(total, abs=1e-4))]
