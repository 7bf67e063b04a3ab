"""A model file: the parameters, whom they apply to, and the model card.

Each number in a file is 0 or of a size from 1e-30 to 1e12. A model has at most 32 clusters, 128 bands for a measure in
a network, and 1,024 cuts for an input of its trees. A network is refused if explaining one risk could take over a
billion products.
"""

from collections.abc import Sequence
from functools import lru_cache, reduce
from math import isnan, nan
from numbers import Real
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta, msgpack
from numpy.typing import NDArray

from glycue.errors import ModelError
from glycue.models.clusters import Clusters
from glycue.models.complete import OnCompleteRows
from glycue.models.instances import HoldsPatients, Neighbours, SupportVectors
from glycue.models.logistic import Logistic
from glycue.models.network import Network
from glycue.models.points import Points
from glycue.models.population import Population, Values
from glycue.models.protocol import Column, Columns, Details, RiskModel, Strict, details_of, require
from glycue.models.recalibration import Recalibrated, Recalibration
from glycue.models.trees import Boosted, Forest
from glycue.predictors.catalogue import CHOICES, FLAGS, MEASURES, PREDICTORS, Value

Stage = Logistic | Network | Neighbours | SupportVectors

FORMAT: Literal[1] = 1
LONGEST_PREDICTS = 60
ID_PATTERN = r"^[a-z0-9][a-z0-9.-]{0,63}\Z"

Disease = Literal["diabetes", "hypertension"]


class Routed(OnCompleteRows, tag="routed", frozen=True):
    """Two models, and a diagnosis that says which of them a patient gets."""

    by: str
    no: Stage
    yes: Stage

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.by in FLAGS, f"{self.by} is not a yes-or-no predictor")
        self._check_inputs([self.by, *self.no.inputs, *self.yes.inputs])

    def _risk(self, columns: Columns) -> Column:
        return np.where(columns[self.by], self.yes.risk(columns), self.no.risk(columns))

    def details(self, columns: Columns) -> Details:
        no, yes = details_of(self.no, columns), details_of(self.yes, columns)
        return {name: np.where(columns[self.by], yes[name], no[name]) for name in no if name in yes}


