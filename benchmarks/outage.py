"""A minute without PostgreSQL, under load: whether each warning is shown, and afterwards is on record once.

python -m benchmarks.outage POSTGRES_PROGRAMS
"""

import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks import servers
from benchmarks.load import describe, tokens
from tests.records import TODAY
from tests.servers import Postgres, until
from tests.signing import Signer
from tests.store.test_outages import REQUESTS, on_record

CALLS_A_SECOND, CONNECTIONS = 100, 32
BEFORE, DOWN, AFTER = 5, 60, 10
"""Seconds."""


def main(programs):
    with Postgres(Path(programs).resolve()) as postgres:
        url, indicators = postgres.new_database(), list(REQUESTS)
        with servers.glycue(url, TODAY, Signer(), workers=2) as server, ThreadPoolExecutor(CONNECTIONS) as callers:
            signed, start = tokens(server, CALLS_A_SECOND * (BEFORE + DOWN + AFTER)), time.monotonic() + 1

            def call(number):
                indicator, due = indicators[number % len(indicators)], start + number / CALLS_A_SECOND
                time.sleep(max(0, due - time.monotonic()))
                body = REQUESTS[indicator].replace("p1", f"q{number}")
                answer = server.http.post(servers.HOOK, content=body, headers=signed[number])
                uuids = [card["uuid"] for card in answer.json().get("cards", [])]
                said = f"{len(uuids)} cards" if answer.is_success else answer.json()["issue"][0]["diagnostics"]
                return indicator, said, uuids, 1000 * (time.monotonic() - due)

            calls = callers.map(call, range(len(signed)))
            time.sleep(max(0, start + BEFORE - time.monotonic()))
            postgres.stop()
            time.sleep(DOWN)
            postgres.start()
            back = time.monotonic()
            until(lambda: len(on_record(url)) >= CALLS_A_SECOND * (BEFORE + DOWN) / 2)
            print(f"The outage's warnings were recorded within {time.monotonic() - back:.1f} s of its end.")
            calls = list(calls)
            time.sleep(2)
            shown, recorded = {uuid for *_, uuids, _ in calls for uuid in uuids}, on_record(url)
    for (indicator, said), count in Counter(each[:2] for each in calls).items():
        print(f"{indicator or 'no card'} due: {count:,} calls got: {said}")
    print(
        f"Warnings: {describe(np.array([ms for indicator, *_, ms in calls if indicator in {'warning', 'critical'}]))}"
    )
    print(
        f"{len(shown):,} shown, {len(shown - recorded)} not on record, {len(recorded - shown)} on record and not shown"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
