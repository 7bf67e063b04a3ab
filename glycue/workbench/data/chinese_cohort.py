"""The Rich Healthcare cohort of Chen et al. 2018: 211,833 Chinese adults who were followed for new diabetes."""

import zlib
from os import PathLike

import pandas as pd

from glycue.errors import InputError
from glycue.predictors.catalogue import MEASURES
from glycue.workbench.data.dataset import Dataset
from glycue.workbench.data.tables import read_dataset

NAME = "the Rich Healthcare cohort"
CITATION = "Chen Y, et al. BMJ Open 2018;8:e021768. Data: doi:10.5061/dryad.ft8750v (CC0)."
_MEASURED = {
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
_CODED = ("Gender", "smoke", "history", "site", "diabetes", "yr_f")


def chinese_dataset(path: str | PathLike[str] | None, horizon: float | None = None) -> Dataset:
    if not path:
        raise InputError("This needs the Chinese cohort. Name its CSV file with --chinese-cohort; see docs/papers.md.")
    try:
        raw = pd.read_csv(path, usecols=[*_MEASURED, *_CODED], dtype=float)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"Cannot read {path} as {NAME}: {error}") from None
    people = pd.DataFrame(
        {
            f"{name} ({unit})": raw[code].where(MEASURES[name].is_plausible(MEASURES[name].convert(raw[code], unit)))
            for code, (name, unit) in _MEASURED.items()
        }
    )
    people["sex"] = raw["Gender"].map({1: "male", 2: "female"})
    people["smoking"] = raw["smoke"].map({1: "current", 2: "former", 3: "never"})
    # It records no diagnoses, so the reading of the day stands in.
    people["hypertension"] = (raw["SBP"].convert_dtypes() >= 140) | (raw["DBP"].convert_dtypes() >= 90)
    people[["family_history", "site", "diabetes", "years"]] = raw[
        ["history", "site", "diabetes", "yr_f"]
    ].convert_dtypes()
    return read_dataset(people, outcome="diabetes", sites="site", follow_up="years", horizon=horizon, name=NAME)
