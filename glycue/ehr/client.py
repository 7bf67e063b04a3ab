"""Requests to a FHIR server with a caller's token."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx

from glycue.ehr.addresses import within
from glycue.errors import GlycueError, SettingsError

MOST_BYTES = 64 * 2**20
"""The most that one hook call may fetch."""
_MOST_CONNECTIONS = 256


class FetchError(GlycueError):
    """A request to an EHR failed. The message says why, and holds nothing from the address or the answer."""


class RejectedError(FetchError):
    """A write failed, and it is certain that nothing was written."""


class Connections:
    """A pool of HTTP clients. Each request has one to itself, and the most recently used is lent first.

    One shared httpx client scans all its connections for every waiting request, which takes seconds of CPU once ten
    charts open together.
    """

    def __init__(self, transport: httpx.AsyncBaseTransport | None = None) -> None:
        # At INFO httpx logs each address, and those hold patient ids.
        logging.getLogger("httpx").setLevel(logging.WARNING)
        self._new_transport: Callable[[], httpx.AsyncBaseTransport] = (lambda: transport) if transport else _network()
        self._idle: list[httpx.AsyncClient] = []
        self._slots = asyncio.Semaphore(_MOST_CONNECTIONS)

    @asynccontextmanager
    async def client(self) -> AsyncIterator[httpx.AsyncClient]:
        async with self._slots:
            client = self._idle.pop() if self._idle else self._new_client()
            try:
                yield client
            finally:
                self._idle.append(client)

    def _new_client(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(
            # With a transport of its own, httpx sends nothing through a proxy named in the environment.
            transport=self._new_transport(),
            # A session would otherwise pass from one user to the next.
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            follow_redirects=False,
            event_hooks={"response": [_check_encoding]},
            timeout=None,  # The caller sets one deadline over all of its requests.
        )

    async def close(self) -> None:
        for client in self._idle:
            await client.aclose()


def json_of(answer: httpx.Response) -> dict[str, Any]:
    """The answer's JSON object. It is empty if there is none, as on many error pages."""
    with suppress(ValueError, RecursionError, httpx.ResponseNotRead):
        if isinstance(found := answer.json(), dict):
            return found
    return {}


def check_encoding(response: httpx.Response) -> None:
    """Refuses an answer that is compressed twice, which would fill the memory before it was counted."""
    if "," in response.headers.get("Content-Encoding", ""):
        raise httpx.DecodingError("compressed more than once")


async def _check_encoding(response: httpx.Response) -> None:
    check_encoding(response)


def _network() -> Callable[[], httpx.AsyncBaseTransport]:
    try:
        return partial(httpx.AsyncHTTPTransport, verify=httpx.create_ssl_context())
    except OSError as error:
        raise SettingsError(f"Cannot read the certificates in SSL_CERT_FILE or SSL_CERT_DIR: {error}") from None


class FhirServer:
    """A listed server, for the length of one hook call or page."""

    def __init__(self, connections: Connections, base: str, token: str | None) -> None:
        self._connections = connections
        self._base = base
        self._headers = {"Accept": "application/fhir+json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._bytes_left = MOST_BYTES
        self.refused_token = False

    async def get(self, link: str) -> bytes:
        if not (url := within(self._base, link)):
            raise FetchError("a link leads outside the FHIR server")
        try:
            async with self._connections.client() as client:
                try:
                    return await self._read(client, url)
                except httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError:
                    # A server may close an idle connection just as it is reused.
                    return await self._read(client, url)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise FetchError(f"the request to the FHIR server failed ({type(error).__name__})") from None

    async def create(self, resource: Mapping[str, object]) -> None:
        """Writes a new resource. It is never tried twice."""
        url, headers = f"{self._base.rstrip('/')}/{resource['resourceType']}", {"Content-Type": "application/fhir+json"}
        try:
            async with self._connections.client() as client:
                answer = await client.post(url, json=resource, headers=self._headers | headers)
        except httpx.HTTPError as error:
            failure = RejectedError if isinstance(error, httpx.ConnectError) else FetchError
            raise failure(f"the request to the FHIR server failed ({type(error).__name__})") from None
        # A 202 promises nothing.
        if answer.status_code not in {httpx.codes.OK, httpx.codes.CREATED}:
            failure = RejectedError if answer.is_client_error else FetchError
            raise failure(f"the FHIR server answered {answer.status_code}")

    async def _read(self, client: httpx.AsyncClient, url: str) -> bytes:
        body = bytearray()
        async with client.stream("GET", url, headers=self._headers) as response:
            self.refused_token |= response.status_code == httpx.codes.UNAUTHORIZED
            if response.status_code != httpx.codes.OK:
                raise FetchError(f"the FHIR server answered {response.status_code}")
            async for chunk in response.aiter_bytes():
                self._bytes_left -= len(chunk)
                if self._bytes_left < 0:
                    raise FetchError(f"the FHIR server sent more than {MOST_BYTES // 2**20} MB")
                body += chunk
        return bytes(body)
