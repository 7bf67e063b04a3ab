"""The open cohorts on which models are fitted and tested: samples of NHANES, and one from China."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from glycue.errors import InputError
from glycue.models.model import Model
from glycue.models.registry import built_in_ids, load_model
from glycue.predictors.catalogue import MEASURES, PARTS
from glycue.tables.predictors import Assumptions
from glycue.workbench.data.dataset import PREDICTS, Dataset
from glycue.workbench.data.nhanes import load_nhanes
from glycue.workbench.data.tables import read_dataset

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

CHINESE_COHORT = "the Rich Healthcare cohort"
CHINESE_CITATION = "Chen Y, et al. BMJ Open 2018;8:e021768. Data: doi:10.5061/dryad.ft8750v (CC0)."
_CHINESE_MEASURES = {
    "Age": ("age", "years"),
    "BMI": ("bmi", "kg/m2"),
    "SBP": ("sbp", "mmHg"),
    "DBP": ("dbp", "mmHg"),
    "FPG": ("fasting_glucose", "mmol/L"),
    "Cholesterol": ("total_cholesterol", "mmol/L"),
    "Triglyceride": ("triglycerides", "mmol/L"),
    "HDL": ("hdl", "mmol/L"),
    "LDL": ("ldl", "mmol/L"),
}
_CHINESE_CODES = ("Gender", "smoke", "history", "site", "diabetes", "yr_f")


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


def _fasting(people: pd.DataFrame) -> pd.DataFrame:
    return people[~people["pregnant"]].dropna(subset=["fasting_glucose", "hba1c"])


def _reaches(people: pd.DataFrame, hba1c: float, mmol_per_litre: float) -> pd.Series[bool]:
    glucose = round(MEASURES["fasting_glucose"].convert(mmol_per_litre, "mmol/L"))
    return people["hba1c"].ge(hba1c) | people["fasting_glucose"].ge(glucose)


def _hong_kong(people: pd.DataFrame) -> pd.DataFrame:
    """The fasting sample, with the exclusions and the outcome of Dong et al. 2022."""
    chosen = _undiagnosed(_fasting(people))
    chosen = chosen[~chosen[list(load_model("hong-kong-lr").population.excludes)].any(axis=1)]
    return chosen.assign(outcome=_reaches(chosen, 5.7, 6.1), diabetes=_reaches(chosen, 6.5, 7))


def _beijing(people: pd.DataFrame) -> pd.DataFrame:
    chosen = _fasting(people[people["age"] >= 20])
    return chosen.assign(diabetes=chosen["diabetes"] | _reaches(chosen, 6.5, 7)).drop(columns="hba1c")


def _kuwait(people: pd.DataFrame) -> pd.DataFrame:
    """Adults who are not pregnant, from the age of 20, when family history is first asked."""
    return people[~people["pregnant"] & (people["age"] >= 20)].drop(columns="hba1c")


class Cohort(NamedTuple):
    select: Callable[[pd.DataFrame], pd.DataFrame]
    weights: str
    who: str
    outcome: tuple[str, str, str] | None = None
    """Its column, what it is, and how a card names it. None for an HbA1c of 5.7% or more."""


_COHORTS = {
    "screening": Cohort(screening_cohort, "exam_weight", "undiagnosed adults"),
    "casacchia": Cohort(casacchia_cohort, "fasting_weight", "undiagnosed fasting adults"),
    "hong-kong": Cohort(
        _hong_kong,
        "fasting_weight",
        "undiagnosed fasting adults with no major chronic disease",
        ("outcome", "HbA1c of 5.7% or more, or fasting glucose of 6.1 mmol/L or more", f"{PREDICTS} now"),
    ),
    "beijing": Cohort(
        _beijing,
        "fasting_weight",
        "fasting adults",
        (
            "diabetes",
            "diagnosed diabetes, HbA1c of 6.5% or more, or fasting glucose of 7.0 mmol/L or more",
            "diabetes now, counting diagnosed cases",
        ),
    ),
    "kuwait": Cohort(
        _kuwait,
        "exam_weight",
        "adults",
        ("diabetes", "diagnosed diabetes", "diabetes now, judged from diagnosed cases"),
    ),
    "kuwait-hypertension": Cohort(
        _kuwait, "exam_weight", "adults", ("hypertension", "diagnosed hypertension", "diagnosed hypertension now")
    ),
}


def nhanes_dataset(
    folder: str | PathLike[str] | None = None,
    cycles: Sequence[str] = (),
    *,
    cohort: str = "screening",
    weighted: bool = True,
    assume: Assumptions | None = None,
) -> Dataset:
    """A cohort of NHANES, by default of 2017-2020. Without a folder, the files are downloaded from CDC and cached."""
    if cohort not in _COHORTS:
        raise InputError(f"{cohort} is not one of the cohorts: {', '.join(_COHORTS)}.")
    select, weights, who, outcome = _COHORTS[cohort]
    cycles = tuple(sorted(set(cycles or TEST_CYCLES)))
    people = select(load_nhanes(Path(folder) if folder else None, cycles))
    dataset = read_dataset(
        people,
        outcome=outcome and outcome[0],
        diabetes="diabetes" if "outcome" in people else None,
        weights=weights,
        strata="stratum",
        clusters="cluster",
        assume={**NOT_ASKED, **(assume or {})},
        columns=dict.fromkeys(people.columns.difference(list(PARTS))),
        name=f"NHANES {', '.join(cycles)} ({who})",
    )
    if outcome:
        diabetes_is = dataset.diabetes_is and "HbA1c of 6.5% or more, or fasting glucose of 7.0 mmol/L or more"
        named = {"outcome_is": outcome[1], "predicts": outcome[2], "diabetes_is": diabetes_is}
        dataset = replace(dataset, **named, disease=dataset.disease or "diabetes")  # type: ignore[arg-type]
    return replace(dataset if weighted else dataset.unweighted(), nhanes_cycles=cycles, sources=_sources(cycles))


def _sources(cycles: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"NHANES {cycle}" for cycle in cycles)


def fitted_on(model: Model) -> set[str]:
    """The `sources` of the data sets that a model was fitted or recalibrated on, as far as they are known."""
    original = model.lineage[0].parent if model.lineage else model.id
    return {*(model.fitted_on or _built_in_sources(original)), *(step.data for step in model.lineage)}


def _built_in_sources(model_id: str) -> tuple[str, ...]:
    """The sources of a built-in model. Its file cannot gain them: stores find its outcomes by the file's hash."""
    exceptions = {
        "routine-ehr": _sources(DEVELOPMENT_CYCLES + TEST_CYCLES),
        "routine-ehr-diabetes": _sources(DEVELOPMENT_CYCLES + TEST_CYCLES),
        "hong-kong-xgb-refit": _sources(TEST_CYCLES),
        "guangzhou-bn-refit": (CHINESE_COHORT,),
    }
    is_ours = model_id in built_in_ids() and load_model(model_id).card.origin != "published"
    return exceptions.get(model_id, _sources(DEVELOPMENT_CYCLES)) if is_ours else ()


