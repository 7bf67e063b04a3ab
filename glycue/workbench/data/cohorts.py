"""Who in NHANES a model is fitted on, and who it is tested on."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd

from glycue.errors import InputError
from glycue.tables.predictors import Assumptions
from glycue.workbench.data.dataset import Dataset, read_dataset
from glycue.workbench.data.nhanes import load_nhanes

# HbA1c ran lower in 2005-2006 for no known reason, so that cycle would spoil calibration.
DEVELOPMENT_CYCLES = ("2007-2008", "2009-2010", "2011-2012", "2013-2014", "2015-2016")
TEST_CYCLES = ("2017-2020",)

NOT_ASKED: Assumptions = {
    "pcos": False,
    "second_degree_diabetes": False,
    "daily_fruit_or_vegetables": True,
    # What the Hong Kong authors' calculator puts in a blank.
    "fruit_servings": 30,
}
"""What these files lack. A report names each assumption that it relied on."""


def _undiagnosed(people: pd.DataFrame) -> pd.DataFrame:
    return people[people["hba1c"].notna() & ~people["told"] & ~people["treated"]]


def screening_cohort(people: pd.DataFrame) -> pd.DataFrame:
    """Adults with an HbA1c who are not pregnant, and were never told of or treated for diabetes or prediabetes."""
    return _undiagnosed(people[~people["pregnant"]])


def casacchia_cohort(people: pd.DataFrame) -> pd.DataFrame:
    """The fasting sample of Casacchia et al. 2024, as nearly as its text allows.

    The paper states neither the age of 20 nor the blood pressure. With them there are 2,351 people, to its 2,348.
    """
    complete = people.dropna(subset=["bmi", "total_cholesterol", "hdl", "creatinine", "glucose", "smoking", "sbp"])
    return _undiagnosed(complete[(complete["fasting_weight"] > 0) & (complete["age"] >= 20)])


_COHORTS = {
    "screening": (screening_cohort, "exam_weight", "undiagnosed adults"),
    "casacchia": (casacchia_cohort, "fasting_weight", "undiagnosed fasting adults"),
}


def nhanes_dataset(
    folder: str | PathLike[str] | None = None,
    cycles: Sequence[str] = (),
    *,
    cohort: str = "screening",
    weighted: bool = True,
    assume: Assumptions | None = None,
) -> Dataset:
    """By default 2017-2020. Without a folder, the files are downloaded from CDC and cached."""
    if cohort not in _COHORTS:
        raise InputError(f"{cohort} is not one of the cohorts: {', '.join(_COHORTS)}.")
    select, weights, who = _COHORTS[cohort]
    cycles = tuple(sorted(set(cycles or TEST_CYCLES)))
    people = select(load_nhanes(Path(folder) if folder else None, cycles))
    name, assumed = f"NHANES {', '.join(cycles)} ({who})", {**NOT_ASKED, **(assume or {})}
    dataset = read_dataset(people, weights=weights, strata="stratum", clusters="cluster", assume=assumed, name=name)
    return replace(dataset if weighted else dataset.unweighted(), nhanes_cycles=cycles)
