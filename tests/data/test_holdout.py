import os
import random
import subprocess
import sys
from collections import Counter

import pytest

from tf_transformer.data.parallel.stored_pairs import hold_out, validation_size

DISTINCT = [(f"a{n}", f"b{n}") for n in range(100)]


def sentences(pairs):
    return {text.lower().replace(" ", "") for pair in pairs for text in pair}


@pytest.mark.parametrize("seed", range(40))
def test_no_pair_is_lost_and_no_sentence_is_on_both_sides(seed):
    rng = random.Random(seed)
    count = rng.randint(10, 200)

    def sentence():
        return rng.choice(["it is {}", "It is {}", "it  is{} "]).format(rng.randrange(4 * count))

    pairs = [(sentence(), sentence()) for _ in range(count)]
    rest, held = hold_out(pairs, rng.randint(1, count), seed)
    assert rest and held
    assert Counter(rest) + Counter(held) == Counter(pairs)
    assert not sentences(rest) & sentences(held)


def test_the_size_is_met_and_the_seed_matters():
    first, second = (hold_out(DISTINCT, 10, seed)[1] for seed in (0, 1))
    assert len(first) == len(second) == 10
    assert first != second


def test_the_choice_does_not_depend_on_the_process():
    script = "from tf_transformer.data.parallel.stored_pairs import hold_out; "
    script += f"print(hold_out({DISTINCT}, 10, 3))"
    for hash_seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        printed = subprocess.check_output(
            [sys.executable, "-c", script], env=environment, text=True
        )
        assert printed.strip() == str(hold_out(DISTINCT, 10, 3))


def test_a_giant_chain_stays_in_training():
    chain = [(f"s{n // 2}", f"t{(n + 1) // 2}") for n in range(20_000)]
    assert hold_out(chain + DISTINCT[:3], 100, 0) == (chain, DISTINCT[:3])


def test_one_sentences_translations_do_not_fill_the_set():
    family = [("Hi", f"hello {n}") for n in range(19)]
    for seed in range(30):
        assert not set(hold_out(family + DISTINCT[:30], 20, seed)[1]) & set(family)


def test_tiny_corpora():
    twins, triplets = [("a", "x"), ("a", "y")], [("b", "u"), ("b", "v"), ("b", "w")]
    assert hold_out([], 5, 0) == ([], [])
    assert hold_out(twins, 1, 0) == (twins, [])
    assert hold_out(twins + triplets, 1, 0) == (triplets, twins)
    assert hold_out(DISTINCT, 0, 0) == (DISTINCT, [])
    assert [len(part) for part in hold_out(DISTINCT[:2], 5, 0)] == [1, 1]


def test_the_default_size():
    assert [validation_size(count) for count in (2, 1000, 1_000_000)] == [1, 50, 1000]
