"""The ways of fitting, and one fit to a data set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from glycue.errors import InputError
from glycue.models.population import Population
from glycue.models.protocol import Column
from glycue.tables.problems import Problems, merged
from glycue.tables.scoring import lacks_columns, outside
from glycue.workbench.data.dataset import Dataset, Sample
from glycue.workbench.fitting.design import Design, design_of
from glycue.workbench.fitting.lasso import lasso
from glycue.workbench.fitting.regression import regress
from glycue.workbench.fitting.stepdown import Selection, full_model, stepdown
from glycue.workbench.stats.sampling import Sampling

UNDIAGNOSED_ADULTS = Population(18, None, ("prediabetes",))
_FEWEST_CLUSTERS = 10


class Method(NamedTuple):
    select: Callable[[Design, Column, Sampling, np.random.Generator], Selection]
    splines: bool
    description: str


_SPLINES = "a restricted cubic spline for each measure (knots at the 10th, 50th and 90th centiles)"
METHODS = {
    "splines": Method(full_model, True, f"with {_SPLINES}"),
    "stepdown": Method(stepdown, True, f"with {_SPLINES}, approximated by stepdown to an R2 of 0.95"),
    "lasso": Method(
        lasso, False, "with linear terms, by LASSO at the one-standard-error penalty of tenfold cross-validation"
    ),
}


@dataclass(frozen=True)
class Fit:
    method: Method
    sample: Sample
    design: Design
    coefficients: Column
    path: list[dict[str, Any]]

    @property
    def risk(self) -> Column:
        return self.design.risk(self.coefficients)

    def describe(self) -> str:
        weighting = "weighted" if self.sample.sampling.is_weighted else "unweighted"
        return (
            f"Logistic regression on complete cases, {weighting}, {self.method.description}. "
            "Contributions are measured from the medians."
        )


def complete_rows(
    data: Dataset,
    candidates: Sequence[str],
    *left_out: Problems,
    population: Population = UNDIAGNOSED_ADULTS,
    optional: Sequence[str] = (),
) -> Sample:
    """What is `optional` may be unknown, but not a bad cell."""
    if lacking := [name for name in candidates if not data.predictors.has(name)]:
        raise lacks_columns(data.predictors.table, "The fit", lacking)
    readings = {name: data.predictors[name] for name in (*candidates, *optional)}
    return data.sample(
        *left_out,
        outside(data.predictors, population, "the model will not cover"),
        merged(*(reading.problems for reading in readings.values())),
        {f"{name} is unknown": np.isnan(readings[name].values) for name in candidates},
    )


def fit_once(
    data: Dataset,
    method: Method,
    candidates: Sequence[str],
    seed: int,
    *left_out: Problems,
    population: Population = UNDIAGNOSED_ADULTS,
) -> Fit:
    sample = complete_rows(data, candidates, *left_out, population=population)
    if len(sample.sampling.stratum) < _FEWEST_CLUSTERS:
        raise InputError(f"A fit cannot be checked on fewer than {_FEWEST_CLUSTERS} clusters. Leave out --clusters.")
    columns = {name: sample[name] for name in candidates}
    with threadpool_limits(1):
        if data.horizon:
            rough = design_of(columns, sample.outcome, sample.sampling.weights, splines=False)
            sample, _ = sample.at_horizon(regress(rough.matrix, sample.outcome).log_odds)
            columns = {name: sample[name] for name in candidates}
        design = design_of(columns, sample.outcome, sample.sampling.weights, splines=method.splines)
        if not design.blocks:
            raise InputError(" ".join([f"{data.name} has no predictor to fit on.", *design.remarks]))
        coefficients, path = method.select(design, sample.outcome, sample.sampling, np.random.default_rng(seed))
    if not coefficients[1:].any():
        raise InputError(f"No predictor was kept: the cases in {data.name} are too few, or no candidate predicts them.")
    if np.array_equal(design.log_odds(coefficients) > 0, sample.outcome):
        raise InputError("The predictors give the outcome exactly. Leave out any that the outcome is defined by.")
    return Fit(method, sample, design, coefficients, path)
