"""Server CPU for one patient-view call, by the size of the chart.

    python benchmarks/hook.py

It starts `glycue serve` as a process of its own and reads that process's CPU time. Beside it runs the floor: a
FastAPI route that only checks that the same body is JSON. Every observation is one that Glycue has to check,
convert and date, and every call ends in a card from routine-ehr.
"""

import json
import os
import platform
import random
import socket
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch
from uuid import UUID

import httpx
import msgspec
import psutil
from fastapi import FastAPI, Request

SIZES = {20: 1500, 200: 800, 2000: 150}
"""Observations in a chart, and the calls in one round."""
ROUNDS = 5
TODAY = date(2026, 6, 1)
ANALYTES = [
    ("glucose", "2345-7", "mg/dL", 100, 120),
    ("chemistry", "2160-0", "mg/dL", 0.7, 1.1),
    ("chemistry", "2093-3", "mg/dL", 190, 240),
    ("chemistry", "2085-9", "mg/dL", 35, 55),
    ("bodySize", "39156-5", "kg/m2", 30, 34),
    ("bodySize", "29463-7", "kg", 85, 95),
    ("bloodCount", "718-7", "g/dL", 13, 15),
    ("chemistry", "1742-6", "U/L", 15, 45),
    ("socialHistory", "72166-2", None, 0, 0),
    ("chemistry", "2571-8", "mg/dL", 90, 220),
]

floor = FastAPI()


@floor.post("/cds-services/diabetes-screening")
async def parse_only(request: Request):
    msgspec.json.decode(await request.body(), type=dict[str, msgspec.Raw])
    return {"cards": []}


def concept(system, code, display):
    return {"coding": [{"system": system, "code": code, "display": display}], "text": display}


def observation(number, rng):
    """About 1 kB, like one from an EHR."""
    key, code, unit, low, high = ANALYTES[number % len(ANALYTES)]
    drawn = f"{TODAY - timedelta(days=20 + 25 * (number // len(ANALYTES)))}T09:30:00-05:00"
    resource_id, encounter = (UUID(int=rng.getrandbits(128)) for _ in range(2))
    quantity = {"value": round(rng.uniform(low, high), 1), "unit": unit, "system": "http://unitsofmeasure.org"}
    never_smoked = concept("http://snomed.info/sct", "266919005", "Never smoked tobacco")
    resource = {
        "resourceType": "Observation",
        "id": str(resource_id),
        "meta": {"versionId": "1", "lastUpdated": drawn},
        "status": "final",
        "category": [concept("http://terminology.hl7.org/CodeSystem/observation-category", "laboratory", "Lab")],
        "code": concept("http://loinc.org", code, "An analyte [Mass/volume] in Serum or Plasma"),
        "subject": {"reference": "Patient/p1"},
        "encounter": {"reference": f"Encounter/{encounter}"},
        "effectiveDateTime": drawn,
        "issued": drawn,
        "referenceRange": [{"low": {"value": low}, "high": {"value": high}}],
        **({"valueQuantity": quantity | {"code": unit}} if unit else {"valueCodeableConcept": never_smoked}),
    }
    url = f"https://ehr.example.org/fhir/Observation/{resource_id}"
    return key, {"fullUrl": url, "resource": resource, "search": {"mode": "match"}}


def request_body(keys, size):
    rng = random.Random(size)
    prefetch = {key: {"resourceType": "Bundle", "type": "searchset", "entry": []} for key in keys}
    for number in range(size):
        key, entry = observation(number, rng)
        prefetch[key]["entry"].append(entry)
    race = {
        "url": "http://hl7.org/fhir/us/core/StructureDefinition/us-core-race",
        "extension": [{"url": "ombCategory", "valueCoding": {"code": "2106-3"}}],
    }
    patient = {"resourceType": "Patient", "id": "p1", "gender": "male", "birthDate": "1962-03-04", "extension": [race]}
    prefetch |= {"patient": patient, "encounter": None}
    context = {"userId": "Practitioner/1", "patientId": "p1"}
    return json.dumps({"hook": "patient-view", "hookInstance": "1", "context": context, "prefetch": prefetch}).encode()


@contextmanager
def running(*command):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        subprocess.Popen([sys.executable, "-m", *command, "--port", str(port)], **quiet) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client,
    ):
        try:
            for _ in range(200):
                with suppress(httpx.TransportError):
                    client.get("/healthz")
                    break
                time.sleep(0.1)
            yield psutil.Process(process.pid), client
        finally:
            process.terminate()


def call(client, body):
    return client.post("/cds-services/diabetes-screening", content=body).raise_for_status()


def cpu_ms(server, body, calls):
    process, client = server
    before = sum(process.cpu_times()[:2])
    for _ in range(calls):
        call(client, body)
    return (sum(process.cpu_times()[:2]) - before) / calls * 1000


def main():
    with (
        TemporaryDirectory() as folder,
        patch.dict(os.environ, GLYCUE_DATABASE_URL=f"sqlite:///{folder}/store.sqlite3"),
        running("glycue", "serve", "--as-of", str(TODAY)) as glycue,
        running("uvicorn", "hook:floor", "--app-dir", str(Path(__file__).parent)) as bare,
    ):
        keys = glycue[1].get("/cds-services").json()["services"][0]["prefetch"]
        print(f"Python {platform.python_version()} on {platform.machine()}; median of {ROUNDS} rounds, in ms\n")
        print("| observations | body | Glycue | floor |\n|--:|--:|--:|--:|")
        for size, calls in SIZES.items():
            body = request_body(keys, size)
            [card] = call(glycue[1], body).json()["cards"]
            assert "routine-ehr" in card["detail"]
            rounds = [[cpu_ms(server, body, calls) for server in (glycue, bare)] for _ in range(ROUNDS)]
            ours, least = map(statistics.median, zip(*rounds, strict=True))
            print(f"| {size:,} | {len(body) / 1000:,.0f} kB | {ours:.2f} | {least:.2f} |")


if __name__ == "__main__":
    main()
