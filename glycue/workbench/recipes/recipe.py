"""What a recipe is given, and what it gives back."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from msgspec import Struct

from glycue.errors import InputError
from glycue.models.model import Disease, Parameters
from glycue.models.population import Population
from glycue.models.protocol import Column, Columns, Details
from glycue.tables.problems import Rows
from glycue.workbench.learners.regression import RegressionMethod
from glycue.workbench.reports.sections import Section
from glycue.workbench.stats.discrimination import youden_threshold
from glycue.workbench.stats.follow_up import at_horizon
from glycue.workbench.stats.measures import quietly
from glycue.workbench.stats.sampling import Index, Sampling
from glycue.workbench.stats.tally import tally

OWN = ""
UNDIAGNOSED_ADULTS = Population(18, None, ("prediabetes",))


class NothingLearnedError(InputError):
    def __init__(self, what: str) -> None:
        super().__init__(f"{what}: the cases are too few, or no candidate predicts them.")


class Options(Struct, frozen=True, forbid_unknown_fields=True):
    """What `--option` sets."""


@dataclass(frozen=True)
class People:
    columns: Columns
    """The candidates, and whatever else the recipe reads."""
    candidates: tuple[str, ...]
    outcome: Column
    years: Column | None = None
    horizon: float | None = None
    weights: Column | None = None

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def inputs(self) -> dict[str, Column]:
        return {name: self.columns[name] for name in self.candidates}

    def within(self, rows: Index | Rows) -> Self:
        columns = {name: x[rows] for name, x in self.columns.items()}
        years, weights = (None if x is None else x[rows] for x in (self.years, self.weights))
        return replace(self, columns=columns, outcome=self.outcome[rows], years=years, weights=weights)

    def at_most(self, count: int, rng: np.random.Generator) -> Self:
        return self if len(self) <= count else self.within(rng.permutation(len(self))[:count])

    def only(self, candidates: Iterable[str]) -> Self:
        return replace(self, candidates=tuple(candidates))

    def folds(self, rng: np.random.Generator, count: int = 5) -> list[Rows]:
        """The rows of each fold."""
        fold = Sampling.of(len(self)).folds(self.outcome, count, rng)
        return [fold == each for each in range(count)]

    def at_horizon(self, risk: Column) -> tuple[Column, Column]:
        """The outcome and the weights. Without a horizon, they are as they stand."""
        if self.years is None or not self.horizon:
            return self.outcome, np.ones(len(self)) if self.weights is None else self.weights
        return at_horizon(self.outcome, self.years, self.horizon, risk, self.weights)

    @quietly
    def youden(self, risk: Column) -> float:
        """Youden's cut-off of these risks, to two digits."""
        best = youden_threshold(tally(risk, *self.at_horizon(risk))[0])
        # A model with few distinct risks would test other people if its best were rounded up.
        step = 10 ** (np.floor(np.log10(max(best, 1e-3))) - 1)
        return float(np.clip(float(f"{np.floor(best / step + 1e-9) * step:.2g}"), 0.001, 0.99))


class Threshold(NamedTuple):
    value: float
    what: str


class HeldOut(NamedTuple):
    """Each person's results from a run of the recipe that did not see them."""

    risk: Column
    details: Details
    rivals: dict[str, Column]
    tested: dict[str, Column]
    """Whether they reach that run's own threshold: for the model under OWN, and for each rival."""


@dataclass(frozen=True)
class Learned:
    parameters: Parameters
    method: str
    sections: Callable[[HeldOut], Iterable[Section]] = lambda _: ()
    threshold: Threshold | None = None
    """The method's own, if it has one."""
    rivals: Mapping[str, Callable[[Columns], Column]] = field(default_factory=dict)
    """The models that the paper sets beside it."""
    remarks: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()
    """Those of the remarks that belong on the model's card."""
    defers_without: tuple[str, ...] = ()


def choose_threshold(learned: Learned, people: People, chosen: float | None) -> Threshold:
    """The threshold of a fit: the user's, or the method's own, or else Youden's on the people that it was fitted on."""
    if chosen:
        return Threshold(chosen, "The site's")
    return learned.threshold or Threshold(people.youden(learned.parameters.risk(people.columns)), "Youden's cut-off")


Learner = Callable[[People, Any, np.random.Generator], Learned]


@dataclass(frozen=True)
class Recipe:
    name: str
    citation: str
    learn: Learner | RegressionMethod
    candidates: tuple[str, ...]
    """The paper's, as far as they are Glycue's predictors. Those that the data has are used."""
    cohort: str | None
    """Of NHANES."""
    predicts: str
    options: type[Options] = Options
    population: Population = UNDIAGNOSED_ADULTS
    disease: Disease | None = "diabetes"
    """None for that of the data's outcome."""
    needs: tuple[str, ...] = ()
    also_reads: tuple[str, ...] = ()
    """Where they are known."""
    most_candidates: int | None = None
    takes_every_candidate: bool = False
    takes_gaps: bool = False
    takes_horizon: bool = False
    limits: tuple[str, ...] = ()

    @property
    def is_regression(self) -> bool:
        """Whether it is checked for optimism, and not on held-out folds."""
        return isinstance(self.learn, RegressionMethod)
