"""The optimism check of a regression: the whole fit, selection included, repeated on resamples of its data."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple
from warnings import catch_warnings

import numpy as np
from msgspec import structs
from sklearn import config_context

from glycue.errors import InputError
from glycue.models.protocol import Column
from glycue.workbench.data.dataset import Dataset
from glycue.workbench.fitting.plan import Plan, Trained
from glycue.workbench.learners.regression import RegressionFit, RegressionMethod
from glycue.workbench.performance import curve
from glycue.workbench.recipes.recipe import Learned, People
from glycue.workbench.results import Checked, Fitted, Instability
from glycue.workbench.stats import calibration
from glycue.workbench.stats.measures import CURVE, CURVE_AT, Measures, Subject, bootstrap, possible
from glycue.workbench.stats.repeats import Generators, repeat
from glycue.workbench.stats.sampling import Estimate, Index, from_bootstrap, percentiles

_MEASURES = ("c", "pr_auc", "brier", "intercept", "slope", "ici", "sensitivity", "specificity")
_PEOPLE_SHOWN, _CURVES_SHOWN = 500, 100
_FEWEST_CLUSTERS = 10


def train(data: Dataset, plan: Plan, method: RegressionMethod) -> Trained:
    if data.sites is not None:
        raise InputError(
            f"{method.name} holds out no sites. To keep each site's people together, name them with --clusters."
        )
    if len((sample := plan.sample(data)).sampling.stratum) < _FEWEST_CLUSTERS:
        raise InputError(f"A fit cannot be checked on fewer than {_FEWEST_CLUSTERS} clusters. Leave out --clusters.")
    sample = (fit := method.fit(sample, plan.candidates, plan.seed)).sample
    people = People(sample.columns(plan.candidates), plan.candidates, sample.outcome, weights=sample.sampling.weights)
    learned = Learned(fit.model, fit.description, remarks=fit.design.remarks, limits=fit.design.limits)
    return Trained(sample, people, learned, partial(_check, method, fit, plan))


class Refit(NamedTuple):
    on_its_rows: Measures
    on_test_rows: Measures
    """The original sample, or the third held out."""
    kept: list[bool]
    mean_absolute_error: float
    risks_shown: Column


def _refits(
    method: RegressionMethod, fit: RegressionFit, plan: Plan, whole: Subject, shown: Index, curve_at: Column
) -> list[Refit]:
    # The workers are sent these, and not the fit, which holds the whole table.
    design, sampling, splits = fit.design, fit.sample.sampling, plan.check == "splits"
    outcome, fitted_risk, threshold = whole.outcome, whole.results, whole.threshold

    def measured(risk: Column, weights: Column) -> Measures:
        rows = np.flatnonzero(weights)
        subject = Subject(rows, risk[rows], outcome[rows], weights[rows], threshold, True, True)
        found = subject.measure(subject.binned)
        return found | {CURVE: np.interp(curve_at, found[CURVE_AT], found[CURVE])}

    # A resample of a small table may be separable. Its poor result is the finding, not a fault.
    def refits(generators: Generators) -> list[Refit]:
        with config_context(assume_finite=True, skip_parameter_validation=True), catch_warnings(action="ignore"):
            return list(filter(None, map(refit, generators)))

    def refit(rng: np.random.Generator) -> Refit | None:
        test = sampling.weights
        if splits:
            held_out = sampling.folds(outcome, 3, rng) == 0
            train, test = test * ~held_out, test * held_out
        else:
            train = sampling.resample(rng)
        if np.ptp(outcome[rows := np.flatnonzero(train)]) == 0:
            return None
        resampled = replace(sampling, weights=train).within(rows)
        coefficients, _ = method.select(design.within(rows), outcome[rows], resampled, rng)
        risk = design.risk(coefficients)
        error = float(np.average(np.abs(risk - fitted_risk), weights=sampling.weights))
        return Refit(measured(risk, train), measured(risk, test), design.kept(coefficients), error, risk[shown])

    batches = repeat(refits, plan.repeats, plan.seed, batch=25 if method.splines else 5, label="Refits", on="loky")
    return [each for batch in batches for each in batch]


def _check(method: RegressionMethod, fit: RegressionFit, plan: Plan, found: Fitted) -> Fitted:
    """Correct the figures by Harrell's bootstrap for optimism, or else by repeated splits of two to one."""
    outcome, sampling, risk, splits = fit.sample.outcome, fit.sample.sampling, fit.risk, plan.check == "splits"
    whole = Subject(np.arange(len(risk)), risk, outcome, sampling.weights, found.model.threshold, True, True)
    smoothed = calibration.smooth(whole.binned)
    shown = np.argsort(risk, kind="stable")[np.unique(np.linspace(0, len(risk) - 1, _PEOPLE_SHOWN).astype(int))]
    refits = _refits(method, fit, plan, whole, shown, smoothed.risks)
    samples = bootstrap([whole], sampling, 1000, plan.seed)[whole]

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
    return structs.replace(
        found,
        effective_size=sampling.effective_size(outcome - risk),
        parameters=fit.design.matrix.shape[1],
        path=fit.path,
        selected=dict(zip(fit.design.by_name, kept.tolist(), strict=True)),
        measures=measures,
        calibration=curve(
            risk=smoothed.risks, apparent=smoothed.observed, corrected=corrected(CURVE, smoothed.observed)
        ),
        instability=Instability(
            float(np.mean([refit.mean_absolute_error for refit in refits])),
            curve(risk=risk[shown], low=low, high=high, error=np.abs(risks - risk[shown]).mean(axis=0)),
            tested(CURVE)[:_CURVES_SHOWN].round(4).tolist(),
        ),
    )


def _mean(samples: Column) -> Column:
    """The mean of the refits that gave a figure."""
    return np.asarray(np.nansum(samples, axis=0) / (~np.isnan(samples)).sum(axis=0))
