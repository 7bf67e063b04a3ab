"""Each request is counted and logged, by its route and never by its address, which a caller could put anything in."""

import logging
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from glycue.cds.metrics import Metrics
from glycue.cds.responses import operation_outcome
from glycue.cds.service import HOOK_PATH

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
        seconds = time.perf_counter() - start
        # FastAPI names only the routes of its own kind.
        route = HOOK_PATH if scope["path"] == HOOK_PATH else getattr(scope.get("route"), "path", "other")
        self._metrics.requests(route, status).inc()
        self._metrics.seconds(route).observe(seconds)
        if route not in _PROBES or status != 200:
            log.info("request", extra={"route": route, "status": status, "ms": round(1000 * seconds, 1)})
        return None
