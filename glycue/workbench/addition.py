"""Fitting a patient's earlier results on top of a model, for `recalibrate --add`, and judging what they gain."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from glycue.errors import InputError
from glycue.models.model import Model
from glycue.models.protocol import Column, Columns, expit, logit
from glycue.models.recalibration import AddedTerm, Addition
from glycue.predictors.catalogue import EARLIER_RESULTS
from glycue.tables.headings import recognise
from glycue.tables.problems import RowNote, Rows, listed
from glycue.workbench.data.dataset import Dataset, LeftOut, Sample, has_enough
from glycue.workbench.data.leaks import refuse_copies
from glycue.workbench.results import Gain
from glycue.workbench.stats.discrimination import c_of, delong, placements
from glycue.workbench.stats.sampling import Estimate, Sampling, from_influence
from glycue.workbench.stats.tally import tally
lazy from glycue.workbench.learners.regression import regress

_FEWEST_CASES = 20
"""And non-cases, among those who have a predictor."""
_TAILS = 0.005
"""Beyond these, a value counts as the nearest that the fit has seen enough of."""
_INCREDIBLE_C = 0.99
_WHERE_FROM = (
    "glycue screen --validation-table fills it: an earlier HbA1c for a test that came at least rules.retest_months "
    "after the last, and a mean glucose from two days or more."
)


def names_to_add(texts: Collection[str], parent: Model) -> tuple[str, ...]:
    """The predictors that the user named, in the catalogue's order."""
    names = {heading.name if (heading := recognise(text)) else text for text in texts}
    if strangers := names - set(EARLIER_RESULTS):
        raise InputError(f"Cannot add {min(strangers)}: --add takes {listed(EARLIER_RESULTS, 'or')}.")
    if present := names & set(parent.estimator.inputs):
        raise InputError(f"{parent.id} has {min(present)} already. Add it to the model that this one was made from.")
    return tuple(name for name in EARLIER_RESULTS if name in names)


def usable_with(data: Dataset, names: Collection[str]) -> Dataset:
    """The data, less the rows in which one of these is a bad cell or is not earlier."""
    predictors = data.predictors
    refuse_copies(predictors, names)
    for name in names:
        if not predictors.has(name):
            raise InputError(f"{data.name} has no column {name}. {_WHERE_FROM}")
        for why, rows in predictors[name].problems.items():
            # As in `score`, a bound is no value and no fault.
            data = data if why.kind is RowNote.BOUND else data.leaving_out(why, rows)
    if "earlier_hba1c" in names:
        data = data.leaving_out(LeftOut.NOT_EARLIER(), predictors["earlier_hba1c_years"].values == 0)
    return data


def check_columns(columns: Columns, sample: Sample) -> None:
    """Refuse a predictor that too few have, that never varies, or that gives the outcome away."""
    for name, column in columns.items():
        values, outcome = column[known := ~np.isnan(column)], sample.outcome[known]
        if not _FEWEST_CASES <= outcome.sum() <= len(outcome) - _FEWEST_CASES:
            raise InputError(
                f"Of the {len(outcome):,} usable rows with {name}, {outcome.sum():,.0f} have the outcome. It takes at "
                f"least {_FEWEST_CASES} with it and {_FEWEST_CASES} without. {_WHERE_FROM}"
            )
        if not np.ptp(values):
            raise InputError(f"{name} is the same in every row that has it, so leave it out of --add.")
        if c_of(values, outcome) > _INCREDIBLE_C:
            raise InputError(f"{name} gives the outcome away. Fill it only from draws before the outcome's own.")


class FittedAddition(NamedTuple):
    addition: Addition
    coefficients: dict[str, Estimate]


def fit_addition(risk: Column, columns: Columns, sample: Sample, rows: Rows) -> FittedAddition:
    """A logistic fit to these rows, each of which has at least one of the predictors.

    The parent's log-odds get a slope of their own, since an earlier result tells much of what the parent's inputs do.
    """
    own, outcome = {name: column[rows] for name, column in columns.items()}, sample.outcome[rows]
    sampling, terms = sample.sampling.within(np.flatnonzero(rows)), [_term(name, own[name]) for name in own]
    design = {("slope", ""): logit(risk[rows])} | {("coefficient", x.input): x.from_centre(own) for x in terms}
    for name, column in own.items():
        # Those that are unknown together, as an HbA1c and its age are, share one shift.
        if has_enough(outcome[unknown := np.isnan(column)]) and _is_new(unknown, list(design.values())):
            design["if_unknown", name] = unknown.astype(float)
    fitted = _estimates(design, outcome, sampling)
    if fitted["slope", ""].value < 0:
        # A risk factor must not come to lower the risk.
        del design["slope", ""]
        fitted = _estimates(design, outcome, sampling)

    def value(part: str, name: str = "") -> float:
        return round(fitted[part, name].value, 8) if (part, name) in fitted else 0.0

    terms = [
        replace(x, coefficient=value("coefficient", x.input), if_unknown=value("if_unknown", x.input)) for x in terms
    ]
    addition = Addition(len(outcome), value("intercept"), value("slope"), tuple(terms))
    return FittedAddition(addition, {name: fitted["coefficient", name] for name in own})


def _term(name: str, column: Column) -> AddedTerm:
    low, centre, high = np.nanquantile(column, [_TAILS, 0.5, 1 - _TAILS]).round(2).tolist()
    return AddedTerm(name, centre, low, high)


def _is_new(column: Rows, others: list[Column]) -> bool:
    matrix = np.column_stack([np.ones(len(column)), *others, column])
    return bool(np.linalg.matrix_rank(matrix) > np.linalg.matrix_rank(matrix[:, :-1]))


def _estimates(
    design: dict[tuple[str, str], Column], outcome: Column, sampling: Sampling
) -> dict[tuple[str, str], Estimate]:
    """The coefficients, with intervals that allow for weights and clusters."""
    fit = regress(np.column_stack(list(design.values())), outcome, sampling.weights)
    residuals = sampling.weights * (outcome - expit(fit.log_odds))
    influence = fit.covariance @ (np.array([np.ones(len(outcome)), *design.values()]) * residuals)
    each = zip([("intercept", ""), *design], fit.coefficients.tolist(), influence, strict=True)
    return {key: from_influence(value, own, sampling) for key, value, own in each}


def gains(plain: Column, added: Column, has_any: Rows, sample: Sample) -> dict[str, Gain]:
    """By group, how the risks with the added predictors beat the plain ones. Both are of rows left out."""
    groups = {"everyone": np.ones_like(has_any), "with": has_any, "without": ~has_any}
    return {
        group: _gain(plain[rows], added[rows], sample.outcome[rows], sample.sampling.within(np.flatnonzero(rows)))
        for group, rows in groups.items()
        if has_enough(sample.outcome[rows])
    }


def _gain(plain: Column, added: Column, outcome: Column, sampling: Sampling) -> Gain:
    was, now = (placements(*tally(risk, outcome, sampling.weights), outcome) for risk in (plain, added))
    brier = _ratio((outcome - plain) ** 2 - (outcome - added) ** 2, np.ones(len(outcome)), sampling)
    calibration = _ratio(outcome, added, sampling).within(0, np.inf)
    return Gain(len(outcome), delong(now - was, outcome, sampling), brier, calibration)


def _ratio(above: Column, below: Column, sampling: Sampling) -> Estimate:
    """Of two weighted totals."""
    weights = sampling.weights / (sampling.weights @ below)
    ratio = float(weights @ above)
    return from_influence(ratio, weights * (above - ratio * below), sampling)
