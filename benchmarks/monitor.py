"""The monitor on a store of a million assessments, and the hook's own writes meanwhile.

python -m benchmarks.monitor DATABASE_URL    # of an empty store; it takes several GB
"""

import asyncio
import random
import resource
import sys
import time

import httpx

from tests.fake_ehr import HOOK_PATH, FakeEhr
from tests.records import full_panel
from tests.web.monitoring import PASSWORD, fill, people

PATIENTS, CALLS_EACH, AT_ONCE = 200_000, 5, 1000
EXPLANATION = "x" * 2000


def patient(number, draw):
    """One call in five has an outcome, which is many more than at any site."""
    arm, flagged = draw.choice([("live", "shown")] * 4 + [("silent", "silent-mode"), ("population", "listed")])
    who = {"patient": f"{draw.getrandbits(64):x}-{number}", "age": draw.randint(18, 80), "risk": draw.random()}
    who |= {"sex": draw.choice(["male", "female"]), "race": draw.choice(["asian", "black", "hispanic", "white"])}
    who |= {"ehr": "https://ehr.example.org/fhir/r4", "arm": arm, "explanation": EXPLANATION}
    for call in range(CALLS_EACH):
        cases = None if call else int(draw.random() < who["risk"])
        yield from people(1, cases, draw.randrange(700), display=draw.choice([flagged, "no-card"]), **who)


async def timed(request):
    start = time.perf_counter()
    (await request).raise_for_status()
    return time.perf_counter() - start


async def measure(ehr, call):
    async with httpx.AsyncClient(transport=httpx.ASGITransport(ehr.app), base_url="http://127.0.0.1") as http:
        await http.post(HOOK_PATH, json=call)
        for _ in range(3):
            page, calls = asyncio.create_task(timed(http.get("/monitor", auth=("", PASSWORD)))), []
            while not page.done():
                calls.append(await timed(http.post(HOOK_PATH, json=call)))
                await asyncio.sleep(0.02)
            print(f"page {page.result():.2f} s; slowest of {len(calls)} calls meanwhile {1000 * max(calls):.0f} ms")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")


def main(url):
    draw = random.Random(0)
    for first in range(0, PATIENTS, AT_ONCE):
        fill(url, *(patient(number, draw) for number in range(first, first + AT_ONCE)))
    ehr = FakeEhr(*full_panel(), database_url=url, monitor_password=PASSWORD)
    asyncio.run(measure(ehr, ehr.request()))


if __name__ == "__main__":
    main(sys.argv[1])
