"""The server's Prometheus metrics. No label holds anything that a client wrote."""

from functools import partial
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

if TYPE_CHECKING:
    from tf_transformer.serving.served_model import ServedModel


class Metrics:
    """The counters of one server."""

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

    def follow(self, model: "ServedModel") -> None:
        """Adds the gauges of a model that has loaded."""
        self._version.labels(model.name).set_function(lambda: model.servable.version)
        self._failed.labels(model.name).set_function(lambda: model.failed_loads)
