"""What a hook call with no prefetch costs the EHR, over the Synthea patients.

    python -m benchmarks.fetching DATA

The FHIR server is the tests' stand-in, in this process, with 200 entries a page. Every request counts, reads and later
pages too, and its bytes are those of uncompressed JSON. For the times, each answer is ready and is held for 100 ms.
"""

import asyncio
import gzip
import json
import re
import sys
import time
from collections import Counter
from datetime import date
from pathlib import Path
from statistics import median, quantiles

import httpx

import glycue
from tests.fake_ehr import BASE, cards, listed

DAY, DELAY = date(2021, 4, 1), 0.1


def patients(folder):
    """The resources of each, with the references that a server would give them."""
    for file in sorted(folder.glob("*.json.gz")):
        text = gzip.decompress(file.read_bytes()).decode()
        kinds = {entry["fullUrl"]: entry["resource"]["resourceType"] for entry in json.loads(text)["entry"]}
        text = re.sub(r"urn:uuid:([\w-]+)", lambda urn, kinds=kinds: f"{kinds.get(urn[0])}/{urn[1]}", text)
        yield [entry["resource"] for entry in json.loads(text)["entry"]]


def words(shown):
    return [(card["summary"], card["detail"]) for card in shown]


def main(data):
    answers, requests, sizes, seconds, same = {}, Counter(), Counter(), [], 0

    async def serve(request):
        link = str(request.url).removeprefix(f"{BASE}/")
        if link in answers:
            await asyncio.sleep(DELAY)
        else:
            answers[link], kind = json.dumps(ehr.get(link), separators=(",", ":")).encode(), re.match(r"\w+", link)[0]
            requests[kind] += 1
            sizes[kind] += len(answers[link])
        return httpx.Response(200, content=answers[link])

    ehr = listed(as_of=DAY, page_size=200, transport=httpx.MockTransport(serve))
    for resources in patients(Path(data) / "fhir" / "synthea"):
        ehr.resources, ehr.patient_id = resources, resources[0]["id"]
        request = ehr.request(without=ehr.templates())
        del request["context"]["encounterId"]
        answers.clear()
        whole = {"resourceType": "Bundle", "entry": [{"resource": each} for each in resources]}
        same += words(cards(ehr.post(request))) == words(glycue.assess(whole, as_of=DAY).cards)
        start = time.perf_counter()
        cards(ehr.post(request))
        seconds.append(time.perf_counter() - start)
    count = len(seconds)
    print("| for each patient | requests | kB |\n|---|--:|--:|")
    for kind in sorted(requests):
        print(f"| {kind} | {requests[kind] / count:.2f} | {sizes[kind] / count / 1000:.1f} |")
    print(f"| all | {requests.total() / count:.2f} | {sizes.total() / count / 1000:.1f} |")
    print(f"\n{same} of {count} patients get the cards that `assess` gives for the whole record.")
    p95 = quantiles(seconds, n=20)[-1]
    print(f"With {DELAY * 1000:.0f} ms a request: median {median(seconds) * 1000:.0f} ms, p95 {p95 * 1000:.0f} ms.")


if __name__ == "__main__":
    main(*sys.argv[1:])
