"""The body of a request, up to a limit."""

from codecs import BOM_UTF8
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from glycue.errors import InputError

_MOST_FORM_BYTES = 2**20


async def read_body(request: Request, most_bytes: int) -> bytes:
    """FastAPI's own limit answers in plain text, where a client expects an OperationOutcome or a page."""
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
    """A form with no file in it."""
    return dict(parse_qsl((await read_body(request, _MOST_FORM_BYTES)).decode(errors="replace")))
