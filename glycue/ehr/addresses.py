"""Which addresses belong to a FHIR server. A request's addresses are the caller's word, and carry a token."""

from ipaddress import ip_address
from urllib.parse import unquote, urljoin, urlsplit

_DEFAULT_PORTS = {"http": 80, "https": 443}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def canonical(url: str) -> str | None:
    """The origin and path of a plain HTTP address, spelt one way and ending in a slash; None for any other."""
    try:
        parts = urlsplit(url)
        port = parts.port or _DEFAULT_PORTS[parts.scheme]
    except (ValueError, KeyError):
        return None
    path = unquote(parts.path)
    # Parsers disagree about user names, backslashes and dot segments, so none is let through.
    disputed = "@" in parts.netloc or "\\" in parts.netloc + path or "/.." in path or not url.isprintable()
    if disputed or not parts.hostname:
        return None
    return f"{parts.scheme}://[{parts.hostname}]:{port}{path.rstrip('/')}/"


def within(base: str, link: str) -> str | None:
    """The link as an absolute address, if it lies under the server's base."""
    try:
        url = urljoin(f"{base.rstrip('/')}/", link)
    except ValueError:
        return None
    address, root = canonical(url), canonical(base)
    return url if address and root and address.startswith(root) else None
