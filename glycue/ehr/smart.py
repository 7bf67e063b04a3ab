"""SMART App Launch 2, as a client: the authorization code flow with PKCE."""

import asyncio
import re
import time
from base64 import urlsafe_b64encode
from collections.abc import Collection
from contextlib import suppress
from hashlib import sha256
from typing import Annotated, Any
from urllib.parse import urljoin

import httpx
import jwt
import msgspec
from msgspec import Meta, Struct, field

from glycue.ehr.addresses import secure
from glycue.ehr.client import Connections, FetchError, json_of
from glycue.ehr.private_keys import client_assertion, load_key
from glycue.ehr.registrations import Registration
from glycue.errors import GlycueError, InputError, SettingsError

PATIENCE = 15
"""Seconds that the app waits for the EHR."""
_LONGEST_SESSION = 3600
_MAY_ORDER = re.compile(r"(patient|user)/(ServiceRequest|\*)\.(\*|write|cr?u?d?s?)")


class CodeRefusedError(GlycueError):
    """The token endpoint refused the sign-in code."""

    def __init__(self, oauth_error: str) -> None:
        self.oauth_error = oauth_error


class Configuration(Struct):
    authorization_endpoint: str
    token_endpoint: str
    capabilities: Any = None


class Launch(Struct):
    """What is remembered while the browser is at the EHR."""

    iss: str
    verifier: str
    scope: str
    redirect_uri: str
    token_endpoint: str


class Grant(Struct):
    access_token: Annotated[str, Meta(pattern=r"^[!-~]+\Z")]
    expires_in: float | None = None
    scope: str | None = None
    id_token: str | None = None
    patient: str | int | None = None
    encounter: Any = None
    fhir_user: Any = field(default=None, name="fhirUser")
    app_context: Any = field(default=None, name="appContext")

    def __repr__(self) -> str:
        return "Grant(...)"

    @property
    def ends(self) -> int:
        lasts = _LONGEST_SESSION if self.expires_in is None else self.expires_in
        return int(time.time() + max(0, min(_LONGEST_SESSION, lasts)))

    @property
    def may_order(self) -> bool:
        return any(map(_MAY_ORDER.fullmatch, (self.scope or "").split()))

    @property
    def user(self) -> str:
        """Who signed in. TLS to the token endpoint stands in for the id token's signature (OIDC Core 3.1.3.7)."""
        claims = {}
        with suppress(jwt.PyJWTError):
            claims = jwt.decode(self.id_token or "", options={"verify_signature": False})
        # SMART 1 first called it profile.
        return str(claims.get("fhirUser") or self.fhir_user or claims.get("profile") or "")


class SmartClient:
    def __init__(self, registration: Registration, connections: Connections, reads: Collection[str]) -> None:
        """A client that asks to read the resource types in `reads`."""
        self.registration, self._connections, self._reads = registration, connections, sorted(reads)
        try:
            self._key = load_key(registration.key_file) if registration.key_file else None
        except (OSError, InputError) as error:
            raise SettingsError(f"The key_file for {registration.iss} cannot be used: {error}") from None
        if self._key and not self._key[1]:
            raise SettingsError(f"The key_file for {registration.iss} must be a JWK with a kid.")

    async def begin(self, handle: str | None, state: str, verifier: str, redirect_uri: str) -> tuple[Launch, str]:
        """A new launch, and where to send the browser. `handle` is the EHR's `launch`, if the EHR began it."""
        iss = self.registration.iss
        found = await self._configuration()
        scope = " ".join(("launch" if handle else "launch/patient", *self._scopes(found)))
        query = {
            "response_type": "code",
            "client_id": self.registration.client_id,
            "redirect_uri": redirect_uri,
            "scope": scope,
            "state": state,
            "aud": iss,
            **({"launch": handle} if handle else {}),
            "code_challenge": challenge(verifier),
            "code_challenge_method": "S256",
        }
        onward = httpx.URL(found.authorization_endpoint).copy_merge_params(query)
        return Launch(iss, verifier, scope, redirect_uri, found.token_endpoint), str(onward)

    async def finish(self, launch: Launch, code: str) -> Grant:
        client_id = self.registration.client_id
        proof = (
            client_assertion(client_id, *self._key, launch.token_endpoint) if self._key else {"client_id": client_id}
        )
        form = {"code": code, "redirect_uri": launch.redirect_uri, "code_verifier": launch.verifier}
        answer = await self._ask("POST", launch.token_endpoint, {"grant_type": "authorization_code", **form, **proof})
        if answer.status_code in {httpx.codes.BAD_REQUEST, httpx.codes.UNAUTHORIZED}:
            raise CodeRefusedError(str(json_of(answer).get("error") or ""))
        grant = _decoded(answer, Grant, "token endpoint")
        # A server may leave the scope out when it granted all that was asked (RFC 6749, 5.1).
        grant.scope = launch.scope if grant.scope is None else grant.scope
        return grant

    def _scopes(self, found: Configuration) -> tuple[str, ...]:
        read, create = ("rs", "c") if "permission-v2" in str(found.capabilities) else ("read", "write")
        reads = (f"patient/{kind}.{read}" for kind in self._reads)
        return self.registration.scopes or ("openid", "fhirUser", *reads, f"patient/ServiceRequest.{create}")

    async def _configuration(self) -> Configuration:
        base = f"{self.registration.iss.rstrip('/')}/"
        answer = await self._ask("GET", f"{base}.well-known/smart-configuration")
        found = _decoded(answer, Configuration, "SMART configuration")
        try:
            endpoints = [secure(urljoin(base, url)) for url in (found.authorization_endpoint, found.token_endpoint)]
        except ValueError:
            raise FetchError("its SMART configuration names an endpoint that is not https") from None
        return Configuration(endpoints[0], endpoints[1], found.capabilities)

    async def _ask(self, method: str, url: str, form: dict[str, str] | None = None) -> httpx.Response:
        try:
            async with asyncio.timeout(PATIENCE), self._connections.client() as client:
                return await client.request(method, url, data=form, headers={"Accept": "application/json"})
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
            raise FetchError(f"the request failed ({type(error).__name__})") from None


def challenge(verifier: str) -> str:
    """The verifier's PKCE challenge, by S256."""
    return urlsafe_b64encode(sha256(verifier.encode()).digest()).decode().rstrip("=")


def _decoded[T](answer: httpx.Response, kind: type[T], what: str) -> T:
    if not answer.is_success:
        raise FetchError(f"its {what} answered {answer.status_code}")
    try:
        # Some servers send expires_in as a string.
        return msgspec.convert(answer.json(), kind, strict=False)
    except (ValueError, RecursionError) as error:
        # These name our own fields and JSON types.
        detail = f" ({error})" if isinstance(error, msgspec.ValidationError) else ""
        raise FetchError(f"its {what} did not answer as SMART requires{detail}") from None
