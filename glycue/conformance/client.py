"""A CDS client for a service that may misbehave in any way, with its tokens."""

import asyncio
import hmac
import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self
from uuid import uuid4

import httpx
import jwt
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from jwt.utils import base64url_encode

from glycue.conformance.shapes import Json, parse_object
from glycue.ehr.addresses import canonical
from glycue.ehr.private_keys import PrivateKey, algorithm_for
from glycue.errors import InputError

_LIFETIME = 300
MOST_BYTES = 4 * 2**20
_HEADERS = {"Accept": "application/json", "Accept-Encoding": "identity", "User-Agent": "glycue-conformance"}


@dataclass(frozen=True)
class Signer:
    """Makes a CDS client's tokens: good ones, and ones that a service should refuse."""

    key: PrivateKey
    issuer: str
    kid: str
    tenant: str | None = None
    jku: str | None = None

    def token(self, audience: str | list[str], **changes: object) -> str:
        algorithm = algorithm_for(self.key)
        return jwt.encode(
            self._claims(audience) | changes, jwt.Key.load(self.key, algorithm), headers=self._header(algorithm)
        )

    def expired(self, audience: str) -> str:
        # Beyond any allowance for clocks that differ.
        issued = int(time.time()) - 1800
        return self.token(audience, iat=issued, exp=issued + _LIFETIME)

    def wrongly_signed(self, audience: str) -> str:
        """A token with the well-formed signature of another token."""
        return f"{self.token(audience).rpartition('.')[0]}.{self.token(audience).rpartition('.')[2]}"

    def unsigned(self, audience: str) -> str:
        return f"{self._to_sign('none', audience)}."

    def symmetric(self, audience: str) -> str:
        """An HS256 token keyed with the public key, which a service that trusts `alg` would verify it with."""
        secret = self.key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        message = self._to_sign("HS256", audience)
        return f"{message}.{base64url_encode(hmac.digest(secret, message.encode(), 'sha256')).decode()}"

    def _to_sign(self, algorithm: str, audience: str) -> str:
        parts = (self._header(algorithm), self._claims(audience))
        return ".".join(base64url_encode(json.dumps(part).encode()).decode() for part in parts)

    def _header(self, algorithm: str) -> Json:
        return {"alg": algorithm, "typ": "JWT", "kid": self.kid} | ({"jku": self.jku} if self.jku else {})

    def _claims(self, audience: str | list[str]) -> Json:
        now = int(time.time())
        claims = {"iss": self.issuer, "aud": audience, "iat": now, "exp": now + _LIFETIME, "jti": str(uuid4())}
        return claims | ({"tenant": self.tenant} if self.tenant else {})


@dataclass(frozen=True)
class Reply:
    status: int = 0
    """Zero if no whole answer came, and `failure` says why."""
    headers: httpx.Headers = field(default_factory=httpx.Headers)
    body: bytes = b""
    seconds: float = 0
    failure: str = ""

    @cached_property
    def json(self) -> Json | None:
        return parse_object(self.body)

    @property
    def succeeded(self) -> bool:
        return 200 <= self.status < 300

    @property
    def handled(self) -> bool:
        """Whether it is a success or a 412. A service may always say that it lacks data."""
        return self.succeeded or self.status == 412

    def __str__(self) -> str:
        redirect = ", a redirect, which is not followed" if 300 <= self.status < 400 else ""
        return self.failure or f"answered {self.status}{redirect}"


class Endpoint(NamedTuple):
    """An endpoint that is known to work, and a way to make valid bodies for it."""

    name: str
    path: str
    new_body: Callable[[], Json | None]


def discovery_url(url: str) -> str:
    try:
        plain = canonical(url) and httpx.URL(url).host and not set(url) & set("?# ")
    except httpx.InvalidURL, UnicodeError:
        plain = False
    if not plain:
        raise InputError("Give an address such as https://cds.example.org/cds-services, with no user name or query.")
    return f"{url.rstrip('/').removesuffix('/cds-services')}/cds-services"


class Client:
    """Sends requests to paths under discovery, by a bare transport that knows no redirects, cookies or proxies."""

    def __init__(
        self,
        url: str,
        signer: Signer | None = None,
        *,
        audience_base: str | None = None,
        timeout: float = 10,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self.url = discovery_url(url)
        self.audience = discovery_url(audience_base or url)
        self.signer = signer
        self._timeout = timeout
        # A service may close a connection after an error, and the next check must not be blamed for that.
        self._transport = transport or httpx.AsyncHTTPTransport(limits=httpx.Limits(max_keepalive_connections=0))
        self._runner = asyncio.Runner()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._runner:
            self._runner.run(self._transport.aclose())

    def call(self, path: str, body: Json | bytes | None = None, headers: Mapping[str, str] = {}) -> Reply:
        """Sends a request with a fresh token, if there is a key."""
        return self.send(path, body, self.signer.token(self.audience + path) if self.signer else None, headers)

    def send(self, path: str, body: Json | bytes | None, token: str | None, headers: Mapping[str, str] = {}) -> Reply:
        headers = {**headers, "Authorization": f"Bearer {token}"} if token else headers
        if body is None:
            return self.exchange("GET", path, headers)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        return self.exchange("POST", path, {**headers, "Content-Type": "application/json"}, content)

    def exchange(self, method: str, path: str, headers: Mapping[str, str], content: bytes | None = None) -> Reply:
        try:
            request = httpx.Request(method, self.url + path, headers={**_HEADERS, **headers}, content=content)
            # httpx's own timeouts start again with each byte, so a trickle would never end.
            return self._runner.run(asyncio.wait_for(self._read(request), self._timeout))
        except TimeoutError:
            return Reply(failure=f"gave no whole answer within {self._timeout:g} s")
        except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
            return Reply(failure=f"gave no answer ({str(error) or type(error).__name__})")

    async def _read(self, request: httpx.Request) -> Reply:
        start, body = time.perf_counter(), bytearray()
        response = await self._transport.handle_async_request(request)
        try:
            # A few compressed bytes can fill the memory before they are counted.
            if response.headers.get("Content-Encoding", "identity").lower() != "identity":
                return Reply(failure="sent a compressed answer, which was not asked for")
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MOST_BYTES:
                    return Reply(failure=f"sent more than {MOST_BYTES // 2**20} MB")
        finally:
            await response.aclose()
        return Reply(response.status_code, response.headers, bytes(body), time.perf_counter() - start)
