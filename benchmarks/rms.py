"""The bootstrap of `fit stepdown`, beside the same in R's rms."""

import json
import os
import subprocess
from pathlib import Path

from benchmarks.measuring import of_command

REPEATS, REPEATS_IN_R = 2000, 100


def compare(cohort):
    ours = of_command("fit", "stepdown", cohort, "--out", "fit.json", "--repeats", REPEATS)
    our_c = json.loads(Path("fit-report.json").read_text())["measures"]["c"]["corrected"]["value"]
    command = ["Rscript", Path(__file__).with_name("stepdown.R"), cohort, str(REPEATS_IN_R)]
    printed = subprocess.check_output(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}, text=True)
    seconds, cpu, c = map(float, printed.split())
    scale = REPEATS / REPEATS_IN_R
    print(f"| {REPEATS:,} repeats | seconds | CPU seconds | corrected C |\n|---|--:|--:|--:|")
    print(f"| `fit stepdown` | {ours.seconds:.0f} | {ours.cpu:.0f} | {our_c:.4f} |")
    print(f"| rms, scaled from {REPEATS_IN_R} | {seconds * scale:.0f} | {cpu * scale:.0f} | {c:.4f} |")
