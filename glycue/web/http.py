"""What every route needs: a request's body, a page to answer with, and the page that says what went wrong."""

import logging
from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from hashlib import sha256
from hmac import compare_digest
from typing import Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from pydantic import SecretStr
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from glycue.errors import GlycueError, InputError, StoreError
from glycue.pages import environment
from glycue.screening.assessment import percent, sentence_case
from glycue.settings import Settings

PRIVATE = {"Cache-Control": "no-store", "Referrer-Policy": "same-origin", "X-Content-Type-Options": "nosniff"}
_OWN_HOST_ONLY = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self' data:; base-uri 'none'"
_MOST_FORM_BYTES = 2**20
TEMPLATES = environment("glycue.web", {"percent": percent, "sentence": sentence_case})

log = logging.getLogger("glycue")


class ProblemError(GlycueError):
    """A failure shown as a page: what happened, and what to do. Neither repeats anything from the request."""

    def __init__(self, status: int, heading: str, advice: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(heading)
        self.status, self.heading, self.advice, self.headers = status, heading, advice, headers or {}


def page(
    request: Request, template: str, *, status: int = 200, framed_by: Iterable[str] = (), **values: Any
) -> Response:
    """A template as a response. It gets `root`, the relative way to the service, so that links hold behind a proxy."""
    policy = " ".join((f"{_OWN_HOST_ONLY}; form-action 'self'; frame-ancestors 'self'", *framed_by))
    root = "../" * (request.scope["route"].path.count("/") - 1)
    html = TEMPLATES.get_template(template).render(root=root, **values).encode(errors="replace")
    return Response(html, status, PRIVATE | {"Content-Security-Policy": policy}, "text/html")


def public_url(request: Request, settings: Settings) -> str:
    """The service's address. Without the setting, only requests under a loopback Host are let in."""
    return settings.public_url or str(request.base_url).rstrip("/")


def is_the_secret(given: bytes, secret: SecretStr) -> bool:
    """Whether they are equal. Both are hashed, so that the time taken does not tell the secret's length."""
    return compare_digest(sha256(given).digest(), sha256(secret.get_secret_value().encode()).digest())


def router() -> APIRouter:
    """A router whose routes answer with a page, even when they fail."""
    return APIRouter(route_class=_PageRoute, include_in_schema=False)


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def explaining(request: Request) -> Response:
            try:
                return await _as_problems(handler(request))
            except ProblemError as problem:
                # It offers nothing to click on by mistake, and is of no use unless it shows in any frame.
                answer = page(request, "problem.html", status=problem.status, framed_by=["*"], problem=problem)
                answer.headers.update(problem.headers)
                return answer

        return explaining


async def _as_problems(answer: Awaitable[Response]) -> Response:
    try:
        return await answer
    except StoreError as error:
        log.error("store unavailable", extra={"cause": str(error)})
        raise ProblemError(503, "Glycue cannot reach its database", "Try again in a moment.") from None
    except HTTPException as error:
        raise ProblemError(error.status_code, "That request cannot be used", error.detail) from None
    except InputError as error:
        raise ProblemError(400, "That request cannot be used", str(error)) from None


async def read_body(request: Request, most_bytes: int) -> bytes:
    """The body, up to a limit. FastAPI's own limit answers in plain text, not with an OperationOutcome or a page."""
    too_long = HTTPException(413, f"The body is over the limit of {most_bytes // 2**20} MB.")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_long
    chunks, size = [], 0
    try:
        async for chunk in request.stream():
            size += len(chunk)
            if size > most_bytes:
                raise too_long
            chunks.append(chunk)
    except ClientDisconnect:
        raise InputError("The body was cut short.") from None
    return b"".join(chunks).removeprefix(BOM_UTF8)


async def read_form(request: Request) -> dict[str, str]:
    """The fields of a form with no file in it."""
    return dict(parse_qsl((await read_body(request, _MOST_FORM_BYTES)).decode(errors="replace")))
