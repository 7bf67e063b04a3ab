"""The results of `validate`, `recalibrate`, `fit` and `reproduce`. They are the JSON files, key for key."""

import dataclasses
from collections.abc import Iterable
from importlib import metadata
from os import PathLike
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from msgspec import Struct, field
from msgspec.structs import asdict

from glycue.models.model import Model
from glycue.models.recalibration import Recalibration
from glycue.predictors.catalogue import CHOICES, FLAGS
from glycue.tables.matching import column_report
from glycue.workbench.data.dataset import Sample, about_diabetes
from glycue.workbench.performance import Curve, Performance
from glycue.workbench.reports.files import save_report
from glycue.workbench.reports.sections import Section
from glycue.workbench.stats.sampling import Estimate

EVERYONE = ("all", "everyone")
BEFORE, PLAIN, AFTER, APPARENT = "before", "plain", "after", "apparent"


class Description(Struct):
    """Who an analysis was run on."""

    name: str
    outcome: str
    diabetes: str | None
    columns_recognised: list[str]
    columns: list[str]
    """In sentences, which columns were read and which were not."""
    about_diabetes: list[str]
    rows: int
    left_out: dict[str, int]
    people: int
    cases: int
    prevalence: float
    weighted: bool
    clusters: int | None
    assumed: dict[str, int]
    """For how many people."""
    seed: int
    repeats: int
    glycue: str = field(default_factory=lambda: metadata.version("glycue"))

    @classmethod
    def of(cls, sample: Sample, inputs: Iterable[str], seed: int, repeats: int, by: Iterable[str] = ()) -> Self:
        dataset, sampling = sample.dataset, sample.sampling
        inputs, assumed = list(dict.fromkeys(inputs)), {}
        remarks = about_diabetes(sample)
        report = column_report(dataset.predictors, inputs)
        # Which of the known columns were needed so far depends on what else the data set has been used for.
        header = [text.strip() for text in dataset.predictors.table.header]
        known = sorted((*report.read, *report.unused), key=lambda match: header.index(match.heading))
        grouped = {name.strip().casefold() for name in by}
        unread = [heading for heading in report.unread if heading.casefold() not in grouped]
        report = dataclasses.replace(report, read=known, unused=[], unread=unread)
        for name, rows in dataset.predictors.assumed_for(inputs).items():
            if (used := rows[sample.rows]).any():
                assumed[f"{name} = {_show(name, sample[name][used][0])}"] = int(used.sum())
        return cls(
            name=dataset.name,
            outcome=dataset.outcome_is,
            diabetes=dataset.diabetes_is,
            columns_recognised=[match.heading for match in known],
            columns=report.lines(),
            about_diabetes=remarks,
            rows=len(dataset.outcome),
            left_out=sample.left_out,
            people=len(sample.rows),
            cases=int(sample.outcome.sum()),
            prevalence=float(np.average(sample.outcome, weights=sampling.weights)),
            weighted=sampling.is_weighted,
            clusters=len(sampling.stratum) if sampling.is_clustered else None,
            assumed=assumed,
            seed=seed,
            repeats=repeats,
        )


def _show(name: str, value: float) -> str:
    if name in CHOICES:
        return CHOICES[name].levels[int(value)]
    return FLAGS[name].show(value) if name in FLAGS else f"{value:g}"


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
    """None under 10, and where the cases of the main outcome are hidden."""
    cases: int | None
    """None, like the prevalence, where the cases or the others are under 10: it could point to a patient.
    So it is in a group that is hidden to keep the total from giving those away."""
    prevalence: float | None
    models: dict[str, Performance] = field(default_factory=dict)
    """Empty where there are too few cases, or too few others."""
    first_against: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    pools: list[str] = field(default_factory=list)
    """The levels of the hidden groups, if this is all of them together."""


class RaceComparison(Struct):
    """The first model's measures in one group, with race among its inputs and without."""

    level: str
    with_race: dict[str, float]
    without_race: dict[str, float]
    c_gain: Estimate


class WorkbenchReport(Struct, tag_field="report"):
    """What every command of the workbench finds. Its tag names its template."""

    findings: list[str]
    data: Description

    def to_dict(self) -> dict[str, Any]:
        """The JSON as a dict. A figure that could not be estimated is None. A model that holds patients is left out."""
        fields = {name: x for name, x in asdict(self).items() if not (isinstance(x, Model) and x.holds_patients)}
        return dict(msgspec.json.decode(msgspec.json.encode({"report": self.__struct_config__.tag} | fields)))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the HTML report, and beside it the same figures as JSON."""
        save_report(path, f"{self.__struct_config__.tag}.html", self, self.to_dict())


class Validation(WorkbenchReport, tag="validation"):
    """The figures of some models, for everyone and by group."""

    models: list[ModelSummary]
    groups: list[Group]
    """The first is everyone, with the main outcome."""
    race: list[RaceComparison]
    """For everyone, and then for each race. Empty where there is nothing to compare."""

    @property
    def overall(self) -> Group:
        return self.groups[0]

    def judged_by(self, by: str) -> list[Group]:
        """The groups of one breakdown that have figures for the main outcome."""
        return [group for group in self.groups if (group.outcome, group.by) == ("outcome", by) and group.models]


class Gain(Struct):
    """What added predictors gain over a plain recalibration, on rows left out. Above zero is better."""

    people: int
    c: Estimate
    brier: Estimate
    observed_over_expected: Estimate
    """With them."""


class Added(Struct):
    """The figures of `recalibrate --add`."""

    coefficients: dict[str, Estimate]
    """In log-odds for each unit of the predictor."""
    gains: dict[str, Gain]
    """For `everyone`, those `with` an added predictor, and those `without` if they are enough."""


class Recalibrated(Validation, tag="recalibration"):
    """A recalibration. Its models are the one before, and the one after on rows left out and on its own rows."""

    step: Recalibration
    model: Model
    added: Added | None = None
    """With it, the model `plain` is the recalibration without them, on rows left out."""


class Study(WorkbenchReport, tag="study"):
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


class Fitted(Validation, tag="fit"):
    """A new model, with the figures of its check against overfitting.

    The check on folds fills `groups` and `sections`, for the model and then its rivals. The others fill the rest.
    """

    method: str
    check: str
    threshold_is: str
    remarks: list[str]
    model: Model
    effective_size: int = 0
    parameters: int = 0
    to_develop: dict[str, int] = field(default_factory=dict)
    sections: list[Section] = field(default_factory=list)
    selected: dict[str, float] = field(default_factory=dict)
    """For each candidate, the share of refits that kept it."""
    path: list[dict[str, Any]] = field(default_factory=list)
    measures: dict[str, Checked] = field(default_factory=dict)
    calibration: Curve = field(default_factory=dict)
    instability: Instability | None = None

    @property
    def figures(self) -> dict[str, Estimate]:
        """The model's measures with overfitting allowed for, by either check."""
        if self.groups:
            return self.overall.models[self.model.id].measures
        return {name: own.corrected for name, own in self.measures.items()}

    def section(self, title: str) -> Section:
        return next(section for section in self.sections if section.title == title)
