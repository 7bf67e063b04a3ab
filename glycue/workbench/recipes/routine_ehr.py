"""Fitting the `routine-ehr` models: a spline model for the complete chart, and boosted trees for what a chart lacks.

Every constant here was chosen by leaving out one cycle of NHANES 2007-2016 at a time.

1. The spline model is a ridge logistic regression with pairwise products. Glucose and BMI enter no product, and the
risk never falls as they rise.

2. A low MCH predicts a raised HbA1c partly through the red cells. So the fit is to how far the HbA1c lies above the
line and, for a fifth, to the fasting and 2-hour glucose; it is then calibrated to the outcome. MCH counts only from 27
to 34 pg, and hemoglobin from 12 to 17 g/dL.

3. RDW, MCHC and bilirubin drift between cycles and are left out. In training, MCH and hemoglobin are moved to the
level of the last cycle, and the overall risk is set on the last two.

4. Whole panels are removed at random, and 300 trees of depth 2 learn the mean risk given what is left. Rows of unknown
race take the survey's weights, to stand for US adults, so an unweighted O/E without race is high by design.

No term reads more than two inputs, so a model runs as lookup tables, without XGBoost. Trees with no spline model,
deeper trees and MCV in place of MCH did no better. Of some 17 further inputs, only lymphocytes and those that drift
added over 0.002 to C.

The model of diabetes has no pairwise products, which added nothing with so few cases. Its risk goes on rising with
glucose up to 400 mg/dL, and never falls as glucose rises, whatever else is missing.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from glycue.models.logistic import spline_basis
from glycue.models.protocol import Column, Columns, expit, logit
from glycue.models.trees import Boosted, Steps
from glycue.predictors.catalogue import CHOICES, FLAGS
from glycue.tables.problems import Rows
from glycue.workbench.data.dataset import Sample
from glycue.workbench.learners.trees import boost
from glycue.workbench.stats import calibration
from glycue.workbench.stats.tally import tally

_CHEMISTRY, _LIVER = ("glucose", "egfr"), ("alt",)
_LIPIDS = ("hdl", "non_hdl", "triglycerides")
_BLOOD_COUNT, _DIFFERENTIAL = ("mch", "hemoglobin", "wbc"), ("lymphocytes",)
_LABORATORY = (*_CHEMISTRY, *_LIVER, *_LIPIDS, *_BLOOD_COUNT, *_DIFFERENTIAL)
_BEDSIDE = (("sex",), ("race",), ("bmi",), ("smoking",), ("sbp", "dbp"), ("hypertension",), ("antihypertensive",))

INPUTS = ("age", *(name for names in _BEDSIDE for name in names), *_LABORATORY)
PATTERNS = {
    "everything": (),
    "no labs": _LABORATORY,
    "basic panel only": tuple(name for name in _LABORATORY if name not in _CHEMISTRY),
    "lipids only": tuple(name for name in _LABORATORY if name not in _LIPIDS),
    "no BMI": ("bmi",),
    "no race": ("race",),
    "age alone": INPUTS[1:],
}
"""What a chart of each kind lacks."""

RISING = ("glucose", "bmi")
"""They enter no product, so that the risk never falls as they rise."""
RED_CELL_CAPS = {"mch": (27, 34), "hemoglobin": (12, 17)}
"""Beyond these, an HbA1c says more of the red cells than of glucose."""

_SKEWED = ("bmi", "glucose", "alt", "hdl", "triglycerides", "wbc", "lymphocytes")
_KNOT_QUANTILES = (0.05, 0.35, 0.65, 0.95)
_GLUCOSE_SHARE = 0.2
_COPIES = 8
_DECIMALS = 5


class Curve(NamedTuple):
    """The spline of one measure."""

    logged: bool = False
    caps: tuple[float, float] | None = None
    """It is flat beyond these; by default, beyond nearly all the values seen."""


class Form(NamedTuple):
    """What differs between the models of this recipe."""

    inputs: tuple[str, ...]
    hba1c: tuple[float, float]
    """The middle and the width of the ramp that turns this test into a share of a case. So too for the next two."""
    fasting_glucose: tuple[float, float]
    two_hour_glucose: tuple[float, float]
    curves: Mapping[str, Curve]
    product_scale: float
    """Under one ridge penalty, this holds products far tighter than main effects. At 0 there are none."""


RAISED_HBA1C = Form(
    inputs=INPUTS,
    hba1c=(5.65, 0.2),
    fasting_glucose=(108, 8),
    two_hour_glucose=(150, 25),
    curves=dict.fromkeys(_SKEWED, Curve(logged=True)) | {n: Curve(caps=caps) for n, caps in RED_CELL_CAPS.items()},
    product_scale=0.025,
)
DIABETES = Form(
    inputs=tuple(name for name in INPUTS if name not in RED_CELL_CAPS),
    hba1c=(6.45, 0.2),
    fasting_glucose=(130, 8),
    two_hour_glucose=(210, 25),
    # The risk goes on rising with a very high glucose, so that this outweighs an otherwise healthy chart.
    curves={**RAISED_HBA1C.curves, "glucose": Curve(logged=True, caps=(70, 400))},
    # With so few cases, products add nothing.
    product_scale=0,
)


def with_gaps(columns: Columns, rng: np.random.Generator) -> dict[str, Column]:
    """The columns with the gaps of real charts, made at random. Whole panels go together.

    The rates only have to give every pattern enough rows: no EHR was counted for them.
    """
    count = len(columns["age"])

    def chance(rate: float | Column) -> Rows:
        return np.asarray(rng.random(count) < rate)

    sparseness = rng.choice([0.03, 0.15, 0.5, 0.9], count, p=[0.45, 0.3, 0.15, 0.1])
    no_labs = chance(0.2)
    chemistry, blood_count = no_labs | chance(sparseness), no_labs | chance(sparseness) | chance(0.1)
    lacks = {names: chance(sparseness) for names in _BEDSIDE} | {
        _CHEMISTRY: chemistry,
        _LIVER: chemistry | chance(sparseness) | chance(0.1),
        _LIPIDS: no_labs | chance(sparseness) | chance(0.12),
        _BLOOD_COUNT: blood_count,
        _DIFFERENTIAL: blood_count | chance(sparseness) | chance(0.15),
    }
    # Now and then one result of a panel is missing too.
    gaps = {name: rows | chance(0.03 * (len(names) > 1)) for names, rows in lacks.items() for name in names}
    return {name: np.where(gaps.get(name, False), np.nan, column) for name, column in columns.items()}


def fit_routine(sample: Sample, form: Form) -> Boosted:
    """Fit a model on complete rows, so that every gap that it learns from is random."""
    cycles = sample.extra("cycle")
    columns = sample.columns(form.inputs)
    # The analyser's MCH and hemoglobin drift down over the cycles. Each is moved to the level of the last.
    for name in RED_CELL_CAPS.keys() & columns:
        medians = {cycle: np.median(columns[name][cycles == cycle]) for cycle in np.unique(cycles)}
        columns[name] = (columns[name] - [medians[cycle] - medians[max(medians)] for cycle in cycles]).round(9)
    with threadpool_limits(1):
        splines = _spline_model(form, columns, _dysglycemia(sample, form), sample.outcome, cycles)

    # The trees learn the mean of the complete chart's risk, given the part of it that is left.
    rng = np.random.default_rng(0)
    partial = with_gaps({name: np.tile(column, _COPIES) for name, column in columns.items()}, rng)
    # The survey oversamples by race, so someone of unknown race must be weighted to stand for US adults.
    weights = np.where(np.isnan(partial["race"]), np.tile(sample.sampling.weights, _COPIES), 1)
    cuts = {steps.input: steps.cuts for steps in splines.effects}
    target, start = np.tile(splines.risk(columns), _COPIES), logit(splines.risk(partial))
    return replace(splines, trees=boost(partial, cuts, RISING, target=target, start=start, weights=weights))


def _dysglycemia(sample: Sample, form: Form) -> Column:
    """What is fitted in place of yes and no: how far past the line the HbA1c is, and the glucose tests where done.

    An HbA1c that the red cells have lifted just over the line then counts for less than real diabetes.
    """

    def share(results: Column, middle: float, width: float) -> Column:
        return expit((results - middle) / width)

    by_hba1c = share(sample["hba1c"], *form.hba1c)
    fasting, two_hour = sample["fasting_glucose"], sample.extra("two_hour_glucose")
    tests = np.array([share(fasting, *form.fasting_glucose), share(two_hour, *form.two_hour_glucose)])
    done = np.isfinite(tests).sum(axis=0)
    by_glucose = np.where(done, np.nansum(tests, axis=0) / np.maximum(done, 1), by_hba1c)
    return (1 - _GLUCOSE_SHARE) * by_hba1c + _GLUCOSE_SHARE * by_glucose


def _spline_model(form: Form, columns: Columns, target: Column, outcome: Column, cycles: Column) -> Boosted:
    bases = {name: _basis(name, x, form.curves.get(name, Curve())) for name, x in columns.items()}
    paired = [name for name in bases if form.product_scale and name not in RISING]
    scores = [steps for name in paired for steps in bases[name][: _linear_terms(name)]]
    pairs = [(i, j) for i, j in combinations(range(len(scores)), 2) if scores[i].input != scores[j].input]
    values = [steps.at(columns[steps.input]) for steps in scores]
    mains = [steps.at(columns[name]) for name, basis in bases.items() for steps in basis]
    matrix = np.column_stack([*mains, *(form.product_scale * values[i] * values[j] for i, j in pairs)])

    # Fitted to another target, it must be calibrated to the outcome: on cycles left out, which undoes overfitting too.
    held_out = np.empty(len(target))
    for cycle in np.unique(cycles):
        intercept, slopes = _ridge(matrix[cycles != cycle], target[cycles != cycle])
        held_out[cycles == cycle] = expit(intercept + matrix[cycles == cycle] @ slopes)
    _, scale = calibration.line(tally(held_out, outcome, np.ones(len(outcome)))[0])
    # The level is that of the last two cycles, in which HbA1c ran lower than before.
    recent = np.isin(cycles, np.unique(cycles)[-2:])
    intercept, slopes = _ridge(matrix, target)
    unshifted = expit(scale * (intercept + matrix[recent] @ slopes))
    shift = calibration.shift(tally(unshifted, outcome[recent], np.ones(len(unshifted)))[0])

    coefficients = iter(scale * slopes)
    effects = []
    for name, basis in bases.items():
        effect = np.sum([next(coefficients) * _table(steps) for steps in basis], axis=0)
        effects.append(_steps(name, basis[0].cuts, np.maximum.accumulate(effect) if name in RISING else effect))
    products = [(*pair, round(form.product_scale * float(next(coefficients)), _DECIMALS)) for pair in pairs]
    typical = {"age": float(np.median(columns["age"]))}
    return Boosted(
        round(float(shift + scale * intercept), _DECIMALS), typical, (*effects,), (*scores,), (*products,), ()
    )


def _ridge(matrix: Column, target: Column) -> tuple[float, Column]:
    """A ridge logistic fit. A fractional target is a case and a non-case, each with its share as its weight."""
    regression = LogisticRegression(solver="newton-cholesky", tol=1e-8)
    regression.fit(np.vstack([matrix, matrix]), np.repeat([1, 0], len(target)), np.append(target, 1 - target))
    return regression.intercept_[0], regression.coef_[0]


def _linear_terms(name: str) -> int:
    return len(CHOICES[name].levels) if name in CHOICES else 1


def _basis(name: str, x: Column, curve: Curve) -> list[Steps]:
    """An input's standardised terms, so that unknown, at 0, is the mean."""
    cuts: tuple[float, ...] = ()
    if name in CHOICES:
        bins, terms = x.astype(int), list(np.eye(len(CHOICES[name].levels)))
    elif name in FLAGS:
        cuts, bins, terms = (1.0,), x.astype(int), [np.array([0.0, 1.0])]
    else:
        low, high = curve.caps or np.quantile(x, (0.002, 0.998))
        x = x.clip(low, high)
        grid = np.append(np.geomspace(low, high, 40), np.quantile(x, np.linspace(0, 1, 40)))
        cuts = tuple(sorted({float(f"{cut:.3g}") for cut in grid})[1:])
        bins = np.searchsorted(cuts, x, side="right")
        people = np.bincount(bins, minlength=len(cuts) + 1)
        centres = np.where(people, np.bincount(bins, x, len(people)) / np.maximum(people, 1), [low, *cuts])
        centres = np.log(centres) if curve.logged else centres
        terms = spline_basis(centres, np.quantile(centres[bins], _KNOT_QUANTILES).tolist())
    return [_steps(name, cuts, (term - term[bins].mean()) / (term[bins].std() or 1)) for term in terms]


def _steps(name: str, cuts: tuple[float, ...], values: Column) -> Steps:
    rounded = tuple((values.round(_DECIMALS) + 0.0).tolist())
    return Steps(name, dict(zip(CHOICES[name].levels, rounded, strict=True)) if name in CHOICES else rounded, cuts)


def _table(steps: Steps) -> Column:
    return np.array(list(steps.values.values()) if isinstance(steps.values, dict) else steps.values)