Parameters = Logistic | Network | Points | Boosted | Forest | Clusters | Neighbours | SupportVectors | Routed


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
    parameters: Parameters
    lineage: tuple[Recalibration, ...] = ()
    """The recalibrations of these parameters, oldest first."""
    disease: Disease = "diabetes"
    """What its outcome is about. Prediabetes counts as diabetes."""
    defers_without: tuple[str, ...] = ()
    """Inputs that it can do without, but so poorly that the hook then goes on to a later model."""
    fitted_on: tuple[str, ...] = ()
    """The names of the data sets that it has seen, which are therefore no test of it."""
    diabetes_alone: bool = False
    """Whether prediabetes is no case of its outcome, so that an HbA1c counts from 6.5% and not from 5.7%."""

    def __post_init__(self) -> None:
        require("hba1c" not in self.estimator.inputs, "HbA1c is the outcome, and never an input")
        added = [name for step in self.lineage for name in step.inputs]
        require(all(self.estimator.inputs.count(name) == 1 for name in added), "an input is added only once")
        require(self.gives == "score" or 0 < self.threshold < 1, "the threshold of a risk lies between 0 and 1")
        require(self.gives == "risk" or not self.lineage, "a score cannot be recalibrated")
        require(set(self.defers_without) <= set(self.estimator.inputs), "it can defer only for its own inputs")
        require(self.disease != "diabetes" or "diabetes" not in self.estimator.inputs, "diabetes is no input here")

    def __reduce__(self) -> tuple[object, ...]:
        # A worker then builds a model's tables once for all its tasks.
        return _unpickled, (msgpack.encode(self),)

    @property
    def estimator(self) -> RiskModel:
        original: RiskModel = self.parameters
        return reduce(Recalibrated, self.lineage, original) if self.lineage else original

    @property
    def is_comparator(self) -> bool:
        """Whether it is a rule or a score to set a model beside, which gives no card."""
        return isinstance(self.parameters, Points)

    @property
    def is_rule(self) -> bool:
        """Whether it is a comparator that is simply met or not."""
        return isinstance(self.parameters, Points) and self.parameters.is_rule

    @property
    def gives_cards(self) -> bool:
        return self.disease == "diabetes" and not self.is_comparator

    @property
    def holds_patients(self) -> bool:
        """Whether its file has the rows that it was fitted on."""
        return bool(self._with_patients)

    def holds(self, columns: Columns) -> bool:
        """Whether its file has the rows of these patients."""
        return any(part.is_among(columns) for part in self._with_patients)

    @property
    def _with_patients(self) -> list[HoldsPatients]:
        form = self.parameters
        parts = (form.no, form.yes) if isinstance(form, Routed) else (form,)
        return [part for part in parts if isinstance(part, HoldsPatients)]

    @property
    def gives(self) -> Literal["risk", "score"]:
        return "score" if isinstance(self.parameters, Points) and self.parameters.intercept is None else "risk"

    def results(self, columns: Columns) -> Column:
        """What it `gives` for each row, or NaN."""
        if isinstance(self.parameters, Points) and self.gives == "score":
            return self.parameters.total(columns)
        return self.estimator.risk(columns)

    def details(self, columns: Columns) -> Details:
        """A relative risk, a grade or a band. Recalibration leaves them as they are."""
        return details_of(self.parameters, columns)

    def waits_on(self, columns: Columns) -> dict[str, NDArray[np.bool_]]:
        """By input, the rows that have no result because it is unknown."""
        if isinstance(self.parameters, Points):
            return self.parameters.in_doubt(columns)
        return {name: np.isnan(columns[name]) for name in self.estimator.required}

    def knows_nothing(self, columns: Columns) -> NDArray[np.bool_]:
        """The rows for which a network that needs no one input would give only the average of its cohort."""
        if isinstance(self.parameters, Network) and not self.parameters.required:
            return np.asarray(np.isnan(self.parameters.states(columns)).all(axis=0))
        return np.zeros(len(columns[self.estimator.inputs[0]]), bool)

    def show(self, result: float) -> str:
        return f"{result:.1%}" if self.gives == "risk" else f"{result:g}"

    def inputs_for(self, values: Values) -> tuple[str, ...]:
        """The inputs that bear on this patient's risk."""
        form = self.parameters
        added = tuple(name for step in self.lineage for name in step.inputs if values.get(name) is not None)
        if isinstance(form, Network) and all(values.get(name) is not None for name in form.blanket):
            return form.blanket + added
        return form.inputs + added

    def lacks(self, values: Values) -> list[str]:
        """The unknown inputs that keep it from giving this patient a risk of their own."""
        needed, form = self.estimator.required, self.parameters
        if isinstance(form, Network) and not needed and self.knows_nothing(self.columns([values]))[0]:
            needed = form.blanket
        return [name for name in needed if values.get(name) is None]

    def columns(self, patients: Sequence[Values]) -> Columns:
        inputs = self.estimator.inputs
        rows = np.array([encode(name, own[name]) if name in own else nan for own in patients for name in inputs])
        return dict(zip(inputs, rows.reshape(len(patients), len(inputs)).T, strict=True))

    def predict(self, **values: Value | None) -> Prediction:
        """The risk for one patient, from predictors in their own units. It does not check the population."""
        if self.gives == "score":
            raise ModelError(f"{self.id} gives a score, not a risk. Use glycue.score.")
        if unknown := values.keys() - PREDICTORS.keys():
            raise ModelError(f"Not predictors: {', '.join(sorted(unknown))}.")
        if lacking := [name for name in self.estimator.required if values.get(name) is None]:
            raise ModelError(f"{self.id} needs {', '.join(lacking)}.")
        columns = self.columns([values])
        [prediction] = self.predictions(columns)
        if isnan(prediction.risk):
            unknown_inputs = (name for name, rows in self.waits_on(columns).items() if rows.any())
            raise ModelError(f"{self.id} needs {', '.join(unknown_inputs)}.")
        return prediction

    def predictions(self, columns: Columns) -> list[Prediction]:
        estimator = self.estimator
        risks, baseline, contributions = estimator.explain(columns)
        inputs, rows = estimator.inputs, zip(risks.tolist(), contributions.T.tolist(), strict=True)
        return [Prediction(risk, dict(zip(inputs, own, strict=True)), baseline) for risk, own in rows]


@lru_cache(maxsize=8)
def _unpickled(encoded: bytes) -> Model:
    return msgpack.decode(encoded, type=Model)


def encode(name: str, value: Value | None) -> float:
    """A predictor's value as it stands in a model's column."""
    if value is None:
        return nan
    if type(value) is float and (usual := MEASURES.get(name)) and usual.plausible[0] <= value <= usual.plausible[1]:
        return value
    if choice := CHOICES.get(name):
        if value not in choice.levels:
            raise ModelError(f"{name} must be one of {', '.join(choice.levels)}.")
    elif measure := MEASURES.get(name):
        if not isinstance(value, (float, int, Real)) or not measure.is_plausible(float(value)):
            low, high = measure.plausible
            raise ModelError(f"{name} must be a number from {low:g} to {high:g} ({measure.unit}).")
    elif value not in (True, False):
        raise ModelError(f"{name} must be true or false.")
    return PREDICTORS[name].encode(value)
