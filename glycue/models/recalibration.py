"""A model's log-odds, shifted and scaled to fit another population."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from glycue.models.protocol import Column, Columns, Explanation, RiskModel, Strict, expit, logit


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

    def apply(self, risk: Column) -> Column:
        return expit(self.intercept + self.slope * logit(risk))


@dataclass(frozen=True)
class Recalibrated:
    parent: RiskModel
    step: Recalibration

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.parent.inputs

    @property
    def required(self) -> tuple[str, ...]:
        return self.parent.required

    def risk(self, columns: Columns) -> Column:
        return self.step.apply(self.parent.risk(columns))

    def explain(self, columns: Columns) -> Explanation:
        (risk, baseline, contributions), step = self.parent.explain(columns), self.step
        return Explanation(step.apply(risk), step.intercept + step.slope * baseline, step.slope * contributions)
