"""Dynamic batching: joins the sentences of concurrent requests, which take turns to add one."""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from tf_transformer.process import SEARCHES_AT_ONCE
from tf_transformer.serving.limits import Refusal

# A sentence's cost is its tokens × the beam size.
# A request with a costlier sentence or sum goes to a second queue, so it delays no small one.
SMALL_SENTENCE, SMALL_REQUEST = 320, 1024
_BATCH_COST = 4096  # the most in one batch, which bounds how long the next must wait
_QUIET_SECONDS = 0.002
_MOST_QUIET_WAITS = 10


class Work(NamedTuple):
    """One request's items. Requests with equal keys may share a batch, and either one's `run`."""

    key: Hashable
    run: Callable[[list[Any]], Sequence[Any]]  # items to results, one each; called in a thread
    items: Sequence[Any]
    costs: Sequence[int]


def is_small(costs: Sequence[int]) -> bool:
    """Whether a request goes to the first queue."""
    return max(costs, default=0) <= SMALL_SENTENCE and sum(costs) <= SMALL_REQUEST


class _Row(NamedTuple):
    item: Any
    cost: int
    result: asyncio.Future[Any]


class _Waiting(NamedTuple):
    work: Work
    rows: deque[_Row]


class _Lane:
    """A queue of requests, which take turns to put a row into the next batch."""

    def __init__(self, on_batch: Callable[[int], None]) -> None:
        self.waiting_rows = self._running_rows = 0
        self._on_batch = on_batch
        self._queue: deque[_Waiting] = deque()
        self._filled, self._turn = asyncio.Event(), asyncio.Lock()
        self._threads = ThreadPoolExecutor(SEARCHES_AT_ONCE)
        self._workers: list[asyncio.Task[None]] = []

    def start(self) -> None:
        self._workers = [asyncio.create_task(self._work()) for _ in range(SEARCHES_AT_ONCE)]

    def add(self, work: Work, rows: Iterable[_Row]) -> deque[_Row]:
        queued = deque(rows)
        self._queue.append(_Waiting(work, queued))
        self.waiting_rows += len(queued)
        self._filled.set()
        return queued

    def withdraw(self, queued: deque[_Row]) -> None:
        if queued:
            self.waiting_rows -= len(queued)
            queued.clear()
            self._queue = deque(waiting for waiting in self._queue if waiting.rows)

    def close(self) -> None:
        for worker in self._workers:
            worker.cancel()
        self._threads.shutdown()

    async def _work(self) -> None:
        rows: list[_Row] = []
        while True:
            async with self._turn:
                if 0 < self.waiting_rows < len(rows):
                    await self._linger()
                while not self._queue:
                    self._filled.clear()
                    await self._filled.wait()
                    await self._linger()
                work, rows = self._next_batch()
            self._on_batch(len(rows))
            self._running_rows += len(rows)
            await self._run(work, rows)
            self._running_rows -= len(rows)

    async def _linger(self) -> None:
        """Waits briefly while rows keep arriving: clients answered together ask again together."""
        for _ in range(_MOST_QUIET_WAITS):
            before = self.waiting_rows
            await asyncio.sleep(_QUIET_SECONDS)
            if self.waiting_rows == before:
                break

    def _next_batch(self) -> tuple[Work, list[_Row]]:
        work = self._queue[0].work
        turns = deque(waiting for waiting in self._queue if waiting.work.key == work.key)
        others = [waiting for waiting in self._queue if waiting.work.key != work.key]
        rows: list[_Row] = []
        cost = 0
        # A worker takes only its share of the rows, or one would keep most of the clients.
        share = (self.waiting_rows + self._running_rows) / len(self._workers)
        while turns and len(rows) < share:
            if rows and cost + turns[0].rows[0].cost > _BATCH_COST:
                break
            waiting = turns.popleft()
            rows.append(waiting.rows.popleft())
            cost += rows[-1].cost
            if waiting.rows:
                turns.append(waiting)
        self._queue = deque([*others, *turns])
        self.waiting_rows -= len(rows)
        return work, rows

    async def _run(self, work: Work, rows: list[_Row]) -> None:
        items = [row.item for row in rows]
        loop = asyncio.get_running_loop()
        try:
            results = await loop.run_in_executor(self._threads, work.run, items)
        except Exception as error:
            if len(rows) > 1:  # halving finds the row at fault, and the others still get answers
                await self._run(work, rows[: len(rows) // 2])
                await self._run(work, rows[len(rows) // 2 :])
                return
            results = [error]
        for row, result in zip(rows, results, strict=True):
            if not row.result.done():  # its client may have gone
                row.result.set_result(result)


class Batcher:
    """Runs work in shared batches."""

    def __init__(self, on_batch: Callable[[int], None], max_waiting: int) -> None:
        self._small, self._large = _Lane(on_batch), _Lane(on_batch)
        self._max_waiting = max_waiting

    def start(self) -> None:
        """Starts the workers, inside the event loop."""
        self._small.start()
        self._large.start()

    @property
    def waiting_rows(self) -> int:
        """How many rows are in no batch yet."""
        return self._small.waiting_rows + self._large.waiting_rows

    async def submit(self, work: Work, is_under_way: bool = False) -> list[Any]:
        """The result of each item. Cancelling this takes the items out of the queue.

        A full queue refuses the work, unless it belongs to a request that `is_under_way`.
        """
        if not work.items:
            return []
        lane = self._small if is_small(work.costs) else self._large
        if lane.waiting_rows >= self._max_waiting and not is_under_way:
            message = f"the queue is full ({self._max_waiting:,} sentences): try again shortly"
            raise Refusal(message, 503)
        new_future = asyncio.get_running_loop().create_future
        rows = [_Row(*row, new_future()) for row in zip(work.items, work.costs, strict=True)]
        queued = lane.add(work, sorted(rows, key=lambda row: row.cost))  # for less padding
        try:
            for row in rows:
                if isinstance(await row.result, Exception):
                    raise row.result.result()
            return [row.result.result() for row in rows]
        finally:
            lane.withdraw(queued)

    def close(self) -> None:
        """Stops the workers, once they have finished the batches they hold."""
        self._small.close()
        self._large.close()
