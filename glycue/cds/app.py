"""The service over HTTP: its routes, and how it answers errors."""

import logging
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version

import httpx
import msgspec
from fastapi import Depends, FastAPI, Request, Response
from fastapi.telemetry import TelemetryConfig
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from glycue.cards.card import with_app_link
from glycue.cds.authentication import Authenticator, Cors, RefusedError, check_is_local, check_metrics_token
from glycue.cds.observability import Metrics
from glycue.cds.openapi import describe_api
from glycue.cds.overload import BUSY, HUNG_UP, DroppedOnHangUp, HungUpError, Queued, Queues, RefusedAtTheDoor
from glycue.cds.service import HOOK_PATH, ForeignServerError, InsufficientDataError, OnSending, Service
from glycue.ehr.client import Connections
from glycue.ehr.issuers import Caller
from glycue.ehr.presets import PRESETS
from glycue.ehr.registrations import can_launch
from glycue.errors import InputError, StoreError
from glycue.hook_request import parse_request
from glycue.pipeline import Pipeline
from glycue.settings import Settings, load_settings
from glycue.store.database import Database
from glycue.store.recorder import Recorder
from glycue.thread_pool import without_stalling
from glycue.web.http import public_url, read_body
from glycue.web.site import STATIC, pages
from glycue.web.smart.launch import LAUNCH_PATH

MOST_BODY_BYTES = 32 * 2**20
NO_TELEMETRY: TelemetryConfig = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
"""Given an OTEL_ variable, FastAPI would export addresses and the text of errors, which can be a patient's."""
_STATUSES: dict[type[Exception], int] = {InputError: 400, ForeignServerError: 403, InsufficientDataError: 412}

log = logging.getLogger("glycue")
_PROBES = ("/healthz", "/readyz", "/metrics")
_ISSUE_CODES = {
    400: "invalid",
    403: "forbidden",
    404: "not-found",
    405: "not-supported",
    412: "incomplete",
    413: "too-long",
    500: "exception",
    503: "transient",
}


def create_app(
    settings: Settings | None = None, transport: httpx.AsyncBaseTransport | None = None, *, open_monitor: bool = False
) -> FastAPI:
    """The service and its pages. `transport` stands in for the network between Glycue and the EHR."""
    settings = settings or load_settings()
    connections, database, metrics = Connections(transport), Database(settings.database), Metrics()
    pipeline = Pipeline(settings)
    recorder = Recorder(database)
    service = Service(pipeline, connections, recorder, metrics)
    authenticator = Authenticator(settings.issuers, connections, recorder) if settings.issuers else None
    origins = settings.cors_origins + PRESETS[settings.ehr].cors_origins

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with recorder.running():
            yield
        await connections.close()
        database.close()

    async def admit(request: Request, *paths: str) -> Caller:
        """Who is calling, found before the body is read. Their token may be meant for any of these paths."""
        if authenticator:
            audiences = [f"{settings.public_url}{path}" for path in paths]
            return await authenticator.caller(request.headers.get("authorization", ""), audiences)
        check_is_local(request, origins, any_peer=settings.development_without_authentication)
        return Caller(settings.fhir_servers)

    # FastAPI's documentation pages load their scripts from another host, and its redirects trust the Host header.
    app = FastAPI(
        title="Glycue",
        version=version("glycue"),
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        redirect_slashes=False,
        telemetry=NO_TELEMETRY,
    )
    app.state.database = database

    async def call(request: Request) -> Response:
        caller = await admit(request, HOOK_PATH)
        body = await read_body(request, MOST_BODY_BYTES)
        asked = await without_stalling(len(body), partial(parse_request, body))
        cards, on_sending = await service.call(asked, caller, public_url(request, settings))
        if cards and can_launch(settings.smart, asked.fhir_server, caller.fhir_servers):
            cards = [with_app_link(card, public_url(request, settings) + LAUNCH_PATH) for card in cards]
        answer = as_json({"cards": cards})
        return _Recorded(answer, on_sending) if on_sending else answer

    # A plain route, which spares each call FastAPI's search for parameters.
    app.add_route(HOOK_PATH, call, ["POST"])

    @app.post(f"{HOOK_PATH}/feedback")
    async def feedback(request: Request) -> Response:
        # Epic has one audience for a service, and signs feedback for it too.
        caller = await admit(request, f"{HOOK_PATH}/feedback", HOOK_PATH)
        await service.take_feedback(await read_body(request, MOST_BODY_BYTES), caller)
        return Response()

    @app.get("/cds-services")
    async def discovery(request: Request) -> Response:
        await admit(request, "/cds-services")
        return as_json({"services": service.describe()})

    @app.get("/healthz")
    async def health() -> Response:
        return as_json({"status": "ok"})

    @app.get("/readyz")
    async def readiness() -> Response:
        await recorder.check()
        return as_json({"status": "ready"})

    @app.get("/metrics")
    async def counts(request: Request) -> Response:
        if authenticator:
            check_metrics_token(request.headers.get("authorization", ""), settings.metrics_token)
        else:
            await admit(request)
        return Response(metrics.exposition(), media_type=CONTENT_TYPE_LATEST)

    async def admit_browser(request: Request) -> None:
        if not authenticator:
            await admit(request)

    for page_routes in pages(pipeline, connections, database, recorder, open_monitor=open_monitor):
        app.include_router(page_routes, dependencies=[Depends(admit_browser)])
    app.mount("/static", STATIC)
    _answer_errors(app, metrics, authenticates=bool(authenticator))
    describe_api(app, authenticates=bool(authenticator))
    queues, busy = Queues(), operation_outcome(*BUSY)
    app.add_middleware(Queued, queues, busy)
    app.add_middleware(DroppedOnHangUp)
    app.add_middleware(Observed, metrics)
    app.add_middleware(RefusedAtTheDoor, queues, busy, metrics)
    app.add_middleware(Cors, origins)
    return app


