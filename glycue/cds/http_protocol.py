"""Uvicorn's HTTP connection, with what it lacks: limits on callers who stall, and word of those who hang up."""

import asyncio
import socket
import sys
import time
from collections.abc import Callable, MutableMapping
from functools import cache
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

SCOPE_KEY = "glycue.connection"
_PATIENCE = 10
"""Seconds for which a caller may keep Glycue waiting."""
_SLOWEST_BYTES_A_SECOND = 2**13
_MOST_HEAD_BYTES = 2**17
_MOST_FILES = 8192


class HttpConnection(HttpToolsProtocol):
    """One caller's connection. Each of its requests has it in the ASGI scope, under `SCOPE_KEY`."""

    accepted = 0
    """How many this process has accepted."""
    _waited_for: ClassVar[MutableMapping[object, dict[HttpConnection, None]]] = WeakKeyDictionary()
    on_hang_up: Callable[[], object] | None = None

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        # Here, since `connection_made` comes a round of the event loop later.
        HttpConnection.accepted += 1

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # Those whose callers owe a request or the rest of one, the longest silent first.
        self._owing = self._waited_for.setdefault(self.loop, {})
        self._head_bytes: int | None = 0
        self._unsent, self._is_last = 0, False
        self._wait_until(time.monotonic() + _PATIENCE)
        self._timer = self.loop.call_later(_PATIENCE, self._close_if_stalled)
        if len(self.connections) > _most_connections():
            next(iter(self._owing))._close()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._timer.cancel()
        self._owing.pop(self, None)
        if self.on_hang_up:
            self.on_hang_up()

    def data_received(self, data: bytes | memoryview) -> None:
        if self in self._owing:
            # Bytes earn time, so that a slow upload goes on and a trickle does not.
            self._wait_until(min(self._due + len(data) / _SLOWEST_BYTES_A_SECOND, time.monotonic() + _PATIENCE))
        if self._head_bytes is not None:
            if self._head_bytes > _MOST_HEAD_BYTES:
                return self._close()
            self._head_bytes += len(data)
        return super().data_received(data)

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        self.scope[SCOPE_KEY] = self  # type: ignore[literal-required]
        super().on_headers_complete()
        if self.cycle:
            # Closing on a caller who is still sending would reset the connection, and lose an early refusal.
            self._is_last, self.cycle.keep_alive = not self.cycle.keep_alive, True

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._head_bytes = 0
        if self._is_last:
            self.shutdown()
        if self.cycle and not self.cycle.response_complete:
            self._owing.pop(self, None)
            if not self.pipeline:
                # A hang-up is noticed only while reading.
                self.flow.resume_reading()

    def on_response_complete(self) -> None:
        if self.cycle.response_complete or self.cycle.more_body:
            self._wait_until(time.monotonic() + _PATIENCE)
        super().on_response_complete()

    def has_hung_up(self) -> bool:
        """Whether the caller has gone. It asks the socket, since a busy event loop hears of that late."""
        if self.transport.is_closing():
            return True
        own = self.transport.get_extra_info("socket")
        view = socket.SocketType(own.family, socket.SOCK_STREAM, 0, own.fileno())
        try:
            return not view.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        finally:
            view.detach()

    def _wait_until(self, due: float) -> None:
        self._due = due
        self._owing.pop(self, None)
        self._owing[self] = None

    def _close_if_stalled(self) -> None:
        now, unsent = time.monotonic(), self.transport.get_write_buffer_size()
        is_reading_its_answer = unsent != self._unsent
        waits_for_glycue = not unsent and (self not in self._owing or self.flow.read_paused)
        if is_reading_its_answer or waits_for_glycue:
            self._due, self._unsent = now + _PATIENCE, unsent
        if self._due <= now:
            self._close()
        else:
            self._timer = self.loop.call_later(self._due - now, self._close_if_stalled)

    def _close(self) -> None:
        self._owing.pop(self, None)
        self.transport.abort()


@cache
def _most_connections() -> int:
    """Half of the files that the process may open, once it has asked for enough. The rest are for its own calls."""
    if sys.platform == "win32":
        return _MOST_FILES // 2
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
    if 0 <= soft < most:
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
    return most // 2
