"""The server's Prometheus metrics. No label holds anything that a client wrote."""

from collections.abc import Mapping
from functools import partial
from operator import attrgetter

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from tf_transformer.serving.served_model import ServedModel


class Metrics:
    """The counters of one server."""

    def __init__(self, models: Mapping[str, ServedModel]) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        counter = partial(Counter, namespace="tf_transformer", registry=self.registry)
        gauge = partial(Gauge, namespace="tf_transformer", registry=self.registry)
        histogram = partial(Histogram, namespace="tf_transformer", registry=self.registry)
        self.requests = counter("requests", "Predict requests.", ["model", "code"])
        self.seconds = histogram("request_seconds", "Time to answer a predict request.", ["model"])
        sizes = [2**power for power in range(10)]
        self.batch_size = histogram("batch_size", "Sentences in a batch.", buckets=sizes)
        self.waiting = gauge("waiting_sentences", "Sentences that are in no batch yet.")
        version = gauge("model_version", "The version in service.", ["model"])
        failed = gauge("failed_loads", "Versions that did not load since the start.", ["model"])
        for name, model in models.items():
            version.labels(name).set_function(partial(attrgetter("servable.version"), model))
            failed.labels(name).set_function(partial(attrgetter("failed_loads"), model))
