"""The tests that are due at each threshold, and the settings that fit them to a capacity."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glycue.population.assessing import DueBy
from glycue.settings import threshold_settings

COLUMNS = ("due_by", "guideline_due", "risk", "threshold", "model")
_SHOWN = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.6, 0.7)
_SETTABLE = np.arange(1, 1000) / 1000


class Tests(NamedTuple):
    """The worklist under one choice of settings."""

    threshold: float | None
    """For every screening model. None stands for the site's own."""
    by_rule: int
    by_risk: int
    by_guideline: int
    with_a_risk: int
    cases: float
    """The sum of their risks."""
    missed: float
    """That of everyone else who has one."""

    @property
    def total(self) -> int:
        return self.by_rule + self.by_risk + self.by_guideline

    @property
    def tests_per_case(self) -> float | None:
        return self.with_a_risk / self.cases if self.cases else None


class Fit(NamedTuple):
    """The settings under which the most tests fit a capacity."""

    tests: Tests
    settings: list[str]
    """The lines of a settings file that have to change."""


class Workload:
    """What other settings would make of the assessed patients, worked out without assessing them again."""

    def __init__(self, patients: pa.Table) -> None:
        due_by = patients["due_by"].fill_null("")
        self._by_rule = pc.equal(due_by, DueBy.RULE.value).to_numpy()
        self._by_guideline = patients["guideline_due"].to_numpy() & ~self._by_rule
        self._risk, self._own_threshold = (patients[name].to_numpy() for name in ("risk", "threshold"))
        self._models = sorted(filter(None, patients["model"].unique().to_pylist()))

    def at(self, threshold: float | None = None, *, with_guideline: bool = True) -> Tests:
        by_risk = (self._risk >= (threshold or self._own_threshold)) & ~self._by_rule
        by_guideline = self._by_guideline & ~by_risk & with_guideline
        due, has_risk = self._by_rule | by_risk | by_guideline, ~np.isnan(self._risk)
        by_rule, *others = (int(rows.sum()) for rows in (self._by_rule, by_risk, by_guideline, due & has_risk))
        cases, missed = (float(self._risk[rows & has_risk].sum()) for rows in (due, ~due))
        return Tests(threshold, by_rule, others[0], others[1], others[2], cases, missed)

    def by_threshold(self) -> list[Tests]:
        """The tests at the usual thresholds. There are none to compare where no model gave a risk."""
        return list(map(self.at, _SHOWN)) if self._models else []

    def fit(self, capacity: int) -> Fit | None:
        """The lowest threshold whose tests fit, or None if those due by rule are already too many.

        Where today's do not fit, the guideline goes first, as it is last on the worklist.
        """
        drops_guideline = self.at().total > capacity and bool(self._by_guideline.any())
        fixed = self._by_rule if drops_guideline else self._by_rule | self._by_guideline
        risks = np.sort(self._risk[~fixed & ~np.isnan(self._risk)])
        totals = fixed.sum() + len(risks) - np.searchsorted(risks, _SETTABLE)
        if totals[-1] > capacity:
            return None
        # Where there is room for everyone, a capacity says nothing of the threshold.
        lowest = None if totals[0] <= capacity else float(_SETTABLE[np.argmax(totals <= capacity)])
        thresholds = dict.fromkeys(self._models, lowest) if lowest else {}
        settings = ['guideline = "none"'] * drops_guideline + threshold_settings(thresholds)
        return Fit(self.at(lowest, with_guideline=not drops_guideline), settings)
