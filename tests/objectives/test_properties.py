"""Seeded properties of each objective's batches, on generated rows."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import tensorflow as tf

from tf_transformer.objectives import Tokens
from tf_transformer.objectives.names import parse_objective

PAD, START, END, MASK, STOP, FIRST_WORD = 0, 2, 3, 4, 9, 20
SENTINELS, INSIDE = range(10, 20), range(20, 20_000, 2)
TOKENS = Tokens(20_000, MASK, sentinels=SENTINELS, inside_words=INSIDE, sentence_ends=[STOP])
NAMES = [
    *("lm", "lm:direction=backward", "lm:direction=both", "mlm", "mlm:whole_words", "plm", "span"),
    *("dae", "dae:mask=0.1,delete=0.1,rotate", "rtd", "nsp", "sop", "dim", "mlm+nsp+dim"),
]


def rows_of(count=200, width=64, shortest=40, framed=True):
    """Apart from the stops, no token is there twice, so each tells where it came from."""
    random = np.random.default_rng(0)
    rows = FIRST_WORD + np.arange(count * width).reshape(count, width)
    rows[random.random(rows.shape) < 0.15] = STOP
    for row, length in zip(rows, random.integers(shortest, width + 1, count), strict=True):
        row[length:] = PAD
        if framed and length > 1:
            row[0], row[length - 1] = START, END
    return rows


ROWS = rows_of()
ORDINARY = ROWS > MASK


def make(name, rows=ROWS, seed=0, tokens=TOKENS):
    return parse_objective(name, tokens)(rows, seed)


def text(row):
    return [token for token in row.tolist() if token > MASK]


@pytest.mark.parametrize("name", NAMES)
def test_a_seed_fixes_the_batch_also_in_tf_data_and_with_any_padding_id(name):
    rows = rows_of(24, 20, shortest=0)  # some have no text at all
    first, again, other = (tf.nest.flatten(make(name, rows, seed)) for seed in (5, 5, 6))
    mapped = tf.data.Dataset.from_tensors(rows).map(lambda ids: make(name, ids, tf.constant(5)))
    assert all(spec.shape.is_fully_defined() for spec in tf.nest.flatten(mapped.element_spec))
    for arrays in (again, tf.nest.flatten(next(iter(mapped)))):
        assert all(map(np.array_equal, first, arrays))
    assert all(map(np.array_equal, first, other)) == name.startswith("lm")
    _, *negative = make(name, np.where(rows, rows, -1), 5, replace(TOKENS, pad_id=-1))
    assert all(map(np.array_equal, first[::-1], tf.nest.flatten(negative)[::-1]))


def test_lm_targets_are_the_neighbours():
    for direction, step in (("forward", 1), ("backward", -1)):
        batch = make(f"lm:direction={direction}")
        for row, inputs, targets, weights in zip(ROWS, *batch, strict=True):
            whole = row[row != PAD][::step].tolist()
            assert (inputs[weights > 0].tolist(), targets[weights > 0].tolist()) == (
                whole[:-1],
                whole[1:],
            )
    _, targets, weights = make("lm:direction=both", [[5, 6, 7, 0]])
    assert (targets * weights).tolist() == [[[6, 7, 0, 0], [0, 5, 6, 0]]]


@pytest.mark.parametrize(
    ("name", "fates"), [("mlm", (0.8, 0.1)), ("mlm:whole_words", (0.8, 0.1)), ("rtd", (1, 0))]
)
def test_masking_keeps_its_rates_and_its_targets_rebuild_the_text(name, fates):
    inputs, targets, weights = make(name)
    chosen = weights > 0
    assert not chosen[~ORDINARY].any()
    assert chosen.sum() / ORDINARY.sum() == pytest.approx(0.15, abs=0.004)
    found = (np.mean(inputs[chosen] == MASK), np.mean(inputs[chosen] == ROWS[chosen]))
    assert found == pytest.approx(fates, abs=0.03)
    assert not np.isin(inputs[chosen], [PAD, 1, START, END, *SENTINELS]).any()
    np.testing.assert_array_equal(np.where(chosen, targets, inputs), ROWS)
    assert np.mean(make(name, seed=1)[2][chosen]) < 0.2  # drawn afresh
    joined = np.isin(ROWS[:, 1:], INSIDE) & (ROWS[:, :-1] >= FIRST_WORD)
    assert (chosen[:, 1:] == chosen[:, :-1])[joined].all() == ("whole" in name)


def test_plm_ranks_a_sixth_of_the_tokens_in_a_random_order():
    (ids, ranks), targets, weights = make("plm")
    np.testing.assert_array_equal(ids, ROWS)
    np.testing.assert_array_equal(targets[weights > 0], ROWS[ranks > 0])
    assert not ranks[~ORDINARY].any()
    assert weights.sum() / ORDINARY.sum() == pytest.approx(1 / 6, abs=0.004)
    orders = [row[row > 0] for row in ranks]
    assert all(sorted(order) == list(range(1, len(order) + 1)) for order in orders)
    assert np.mean([order[0] < order[1] for order in orders]) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("name", ["span", "dae"])
def test_a_decoder_reads_its_target_one_token_late(name):
    (_, inputs), targets, weights = make(name)
    for shown, wanted, counted in zip(inputs, targets, weights > 0, strict=True):
        assert [*shown[counted], END] == [START, *wanted[counted]]
        assert not shown[~counted].any()


@pytest.mark.parametrize("specials", [0, 0.2])
def test_spans_and_sentinels_rebuild_the_text(specials):
    unknown = np.random.default_rng(1).random(ROWS.shape) < specials
    rows, lengths = np.where(unknown & ORDINARY, 1, ROWS), []
    (sources, _), targets, _ = make("span", rows)
    for row, source, target in zip(rows, sources, targets, strict=True):
        target = target[: target.tolist().index(END)]
        assert (target > MASK).all()
        parts = np.split(target, np.flatnonzero(np.isin(target, SENTINELS)))[1:]
        spans = {part[0]: part[1:].tolist() for part in parts}
        assert list(spans) == list(SENTINELS[: len(spans)])
        rebuilt = [token for each in source for token in spans.get(each, [each]) if token]
        assert rebuilt == row[row != PAD].tolist()
        lengths += map(len, spans.values())
    if not specials:
        assert sum(lengths) / ORDINARY.sum() == pytest.approx(0.15, abs=0.004)
        assert np.mean(lengths) == pytest.approx(3, abs=0.3)


def noisy(noise):
    """Each row's text and source, with one noise alone."""
    (sources, _), targets, _ = make(f"dae:shuffle=false,infill=0,{noise}")
    np.testing.assert_array_equal(targets[:, :-1], ROWS)
    assert (sources[:, 0] == START).all()
    assert (np.sum(sources == END, axis=1) == 1).all()
    return list(zip(map(text, ROWS), map(text, sources), strict=True)), np.sum(sources == MASK)


