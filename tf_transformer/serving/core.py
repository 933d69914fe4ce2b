"""What every protocol shares: the models, the batcher, the limits, the keys and the metrics."""

from __future__ import annotations

import asyncio
import gc
import hashlib
import hmac
import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from tf_transformer.data.formats.text_files import Decoding, decode_text
from tf_transformer.errors import InputError
from tf_transformer.serving.batching import Batcher
from tf_transformer.serving.limits import Limits, Refusal
from tf_transformer.serving.sources import Source

if TYPE_CHECKING:
    from tf_transformer.serving.servable import Direction, Servable
    from tf_transformer.serving.served_model import ServedModel


def read_keys(path: Path) -> list[str]:
    """The keys of a file that has one on each line, and perhaps `#` comments."""
    keys, text = [], decode_text(path.read_bytes(), str(path), Decoding())
    for number, line in enumerate(text.splitlines(), 1):
        if (key := line.strip()) and not key.startswith("#"):
            if not re.fullmatch("[!-~]+", key):  # all that a header can carry
                raise InputError(f"{path}, line {number}: a key must be ASCII, without spaces")
            keys.append(key)
    if not keys:
        raise InputError(f"{path} has no key: write one on each line")
    return keys


class Keys:
    """Without any keys, it lets everyone in."""

    def __init__(self, keys: Iterable[str] = ()) -> None:
        self._digests = [_digest(key) for key in keys]

    def accept(self, authorization: str, key: object = None) -> bool:
        """Whether an `Authorization: Bearer` header, or else `key`, holds one of the keys."""
        if not self._digests:
            return True
        scheme, _, bearer = authorization.partition(" ")
        given = [bearer.strip() if scheme.lower() == "bearer" else "", str(key or "")]
        # Digests are of one length, and all are compared, so the time tells nothing.
        pairs = [(_digest(each), digest) for each in given for digest in self._digests]
        return sum(hmac.compare_digest(*pair) for pair in pairs) > 0


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="backslashreplace")).digest()


class ServerMetrics:
    """One server's Prometheus metrics. No label holds anything that a client wrote."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        counter = partial(Counter, namespace="tf_transformer", registry=self.registry)
        gauge = partial(Gauge, namespace="tf_transformer", registry=self.registry)
        histogram = partial(Histogram, namespace="tf_transformer", registry=self.registry)
        self.requests = counter("requests", "Requests that run a model.", ["model", "code"])
        self.seconds = histogram("request_seconds", "Time to answer one.", ["model"])
        sizes = [2**power for power in range(10)]
        self.batch_size = histogram("batch_size", "Sentences in a batch.", buckets=sizes)
        self.waiting = gauge("waiting_sentences", "Sentences that are in no batch yet.")
        self._version = gauge("model_version", "The newest version in service.", ["model"])
        self._failed = gauge("failed_loads", "Versions that did not load.", ["model"])

    def follow(self, model: ServedModel) -> None:
        """Adds the gauges of a model that has loaded."""
        self._version.labels(model.name).set_function(lambda: model.servable.version)
        self._failed.labels(model.name).set_function(lambda: model.failed_loads)


CLIENT_LEFT = 499  # nginx's status for this, which only the records see
_access_log = logging.getLogger("tf_transformer.access")
_log = logging.getLogger(__name__)
_SECONDS_BETWEEN_LOOKS = 1.0
_Result = TypeVar("_Result")


@dataclass
class Record:
    """What is noted of one request. Nothing in it was written by the client."""

    client: str
    route: str
    model: str = ""
    status: int = 200


class Core:
    """One server's state."""

    def __init__(self, sources: Mapping[str, Source], limits: Limits, keys: Keys) -> None:
        self.sources, self.limits, self.keys = sources, limits, keys
        self.models: dict[str, ServedModel] = {}
        self.ready = asyncio.Event()
        self._is_closed = False
        self.metrics = ServerMetrics()
        self.batcher = Batcher(self.metrics.batch_size.observe, limits.max_waiting)
        self.metrics.waiting.set_function(lambda: self.batcher.waiting_rows)
        # A thread for each request that needs one, so that a small one never waits for a thread.
        self._threads = ThreadPoolExecutor(limits.max_connections)

    def load(self) -> None:
        """Loads every model. This blocks for seconds."""
        # Imported here, so that the server answers meanwhile.
        from tf_transformer.serving.served_model import ServedModel

        wanted = takewhile(lambda _: not self._is_closed, self.sources.items())  # as on Ctrl-C
        self.models = {name: ServedModel(name, source) for name, source in wanted}
        for model in self.models.values():
            self.metrics.follow(model)

    async def warm_up(self) -> None:
        """Warms up what loading left out, a step of each model in turn."""
        while cold := [each for model in self.models.values() if (each := model.servable.warm_ups)]:
            for step in [steps.pop(0) for steps in cold]:
                with suppress(Exception):  # a request for the same thing will report it
                    await asyncio.to_thread(step)

    async def watch(self) -> None:
        """Follows the folders that hold versions, for ever."""
        swapped = False
        while watched := [model for model in self.models.values() if model.source.watched]:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            if swapped:
                gc.collect()  # a graph has reference cycles, which keep the old one in memory
            swapped = any([await asyncio.to_thread(model.refresh) for model in watched])

    def close(self) -> None:
        self._is_closed = True
        self.batcher.close()
        self._threads.shutdown(wait=False)

    async def loaded(self) -> None:
        """A request that comes while the models load waits here."""
        await self.ready.wait()
        if not self.models:
            raise Refusal("the models did not load, and the server is stopping", 503)

    async def find(self, name: str, record: Record) -> ServedModel:
        """The model of this name."""
        await self.loaded()
        if name not in self.models:
            served = ", ".join(self.models)
            raise Refusal(f"there is no model {name[:100]!r}: this server has {served}", 404)
        record.model = name
        return self.models[name]

    async def directions(self) -> list[Direction]:
        """All that the newest versions of the translators translate."""
        await self.loaded()
        servables: list[Servable] = [model.servable for model in self.models.values()]
        return [direction for servable in servables for direction in servable.directions]

    async def in_thread(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        """Runs what would keep the event loop from other requests."""
        return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)

    @contextmanager
    def recording(self, record: Record, is_counted: bool) -> Iterator[None]:
        """Logs a request and counts it in the metrics. Any failure comes out as a `Refusal`."""
        began = time.monotonic()
        try:
            yield
        except asyncio.CancelledError:
            record.status = CLIENT_LEFT
            raise
        except Exception as error:
            refusal = _as_refusal(error, record)
            record.status = refusal.status
            raise refusal from None
        finally:
            seconds = time.monotonic() - began
            if is_counted:
                self.metrics.requests.labels(record.model, record.status).inc()
                self.metrics.seconds.labels(record.model).observe(seconds)
            fields = record.client, record.route, record.model or "-", record.status, 1000 * seconds
            _access_log.debug("%s %s %s %d %.0f ms", *fields)


def _as_refusal(error: Exception, record: Record) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, InputError):
        return Refusal(str(error))
    # Only the error's type is logged, because its message may quote the user's text.
    _log.error("%s %s failed with %s", record.route, record.model, type(error).__name__)
    return Refusal(f"the server failed with {type(error).__name__}", 500)
