"""Prometheus metrics. No label holds a name."""

import time

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class Telemetry:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("mien_requests", "Requests answered.", ["route", "status"], registry=registry)
        self.seconds = Histogram("mien_request_seconds", "Time to answer.", ["route"], registry=registry)
        self.decisions = Counter("mien_decisions", "Decisions made.", ["action", "match"], registry=registry)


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
