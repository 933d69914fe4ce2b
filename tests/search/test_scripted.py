"""Search on scripted logits, which depend on the input and on the whole output so far."""

from functools import cache, partial

import numpy as np
import pytest
from keras import ops

from tests.formulas import log_softmax
from tests.search import oracles
from tests.search.oracles import END, START, outputs
from tests.small_layers import numpy
from tf_transformer.search import State, beam_search, greedy_search

SEARCHES = {"greedy": greedy_search, "beam": partial(beam_search, beam_size=3)}
every_search = pytest.mark.parametrize("search", SEARCHES.values(), ids=SEARCHES)


class Script:
    """A model whose state holds the input's number and the tokens read, so a mix-up shows."""

    def __init__(self, logits):
        self.logits = cache(logits)
        self.calls = []  # for each step, the input of each row

    def predict(self, source):
        return lambda prefix: log_softmax(self.logits(source, prefix))

    def step(self, tokens, state):
        read = np.column_stack([numpy(state.per_hypothesis["read"]), numpy(tokens)])
        assert (read[:, 0] == START).all()
        sources = numpy(state.per_input)
        sources = np.repeat(sources, len(read) // len(sources)).tolist()
        self.calls.append(sources)
        prefixes = map(tuple, read[:, 1:].tolist())
        logits = np.array(list(map(self.logits, sources, prefixes)), "float32")
        return ops.array(logits), State(state.per_input, {"read": ops.array(read)})

    def run(self, search, sources, max_length, **options):
        read = ops.zeros((len(sources), 0), "int32")
        state = State(ops.array(np.array(sources, "int32")), {"read": read})
        limit = np.array(max_length, "int32") if np.ndim(max_length) else max_length
        return search(self.step, state, start_id=START, end_id=END, max_length=limit, **options)


def random_script(vocab_size):
    def logits(source, prefix):
        return 1.5 * np.random.default_rng([source, len(prefix), *prefix]).normal(size=vocab_size)

    return Script(logits)


def test_greedy_takes_the_likeliest_token():
    script, limits = random_script(6), [6, 2, 5, 1, 6, 4]
    results = outputs(script.run(greedy_search, range(6), limits, length_penalty=0.6), limits)
    for source, [(ids, score)] in enumerate(results):
        assert ids == oracles.greedy(script.predict(source), limits[source])
        assert score == pytest.approx(oracles.score(script.predict(source), ids, 0.6), rel=1e-5)
    assert {ids[-1] == END for [(ids, _)] in results} == {True, False}


@pytest.mark.parametrize(("beam_size", "penalty"), [(2, 0.0), (3, 1.0), (4, 2.5)])
def test_a_batch_of_beams_equals_a_plain_beam_search(beam_size, penalty):
    script, limits = random_script(6), [6, 2, 5, 1, 6, 4] * 5
    found = script.run(beam_search, range(30), limits, beam_size=beam_size, length_penalty=penalty)
    assert tuple(found.scores.shape) == tuple(found.ids.shape[:2]) == (30, beam_size)
    beats_greedy = 0
    for source, beams in enumerate(outputs(found, limits)):
        predict, (ids, scores) = script.predict(source), zip(*beams, strict=True)
        assert ids[0] == oracles.beam(predict, limits[source], beam_size, penalty)
        assert scores == pytest.approx([oracles.score(predict, x, penalty) for x in ids], rel=1e-5)
        assert list(scores) == sorted(scores, reverse=True)
        assert len(set(ids)) == len(ids)
        beats_greedy += ids[0] != oracles.greedy(predict, limits[source])
    assert beats_greedy


def test_a_wide_beam_equals_brute_force():
    script, sources, winners = random_script(4), range(12), set()
    candidates = list(oracles.every_output(vocab_size=4, limit=4))
    for penalty in (0.0, 1.0, 4.0):
        found = script.run(
            beam_search, sources, 4, beam_size=len(candidates), length_penalty=penalty
        )
        best = tuple(
            max(candidates, key=partial(oracles.score, script.predict(source), penalty=penalty))
            for source in sources
        )
        assert tuple(beams[0][0] for beams in outputs(found, [4] * 12)) == best
        winners.add(best)
    assert len(winners) == 3


@pytest.mark.parametrize("penalty", [0.0, 3.0])
def test_a_beam_of_one_is_greedy(penalty):
    run = partial(random_script(6).run, sources=range(20), max_length=6, length_penalty=penalty)
    beam, greedy = numpy(run(beam_search, beam_size=1)), numpy(run(greedy_search))
    np.testing.assert_array_equal(beam.ids, greedy.ids)
    np.testing.assert_allclose(beam.scores, greedy.scores, rtol=1e-6)


@every_search
def test_alone_equals_batched(search):
    script, limits = random_script(6), [6, 2, 5, 1, 6, 4]
    batched = outputs(script.run(search, range(6), limits), limits)
    for source, limit in enumerate(limits):
        [alone] = outputs(script.run(search, [source], limit), [limit])
        assert dict(alone) == pytest.approx(dict(batched[source]))


@every_search
def test_an_input_costs_nothing_after_its_end_token(search):
    def sure_to_end_at_its_number(source, prefix):
        return 30.0 * np.eye(6)[END if len(prefix) + 1 >= source else 5]

    script = Script(sure_to_end_at_its_number)
    found = numpy(script.run(search, [3, 1, 4], max_length=50))
    assert found.ids[:, 0].tolist() == [[5, 5, END, 0], [END, 0, 0, 0], [5, 5, 5, END]]
    beams = found.ids.shape[1]
    later = [np.repeat(sources, beams).tolist() for sources in ([3, 4], [3, 4], [4])]
    assert script.calls == [[3, 1, 4], *later]


@every_search
def test_a_model_that_never_ends_stops_at_each_limit(search):
    script = Script(lambda source, prefix: np.array([0, 0, 0, -np.inf, 1, 9]))
    found = numpy(script.run(search, [0, 1], max_length=[1, 3]))
    assert found.ids[:, 0].tolist() == [[5, 0, 0], [5, 5, 5]]
    assert len(script.calls) == 3
    assert np.isfinite(found.scores).all()


def test_beams_that_cannot_be_filled_score_minus_infinity():
    script = Script(lambda source, prefix: np.array([-np.inf, -np.inf, -np.inf, 0.0, 1.0]))
    found = numpy(script.run(beam_search, [0], max_length=1, beam_size=4))
    assert found.ids[0, :2].tolist() == [[4], [END]]
    assert found.scores[0, 2:].tolist() == [-np.inf, -np.inf]


@every_search
def test_an_empty_batch_calls_no_step(search):
    script = random_script(6)
    found = script.run(search, [], max_length=5)
    assert (len(found.ids.shape), found.ids.shape[0], found.scores.shape[0]) == (3, 0, 0)
    assert script.calls == []


def test_alternatives_fill_the_beam_and_leave_the_best_alone():
    script, options = random_script(6), {"max_length": 8, "beam_size": 3}
    plain = script.run(beam_search, range(30), **options)
    longer = script.run(beam_search, range(30), **options, alternatives=2)
    assert np.isinf(numpy(plain.scores)).any()
    assert np.isfinite(numpy(longer.scores)).all()
    np.testing.assert_array_equal(numpy(longer.scores)[:, 0], numpy(plain.scores)[:, 0])
    with pytest.raises(ValueError, match="beam_size must be at least 4"):
        script.run(beam_search, range(1), **options, alternatives=3)
