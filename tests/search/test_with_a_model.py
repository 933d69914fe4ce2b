"""Search through `Transformer.start` and `step`, against the uncached model in NumPy."""

from functools import cache, partial

import numpy as np
import pytest

from tests import formulas
from tests.search import oracles
from tests.search.oracles import END, START, outputs
from tests.small_layers import HEADS, SOURCE, VOCAB, numpy, transformer
from tf_transformer.search import beam_search, greedy_search

LIMITS = [5, 2, 4]
SEARCHES = {"greedy": greedy_search, "beam": partial(beam_search, beam_size=3)}


@pytest.fixture(scope="module")
def model():
    model = transformer(norm_first=True, seed=1)
    # Makes the outputs longer, so that the cache has work to do.
    model.output_dense.bias.assign(-0.5 * np.eye(VOCAB)[END])
    return model


def uncached(model, source):
    @cache
    def predict(prefix):
        target = np.array([[START, *prefix]])
        logits, _ = formulas.transformer(model, HEADS, source[None], target, norm_first=True)
        return formulas.log_softmax(logits[0, -1])

    return predict


def run(model, name, source, limits):
    limit = np.array(limits, "int32")
    state = model.start(source)
    return SEARCHES[name](model.step, state, start_id=START, end_id=END, max_length=limit)


@pytest.mark.parametrize("name", SEARCHES)
def test_cached_and_batched_equals_uncached_and_alone(model, name):
    results = outputs(run(model, name, SOURCE, LIMITS), LIMITS)
    for source, limit, beams in zip(SOURCE, LIMITS, results, strict=True):
        predict = uncached(model, np.trim_zeros(source))
        ids, scores = zip(*beams, strict=True)
        naive = oracles.greedy if name == "greedy" else partial(oracles.beam, beam_size=3)
        assert ids[0] == naive(predict, limit)
        assert scores == pytest.approx([oracles.score(predict, x) for x in ids], rel=1e-4)
    lengths = {len(beams[0][0]) for beams in results}
    assert len(lengths) > 1 and max(lengths) > 2  # rows left the batch while others went on


@pytest.mark.parametrize("name", SEARCHES)
def test_alone_equals_batched(model, name):
    batched = outputs(run(model, name, SOURCE, LIMITS), LIMITS)
    for source, limit, beams in zip(SOURCE, LIMITS, batched, strict=True):
        [alone] = outputs(run(model, name, np.trim_zeros(source)[None], [limit]), [limit])
        assert dict(alone) == pytest.approx(dict(beams), rel=1e-4)


@pytest.mark.parametrize("name", SEARCHES)
def test_an_empty_batch(model, name):
    found = numpy(run(model, name, SOURCE[:0], []))
    assert len(found.ids) == len(found.scores) == 0
