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
from glycue.workbench.fitting.methods import UNDIAGNOSED_ADULTS
from glycue.workbench.sections import Section
from glycue.workbench.stats.follow_up import at_horizon
from glycue.workbench.stats.sampling import Index, Sampling

OWN = ""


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

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def inputs(self) -> dict[str, Column]:
        return {name: self.columns[name] for name in self.candidates}

    def within(self, rows: Index | Rows) -> Self:
        columns = {name: x[rows] for name, x in self.columns.items()}
        years = None if self.years is None else self.years[rows]
        return replace(self, columns=columns, outcome=self.outcome[rows], years=years)

    def at_most(self, count: int, rng: np.random.Generator) -> Self:
        return self if len(self) <= count else self.within(rng.permutation(len(self))[:count])

    def only(self, candidates: Iterable[str]) -> Self:
        return replace(self, candidates=tuple(candidates))

    def folds(self, rng: np.random.Generator, count: int = 5) -> list[Rows]:
        """The rows that each holds out."""
        fold = Sampling.of(len(self)).folds(self.outcome, count, rng)
        return [fold == each for each in range(count)]

    def at_horizon(self, risk: Column) -> tuple[Column, Column]:
        """The outcome and the weights. Without a horizon, they are as they stand."""
        if self.years is None or not self.horizon:
            return self.outcome, np.ones(len(self))
        return at_horizon(self.outcome, self.years, self.horizon, risk)


class HeldOut(NamedTuple):
    """For each person, from a run of the recipe that did not see them."""

    risk: Column
    details: Details
    rivals: dict[str, Column]
    tested: dict[str, Column]
    """Whether they reach that run's own threshold: for the model under OWN, and for each rival."""


@dataclass(frozen=True)
class Learned:
    parameters: Parameters
    method: str
    sections: Callable[[HeldOut], Iterable[Section]]
    threshold: tuple[float, str] | None = None
    """With what it is, where the method has one of its own."""
    rivals: Mapping[str, Callable[[Columns], Column]] = field(default_factory=dict)
    """The models that the paper sets beside it."""
    remarks: tuple[str, ...] = ()
    defers_without: tuple[str, ...] = ()


Learner = Callable[[People, Any, np.random.Generator], Learned]


@dataclass(frozen=True)
class Recipe:
    name: str
    citation: str
    learn: Learner
    candidates: tuple[str, ...]
    """The paper's, as far as they are Glycue's predictors. Those that the data has are used."""
    cohort: str | None
    """Of NHANES."""
    predicts: str
    options: type[Options] = Options
    population: Population = UNDIAGNOSED_ADULTS
    disease: Disease = "diabetes"
    needs: tuple[str, ...] = ()
    also_reads: tuple[str, ...] = ()
    """Where they are known."""
    most_candidates: int | None = None
    takes_gaps: bool = False
    takes_horizon: bool = False
    limits: tuple[str, ...] = ()
