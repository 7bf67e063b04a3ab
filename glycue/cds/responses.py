"""What the service answers with."""

from collections.abc import Mapping

import msgspec
from starlette.responses import Response

_ISSUE_CODES = {
    400: "invalid",
    403: "forbidden",
    404: "not-found",
    405: "not-supported",
    412: "incomplete",
    413: "too-long",
    500: "exception",
    503: "transient",
}


def as_json(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(
        msgspec.json.encode(content), status, {"Cache-Control": "no-store", **(headers or {})}, "application/json"
    )


def operation_outcome(status: int, diagnostics: str, headers: Mapping[str, str] | None = None) -> Response:
    issue = {"severity": "error", "code": _ISSUE_CODES.get(status, "processing"), "diagnostics": diagnostics}
    return as_json({"resourceType": "OperationOutcome", "issue": [issue]}, status, headers)
