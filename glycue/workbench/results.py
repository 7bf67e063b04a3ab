"""What `validate`, `recalibrate` and `fit` find. These are the JSON files, key for key."""

from os import PathLike
from typing import Any, NamedTuple, Self

import msgspec
from msgspec import Struct, field
from msgspec.structs import asdict

from glycue.models.model import Model
from glycue.models.recalibration import Recalibration
from glycue.workbench.description import Description
from glycue.workbench.performance import Curve, Performance
from glycue.workbench.reports.files import save_report
from glycue.workbench.sections import Section
from glycue.workbench.stats.estimates import Estimate

EVERYONE = ("all", "everyone")
BEFORE, AFTER, APPARENT = "before", "after", "apparent"


class Figure(NamedTuple):
    what: str
    expected: str
    """The paper's, or the target. Empty where there is none."""
    ours: str


class ModelSummary(Struct):
    id: str
    name: str
    built_for: str
    gives: str
    threshold: float

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(model.id, model.card.name, model.card.outcome, model.gives, model.threshold)


class Group(Struct):
    outcome: str
    by: str
    level: str
    people: int | None
    """None under 10."""
    cases: int | None
    """None, like the prevalence, where the cases or the others are under 10: it could point to a patient."""
    prevalence: float | None
    models: dict[str, Performance] = field(default_factory=dict)
    """Empty where there are too few cases, or too few others."""
    first_against: dict[str, dict[str, Estimate]] = field(default_factory=dict)


class Result(Struct, tag_field="report"):
    findings: list[str]
    data: Description

    def to_dict(self) -> dict[str, Any]:
        """A figure that could not be estimated is None. A model that holds patients is left out."""
        fields = {name: x for name, x in asdict(self).items() if not (isinstance(x, Model) and x.holds_patients)}
        return dict(msgspec.json.decode(msgspec.json.encode({"report": self.__struct_config__.tag} | fields)))

    def save(self, path: str | PathLike[str]) -> None:
        """The HTML report, and beside it the same figures as JSON."""
        save_report(self, path)


class Validation(Result, tag="validation"):
    models: list[ModelSummary]
    groups: list[Group]
    """The first is everyone, with the main outcome."""

    @property
    def overall(self) -> Group:
        return self.groups[0]

    def judged_by(self, by: str) -> list[Group]:
        """The groups of one breakdown that have figures for the main outcome."""
        return [group for group in self.groups if (group.outcome, group.by) == ("outcome", by) and group.models]


class Recalibrated(Validation, tag="recalibration"):
    """Its models are the one before, the one after on rows left out of the fit, and the one after on its own rows."""

    step: Recalibration
    model: Model


class Refitted(Validation, tag="recipe"):
    """Its models are the recipe's and then its rivals, each on rows left out of the fit."""

    remarks: list[str]
    sections: list[Section]
    model: Model

    def section(self, title: str) -> Section:
        return next(section for section in self.sections if section.title == title)


class Study(Result, tag="study"):
    """A paper's analysis, run again."""

    paper: str
    sections: list[Section]


class Checked(Struct):
    apparent: Estimate
    corrected: Estimate
    """For optimism, or else the mean and spread over the held-out thirds."""


class Instability(Struct):
    mean_absolute_error: float
    """Between the model's risks and those of the models refitted to each resample."""
    people: Curve
    """For a sample of them: the risk, its 95% range over the refits, and its mean absolute error."""
    calibration: list[list[float]]
    """The curves of some refits, at the risks of `Fitted.calibration`."""


class Fitted(Result, tag="fit"):
    method: str
    check: str
    remarks: list[str]
    selected: dict[str, float]
    """For each candidate, the share of refits that kept it."""
    path: list[dict[str, Any]]
    measures: dict[str, Checked]
    calibration: Curve
    instability: Instability
    effective_size: int
    parameters: int
    to_develop: dict[str, int]
    model: Model
