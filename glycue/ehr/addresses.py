"""Checks of which addresses belong to a FHIR server. Those in a request are the caller's word, and carry a token."""

from functools import lru_cache
from ipaddress import ip_address
from typing import Annotated
from urllib.parse import unquote, urljoin, urlsplit

from pydantic import AfterValidator

_DEFAULT_PORTS = {"http": 80, "https": 443}
_LONGEST_LINK = 2**16
"""httpx sends none longer."""


@lru_cache(maxsize=8)
@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


@lru_cache(maxsize=64)
def canonical(url: str) -> str | None:
    """The origin and path of a plain HTTP address, spelt one way and ending in a slash; None for any other."""
    try:
        parts = urlsplit(url)
        port = parts.port or _DEFAULT_PORTS[parts.scheme]
    except ValueError, KeyError:
        return None
    path = unquote(parts.path)
    # Parsers disagree about user names, backslashes and dot segments, so none is let through.
    disputed = "@" in parts.netloc or "\\" in parts.netloc + path or "/.." in path or not url.isprintable()
    if disputed or not parts.hostname:
        return None
    return f"{parts.scheme}://[{parts.hostname}]:{port}{path.rstrip('/')}/"


def within(base: str, link: str) -> str | None:
    """The link as an absolute address, if it lies under the server's base."""
    if len(link) > _LONGEST_LINK:
        return None
    try:
        url = urljoin(f"{base.rstrip('/')}/", link)
    except ValueError:
        return None
    address, root = canonical(url), canonical(base)
    return url if address and root and address.startswith(root) else None


def secure(url: str) -> str:
    parts = urlsplit(url)
    if not canonical(url):
        raise ValueError("give a whole base address, such as https://ehr.example.org/fhir/r4")
    if parts.scheme != "https" and not is_loopback(parts.hostname or ""):
        raise ValueError("keys, tokens and patient data need https, except on loopback")
    return url


def _base(url: str) -> str:
    if urlsplit(url).query or urlsplit(url).fragment:
        raise ValueError("give the server's base address, such as https://ehr.example.org/fhir/r4")
    return url


SecureUrl = Annotated[str, AfterValidator(secure)]
BaseUrl = Annotated[SecureUrl, AfterValidator(_base)]
