"""Prometheus metrics. No label holds a person's name."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mien.errors import NoFaceError, ScanError
from mien.service.guard import Caller
from mien.service.throttle import Throttled


class Telemetry:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("mien_requests", "Requests answered.", ["route", "status"], registry=registry)
        self.seconds = Histogram("mien_request_seconds", "Time to answer.", ["route"], registry=registry)
        self.decisions = Counter("mien_decisions", "Decisions made.", ["action", "match"], registry=registry)
        self.outcomes = Counter(
            "mien_outcomes",
            "Decisions, by token.",
            ["token", "label", "action", "outcome"],
            registry=registry,
        )
        self.refusals = Counter(
            "mien_refusals", "Calls that got no decision.", ["token", "label", "kind"], registry=registry
        )
        self.memory = Gauge(
            "mien_scan_memory_bytes", "Memory charged to uploads and scans.", registry=registry
        )

    def count_decision(self, caller: Caller, action: str, outcome: str) -> None:
        self.decisions.labels(action, outcome == "match").inc()
        self.outcomes.labels(caller.id, caller.label, action, outcome).inc()

    def count_refusal(self, caller: Caller, error: NoFaceError | ScanError | Throttled) -> None:
        kind = (
            error.kind
            if isinstance(error, NoFaceError)
            else error.code
            if isinstance(error, ScanError)
            else "throttled"
        )
        self.refusals.labels(caller.id, caller.label, kind).inc()


class Measured:
    def __init__(self, app: ASGIApp, telemetry: Telemetry) -> None:
        self.app, self.telemetry = app, telemetry

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def measuring(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "name", "other")
                self.telemetry.requests.labels(route, message["status"]).inc()
                self.telemetry.seconds.labels(route).observe(time.perf_counter() - started)
            await send(message)

        await self.app(scope, receive, measuring)
