"""The service over HTTP."""

from codecs import BOM_UTF8
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import httpx
import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from glycue.cds.service import SERVICE_ID, InsufficientDataError, Service
from glycue.ehr.client import Connections
from glycue.ehr.presets import PRESETS
from glycue.errors import InputError
from glycue.hook_request import parse_request
from glycue.pipeline import Pipeline
from glycue.settings import Settings, load_settings

MOST_BODY_BYTES = 32 * 2**20
_ISSUE_CODES = {400: "invalid", 404: "not-found", 405: "not-supported", 412: "incomplete", 413: "too-long"}


def create_app(settings: Settings | None = None, transport: httpx.AsyncBaseTransport | None = None) -> FastAPI:
    """`transport` stands in for the network between Glycue and the FHIR server."""
    settings = settings or load_settings()
    connections = Connections(transport)
    service = Service(Pipeline(settings), connections)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await connections.close()

    # FastAPI's documentation pages load their scripts from another host.
    app = FastAPI(title="Glycue", version=version("glycue"), docs_url=None, redoc_url=None, lifespan=lifespan)

    @app.post(f"/cds-services/{SERVICE_ID}")
    async def call(request: Request) -> Response:
        try:
            return _json({"cards": await service.call(parse_request(await _body(request)))})
        except InputError as error:
            raise HTTPException(400, str(error)) from None
        except InsufficientDataError as error:
            raise HTTPException(412, str(error)) from None

    @app.get("/cds-services")
    async def discovery() -> Response:
        return _json({"services": [service.describe()]})

    @app.get("/healthz")
    async def health() -> Response:
        return _json({"status": "ok"})

    @app.exception_handler(HTTPException)
    async def operation_outcome(_: Request, error: HTTPException) -> Response:
        issue = {
            "severity": "error",
            "code": _ISSUE_CODES.get(error.status_code, "processing"),
            "diagnostics": error.detail,
        }
        response = _json({"resourceType": "OperationOutcome", "issue": [issue]}, error.status_code)
        response.headers.update(error.headers or {})
        return response

    if origins := settings.cors_origins + PRESETS[settings.ehr].cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=("GET", "POST"),
            allow_headers=("Authorization", "Content-Type"),
            # Chrome asks for this before a public page may call a service on loopback.
            allow_private_network=True,
        )
    return app


async def _body(request: Request) -> bytes:
    """FastAPI's own limit answers in plain text, where a client expects an OperationOutcome."""
    too_long = HTTPException(413, f"The body is over the limit of {MOST_BODY_BYTES // 2**20} MB.")
    if int(request.headers.get("content-length", 0)) > MOST_BODY_BYTES:
        raise too_long
    chunks, size = [], 0
    try:
        async for chunk in request.stream():
            size += len(chunk)
            if size > MOST_BODY_BYTES:
                raise too_long
            chunks.append(chunk)
    except ClientDisconnect:
        raise InputError("The body was cut short.") from None
    return b"".join(chunks).removeprefix(BOM_UTF8)


def _json(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, {"Cache-Control": "no-store"}, "application/json")