class _Recorded(Response):
    """An answer that is put on record once its caller is known to be there, and before they can read it."""

    def __init__(self, answer: Response, record: OnSending) -> None:
        super().__init__(answer.body, answer.status_code, answer.headers)
        self._record = record

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def recording(message: Message) -> None:
            if message["type"] == "http.response.body":
                await self._record()
            await send(message)

        await super().__call__(scope, receive, recording)


def _answer_errors(app: FastAPI, metrics: Metrics, *, authenticates: bool) -> None:
    @app.exception_handler(RefusedError)
    async def refused(_: Request, error: RefusedError) -> Response:
        metrics.refusals(error.cause).inc()
        error.log()
        if authenticates:
            return Response(status_code=401, headers={"WWW-Authenticate": "Bearer"})
        why = f"No issuer is listed, so Glycue takes only direct calls from its own machine. This came {error.cause}."
        return operation_outcome(403, why)

    @app.exception_handler(StoreError)
    async def unavailable(_: Request, error: StoreError) -> Response:
        log.error("store unavailable", extra={"cause": str(error)})
        return operation_outcome(503, "Glycue cannot reach its database. Try again.", {"Retry-After": "5"})

    @app.exception_handler(HTTPException)
    async def http_error(_: Request, error: HTTPException) -> Response:
        return operation_outcome(error.status_code, error.detail, error.headers)

    async def bad_call(_: Request, error: Exception) -> Response:
        return operation_outcome(_STATUSES[type(error)], str(error))

    for kind in _STATUSES:
        app.add_exception_handler(kind, bad_call)


class Observed:
    """Middleware that counts and logs each request by its route, since a caller could put anything in its address."""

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
        except HungUpError:
            status = HUNG_UP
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


def as_json(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(
        msgspec.json.encode(content), status, {"Cache-Control": "no-store", **(headers or {})}, "application/json"
    )


def operation_outcome(status: int, diagnostics: str, headers: Mapping[str, str] | None = None) -> Response:
    issue = {"severity": "error", "code": _ISSUE_CODES.get(status, "processing"), "diagnostics": diagnostics}
    return as_json({"resourceType": "OperationOutcome", "issue": [issue]}, status, headers)
