"""Times the commands on tables as users run them, and the bootstrap beside R's rms where that is installed.

Usage: python benchmarks/workbench.py NHANES_FOLDER
"""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from glycue.workbench.data.cohorts import screening_cohort
from glycue.workbench.data.nhanes import load_nhanes

CYCLES = ("2007-2008", "2009-2010", "2011-2012", "2013-2014", "2015-2016", "2017-2020")
CANDIDATES = [
    *("age", "sex", "race", "bmi", "waist", "sbp", "dbp", "glucose", "total_cholesterol", "hdl", "triglycerides"),
    *("creatinine", "smoking", "sleep_hours", "hypertension", "cardiovascular_disease", "cancer", "kidney_disease"),
    *("anemia", "antihypertensive", "steroids", "family_history", "inactive"),
]
SCORED = ["age", "sex", "race", "bmi", "glucose", "total_cholesterol", "hdl", "creatinine", "smoking", "hba1c"]
REPEATS, REPEATS_IN_R = 2000, 100


def timed(label, *arguments):
    """CPU and memory are summed over the command and its workers."""
    start, cpu, memory = time.perf_counter(), {}, 0
    command = psutil.Popen([sys.executable, "-m", "glycue", *map(str, arguments)], stdout=subprocess.DEVNULL)
    while command.poll() is None:
        try:
            family = [command, *command.children(recursive=True)]
            cpu |= {process.pid: sum(process.cpu_times()[:2]) for process in family}
            memory = max(memory, sum(process.memory_info().rss for process in family))
        except psutil.NoSuchProcess:
            pass
        time.sleep(0.02)
    if command.returncode:
        sys.exit(f"{label} failed")
    print(
        f"| {label} | {time.perf_counter() - start:.1f} | {sum(cpu.values()):.1f} | {memory / 1e6:,.0f} |", flush=True
    )


def drawn(people, count):
    """People drawn again and again, with their values blurred so that few rows are alike."""
    rng = np.random.default_rng(0)
    table = people[SCORED].sample(count, replace=True, random_state=0).reset_index(drop=True)
    for name, digits in (("bmi", 1), ("glucose", 0), ("total_cholesterol", 0), ("creatinine", 2)):
        table[name] = (table[name] * rng.normal(1, 0.02, count)).round(digits)
    return table.assign(mrn=[f"{row:08}" for row in range(count)], clinic=rng.choice(["North, 2", "South"], count))


def main(nhanes):
    people = screening_cohort(load_nhanes(nhanes, CYCLES)).dropna(subset=CANDIDATES)
    print("| command | seconds | CPU seconds | MB |\n|---|--:|--:|--:|")
    for count, kind in ((1000, "csv"), (1_000_000, "csv"), (1_000_000, "parquet"), (50_000, "xlsx")):
        name = f"{count}.{kind}"
        getattr(drawn(people, count), "to_excel" if kind == "xlsx" else f"to_{kind}")(name, index=False)
        timed(f"`score`, {count:,} rows of {kind}", "score", name, "--model", "wells-refit", "--out", f"scored.{kind}")
    for count in (5000, 1_000_000):
        drawn(people, count).to_parquet("known.parquet")
        models = ("--model", "wells-refit", "--model", "uspstf")
        timed(f"`validate`, two models, {count:,} rows", "validate", "known.parquet", *models, "--out", "report.html")
        timed(f"`recalibrate`, {count:,} rows", "recalibrate", "known.parquet", *models[:2], "--out", "local.json")

    table = people[CANDIDATES].assign(outcome=people["hba1c"] >= 5.7)
    table.astype(dict.fromkeys(table.select_dtypes(["bool", "boolean"]), int)).to_csv("cohort.csv", index=False)
    fit = ("cohort.csv", "--predictors", ",".join(CANDIDATES), "--out", "fit.json", "--repeats")
    timed(f"`fit lasso`, {len(table):,} rows, 100 repeats", "fit", "lasso", *fit, 100)
    timed(f"`fit stepdown`, {len(table):,} rows, {REPEATS:,} repeats", "fit", "stepdown", *fit, REPEATS)
    if shutil.which("Rscript"):
        command = ["Rscript", Path(__file__).with_name("stepdown.R"), "cohort.csv", str(REPEATS_IN_R)]
        printed = subprocess.check_output(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}, text=True)
        seconds, cpu, c = map(float, printed.split())
        scale = REPEATS / REPEATS_IN_R
        print(f"| the same in rms, scaled from {REPEATS_IN_R} repeats | {seconds * scale:.0f} | {cpu * scale:.0f} | |")
        found = json.loads(Path("fit-report.json").read_text())
        print(f"\nCorrected C: {found['measures']['c']['corrected']['value']:.4f}, and {c:.4f} in rms.")
        print(f"Candidates: {len(CANDIDATES)}, with {found['parameters']} parameters.")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with TemporaryDirectory() as scratch, chdir(scratch):
        main(folder)
