"""Reading from a FHIR server with a caller's token."""

import logging
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx

from glycue.ehr.addresses import within

MOST_BYTES = 64 * 2**20
"""That one hook call may fetch."""


class FetchError(Exception):
    """The message says why, and holds nothing from the address or the answer."""


def http_client(transport: httpx.AsyncBaseTransport | None = None) -> httpx.AsyncClient:
    """One client serves every call, so it keeps no cookie: a session would pass from one user to the next."""
    # At INFO httpx logs each address, and those hold patient ids.
    logging.getLogger("httpx").setLevel(logging.WARNING)
    return httpx.AsyncClient(
        transport=transport,
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        follow_redirects=False,
        timeout=None,  # The caller sets one deadline over all of its requests.
        limits=httpx.Limits(max_connections=256, max_keepalive_connections=64),
    )


class FhirServer:
    """A listed server, for the length of one hook call."""

    def __init__(self, http: httpx.AsyncClient, base: str, token: str | None) -> None:
        self._http = http
        self._base = base
        self._headers = {"Accept": "application/fhir+json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._bytes_left = MOST_BYTES

    async def get(self, link: str) -> bytes:
        if not (url := within(self._base, link)):
            raise FetchError("a link leads outside the FHIR server")
        body = bytearray()
        try:
            async with self._http.stream("GET", url, headers=self._headers) as response:
                if response.status_code != httpx.codes.OK:
                    raise FetchError(f"the FHIR server answered {response.status_code}")
                async for chunk in response.aiter_bytes():
                    self._bytes_left -= len(chunk)
                    if self._bytes_left < 0:
                        raise FetchError(f"the FHIR server sent more than {MOST_BYTES // 2**20} MB")
                    body += chunk
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise FetchError(f"the request to the FHIR server failed ({type(error).__name__})") from None
        return bytes(body)
