"""Requests to a Bulk FHIR server as a SMART backend service, and what its answers mean."""

import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from threading import Lock
from typing import Any

import httpx

from glycue.ehr.addresses import secure
from glycue.ehr.client import check_encoding, json_of
from glycue.ehr.private_keys import PrivateKey, client_assertion
from glycue.errors import ExportError

MOST_TRIES = 10
SMART_CONFIGURATION = ".well-known/smart-configuration"
_RENEWED_BEFORE = 30

Say = Callable[[str], None]
_LONGEST_BACKOFF, _LONGEST_WAIT = 60, 7 * 24 * 3600
_MOST_SAID = 300
_PASSING_ISSUES = {"transient", "throttled", "timeout", "lock-error"}


class GaveUpError(ExportError):
    answer: httpx.Response | None = None
    """The last answer, if the server gave one."""


@dataclass(frozen=True)
class Credentials:
    client_id: str
    key: PrivateKey
    kid: str
    scope: str | None = None
    """Default: to read each type that is asked for."""
    token_url: str | None = None
    """Default: the one in the server's SMART configuration."""


class BulkSession:
    def __init__(self, base: str, credentials: Credentials | None, say: Say) -> None:
        self.say, self._base, self._credentials = say, base, credentials
        self.types: Collection[str] = ()
        """Those that a token is asked for, unless the credentials have a scope."""
        self._token, self._renew_at, self._renewing = "", 0.0, Lock()
        # httpx drops the token on a redirect to another origin. A proxy sees nothing of an https request.
        self._http = httpx.Client(
            follow_redirects=True,
            timeout=120,
            trust_env=base.startswith("https"),
            event_hooks={"request": [_check_address]},
        )

    def close(self) -> None:
        self._http.close()

    def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        *,
        with_token: bool = True,
        form: Callable[[], dict[str, str]] | None = None,
        save_to: Path | None = None,
        tries: int = MOST_TRIES,
    ) -> httpx.Response:
        """Sends a request, and gets over what is temporary: a lost connection, a 429, a 5xx or an expired token."""
        renewed = False
        for attempt in range(tries):
            authorization = self._authorization() if with_token else {}
            try:
                with self._http.stream(
                    method, url, headers={**headers, **authorization}, data=form and form()
                ) as answer:
                    _receive(answer, save_to)
            except httpx.TransportError as error:
                last, trouble, wait = None, f"could not be reached ({type(error).__name__})", backoff(attempt)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                raise ExportError(f"A request to the server failed ({type(error).__name__}).") from None
            else:
                if answer.status_code == httpx.codes.UNAUTHORIZED and authorization and not renewed:
                    self._discard(authorization)
                    renewed = True
                    continue
                if not is_temporary(answer):
                    return answer
                last, trouble, wait = answer, f"answered {_in_words(answer)}", retry_after(answer, backoff(attempt))
            if attempt + 1 == tries:
                gave_up = GaveUpError(f"The server {trouble}, {tries} times over. Run the same command to go on.")
                gave_up.answer = last
                raise gave_up
            self.wait(wait, f"The server {trouble}")
        return answer

    def wait(self, seconds: float, why: str) -> None:
        hours, rest = divmod(round(seconds), 3600)
        self.say(f"{why}. Waiting {f'{hours} h {rest // 60} min' if hours else f'{rest} s'}.")
        time.sleep(seconds)

    def _authorization(self) -> dict[str, str]:
        if not self._credentials:
            return {}
        with self._renewing:
            if time.time() >= self._renew_at:
                self._renew(self._credentials)
            return {"Authorization": f"Bearer {self._token}"}

    def _discard(self, authorization: Mapping[str, str]) -> None:
        """Drops the token, unless another download has replaced it already: a new token can revoke the last."""
        with self._renewing:
            if authorization["Authorization"] == f"Bearer {self._token}":
                self._renew_at = 0

    def _renew(self, credentials: Credentials) -> None:
        as_json, configuration = {"Accept": "application/json"}, f"{self._base}/{SMART_CONFIGURATION}"
        url = credentials.token_url or json_of(self.request("GET", configuration, as_json, with_token=False)).get(
            "token_endpoint"
        )
        if not isinstance(url, str):
            raise ExportError("The server's SMART configuration names no token endpoint. Give it with --token-url.")
        scope = credentials.scope or " ".join(f"system/{kind}.read" for kind in sorted(self.types))

        def form() -> dict[str, str]:
            """A new token request, since an assertion is good for one try."""
            proof = client_assertion(credentials.client_id, credentials.key, credentials.kid, url)
            return {"grant_type": "client_credentials", "scope": scope, **proof}

        granted = json_of(answer := self.request("POST", url, as_json, with_token=False, form=form))
        token, lasts = granted.get("access_token"), str(granted.get("expires_in"))
        if not (answer.is_success and isinstance(token, str) and token.isascii() and token.isprintable()):
            remedy = f" It was asked for {scope}. Give the scopes that this client is registered for with --scope."
            raise ExportError(refusal("to give a token", answer) + remedy * (granted.get("error") == "invalid_scope"))
        self._token, self._renew_at = token, time.time() + (int(lasts) if lasts.isdecimal() else 300) - _RENEWED_BEFORE


def _check_address(request: httpx.Request) -> None:
    try:
        secure(f"{request.url.scheme}://{request.url.netloc.decode()}")
    except ValueError:
        raise ExportError(
            f"An address on {request.url.host} is not https, which tokens and patient data need."
        ) from None


def _receive(answer: httpx.Response, save_to: Path | None) -> None:
    check_encoding(answer)
    if not (save_to and answer.status_code == httpx.codes.OK):
        answer.read()
        return
    with save_to.open("wb") as file:
        file.writelines(answer.iter_bytes())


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
    """The seconds to wait, from a Retry-After of seconds or of a date."""
    text, seconds = answer.headers.get("retry-after", "").strip(), otherwise
    with suppress(ValueError, TypeError, OverflowError):
        if text.isdecimal():
            seconds = int(text)
        else:
            moment = parsedate_to_datetime(text)
            seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return min(max(seconds, 1), _LONGEST_WAIT)


def _issues(answer: httpx.Response, *fields: str) -> set[str]:
    issues = json_of(answer).get("issue")
    listed: Collection[Any] = issues if isinstance(issues, list) else ()
    return {str(issue[name]) for issue in listed if isinstance(issue, dict) for name in fields if name in issue}


def refusal(what: str, answer: httpx.Response) -> str:
    return f"The server refused {what}: {_in_words(answer)}."


def _in_words(answer: httpx.Response) -> str:
    said = _issues(answer, "diagnostics", "details") | {
        str(json_of(answer).get(name, "")) for name in ("error", "error_description")
    }
    words = "".join(filter(str.isprintable, " ".join(sorted(said)).strip()))
    first = (answer.history or [answer])[0].request
    if token := first.headers.get("authorization", "").removeprefix("Bearer "):
        words = words.replace(token, "[token]")
    words = words[:_MOST_SAID]
    return f"{answer.status_code} ({words})" if words else str(answer.status_code)
