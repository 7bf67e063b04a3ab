"""Checking a fit on its own data, by repeating the whole of it, selection included, on resamples."""

import warnings
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn import config_context

from glycue.models.protocol import Column
from glycue.workbench.fitting.design import Design
from glycue.workbench.fitting.methods import Fit, Method
from glycue.workbench.performance import Curve, curve
from glycue.workbench.results import Checked, Instability
from glycue.workbench.stats import calibration
from glycue.workbench.stats.estimates import Estimate, from_bootstrap, percentiles
from glycue.workbench.stats.measures import CURVE, CURVE_AT, Measures, Subject, bootstrap, measure, possible, quietly
from glycue.workbench.stats.repeats import Generators, repeat
from glycue.workbench.stats.sampling import Index, Sampling
from glycue.workbench.stats.tally import BINS, tally

_MEASURES = ("c", "pr_auc", "brier", "intercept", "slope", "ici", "sensitivity", "specificity")
_PEOPLE_SHOWN, _CURVES_SHOWN = 500, 100


class Refit(NamedTuple):
    on_its_rows: Measures
    on_test_rows: Measures
    """The original sample, or the third held out."""
    kept: list[bool]
    mean_absolute_error: float
    risks_shown: Column


@dataclass(frozen=True)
class _Refitter:
    method: Method
    design: Design
    outcome: Column
    sampling: Sampling
    splits: bool
    risk: Column
    threshold: float
    shown: Index
    curve_at: Column

    def __call__(self, generators: Generators) -> list[Refit]:
        # A resample of a small table may be separable. Its poor result is the finding, not a fault.
        with (
            config_context(assume_finite=True, skip_parameter_validation=True),
            warnings.catch_warnings(action="ignore"),
        ):
            return [refit for refit in map(self._refit, generators) if refit]

    def _refit(self, rng: np.random.Generator) -> Refit | None:
        test = self.sampling.weights
        if self.splits:
            held_out = self.sampling.folds(self.outcome, 3, rng) == 0
            train, test = test * ~held_out, test * held_out
        else:
            train = self.sampling.resample(rng)
        rows = np.flatnonzero(train)
        if np.ptp(self.outcome[rows]) == 0:
            return None
        sampling = replace(self.sampling, weights=train).within(rows)
        coefficients, _ = self.method.select(self.design.within(rows), self.outcome[rows], sampling, rng)
        risk = self.design.risk(coefficients)
        error = float(np.average(np.abs(risk - self.risk), weights=self.sampling.weights))
        kept = self.design.kept(coefficients)
        return Refit(self._measure(risk, train), self._measure(risk, test), kept, error, risk[self.shown])

    def _measure(self, risk: Column, weights: Column) -> Measures:
        rows = np.flatnonzero(weights)
        counts, _ = tally(risk[rows], self.outcome[rows], weights[rows])
        found = measure(counts.merged(counts.bin_starts(BINS - 1, self.threshold)), self.threshold, calibrated=True)
        return found | {CURVE: np.interp(self.curve_at, found[CURVE_AT], found[CURVE])}


class Check(NamedTuple):
    selected: dict[str, float]
    measures: dict[str, Checked]
    calibration: Curve
    instability: Instability


@quietly
def check_fit(fit: Fit, threshold: float, *, splits: bool, repeats: int, seed: int) -> Check:
    """By Harrell's bootstrap for optimism, or else by repeated splits of two to one."""
    outcome, sampling, risk = fit.sample.outcome, fit.sample.sampling, fit.risk
    whole = Subject(np.arange(len(risk)), risk, outcome, sampling.weights, threshold, True, True)
    smoothed = calibration.smooth(whole.binned)
    shown = np.argsort(risk, kind="stable")[np.unique(np.linspace(0, len(risk) - 1, _PEOPLE_SHOWN).astype(int))]
    refitter = _Refitter(fit.method, fit.design, outcome, sampling, splits, risk, threshold, shown, smoothed.risks)
    batch = 25 if fit.method.splines else 5
    refits = [
        refit for part in repeat(refitter, repeats, seed, batch=batch, label="Refits", on="loky") for refit in part
    ]
    samples = bootstrap([whole], sampling, 1000, seed)[whole]

    def tested(name: str) -> Column:
        return np.array([refit.on_test_rows[name] for refit in refits])

    def corrected(name: str, apparent: Column) -> Column:
        optimism = np.array([refit.on_its_rows[name] for refit in refits]) - tested(name)
        return _mean(tested(name)) if splits else apparent - _mean(optimism)

    measures = {}
    for name in _MEASURES:
        apparent = from_bootstrap(float(whole.measures[name]), samples[name], sampling)
        value = float(corrected(name, whole.measures[name]))
        # The corrected interval is the apparent one, moved by the optimism (Noma et al. 2021).
        moved = [bound + value - apparent.value for bound in (apparent.low, apparent.high)]
        estimate = Estimate(value, *(percentiles(tested(name)).tolist() if splits else moved))
        measures[name] = Checked(possible(name, apparent), possible(name, estimate))
    risks = np.array([refit.risks_shown for refit in refits])
    low, high = percentiles(risks)
    kept = np.mean([refit.kept for refit in refits], axis=0)
    return Check(
        dict(zip((block.name for block in fit.design.blocks), kept.tolist(), strict=True)),
        measures,
        curve(risk=smoothed.risks, apparent=smoothed.observed, corrected=corrected(CURVE, smoothed.observed)),
        Instability(
            float(np.mean([refit.mean_absolute_error for refit in refits])),
            curve(risk=risk[shown], low=low, high=high, error=np.abs(risks - risk[shown]).mean(axis=0)),
            tested(CURVE)[:_CURVES_SHOWN].round(4).tolist(),
        ),
    )


def _mean(samples: Column) -> Column:
    """Of those that gave a figure."""
    return np.asarray(np.nansum(samples, axis=0) / (~np.isnan(samples)).sum(axis=0))
