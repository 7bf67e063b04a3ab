"""How often the monitor reports drift, in clinics that look at it each week for two years.

python -m benchmarks.drift NHANES_FOLDER
"""

import sys
from datetime import date
from pathlib import Path

import numpy as np

import glycue
from glycue.store.totals import Cell, quarters
from glycue.web.monitor.drift import drifted_period
from glycue.workbench.data.cohorts import DEVELOPMENT_CYCLES, screening_cohort
from glycue.workbench.data.nhanes import load_nhanes

WEEKS = 13
_ENDS = list(quarters(date(2024, 12, 31)).values())
_PERIODS = [quarters(day) for day in _ENDS]


def with_odds(risks, odds):
    return odds * risks / (1 - risks + odds * risks)


def alarms(risks, odds, *, tests, clinics):
    """For each clinic and each week, whether the page would report drift."""
    return np.array([list(_looks(risks, odds, tests, np.random.default_rng(seed))) for seed in range(clinics)])


def _looks(risks, odds, tests, random):
    weeks = iter(np.array_split(random.choice(risks, tests), WEEKS * len(_PERIODS)))
    past = []
    for period in _PERIODS:
        sums = np.zeros(5)
        for _ in range(WEEKS):
            risk = next(weeks)
            cases = (random.random(len(risk)) < with_odds(risk, odds)).sum()
            sums += len(risk), cases, 0, risk.sum(), (risk * (1 - risk)).sum()
            cell = Cell("live", True, None, max(period), None, None, None, None, *sums.tolist())
            yield drifted_period([*past, cell], period) is not None
        past.append(cell)


def main(folder):
    model = glycue.load_model("routine-ehr")
    everyone = (
        glycue.score(screening_cohort(load_nhanes(folder, DEVELOPMENT_CYCLES)), model)["risk"].dropna().to_numpy()
    )
    print("| tested | tests | no drift: any alarm | odds 0.7: alarm at the end | odds 1.4: alarm at the end |")
    for who, risks in (("at random", everyone), ("above the threshold", everyone[everyone >= model.threshold])):
        for tests in (500, 1000, 2000, 10_000):
            none, lower, higher = (alarms(risks, odds, tests=tests, clinics=1000) for odds in (1, 0.7, 1.4))
            rates = none.any(axis=1).mean(), lower[:, -1].mean(), higher[:, -1].mean()
            print(f"| {who} | {tests:,} |", *(f"{rate:.1%} |" for rate in rates))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
