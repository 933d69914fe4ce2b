from itertools import combinations, product

import numpy as np
import pytest

from tf_transformer.data.parallel.buckets import plan_buckets


@pytest.mark.parametrize("seed", range(8))
def test_every_pair_fits_a_batch_of_bounded_size(seed):
    generator = np.random.default_rng(seed)
    lengths = generator.lognormal(2.5, 0.8, (generator.integers(1, 400), 2)).astype(int) + 1
    buckets = plan_buckets(lengths, count=1 + seed, batch_tokens=300)
    assert len(buckets.widths) <= 1 + seed
    assert (buckets.widths[buckets.of_row] >= lengths).all()
    assert (buckets.rows <= np.bincount(buckets.of_row)).all()
    assert ((buckets.rows * buckets.widths.max(1) <= 800) | (buckets.rows == 1)).all()


def test_padding_is_near_the_least_that_brute_force_finds():
    lengths = np.random.default_rng(0).binomial(9, 0.4, (300, 2)) + 1
    largest = tuple(lengths.max(0))

    def cost(shapes):
        shapes = np.array(shapes)
        fits = (shapes[:, None] >= lengths).all(-1)
        return np.where(fits, (shapes @ [1, 2.5])[:, None], np.inf).min(0).sum()

    shapes = product(range(3, 11), repeat=2)
    least = min(cost([largest, *others]) for others in combinations(shapes, 2))
    assert cost(plan_buckets(lengths, 3, 100).widths) <= 1.02 * least
