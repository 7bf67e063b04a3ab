"""Calls from web pages on other origins, such as the CDS Hooks sandbox."""

from collections.abc import Sequence

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from glycue.cds.refusal import unlisted_origin


class Cors(CORSMiddleware):
    """Starlette's CORS, which also logs a refused origin: a browser tells its user only that the call failed."""

    def __init__(self, app: ASGIApp, origins: Sequence[str]) -> None:
        super().__init__(
            app,
            allow_origins=origins,
            allow_methods=("GET", "POST"),
            allow_headers=("Authorization", "Content-Type"),
            # Chrome asks for this before a public page may call a service on loopback.
            allow_private_network=True,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_needed = self.allow_origins or scope.get("method") == "OPTIONS"
        await (super().__call__ if is_needed else self.app)(scope, receive, send)

    def preflight_response(self, request_headers: Headers) -> Response:
        if not self.is_allowed_origin(origin := request_headers["origin"]):
            unlisted_origin(origin).log()
        return super().preflight_response(request_headers)
