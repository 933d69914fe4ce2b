"""Searches in plain Python, for one input. `predict(prefix)` gives the next log-probabilities."""

import numpy as np

from tests.small_layers import numpy

START, END = 2, 3


def score(predict, ids, penalty=1.0):
    total = sum(predict(ids[:index])[token] for index, token in enumerate(ids))
    return total / ((5 + len(ids)) / 6) ** penalty


def greedy(predict, limit):
    ids = ()
    while len(ids) < limit and END not in ids:
        ids += (int(predict(ids).argmax()),)
    return ids


def every_output(vocab_size, limit, prefix=()):
    if END in prefix or len(prefix) == limit:
        yield prefix
    else:
        for token in range(vocab_size):
            yield from every_output(vocab_size, limit, (*prefix, token))


def beam(predict, limit, beam_size, penalty=1.0):
    """The best output. It goes on even when no live beam can win, which must change nothing."""
    live, finished = [()], []
    while live:
        longer = [(*ids, token) for ids in live for token in range(len(predict(ids)))]
        longer.sort(key=lambda ids: -score(predict, ids, 0))
        ended = {ids for ids in longer if ids[-1] == END or len(ids) == limit}
        finished += [ids for ids in longer[:beam_size] if ids in ended]
        live = [ids for ids in longer if ids not in ended][:beam_size]
        if len(finished) >= beam_size:
            leader = max([*finished, *live[:1]], key=lambda ids: score(predict, ids, penalty))
            if leader in finished:
                break
    return max(finished, key=lambda ids: score(predict, ids, penalty))


def outputs(found, limits):
    """For each input, its filled beams as `(ids, score)`. Only zeros may follow an output."""
    results = []
    for beams, scores, limit in zip(*numpy(found), limits, strict=True):
        results.append([])
        for ids, value in zip(beams.tolist(), scores, strict=True):
            if value != -np.inf:
                length = ids.index(END) + 1 if END in ids else limit
                assert length <= min(limit, len(ids)) and not any(ids[length:])
                results[-1].append((tuple(ids[:length]), float(value)))
    return results
