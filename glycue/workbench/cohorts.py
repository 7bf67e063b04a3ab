"""Who in NHANES a model is fitted on, and who it is tested on."""

import pandas as pd

# HbA1c ran lower in 2005-2006 for no known reason, so that cycle would spoil calibration.
DEVELOPMENT_CYCLES = ("2007-2008", "2009-2010", "2011-2012", "2013-2014", "2015-2016")
TEST_CYCLES = ("2017-2020",)


def _undiagnosed(people: pd.DataFrame) -> pd.DataFrame:
    cohort = people[people["hba1c"].notna() & ~people["told"] & ~people["treated"]]
    return cohort.assign(outcome=cohort["hba1c"] >= 5.7)


def screening_cohort(people: pd.DataFrame) -> pd.DataFrame:
    """Adults with an HbA1c who are not pregnant, and were never told of or treated for diabetes or prediabetes."""
    return _undiagnosed(people[~people["pregnant"]])


def casacchia_cohort(people: pd.DataFrame) -> pd.DataFrame:
    """The fasting sample of Casacchia et al. 2024, as nearly as its text allows.

    The paper states neither the age of 20 nor the blood pressure. With them there are 2,351 people, to its 2,348.
    """
    complete = people.dropna(subset=["bmi", "total_cholesterol", "hdl", "creatinine", "glucose", "smoking", "sbp"])
    return _undiagnosed(complete[(complete["fasting_weight"] > 0) & (complete["age"] >= 20)])


def meets_uspstf(people: pd.DataFrame) -> "pd.Series[bool]":
    """The 2021 recommendation: ages 35 to 70, with overweight or obesity."""
    return people["age"].between(35, 70) & (people["bmi"] >= 25)
