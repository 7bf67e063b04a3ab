"""`glycue screen` on large exports, beside a bare decode of the same files and beside fhir.resources.

    python benchmarks/population.py SYNTHEA_FOLDER

The exports are copies of the Synthea patients under new ids, one NDJSON file for each type. A short record keeps its
Conditions, and as many of its other resources, newest first, as come to 22 kB. Rates are by CPU time, summed over all
of a command's processes. It needs 50 GB in the temporary folder.
"""

import gzip
import json
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from itertools import islice
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from tempfile import TemporaryDirectory

import msgspec
import psutil
from fhir.resources.R4B import get_fhir_model_class

SHORT = 22_000
EXPORTS = [(name, most, n) for name, most in (("short", SHORT), ("whole", sys.maxsize)) for n in (10_000, 100_000)]
PARSED_ONE_IN = 499
OWN_ID = b"<the patient>"
DATES = ("effectiveDateTime", "authoredOn", "performedPeriod", "period", "occurrenceDateTime", "created", "date")


def date_of(resource):
    found = next((resource[name] for name in DATES if name in resource), "")
    return found["start"] if isinstance(found, dict) else found


def template(path, most_bytes):
    """One patient's lines, by type."""
    resources = [entry["resource"] for entry in json.loads(gzip.decompress(path.read_bytes()))["entry"]]
    own, lines, size = resources[0]["id"].encode(), defaultdict(bytes), 0
    resources.sort(key=lambda each: (each["resourceType"] in {"Patient", "Condition"}, date_of(each)), reverse=True)
    for resource in resources:
        if size > most_bytes and resource["resourceType"] != "Condition":
            break
        line = msgspec.json.encode(resource).replace(b"urn:uuid:" + own, b"Patient/" + own) + b"\n"
        lines[resource["resourceType"]] += line.replace(own, OWN_ID)
        size += len(line)
    return lines


def write_export(folder, templates, patients):
    for kind in {kind for each in templates for kind in each}:
        with (folder / f"{kind}.ndjson").open("wb") as file:
            for number in range(patients):
                file.write(templates[number % len(templates)][kind].replace(OWN_ID, b"%036d" % number))


def decoding(folder):
    started, decode = time.process_time(), msgspec.json.Decoder().decode
    for path in folder.iterdir():
        with path.open("rb", buffering=2**20) as file:
            for line in file:
                decode(line)
    return time.process_time() - started


def parsing(folder):
    """Scaled from a sample of the lines, without the time to read them."""
    seconds = 0
    for path in folder.iterdir():
        with path.open("rb", buffering=2**20) as file:
            lines = list(islice(file, 0, None, PARSED_ONE_IN))
        parse = get_fhir_model_class(path.stem).model_validate_json
        for timed in (lines[:1], lines):
            started = time.process_time()
            for line in timed:
                with suppress(ValueError):
                    parse(line)
        seconds += (time.process_time() - started) * PARSED_ONE_IN
    return seconds


def screening(folder, out):
    """Seconds, CPU seconds, and the MB of its largest process."""
    command = [sys.executable, "-m", "glycue", "screen", folder, "--out", out, "--as-of", "2021-04-01"]
    started, before, peak = time.perf_counter(), sum(getrusage(RUSAGE_CHILDREN)[:2]), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, *(each.memory_info().rss for each in (process, *process.children())))
            time.sleep(0.05)
    if process.returncode:
        sys.exit("glycue screen failed")
    return time.perf_counter() - started, sum(getrusage(RUSAGE_CHILDREN)[:2]) - before, peak / 1e6


def main(synthea):
    print("| records | patients | GB | seconds | CPU seconds | MB | of a bare decode's rate | times fhir.resources' |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, most_bytes, patients in EXPORTS:
        with TemporaryDirectory() as export, TemporaryDirectory() as out:
            folder = Path(export)
            write_export(folder, [template(path, most_bytes) for path in sorted(synthea.glob("*.gz"))], patients)
            size = sum(path.stat().st_size for path in folder.iterdir()) / 1e9
            bare, (seconds, cpu, peak), parsed = decoding(folder), screening(folder, out), parsing(folder)
        figures = f"{size:.1f} | {seconds:.1f} | {cpu:.1f} | {peak:.0f} | {bare / cpu:.2f} | {parsed / cpu:.1f}"
        print(f"| {name} | {patients:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
