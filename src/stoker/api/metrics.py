"""What Prometheus scrapes. No label takes a value that a caller chose."""

from http import HTTPMethod

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from stoker.model.records import Progress, Verb
from stoker.service.command.watch import Step

_METHODS = frozenset(HTTPMethod)
_REQUEST_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)
_OPERATION_SECONDS = (0.1, 1, 5, 15, 60, 300, 900, 3600)


class Metrics:
    def __init__(self, folder: str | None = None) -> None:
        """Several processes add their figures up in `folder`, which `PROMETHEUS_MULTIPROC_DIR` must name too."""
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        registry = None if folder else self._registry
        if folder:
            MultiProcessCollector(self._registry, folder)  # type: ignore[no-untyped-call]
        self._requests = Counter(
            "stoker_requests", "Requests answered.", ("method", "route", "status"), registry=registry
        )
        self._latency = Histogram(
            "stoker_request_seconds",
            "How long a request took.",
            ("method", "route"),
            buckets=_REQUEST_SECONDS,
            registry=registry,
        )
        self._operations = Counter("stoker_operations", "Operations ended.", ("verb", "outcome"), registry=registry)
        self._duration = Histogram(
            "stoker_operation_seconds",
            "How long an operation took.",
            ("verb",),
            buckets=_OPERATION_SECONDS,
            registry=registry,
        )
        self._decisions = Counter(
            "stoker_watch_decisions", "The watcher's decisions.", ("decision",), registry=registry
        )
        self._rounds = Counter("stoker_watch_rounds", "The watcher's rounds.", ("outcome",), registry=registry)
        self._running = Gauge(
            "stoker_operations_running", "Stacks being worked on.", registry=registry, multiprocess_mode="mostrecent"
        )

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        method = method if method in _METHODS else "other"
        self._requests.labels(method, route, status).inc()
        self._latency.labels(method, route).observe(seconds)

    def count_operation(self, verb: Verb, outcome: Progress, seconds: float) -> None:
        self._operations.labels(verb.lower(), outcome.lower()).inc()
        self._duration.labels(verb.lower()).observe(seconds)

    def count_watch_step(self, step: Step) -> None:
        for it in step.decisions:
            self._decisions.labels(it.decision).inc()
        if not (step.pause or step.plan):
            self._rounds.labels("healthy" if step.healthy else "unhealthy").inc()

    def text(self, running: int) -> bytes:
        self._running.set(running)
        return generate_latest(self._registry)
