"""The hook under overload: calls take turns, and are refused or dropped when they cannot be served."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from glycue import thread_pool
from glycue.cds.http_protocol import SCOPE_KEY, HttpConnection
from glycue.cds.observability import Metrics
from glycue.cds.service import HOOK_PATH
from glycue.errors import GlycueError

HUNG_UP = 499
"""The status under which a call is logged if its caller left first, as in nginx."""
BUSY = (503, "Glycue has more calls than it can answer in time. Try again.", {"Retry-After": "1"})

_BURST = 24
"""So many calls may wait however long it takes, unless others have just been refused."""
_LONGEST_WAIT = 0.5
_STRAINED_SECONDS = 1
_BYTES_A_CALL = 2**18
"""A call takes about as long as reading so much more of a chart."""
_MOST_BYTES, _MOST_BYTES_WHEN_STRAINED = 96 * 2**20, 8 * 2**20
_MOST_ACCEPTS_A_TURN = 16


class HungUpError(GlycueError):
    """The caller left before the answer was sent."""


class _Queue:
    """Calls that wait for one thing. After a refusal it is strained, and keeps short by refusing at the door."""

    def __init__(self, until_free: Callable[[], Awaitable[None]]) -> None:
        self._until_free, self._first = until_free, asyncio.Lock()
        self._waiting = 0
        self._strained_until = 0.0
        self.bytes = 0
        """Those of the calls that wait, and of large ones that are still arriving."""

    @property
    def _is_strained(self) -> bool:
        return time.monotonic() < self._strained_until

    def turns_away(self) -> bool:
        """Whether a new call is refused."""
        if is_full := self.bytes > (_MOST_BYTES_WHEN_STRAINED if self._is_strained else _MOST_BYTES):
            self._strain()
        return is_full

    def check_memory(self) -> None:
        if self.bytes > _MOST_BYTES:
            self._refuse()

    async def turn(self, size: int) -> None:
        late = time.monotonic() + _LONGEST_WAIT
        self._waiting += 1
        self.bytes += size + _BYTES_A_CALL
        try:
            async with self._first:
                if time.monotonic() > late and (self._waiting > _BURST or self._is_strained):
                    self._refuse()
                await self._until_free()
        finally:
            self._waiting -= 1
            self.bytes -= size + _BYTES_A_CALL

    def _strain(self) -> None:
        self._strained_until = time.monotonic() + _STRAINED_SECONDS

    def _refuse(self) -> None:
        self._strain()
        raise HTTPException(*BUSY)


async def _until_all_are_accepted() -> None:
    """Lets the event loop take in new calls. It accepts one a round, and the rest would wait unseen in the kernel."""
    for _ in range(_MOST_ACCEPTS_A_TURN):
        before = HttpConnection.accepted
        await asyncio.sleep(0)
        if HttpConnection.accepted == before:
            return


class Queues:
    """A worker's hook calls: small ones wait for the event loop, and large ones for their thread."""

    def __init__(self) -> None:
        self.small, self.large = _Queue(_until_all_are_accepted), _Queue(thread_pool.until_idle)


def _stated_length(scope: Scope) -> int:
    return int(dict(scope["headers"]).get(b"content-length", 0))


class RefusedAtTheDoor:
    """Middleware that refuses a hook call whose queue is full. That must cost little, so it logs once a second."""

    def __init__(self, app: ASGIApp, queues: Queues, busy: Response, metrics: Metrics) -> None:
        self._app, self._queues, self._busy, self._metrics = app, queues, busy, metrics
        self._logged = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") == HOOK_PATH:
            is_large = _stated_length(scope) >= thread_pool.LARGE_BYTES
            if (self._queues.large if is_large else self._queues.small).turns_away():
                self._metrics.requests(HOOK_PATH, self._busy.status_code).inc()
                if (now := time.monotonic()) > self._logged + 1:
                    self._logged = now
                    logging.getLogger("glycue").warning("overloaded")
                return await self._busy(scope, receive, send)
        return await self._app(scope, receive, send)


class Queued:
    """Middleware that has each hook call wait its turn.

    A turn is only leave to start, so a call that awaits its body or a FHIR server keeps no other waiting.
    """

    def __init__(self, app: ASGIApp, queues: Queues, busy: Response) -> None:
        self._app, self._small, self._large, self._busy = app, queues.small, queues.large, busy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != HOOK_PATH:
            return await self._app(scope, receive, send)
        try:
            if (stated := _stated_length(scope)) < thread_pool.LARGE_BYTES:
                await self._small.turn(stated)
        except HTTPException:
            return await self._busy(scope, receive, send)
        size = counted = 0

        async def receive_in_turn() -> Message:
            nonlocal size, counted
            message = await receive()
            size += len(message.get("body", b""))
            if size >= thread_pool.LARGE_BYTES:
                arriving = size if message.get("more_body") else 0
                self._large.bytes += arriving - counted
                counted = arriving
                if arriving:
                    self._large.check_memory()
                else:
                    await self._large.turn(size)
            return message

        try:
            return await self._app(scope, receive_in_turn, send)
        finally:
            self._large.bytes -= counted


class DroppedOnHangUp:
    """Middleware that cancels a hook call whose caller has gone, and raises `HungUpError`.

    So a response's background task runs only if it was sent. Feedback and orders are finished whoever waits.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection: HttpConnection | None = scope.get(SCOPE_KEY)
        if not connection or scope["path"] != HOOK_PATH or not (task := asyncio.current_task()):
            return await self._app(scope, receive, send)

        async def send_if_awaited(message: Message) -> None:
            if message.get("status") == 200 and connection.has_hung_up():
                connection.transport.abort()
                await asyncio.Event().wait()  # Until that cancels the call.
            await send(message)
            if message["type"] == "http.response.body":
                connection.on_hang_up = None

        if connection.cycle.disconnected:
            raise HungUpError
        connection.on_hang_up = task.cancel
        try:
            return await self._app(scope, receive, send_if_awaited)
        except asyncio.CancelledError:
            if not connection.transport.is_closing():
                raise
            task.uncancel()
            raise HungUpError from None
        finally:
            if connection.on_hang_up == task.cancel:
                connection.on_hang_up = None
