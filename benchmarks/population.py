"""`glycue screen` on large exports, beside a bare decode of the same files and beside fhir.resources.

    python -m benchmarks.population TEST_DATA_FOLDER [--records short] [--patients 10000]

The exports are copies of the Synthea patients under new ids, one NDJSON file for each type. A short record keeps its
Conditions, and as many of its other resources, newest first, as come to 22 kB. Rates are by CPU time, summed over all
of a command's processes, and the memory is that of the largest. The largest export takes 50 GB of disk.
"""

import time
from argparse import ArgumentParser
from contextlib import chdir, suppress
from itertools import islice, product
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from fhir.resources.R4B import get_fhir_model_class

from benchmarks.inputs import EXPORTED_ON, RECORDS, FromTestData
from benchmarks.measuring import of_command

PATIENTS = (10_000, 100_000)
PARSED_ONE_IN = 499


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


def print_table(data, records, sizes):
    print("| records | patients | GB | seconds | CPU seconds | MB | of a bare decode's rate | times fhir.resources' |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, patients in product(records, sizes):
        with TemporaryDirectory() as scratch, chdir(scratch):
            folder = data.export(patients, RECORDS[name])
            size, bare = sum(path.stat().st_size for path in folder.iterdir()) / 1e9, decoding(folder)
            seconds, cpu, _, peak = of_command("screen", folder, "--out", "screened", "--as-of", EXPORTED_ON)
            parsed = parsing(folder)
        figures = f"{size:.1f} | {seconds:.1f} | {cpu:.1f} | {peak:.0f} | {bare / cpu:.2f} | {parsed / cpu:.1f}"
        print(f"| {name} | {patients:,} | {figures} |", flush=True)


def main():
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of test data")
    parser.add_argument("--records", nargs="+", choices=RECORDS, default=RECORDS)
    parser.add_argument("--patients", nargs="+", type=int, default=PATIENTS)
    given = parser.parse_args()
    print_table(FromTestData(given.data.resolve()), given.records, given.patients)


if __name__ == "__main__":
    main()
