"""Each request is counted and logged, by its route and never by its address, which a caller could put anything in."""

import logging
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from glycue.cds.metrics import Metrics
from glycue.cds.responses import operation_outcome

_PROBES = ("/healthz", "/readyz", "/metrics")

log = logging.getLogger("glycue")


class Observed:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 0

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        except Exception:
            log.exception("internal error")
            if not status:
                await operation_outcome(500, "Glycue failed, and has logged where.")(scope, receive, noting)
        route, seconds = getattr(scope.get("route"), "path", "other"), time.perf_counter() - start
        self._metrics.requests.labels(route, status).inc()
        self._metrics.seconds.labels(route).observe(seconds)
        if route not in _PROBES or status != 200:
            log.info("request", extra={"route": route, "status": status, "ms": round(1000 * seconds, 1)})
        return None
