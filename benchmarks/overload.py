"""The hook at three times its capacity, and just after: python -m benchmarks.overload"""

import asyncio
import os
import tempfile
import time
from collections import Counter
from typing import NamedTuple

import uvloop

from benchmarks import charts, servers

OBSERVATIONS = (20, 200, 3200)
CAPACITY_SECONDS, OVERLOAD_SECONDS, AFTER_SECONDS = 4, 10, 6
_BUSY_CALLERS = 4
_PATIENCE = 5


class Call(NamedTuple):
    due: float
    ended: float
    status: int
    """0 if there was no answer."""


class Callers:
    """As light as can be, since they share the cores: bare sockets, and a new one whenever all are in use."""

    def __init__(self, server, body):
        self._address, self._idle, self._count = ("127.0.0.1", server.http.base_url.port), [], 0
        # Only the patient's id differs between calls, so the chart names no subject and is sent with no copying.
        start, _, rest = body.partition(b"0" * 36)
        rest = rest.replace(b'"subject": {"reference": "Patient/%s"}, ' % (b"0" * 36), b"")
        self._chart, _, self._end = rest.partition(b"0" * 36)
        length = len(start) + len(self._chart) + len(self._end) + 72
        self._start = f"POST {servers.HOOK} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {length}\r\n\r\n".encode()
        self._start += start

    async def call(self, due):
        self._count += 1
        patient = b"%036d" % self._count
        try:
            async with asyncio.timeout(_PATIENCE):
                while self._idle and self._idle[-1][0].at_eof():
                    self._idle.pop()[1].close()
                reader, writer = self._idle.pop() if self._idle else await asyncio.open_connection(*self._address)
                writer.writelines([self._start, patient, self._chart, patient, self._end])
                head = await reader.readuntil(b"\r\n\r\n")
                await reader.readexactly(int(head.partition(b"content-length: ")[2].split()[0]))
                ended = time.monotonic()
                await writer.drain()
                self._idle.append((reader, writer))
                return Call(due, ended, int(head[9:12]))
        except OSError, EOFError:
            return Call(due, time.monotonic(), 0)

    async def capacity(self):
        """Calls answered in a second, when a few callers each call again at once."""
        start, answered = time.monotonic(), Counter()

        async def keep_calling():
            while time.monotonic() < start + CAPACITY_SECONDS:
                status = (await self.call(0)).status
                answered[status] += 1

        await asyncio.gather(*(keep_calling() for _ in range(_BUSY_CALLERS)))
        assert set(answered) == {200}, answered
        return answered[200] / (time.monotonic() - start)

    async def at(self, rate, seconds, start):
        """Starts calls on a fixed schedule, whatever becomes of the earlier ones."""
        calls = []
        for number in range(int(rate * seconds)):
            if (early := (due := start + number / rate) - time.monotonic()) > 0:
                await asyncio.sleep(early)
            calls.append(asyncio.create_task(self.call(min(due, time.monotonic()))))
        return calls


async def measure(server, observations):
    body = charts.made_up(server.templates(), observations)
    callers, megabytes = Callers(server, body), []
    await callers.call(0)
    cpu = [server.cpu_seconds()]
    capacity = await callers.capacity()
    cpu.append(server.cpu_seconds())

    async def watch_memory():
        for _ in range(OVERLOAD_SECONDS * 10):
            megabytes.append(server.process.memory_info().rss / 1e6)
            await asyncio.sleep(0.1)

    watching, start = asyncio.create_task(watch_memory()), time.monotonic()
    during = await callers.at(3 * capacity, OVERLOAD_SECONDS, start)
    cpu.append(server.cpu_seconds())
    after = await callers.at(capacity / 2, AFTER_SECONDS, end := start + OVERLOAD_SECONDS)
    during, after, _ = await asyncio.gather(*during), await asyncio.gather(*after), await watching
    completed = sum(call.status == 200 and call.ended <= end for call in during) / OVERLOAD_SECONDS
    abnormal = [call.due - end for call in after if call.status != 200 or call.ended - call.due > 0.25]
    half = len(megabytes) // 2
    return (
        f"{len(body) / 1000:,.0f}",
        f"{capacity:.0f}",
        f"{completed / capacity:.0%}",
        f"{completed * OVERLOAD_SECONDS / (cpu[2] - cpu[1]) / (capacity * CAPACITY_SECONDS / (cpu[1] - cpu[0])):.0%}",
        f"{sum(call.status == 503 for call in during):,}",
        f"{sum(call.status not in (200, 503) for call in during):,}",
        f"{max(call.ended - call.due for call in during):.2f}",
        f"{megabytes[0]:.0f}, {max(megabytes[:half]):.0f}, {max(megabytes[half:]):.0f}",
        f"{max([0, *abnormal]):.1f}",
        f"{os.getloadavg()[0]:.1f}",
    )


def main():
    print(
        "| kB | capacity a second | completed | for its CPU | refused | lost | slowest s | MB | normal after s | load |"
    )
    print("|--:" * 10 + "|")
    for observations in OBSERVATIONS:
        with (
            tempfile.TemporaryDirectory() as folder,
            servers.glycue(f"sqlite:///{folder}/store.sqlite3", charts.TODAY) as server,
        ):
            print("|", " | ".join(uvloop.run(measure(server, observations))), "|", flush=True)


if __name__ == "__main__":
    main()
