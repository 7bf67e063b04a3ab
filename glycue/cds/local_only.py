"""With no issuer listed, only a program on this machine may call. A loopback peer alone does not show that."""

import re
from collections.abc import Collection

from starlette.requests import Request

from glycue.cds.refusal import RefusedError, unlisted_origin
from glycue.ehr.addresses import is_loopback

_OF_A_PROXY = re.compile(r"forwarded|via|x-(forwarded|original|envoy|real|client)-.*|(cf-connecting|true-client)-ip")
_HOST = re.compile(r"\[([\da-f:.]+)\](?::\d+)?|([^:]+)(?::\d+)?")


def check_is_local(request: Request, origins: Collection[str], *, any_peer: bool) -> None:
    """`origins` are the web pages that may call."""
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
        raise unlisted_origin(headers["origin"])
