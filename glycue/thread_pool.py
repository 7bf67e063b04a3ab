"""The thread on which large charts are read, beside the event loop, so that they stall no other call."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

LARGE_BYTES = 2**19
# Each further thread would take a share of the interpreter from the small calls.
_THREAD = ThreadPoolExecutor(1, "large-charts")
_under_way: set[asyncio.Future[Any]] = set()


async def without_stalling[T](size: int, work: Callable[[], T]) -> T:
    """Does work on JSON of that size: on the thread if it is large, as small work costs less than handing it over."""
    if size < LARGE_BYTES:
        return work()
    done = asyncio.get_running_loop().run_in_executor(_THREAD, work)
    _under_way.add(done)
    try:
        return await done
    finally:
        _under_way.discard(done)


async def until_idle() -> None:
    """Waits until no call has work for the thread, so that one chart is finished before the next is begun."""
    loop = asyncio.get_running_loop()
    while own := [each for each in tuple(_under_way) if each.get_loop() is loop]:
        await asyncio.wait(own)
