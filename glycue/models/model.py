"""A model file: the parameters, whom they apply to, and the model card."""

from collections.abc import Mapping
from functools import reduce
from math import inf, isnan, nan
from numbers import Real
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from glycue.errors import ModelError
from glycue.models.boosted import Boosted
from glycue.models.logistic import Logistic
from glycue.models.points import Points
from glycue.models.probability_table import ProbabilityTable
from glycue.models.protocol import Column, Columns, RiskModel
from glycue.models.recalibration import Recalibrated, Recalibration
from glycue.models.strict import Strict, require
from glycue.predictors.catalogue import CHOICES, FLAGS, MEASURES, PREDICTORS, Value
from glycue.predictors.formulas import Numbers

FORMAT: Literal[1] = 1
LONGEST_PREDICTS = 60
ID_PATTERN = r"^[a-z0-9][a-z0-9.-]{0,63}\Z"

Values = Mapping[str, Value | None]


class Population(Strict, frozen=True):
    min_age: int
    max_age: int | None = None
    excludes: tuple[str, ...] = ()
    """Flags that put a patient outside it."""

    def __post_init__(self) -> None:
        require(set(self.excludes) <= FLAGS.keys(), "a population can exclude only yes-or-no predictors")

    def describe(self) -> str:
        ages = f"Ages {self.min_age} to {self.max_age}" if self.max_age else f"Ages {self.min_age} and over"
        return f"{ages}, with none of: {', '.join(['diabetes', *(FLAGS[name].label for name in self.excludes)])}"

    def excludes_age(self, age: Numbers) -> Numbers:
        return (age < self.min_age) | (age >= (self.max_age or inf) + 1)

    def why_outside(self, values: Values) -> str | None:
        age = values.get("age")
        if age is not None and self.excludes_age(float(age)):
            return f"age {int(age)}"
        return ", ".join(FLAGS[name].label for name in self.excludes if values.get(name)) or None


class ModelCard(Strict, frozen=True):
    name: str
    origin: Literal["published", "refit", "own", "recalibrated"]
    predicts: Annotated[str, Meta(min_length=1, max_length=LONGEST_PREDICTS)]
    """Completes "47% risk of ..." in a card's summary."""
    outcome: str
    citation: str
    method: str
    development: str
    validation: str
    """One sentence, which every card shows."""
    threshold: str
    limits: tuple[str, ...]


class Prediction(NamedTuple):
    risk: float
    contributions: dict[str, float]
    """What each input adds to the log-odds of a typical patient."""
    baseline: float
    """The log-odds of that typical patient."""


class Model(Strict, frozen=True):
    format: Literal[1]
    id: Annotated[str, Meta(pattern=ID_PATTERN)]
    threshold: float
    population: Population
    card: ModelCard
    parameters: Logistic | ProbabilityTable | Points | Boosted
    lineage: tuple[Recalibration, ...] = ()
    """The recalibrations of these parameters, oldest first."""

    def __post_init__(self) -> None:
        require("hba1c" not in self.estimator.inputs, "HbA1c is the outcome, and never an input")
        require(self.gives == "score" or 0 < self.threshold < 1, "the threshold of a risk lies between 0 and 1")
        require(self.gives == "risk" or not self.lineage, "a score cannot be recalibrated")

    @property
    def estimator(self) -> RiskModel:
        original: RiskModel = self.parameters
        return reduce(Recalibrated, self.lineage, original)

    @property
    def is_comparator(self) -> bool:
        """A rule or a score to set a model beside. It gives no card."""
        return isinstance(self.parameters, Points)

    @property
    def gives(self) -> Literal["risk", "score"]:
        return "score" if isinstance(self.parameters, Points) and self.parameters.intercept is None else "risk"

    def results(self, columns: Columns) -> Column:
        """What it `gives` for each row, or NaN."""
        if isinstance(self.parameters, Points) and self.gives == "score":
            return self.parameters.total(columns)
        return self.estimator.risk(columns)

    def waits_on(self, columns: Columns) -> dict[str, NDArray[np.bool_]]:
        """By input, the rows that have no result because it is unknown."""
        if isinstance(self.parameters, Points):
            return self.parameters.in_doubt(columns)
        return {name: np.isnan(columns[name]) for name in self.estimator.required}

    def show(self, result: float) -> str:
        return f"{result:.1%}" if self.gives == "risk" else f"{result:g}"

    def lacks(self, values: Values) -> list[str]:
        return [name for name in self.estimator.required if values.get(name) is None]

    def predict(self, **values: Value | None) -> Prediction:
        """The risk for one patient, from predictors in their own units. It does not check the population."""
        if self.gives == "score":
            raise ModelError(f"{self.id} gives a score, not a risk. Use glycue.score.")
        if unknown := values.keys() - PREDICTORS.keys():
            raise ModelError(f"Not predictors: {', '.join(sorted(unknown))}.")
        if lacking := self.lacks(values):
            raise ModelError(f"{self.id} needs {', '.join(lacking)}.")
        columns = {name: np.array([encode(name, values.get(name))]) for name in self.estimator.inputs}
        baseline, contributions = self.estimator.explain(columns)
        risk = float(self.estimator.risk(columns)[0])
        if isnan(risk):
            unknown_inputs = (name for name, rows in self.waits_on(columns).items() if rows.any())
            raise ModelError(f"{self.id} needs {', '.join(unknown_inputs)}.")
        return Prediction(risk, {name: float(column[0]) for name, column in contributions.items()}, baseline)


def encode(name: str, value: Value | None) -> float:
    """A predictor's value as it stands in a model's column."""
    if value is None:
        return nan
    if choice := CHOICES.get(name):
        if value not in choice.levels:
            raise ModelError(f"{name} must be one of {', '.join(choice.levels)}.")
        return float(choice.levels.index(str(value)))
    if measure := MEASURES.get(name):
        if not isinstance(value, Real) or not measure.is_plausible(float(value)):
            low, high = measure.plausible
            raise ModelError(f"{name} must be a number from {low:g} to {high:g} ({measure.unit}).")
    elif value not in (True, False):
        raise ModelError(f"{name} must be true or false.")
    return float(value)