def chinese_dataset(path: str | PathLike[str] | None, horizon: float | None = None) -> Dataset:
    """The Rich Healthcare cohort of Chen et al. 2018: 211,833 Chinese adults who were followed for new diabetes.

    Our figures are from a conversion that has the paper's counts, but was not compared cell by cell with Dryad's
    workbook.
    """
    if not path:
        raise InputError("This needs the Chinese cohort. Name its CSV file with --chinese-cohort; see docs/papers.md.")
    try:
        raw = pd.read_csv(path, usecols=[*_CHINESE_MEASURES, *_CHINESE_CODES], dtype=float)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"Cannot read {path} as {CHINESE_COHORT}: {error}") from None
    people = pd.DataFrame(
        {
            f"{name} ({unit})": raw[code].where(MEASURES[name].is_plausible(MEASURES[name].convert(raw[code], unit)))
            for code, (name, unit) in _CHINESE_MEASURES.items()
        }
    )
    people["sex"] = raw["Gender"].map({1: "male", 2: "female"})
    people["smoking"] = raw["smoke"].map({1: "current", 2: "former", 3: "never"})
    # It records no diagnoses, so the reading of the day stands in.
    people["hypertension"] = (raw["SBP"].convert_dtypes() >= 140) | (raw["DBP"].convert_dtypes() >= 90)
    people[["family_history", "site", "diabetes", "years"]] = raw[
        ["history", "site", "diabetes", "yr_f"]
    ].convert_dtypes()
    return read_dataset(
        people, outcome="diabetes", sites="site", follow_up="years", horizon=horizon, name=CHINESE_COHORT
    )
