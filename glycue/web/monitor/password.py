"""The monitor's password, and the limit on guessing it."""

import logging
import time
from base64 import b64decode
from collections import deque

from fastapi import Request
from pydantic import SecretStr

from glycue.web.http import ProblemError, is_the_secret

_SECONDS = 60
_MOST_FROM_ONE_ADDRESS, _MOST_FROM_STRANGERS = 5, 50
"""Wrong passwords within those seconds."""


class PasswordCheck:
    """HTTP Basic for one worker. Addresses are counted apart, so that one who guesses does not shut out the rest."""

    def __init__(self, password: SecretStr | None) -> None:
        self._password = password
        self._wrong: deque[tuple[float, str]] = deque()
        self._known: set[str] = set()

    def admit(self, request: Request) -> None:
        if not self._password:
            advice = (
                "To open it, set monitor_password, or GLYCUE_MONITOR_PASSWORD, to 16 characters or more, and restart."
            )
            raise ProblemError(403, "The monitor is closed", advice)
        if header := request.headers.get("authorization"):
            # Before the password is looked at, or the answer would still tell a right guess.
            self._check_may_try(address := _address(request))
            if is_the_secret(_basic_password(header), self._password):
                self._known.add(address)
                return
            self._wrong.append((time.monotonic(), address))
            logging.getLogger("glycue").warning("wrong password for the monitor")
        challenge = {"WWW-Authenticate": 'Basic realm="Glycue monitor", charset="UTF-8"'}
        raise ProblemError(401, "The monitor needs a password", "Give any user name, and monitor_password.", challenge)

    def _check_may_try(self, address: str) -> None:
        while self._wrong and self._wrong[0][0] < time.monotonic() - _SECONDS:
            self._wrong.popleft()
        # A caller can make addresses up, so those that never gave the password also share a limit.
        if sum(guesser == address for _, guesser in self._wrong) >= _MOST_FROM_ONE_ADDRESS or (
            address not in self._known and len(self._wrong) >= _MOST_FROM_STRANGERS
        ):
            advice = "Wait a minute, and try again."
            raise ProblemError(429, "Too many wrong passwords", advice, {"Retry-After": str(_SECONDS)})


def _address(request: Request) -> str:
    """The peer, and whom it says that it forwards. A proxy puts its own word last."""
    forwarded = ",".join(request.headers.getlist("x-forwarded-for")).rpartition(",")[2].strip()
    return f"{request.client.host if request.client else ''} {forwarded}"


def _basic_password(header: str) -> bytes:
    scheme, _, encoded = header.partition(" ")
    try:
        return b64decode(encoded).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""
