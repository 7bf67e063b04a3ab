"""Requests to a Bulk FHIR server: authorised as a SMART backend service, and patient with what is temporary."""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

import httpx

from glycue.ehr.addresses import secure
from glycue.ehr.bulk_answers import backoff, in_words, is_temporary, json_of, refusal, retry_after
from glycue.ehr.client import check_encoding
from glycue.ehr.private_keys import PrivateKey, client_assertion
from glycue.errors import ExportError

MOST_TRIES = 10
SMART_CONFIGURATION = ".well-known/smart-configuration"
_RENEWED_BEFORE = 30

Say = Callable[[str], None]


class GaveUpError(ExportError):
    answer: httpx.Response | None = None
    """The last, if the server gave one."""


@dataclass(frozen=True)
class Credentials:
    client_id: str
    key: PrivateKey
    kid: str
    scope: str | None = None
    """Default: to read each type that is asked for."""
    token_url: str | None = None
    """Default: the one in the server's SMART configuration."""


class Session:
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
        """It gets over what is temporary: a lost connection, a 429, a 5xx, a token that has expired."""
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
                last, trouble, wait = answer, f"answered {in_words(answer)}", retry_after(answer, backoff(attempt))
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
        """Unless another download has replaced it already: a new token can revoke the last."""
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
            """An assertion is good for one try."""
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
