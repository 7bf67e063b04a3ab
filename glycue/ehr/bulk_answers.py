"""What a Bulk FHIR server's answer means: whether to try again, when, and what to tell the user."""

from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

_LONGEST_BACKOFF, _LONGEST_WAIT = 60, 7 * 24 * 3600
_MOST_SAID = 300
_PASSING_ISSUES = {"transient", "throttled", "timeout", "lock-error"}


def is_temporary(answer: httpx.Response) -> bool:
    if answer.status_code in {408, 429} or (
        answer.is_server_error and answer.status_code != httpx.codes.NOT_IMPLEMENTED
    ):
        return True
    return answer.is_error and bool(_issues(answer, "code") & _PASSING_ISSUES)


def is_gone(answer: httpx.Response) -> bool:
    return answer.status_code in {404, 410}


def says_export_failed(answer: httpx.Response) -> bool:
    """Whether a poll was answered with the FHIR server's own verdict, and not by a proxy or about our rights."""
    codes = _issues(answer, "code")
    is_final = answer.status_code == httpx.codes.INTERNAL_SERVER_ERROR or not is_temporary(answer)
    return is_final and answer.status_code not in {401, 403} and bool(codes) and not codes & _PASSING_ISSUES


def backoff(attempt: int) -> float:
    return float(min(2 ** min(attempt, 10), _LONGEST_BACKOFF))


def retry_after(answer: httpx.Response, otherwise: float) -> float:
    """It is seconds, or a date."""
    text, seconds = answer.headers.get("retry-after", "").strip(), otherwise
    with suppress(ValueError, TypeError, OverflowError):
        if text.isdecimal():
            seconds = int(text)
        else:
            moment = parsedate_to_datetime(text)
            seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return min(max(seconds, 1), _LONGEST_WAIT)


def json_of(answer: httpx.Response) -> dict[str, Any]:
    """Empty if it is no JSON object, as error pages often are not."""
    with suppress(ValueError, RecursionError, httpx.ResponseNotRead):
        if isinstance(found := answer.json(), dict):
            return found
    return {}


def _issues(answer: httpx.Response, *fields: str) -> set[str]:
    issues = json_of(answer).get("issue")
    listed: Collection[Any] = issues if isinstance(issues, list) else ()
    return {str(issue[name]) for issue in listed if isinstance(issue, dict) for name in fields if name in issue}


def refusal(what: str, answer: httpx.Response) -> str:
    return f"The server refused {what}: {in_words(answer)}."


def in_words(answer: httpx.Response) -> str:
    said = _issues(answer, "diagnostics", "details") | {
        str(json_of(answer).get(name, "")) for name in ("error", "error_description")
    }
    words = "".join(filter(str.isprintable, " ".join(sorted(said)).strip()))
    first = (answer.history or [answer])[0].request
    if token := first.headers.get("authorization", "").removeprefix("Bearer "):
        words = words.replace(token, "[token]")
    words = words[:_MOST_SAID]
    return f"{answer.status_code} ({words})" if words else str(answer.status_code)
