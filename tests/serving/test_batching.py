import asyncio
import random

import pytest

from tf_transformer.serving.batching import SMALL_SENTENCE, Batcher, Work


def submit_all(*works):
    """Each one's results or exception, after all were submitted at once."""

    async def main():
        batcher = Batcher(lambda size: None, max_waiting=2048)
        batcher.start()
        try:
            return await asyncio.gather(*map(batcher.submit, works), return_exceptions=True)
        finally:
            assert batcher.waiting_rows == 0
            batcher.close()

    return asyncio.run(main())


@pytest.mark.parametrize("seed", range(5))
def test_everyone_gets_their_own_results_in_order(seed):
    generator = random.Random(seed)

    def work(number):
        key, items = generator.randrange(3), [(number, n) for n in range(generator.randint(1, 40))]
        costs = [generator.randint(1, 2 * SMALL_SENTENCE) for _ in items]
        return Work(key, lambda items: [(key, item) for item in items], items, costs)

    works = [work(number) for number in range(30)]
    assert submit_all(*works) == [[(work.key, item) for item in work.items] for work in works]


def test_an_item_that_fails_its_batch_fails_only_its_own_request():
    def invert(items):
        return [1 / item for item in items]

    first, bad, last = submit_all(*(Work(0, invert, [n, 4], [1, 1]) for n in (1, 0, 2)))
    assert (first, type(bad), last) == ([1, 0.25], ZeroDivisionError, [0.5, 0.25])


def test_a_request_behind_a_larger_one_is_in_the_first_batch():
    batches = []

    def record(items):
        batches.append(items)
        return items

    submit_all(Work(0, record, range(250), [200] * 250), Work(0, record, ["less"], [400]))
    assert len(batches) > 10
    assert "less" in next(batch for batch in batches if 0 in batch)


def test_the_workers_share_a_burst_evenly():
    batches = []
    submit_all(
        *(Work(0, lambda items: batches.append(items) or items, [n], [1]) for n in range(64))
    )
    assert [len(batch) for batch in batches] == [32, 32]
