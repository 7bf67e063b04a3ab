"""Times every interface but the hook, on a small and a large input.

    python -m benchmarks.interfaces TEST_DATA_FOLDER

A command is timed from its start to its end, a page for one request to a warm service, and a Python call for one call
after the first. CPU and peak memory are summed over Glycue's processes.
"""

from argparse import ArgumentParser
from contextlib import chdir
from functools import partial
from math import floor, log10
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from benchmarks import calls, inputs, pages, rms
from benchmarks.measuring import of_command
from tests.records import TODAY

MODEL = ("--model", "wells-refit")
COHORT = 22_000


def interfaces(data):
    """Each with what its input counts, the sizes, and how to measure one size."""

    def score(kind, rows):
        return of_command("score", data.table(rows, kind), *MODEL, "--out", f"scored.{kind}")

    def screen(make, patients):
        return of_command("screen", make(patients), "--out", "screened", "--as-of", inputs.EXPORTED_ON)

    def map_codes(make, patients):
        return of_command("map", make(patients, local_codes=True), "--out", f"codes-{uuid4()}.toml")

    def validate(rows):
        return of_command("validate", data.table(rows, "parquet"), *MODEL, "--model", "uspstf", "--out", "report.html")

    def recalibrate(rows):
        return of_command("recalibrate", data.table(rows, "parquet"), *MODEL, "--out", "local.json")

    def fit(method, rows):
        return of_command("fit", method, data.cohort(rows), "--out", "fit.json", "--repeats", 100)

    def call(prepare, make_input):
        return lambda size: calls.cost_of(prepare, make_input(size))

    charts, tables, people = (20, 2000), (1000, 1_000_000), (100, 20_000)
    return [
        ("`glycue --help`", "", (None,), lambda _: of_command("--help")),
        ("`assess`", "observations", charts, lambda size: of_command("assess", inputs.chart(size), "--as-of", TODAY)),
        ("`score`, CSV", "rows", tables, partial(score, "csv")),
        ("`score`, Parquet", "rows", tables, partial(score, "parquet")),
        ("`score`, xlsx", "rows", (1000, 50_000), partial(score, "xlsx")),
        ("`screen`, FHIR", "patients", people, partial(screen, data.export)),
        ("`screen`, Parquet tables", "patients", people, partial(screen, data.long_tables)),
        ("`screen`, CSV tables", "patients", people, partial(screen, partial(data.long_tables, kind="csv"))),
        ("`map`, FHIR", "patients", people, partial(map_codes, data.export)),
        ("`map`, Parquet tables", "patients", people, partial(map_codes, data.long_tables)),
        ("`validate`, two models", "rows", (5000, 1_000_000), validate),
        ("`recalibrate`", "rows", (5000, 1_000_000), recalibrate),
        ("`fit stepdown`, 100 repeats", "rows", (2200, COHORT), partial(fit, "stepdown")),
        ("`fit lasso`, 100 repeats", "rows", (2200, COHORT), partial(fit, "lasso")),
        ("the SMART app", "observations", charts, partial(pages.app, "")),
        ("its page for the patient", "observations", charts, partial(pages.app, "/handout")),
        ("the calculator's form", "person", (1,), lambda _: pages.form()),
        ("its upload, CSV", "rows", (200, 20_000), lambda rows: pages.upload(data.table(rows, "csv"))),
        ("the monitor", "assessments", (1000, 100_000), pages.monitor),
        ("`glycue.assess`", "observations", charts, call(calls.assess, inputs.chart)),
        ("`glycue.score`, a DataFrame", "rows", tables, call(calls.score, partial(data.table, kind="parquet"))),
        ("`load_model().predict`", "person", (1,), call(calls.predict, lambda _: "routine-ehr")),
    ]


def print_table(chosen):
    print("| interface | input | seconds | CPU seconds | peak MB |\n|---|---|--:|--:|--:|")
    for name, counted, sizes, measure in chosen:
        for size in sizes:
            try:
                cost = measure(size)
                figures = f"{_rounded(cost.seconds)} | {_rounded(cost.cpu)} | {cost.megabytes:,.0f}"
            except inputs.NoTestDataError as error:
                figures = f"skipped: {error} | |"
            print(f"| {name} | {f'{size:,} {counted}' if size else ''} | {figures} |", flush=True)


def _rounded(seconds):
    """To two digits or more."""
    return f"{seconds:.{max(1, 1 - floor(log10(seconds or 1)))}f}"


def main():
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of test data")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", default="", metavar="TEXT", help="the interfaces with this in their name")
    choice.add_argument("--rms", action="store_true", help="only `fit stepdown`, beside R's rms")
    choice.add_argument("--store", metavar="URL", help="only the monitor, after putting several GB in this empty store")
    given = parser.parse_args()
    data = inputs.FromTestData(given.data.resolve())
    with TemporaryDirectory() as scratch, chdir(scratch):
        if given.rms:
            rms.compare(data.cohort(COHORT))
        elif given.store:
            print_table([("the monitor", "assessments", (1_000_000,), partial(pages.monitor, empty_store=given.store))])
        else:
            print_table(each for each in interfaces(data) if given.only in each[0])


if __name__ == "__main__":
    main()
