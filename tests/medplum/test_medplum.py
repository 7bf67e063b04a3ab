"""Glycue between a FHIR server and a CDS client that other people wrote."""

import json
import subprocess
from pathlib import Path

import glycue
from tests.conftest import need
from tests.servers import free_port, serving
from tests.test_third_party_records import SYNTHEA_DAY, read

HERE = Path(__file__).parent


def test_a_card_an_order_and_then_no_card(data, tool):
    need((HERE.parent / "node_modules").is_dir(), "no Medplum; run make tools")
    records = map(read, sorted((data / "fhir" / "synthea").glob("*.gz")))
    record = next(record for record in records if _is_due(record))
    port = free_port()
    with serving("--as-of", SYNTHEA_DAY, fhir_servers=f"http://127.0.0.1:{port}/fhir", fetch_timeout=30) as server:
        command = [tool("node"), HERE / "clinic.js", str(port), str(server.http.base_url).rstrip("/")]
        done = subprocess.run(command, input=json.dumps(record), capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        assert server.events("sources not read in full") == []
    found = json.loads(done.stdout)
    [expected] = glycue.assess(record, as_of=SYNTHEA_DAY).cards
    # With prefetch alone, Glycue cannot look for a test under a local code, and claims less.
    narrower = expected["detail"].replace("is on record", "was found under the codes searched")
    shown = {how: (card["summary"], card["detail"]) for how, [card] in found["before"].items()}
    assert shown == {
        "prefetched": (expected["summary"], narrower),
        "fetched": (expected["summary"], expected["detail"]),
    }
    # Medplum refuses no joined search. With no card to give, the second call needs no search for visits.
    assert found["readsByGlycue"] == 13 + 12
    assert {name: bool(faults) for name, faults in found["faults"].items()} == {
        "order": False,
        "posted": False,
        "spoilt": True,
    }
    assert found["after"] == {"prefetched": [], "fetched": []}


def _is_due(record):
    found = glycue.assess(record, as_of=SYNTHEA_DAY)
    return found.cards and found.estimate and {"bmi", "sbp", "hdl"} <= found.predictors.keys()
