"""A model's log-odds, shifted and scaled to fit another population, and with any predictors added to them."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from glycue.models.protocol import Column, Columns, Explanation, RiskModel, Strict, expit, logit, require
from glycue.predictors.catalogue import EARLIER_RESULTS


class AddedTerm(Strict, frozen=True):
    """One added predictor: coefficient × (value - centre), with the value held between `low` and `high`."""

    input: str
    centre: float
    low: float
    high: float
    coefficient: float = 0
    if_unknown: float = 0
    """In its place, for one who has only another of the added predictors."""

    def __post_init__(self) -> None:
        require(self.input in EARLIER_RESULTS, f"what is added is one of {', '.join(EARLIER_RESULTS)}")
        require(self.low <= self.high, "low is at most high")

    def from_centre(self, columns: Columns) -> Column:
        """Zero where it is unknown."""
        return np.nan_to_num(np.clip(columns[self.input], self.low, self.high) - self.centre)


class Addition(Strict, frozen=True):
    """The log-odds of those who have an added predictor: intercept + slope × the parent's + the terms."""

    people: int
    intercept: float
    slope: Annotated[float, Meta(ge=0)]
    terms: Annotated[tuple[AddedTerm, ...], Meta(min_length=1)]

    def known(self, columns: Columns) -> NDArray[np.bool_]:
        """By term and patient."""
        return ~np.isnan(np.array([columns[term.input] for term in self.terms]))

    def effects(self, columns: Columns) -> Column:
        """By term and patient, what the value adds."""
        return np.array([term.coefficient * term.from_centre(columns) for term in self.terms])

    def at_centres(self, parents: Column | float, columns: Columns) -> Column:
        """The log-odds before the effects."""
        if_unknown = np.array([term.if_unknown for term in self.terms]) @ ~self.known(columns)
        return np.asarray(self.intercept + self.slope * parents + if_unknown)


class Recalibration(Strict, frozen=True):
    """One step of a model's lineage: new log-odds = intercept + slope × the parent's."""

    parent: str
    parent_sha256: str
    data: str
    outcome: str
    people: int
    cases: int
    weighted: bool
    intercept: float
    slope: Annotated[float, Meta(gt=0)]
    without: tuple[str, ...] = ()
    """Inputs that the site had turned off."""
    added: Addition | None = None
    """With one, the intercept and slope above are for those who have none of its predictors."""

    @property
    def inputs(self) -> tuple[str, ...]:
        """The predictors that it adds."""
        return tuple(term.input for term in self.added.terms) if self.added else ()

    def apply(self, risk: Column, columns: Columns) -> Column:
        parents = logit(risk)
        log_odds = self.intercept + self.slope * parents
        if added := self.added:
            with_added = added.at_centres(parents, columns) + added.effects(columns).sum(axis=0)
            log_odds = np.where(added.known(columns).any(axis=0), with_added, log_odds)
        return expit(log_odds)


@dataclass(frozen=True)
class Recalibrated:
    parent: RiskModel
    step: Recalibration

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.parent.inputs + self.step.inputs

    @property
    def required(self) -> tuple[str, ...]:
        return self.parent.required

    def risk(self, columns: Columns) -> Column:
        return self.step.apply(self.parent.risk(columns), columns)

    def explain(self, columns: Columns) -> Explanation:
        (parents, typical, contributions), step = self.parent.explain(columns), self.step
        risk, baseline = step.apply(parents, columns), step.intercept + step.slope * typical
        if not (added := step.added):
            return Explanation(risk, baseline, step.slope * contributions)
        known = added.known(columns)
        # The typical patient has none of them. What it means to have any is put down to the first that is known.
        is_first = known & (known.cumsum(axis=0) == 1)
        own = added.effects(columns) + is_first * (added.at_centres(typical, columns) - baseline)
        slopes = np.where(known.any(axis=0), added.slope, step.slope)
        return Explanation(risk, baseline, np.vstack([slopes * contributions, own]))
