"""Validation of models on a site's own patients: side by side, for everyone and by group."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike

import numpy as np
from msgspec.structs import replace

from glycue.errors import InputError
from glycue.models.model import Model
from glycue.models.protocol import Column
from glycue.models.registry import ModelSource, load_model
from glycue.settings import Settings, load_settings, with_site_threshold
from glycue.tables.problems import Rows, listed
from glycue.tables.scoring import lacks_columns, score_rows
from glycue.workbench.breakdowns import as_published, breakdowns
from glycue.workbench.data.dataset import Dataset, Sample
from glycue.workbench.findings import validation_findings
from glycue.workbench.performance import compare, performance
from glycue.workbench.race import compare_race
from glycue.workbench.results import EVERYONE, Description, Group, ModelSummary, Validation
from glycue.workbench.stats.measures import Subject, bootstrap
from glycue.workbench.stats.repeats import check_repeats


def validate(
    data: Dataset,
    models: ModelSource | Sequence[ModelSource],
    *,
    thresholds: Mapping[str, float] | None = None,
    by: Sequence[str] = (),
    everyone: bool = False,
    without: Collection[str] | None = None,
    repeats: int = 1000,
    seed: int = 0,
    settings: Settings | None = None,
) -> Validation:
    """Judge models on the people whom every one can score. The first is compared with each of the others.

    `thresholds` and `without` default to those of the site's `settings`. `by` names columns of groups to judge apart.
    """
    check_repeats(repeats, seed)
    settings = settings or load_settings()
    without = settings.unused_predictors if without is None else without
    several = [models] if isinstance(models, Model | str | PathLike) else models
    loaded = _with_thresholds([with_site_threshold(load_model(each), settings) for each in several], thresholds or {})
    sample, results = scored_sample(data, loaded, everyone=everyone, without=without)
    data = sample.dataset
    outcomes = {"outcome": sample.outcome, "diabetes": data.diabetes[sample.rows]}
    remarks = [*data.remarks, *([f"The models were not shown {listed(without)}."] if without else [])]
    divided = (
        {EVERYONE[0]: {EVERYONE[1]: np.ones(len(sample.rows), bool)}},
        breakdowns(sample, by := [by] if isinstance(by, str) else list(by), remarks),
    )
    published = [
        each
        for part in divided
        for name, levels in part.items()
        for each in as_published(outcomes, name, levels, is_public=bool(data.nhanes_cycles))
    ]
    groups = sorted((group for group, _ in published), key=lambda group: group.outcome != "outcome")
    judged = [(group, rows) for group, rows in published if rows is not None]
    analyse(sample, loaded, results, outcomes, judged, repeats, seed)
    race = compare_race(sample, loaded[0], judged, everyone=everyone, without=without)
    inputs = [name for model in loaded for name in model.estimator.inputs if name not in without]
    found = Validation(
        [], Description.of(sample, inputs, seed, repeats, by), list(map(ModelSummary.of, loaded)), groups, race
    )
    found.findings = validation_findings(found, loaded, data) + found.data.about_diabetes + remarks
    return found


def scored_sample(
    data: Dataset, models: Sequence[Model], *, everyone: bool = False, without: Collection[str] = ()
) -> tuple[Sample, list[Column]]:
    """The people whom every model can score, with the outcome of the first, and each model's results."""
    data = data.for_models(*models)
    data.check_horizon()
    for model in models:
        data.check_outcome(model.id, model.disease)
    scored = [score_rows(data.predictors, model, everyone=everyone, without=without) for model in models]
    for scores in scored:
        # A rule can often say yes without a column, but never no, so the people left would be a biased sample.
        if scores.absent:
            raise lacks_columns(data.predictors.table, scores.model.id, scores.absent, without)
    sample = data.sample(*(scores.problems for scores in scored))
    for model in models:
        if model.holds(sample.columns(model.estimator.required)):
            raise InputError(
                f"{model.id} holds these very patients, and would find each in itself. Use other patients."
            )
    sample, _ = sample.at_horizon(scored[0].results[sample.rows])
    return sample, [scores.results[sample.rows] for scores in scored]


def analyse(
    sample: Sample,
    models: Sequence[Model],
    results: Sequence[Column],
    outcomes: Mapping[str, Column],
    groups: Sequence[tuple[Group, Rows]],
    repeats: int,
    seed: int,
) -> None:
    """Fills in each model's figures for these groups. Calibration is judged against the main outcome alone."""
    planned = []
    for group, members in groups:
        rows, is_main = np.flatnonzero(members), group.outcome == "outcome"
        own, sampling = outcomes[group.outcome][rows], sample.sampling.within(rows)
        group.prevalence = float(np.average(own, weights=sampling.weights))
        subjects = [
            Subject(rows, column[rows], own, sampling.weights, model.threshold, model.gives == "risk", is_main)
            for model, column in zip(models, results, strict=True)
        ]
        planned.append((group, subjects, sampling))
    samples = bootstrap([each for _, subjects, _ in planned for each in subjects], sample.sampling, repeats, seed)
    for group, subjects, sampling in planned:
        for model, subject in zip(models, subjects, strict=True):
            group.models[model.id] = performance(model, subject, samples[subject], sampling)
            if subject is not subjects[0]:
                group.first_against[model.id] = compare(subjects[0], subject, samples, sampling)


def analyse_everyone(
    sample: Sample, models: Sequence[Model], results: Sequence[Column], repeats: int, seed: int
) -> Group:
    """The figures of each model for the whole sample and its main outcome."""
    people = np.ones(len(sample.rows), bool)
    whole = Group("outcome", *EVERYONE, len(people), int(sample.outcome.sum()), None)
    analyse(sample, models, results, {"outcome": sample.outcome}, [(whole, people)], repeats, seed)
    return whole


def _with_thresholds(models: list[Model], thresholds: Mapping[str, float]) -> list[Model]:
    ids = [model.id for model in models]
    if not ids or len(set(ids)) < len(ids):
        raise InputError("Give one or more models, each with an id of its own.")
    if unknown := thresholds.keys() - set(ids):
        raise InputError(f"There is a threshold for {min(unknown)}, which is not among the models.")
    try:
        return [replace(model, threshold=thresholds.get(model.id, model.threshold)) for model in models]
    except ValueError as error:
        raise InputError(f"Invalid threshold: {error}.") from None