@pytest.mark.parametrize(("noise", "masks"), [("mask", 1), ("delete", 0), ("infill", 0.43)])
def test_a_noise_removes_its_share_of_tokens_and_keeps_the_order(noise, masks):
    pairs, found = noisy(f"{noise}=0.3")
    lost = sum(len(whole) - len(source) for whole, source in pairs)
    assert (lost / ORDINARY.sum(), found / lost) == pytest.approx((0.3, masks), abs=0.04)
    for whole, source in pairs:
        remaining = iter(whole)
        assert all(token in remaining for token in source)


def test_shuffling_moves_whole_sentences_and_rotating_keeps_the_ring():
    for noise in ("shuffle", "rotate"):
        pairs, _ = noisy(noise)
        assert np.mean([whole != source for whole, source in pairs]) > 0.9
        for whole, source in pairs:
            assert sorted(whole) == sorted(source)
            broken = Counter(pairwise(whole))
            broken -= Counter(pairwise(source))
            assert broken.total() <= 1 if noise == "rotate" else {a for a, _ in broken} <= {STOP}


@pytest.mark.parametrize("name", ["nsp", "sop"])
def test_a_pairs_label_is_true_and_its_form_does_not_show_it(name):
    rows = rows_of(300)
    (ids, segments), labels, weights = make(name, rows)
    assert weights.mean() > 0.9
    assert labels.mean() == pytest.approx(0.5, abs=0.07)
    forms = []
    for row, pair, second, label in zip(
        *(x[weights > 0] for x in (rows, ids, segments, labels)), strict=True
    ):
        a, b, whole = text(pair[second == 0]), text(pair[second == 1]), text(row)
        assert pair[pair != PAD].tolist() == [START, *a, END, *b, END]
        joined = b + a if label and name == "sop" else a + b
        if max(b) > STOP:
            assert (joined == whole[: len(joined)]) == (name == "sop" or not label)
        forms.append([label, len(a), len(b), len(a + b), a[-1] == STOP, b[-1] == STOP, 1])
    forms = np.array(forms, float)
    fitted = forms[:, 1:] @ np.linalg.lstsq(forms[:, 1:], forms[:, 0], rcond=None)[0]
    assert np.mean((fitted > 0.5) == forms[:, 0]) < 0.6


@pytest.mark.parametrize("name", ["nsp", "sop"])
def test_a_pair_comes_from_one_document_even_if_the_row_begins_with_anothers_end(name):
    document = [20, 21, STOP, 22, 23, STOP]
    rows = np.array([[START, END, 30, END, *document, END, 31, END]] * 8)
    (ids, _), _, weights = make(name, rows)
    assert weights.all()
    assert set(ids.ravel()) == {PAD, START, END, *document}


def test_dim_moves_one_span_out_of_each_row():
    (masked, spans), targets, _ = make("dim")
    rebuilt = masked.copy()
    rebuilt[masked == MASK] = spans[:, 1:-1].ravel()
    np.testing.assert_array_equal(rebuilt, ROWS)
    assert (spans[:, 1:-1] > MASK).all()
    assert (np.diff(np.nonzero(masked == MASK)[1].reshape(-1, 5)) == 1).all()
    assert targets.tolist() == list(range(len(ROWS)))


def test_masks_go_onto_the_pairs():
    inputs, targets, weights = make("mlm+sop")
    assert inputs["mlm"][0] is inputs["sop"][0]
    rebuilt = np.where(weights["mlm"] > 0, targets["mlm"], inputs["mlm"][0])
    np.testing.assert_array_equal(rebuilt, make("sop")[0][0])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("mlm+", "no objective ''"),
        ("mlm:rate=1", "between 0 and 1"),
        ("mlm:rate=nan", "between 0 and 1"),
        ("mlm:whole_words=2", "true or false"),
        ("nsp:rate=1", "no settings"),
        ("lm:direction=up", "forward, backward or both"),
        ("dim:length=2.5", "whole number"),
        ("mlm+mlm", "only once"),
    ],
)
def test_a_bad_name_is_refused(name, cause):
    with pytest.raises(ValueError, match=cause):
        make(name)
