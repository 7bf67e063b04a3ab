"""The docs' table of who gets each priority agrees with the rules, run on NHANES 2017-2020."""

import json
from dataclasses import replace

import pandas as pd

import glycue
from glycue.fhir_mappers.record import Record
from glycue.pipeline import Pipeline
from glycue.screening.assessment import Priority
from glycue.screening.rules import screen
from glycue.workbench.data.cohorts import DEVELOPMENT_CYCLES, TEST_CYCLES, nhanes_dataset, screening_cohort
from glycue.workbench.data.nhanes import load_nhanes
from glycue.workbench.papers import routine_ehr, routine_ehr_diabetes
from tests import records
from tests.docs.manual import PAGES
from tests.workbench.test_routine_ehr import as_fhir


def chart_of(person, pipeline):
    """A chart with the models' inputs and nothing else. The glucose is the chemistry panel's, as in their fit."""
    record = Record()
    assert not record.add(json.dumps(records.bundle(*as_fhir(person))).encode()).problem
    return pipeline.chart(record, "p1", pipeline.now(records.TODAY))


def assessments_of(people, nhanes):
    """By the default settings, but with the models and thresholds that have not seen 2017-2020."""
    pipeline, earlier = Pipeline(glycue.Settings()), nhanes_dataset(nhanes, DEVELOPMENT_CYCLES)
    unseen = routine_ehr._fitted(earlier)
    models = tuple(unseen if model.id == unseen.id else model for model in pipeline.policy.models)
    policy = replace(pipeline.policy, models=models, diabetes_model=routine_ehr_diabetes.fitted(earlier))
    assessments = screen([chart_of(person, pipeline) for person in people.to_dict("records")], policy)
    assert all(each.estimate.model is unseen for each in assessments if each.estimate)
    return assessments


def table(people, groups):
    cases, diabetes = people["hba1c"] >= 5.7, people["hba1c"] >= 6.5

    def row(name, chosen):
        shares = " | ".join(f"{chosen[among].mean():.1%}" for among in (people.index, cases, diabetes))
        tests = "" if name == "no card" else f"{chosen.sum() / (chosen & diabetes).sum():.1f}"
        return f"| {name} | {shares} | {tests} |"

    heading = (
        f"| | of {len(people):,} adults | of {cases.sum():,} with an HbA1c of 5.7% or more "
        f"| of {diabetes.sum()} with diabetes (6.5% or more) | tests per case of diabetes |\n|---|--:|--:|--:|--:|"
    )
    return "\n".join([heading, *(row(name, chosen) for name, chosen in groups.items())])


def test_the_share_of_adults_and_of_cases_at_each_priority(data):
    people = screening_cohort(load_nhanes(data / "nhanes", TEST_CYCLES))
    assessments = assessments_of(people, data / "nhanes")
    ranks = pd.Series([each.advice.priority.rank if each.advice else None for each in assessments], people.index)
    groups = {f"`{each.value}`": ranks == each.rank for each in sorted(Priority, key=lambda each: each.rank)}
    groups["no card"] = ranks.isna()
    groups["`normal` or above"] = ranks <= Priority.NORMAL.rank
    groups["the USPSTF rule"] = people["age"].between(35, 70) & (people["bmi"] >= 25)
    expected = table(people, groups)
    assert expected in PAGES["decisions"], f"docs/decisions.md should hold:\n{expected}"
