"""Who may call: a CDS client by its signed JWT, a program on this machine, or a listed web page."""

import logging
import re
import time
from collections.abc import Collection, Sequence
from typing import Any

import jwt
from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from glycue.ehr.addresses import is_loopback
from glycue.ehr.client import Connections, FetchError
from glycue.ehr.issuers import Caller, Issuer
from glycue.ehr.keys import ALGORITHMS, KeySet, local_keys
from glycue.errors import GlycueError, SettingsError
from glycue.store.recorder import Recorder
from glycue.web.http import is_the_secret

_LONGEST_FACT = 200
LONGEST_LIFE = 3600
_SKEW = 60
"""Seconds by which another machine's clock may differ."""
_LONGEST_TOKEN = 16_384
_CLAIMS = ["aud", "exp", "iat", "jti"]
_CAUSES = {
    jwt.ExpiredSignatureError: "expired",
    jwt.ImmatureSignatureError: "not yet valid",
    jwt.InvalidAudienceError: "wrong audience",
    jwt.InvalidSignatureError: "bad signature",
    jwt.MissingRequiredClaimError: "missing claim",
}
_OF_A_PROXY = re.compile(r"forwarded|via|x-(forwarded|original|envoy|real|client)-.*|(cf-connecting|true-client)-ip")
_HOST = re.compile(r"\[([\da-f:.]+)\](?::\d+)?|([^:]+)(?::\d+)?")


class RefusedError(GlycueError):
    """A caller is not let in. `cause` is one of a few fixed phrases."""

    def __init__(self, cause: str, **facts: str) -> None:
        self.cause, self.facts = cause, {name: fact[:_LONGEST_FACT] for name, fact in facts.items()}

    def log(self) -> None:
        logging.getLogger("glycue").warning("caller refused", extra={"cause": self.cause, **self.facts})


def _unlisted_origin(origin: str) -> RefusedError:
    return RefusedError("from a web page that cors_origins does not list", origin=origin)


class Authenticator:
    def __init__(self, issuers: Sequence[Issuer], connections: Connections, recorder: Recorder) -> None:
        for issuer in issuers:
            try:
                if not issuer.jwks_url:
                    local_keys(issuer)
            except FetchError as error:
                raise SettingsError(f"The keys of {issuer.iss} cannot be used: {error}.") from None
        self._issuers = {issuer.iss: (issuer, KeySet(issuer, connections)) for issuer in issuers}
        self._recorder = recorder

    async def caller(self, authorization: str, audiences: Sequence[str]) -> Caller:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()):
            raise RefusedError("no token")
        header, iss = _unverified(token)
        if (algorithm := header.get("alg")) not in ALGORITHMS:
            raise RefusedError("unsigned" if str(algorithm).lower() == "none" else "algorithm not allowed")
        if iss not in self._issuers:
            raise RefusedError("unknown issuer", issuer=iss)
        issuer, keys = self._issuers[iss]
        # Keys come from the settings alone, whatever address a jku names.
        if not (key := await keys.find(header.get("kid", ""))):
            raise RefusedError("unknown key", issuer=iss)
        try:
            if algorithm not in key.algorithms:
                raise jwt.InvalidAlgorithmError
            bound = jwt.Key.load(key.public, algorithm)
            claims = jwt.decode(token, bound, options={"require": _CLAIMS}, audience=audiences, leeway=_SKEW)
            expires = int(claims["exp"])
        except (jwt.PyJWTError, TypeError, OverflowError) as error:
            facts = {"claim": error.claim} if isinstance(error, jwt.MissingRequiredClaimError) else {}
            raise RefusedError(
                _CAUSES.get(type(error), "malformed"), issuer=iss, endpoint=audiences[0], **facts
            ) from None
        if not 0 < (life := expires - time.time()) <= LONGEST_LIFE + _SKEW:
            raise RefusedError("expired" if life <= 0 else "lives too long", issuer=iss)
        tenant = str(claims.get("tenant") or "")
        if issuer.tenants and tenant not in issuer.tenants:
            raise RefusedError("unknown tenant", issuer=iss, tenant=tenant)
        if not await self._recorder.is_first_use(iss, claims["jti"], expires):
            raise RefusedError("replayed", issuer=iss)
        return Caller(issuer.fhir_servers, iss, tenant)


def _unverified(token: str) -> tuple[dict[str, Any], str]:
    """The header and the issuer, by which to find the key."""
    try:
        if len(token) <= _LONGEST_TOKEN:
            parts = jwt.decode_complete(token, options={"verify_signature": False})
            return parts["header"], str(parts["payload"].get("iss", ""))
    except jwt.PyJWTError, ValueError, RecursionError:
        pass
    raise RefusedError("malformed")


def check_metrics_token(authorization: str, token: SecretStr | None) -> None:
    if not token:
        raise RefusedError("metrics_token is not set")
    scheme, _, given = authorization.partition(" ")
    if scheme.lower() != "bearer" or not is_the_secret(given.strip().encode("latin-1"), token):
        raise RefusedError("not the metrics_token")


def check_is_local(request: Request, origins: Collection[str], *, any_peer: bool) -> None:
    """Refuses all but a program on this machine or a page in `origins`. A loopback peer alone does not show that."""
    headers = request.headers
    # Unless told otherwise, nginx adds no header and rewrites Host, but it speaks HTTP/1.0.
    if any(map(_OF_A_PROXY.fullmatch, headers)) or request.scope["http_version"] == "1.0":
        raise RefusedError("through a proxy")
    if not (host := _HOST.fullmatch(headers.get("host", "").lower())) or not is_loopback(host[1] or host[2]):
        raise RefusedError("under a foreign Host")
    if not (any_peer or (request.client and is_loopback(request.client.host))):
        raise RefusedError("from another machine")
    # A browser sends a plain POST for any page, and only afterwards hides the answer.
    if "origin" in headers and headers["origin"] not in (*origins, f"http://{headers['host']}"):
        raise _unlisted_origin(headers["origin"])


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
            _unlisted_origin(origin).log()
        return super().preflight_response(request_headers)
