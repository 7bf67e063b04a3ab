"""The thread on which large charts are read, beside the event loop, so that they stall no other call."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

_LARGE_BYTES = 2**19
# Each further thread would take a share of the interpreter from the small calls.
_THREAD = ThreadPoolExecutor(1, "large-charts")


async def without_stalling(size: int, work: Callable[[], T]) -> T:
    """Does work on JSON of that size: on the thread if it is large, as small work costs less than handing it over."""
    return work() if size < _LARGE_BYTES else await asyncio.get_running_loop().run_in_executor(_THREAD, work)
