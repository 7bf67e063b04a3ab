"""The service under load, with JWTs and PostgreSQL. The callers and the database run on the same machine.

python -m benchmarks.load POSTGRES_PROGRAMS DATA [MINUTES [CALLS_A_SECOND]]
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import numpy as np

from benchmarks import charts, servers
from benchmarks.measuring import of_request
from tests.servers import Postgres
from tests.signing import Signer

CALLS_A_SECOND, CONNECTIONS = 200, 32
LARGE = 20_000
"""Observations."""


def tokens(server, count):
    """Signed beforehand, since an EHR does that on a machine of its own."""
    return [server.signer.headers(servers.HOOK, exp=int(time.time()) + 3000) for _ in range(count)]


def offer(server, bodies, rate, signed):
    """The ms of each call, or NaN if it got no cards, and how many were refused with a 503.

    A call's time counts from when it was due, so a queue cannot hide.
    """
    ms, refused = np.full(len(signed), np.nan), np.zeros(len(signed), bool)
    waiting, start = enumerate(signed), time.monotonic() + 1

    def caller(_):
        connection = HTTPConnection(server.http.base_url.host, server.http.base_url.port, timeout=30)
        for number, headers in waiting:
            body, due = charts.of_a_new_patient(bodies[number % len(bodies)]), start + number / rate
            time.sleep(max(0, due - time.monotonic()))
            try:
                connection.request("POST", servers.HOOK, body, headers)
                answer = connection.getresponse()
                refused[number] = answer.status == 503
                if answer.read().startswith(b'{"cards":'):
                    ms[number] = 1000 * (time.monotonic() - due)
            except OSError, HTTPException:
                connection.close()

    with ThreadPoolExecutor(CONNECTIONS) as callers:
        list(callers.map(caller, range(CONNECTIONS)))
    return ms, refused.sum()


def describe(ms, refused=None):
    (median, p99, slowest), unanswered = np.nanpercentile(ms, [50, 99, 100]), np.isnan(ms).sum()
    counts = f"{len(ms):,} calls, {unanswered:,} not answered" + ("" if refused is None else f" ({refused:,} refused)")
    return f"{counts}; median {median:.0f} ms, p99 {p99:.0f}, slowest {slowest:.0f}"


def steady(server, bodies, minutes, rate):
    megabytes, before = [], server.cpu_seconds()
    with ThreadPoolExecutor(1) as background:
        calls = background.submit(offer, server, bodies, rate, tokens(server, rate * 60 * minutes))
        for _ in range(minutes):
            time.sleep(60)
            megabytes.append(round(sum(each.memory_info().rss for each in server.processes()) / 1e6))
    ms, refused = calls.result()
    print(f"Two workers, {rate} calls a second: {describe(ms, refused)}")
    print(f"  {1000 * (server.cpu_seconds() - before) / len(ms):.1f} ms of CPU a call; MB each minute: {megabytes}")
    print(f"  p99 each minute: {[round(p99) for p99 in np.nanpercentile(ms.reshape(minutes, -1), 99, axis=1)]}")


def beside_large_charts(server, bodies):
    large, ms = charts.made_up(server.templates(), LARGE), []
    print(f"One worker, 50 calls a second: {describe(*offer(server, bodies, 50, tokens(server, 1500)))}")
    with ThreadPoolExecutor(1) as background:
        calls = background.submit(offer, server, bodies, 50, tokens(server, 1500))
        while not calls.done():
            start = time.monotonic()
            server.cards(large)
            ms.append(1000 * (time.monotonic() - start))
    print(f"  beside one {len(large) / 1e6:.0f} MB chart after another: {describe(*calls.result())}")
    print(f"  those charts: {describe(np.array(ms))}")


def growth(server):
    templates = server.templates()
    for size in (LARGE // 100, LARGE // 10, LARGE):
        body = charts.made_up(templates, size)
        cost = of_request(server.process, partial(server.call, body), 10 * LARGE // size)
        print(f"{size:,} observations: {1000 * cost.cpu:.0f} ms of CPU, {cost.megabytes:.0f} MB at the peak")


def main(programs, data, minutes=10, rate=CALLS_A_SECOND):
    with Postgres(Path(programs).resolve()) as postgres:

        def service(workers):
            return servers.glycue(postgres.new_database(), charts.TODAY, Signer(), workers)

        with service(2) as server:
            bodies = list(charts.synthea(server.templates(), Path(data) / "fhir" / "synthea"))
            steady(server, bodies, int(minutes), int(rate))
        with service(1) as server:
            beside_large_charts(server, bodies)
        with service(1) as server:
            growth(server)


if __name__ == "__main__":
    main(*sys.argv[1:])
