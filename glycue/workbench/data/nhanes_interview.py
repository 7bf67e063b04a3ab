"""NHANES's questionnaires as predictors. A refusal, "don't know" or a question not asked is unknown."""

from functools import reduce
from operator import or_

import pandas as pd

YES, NO, BORDERLINE = 1, 2, 3
TABLES = ("DIQ", "SMQ", "BPQ", "MCQ", "KIQ_U", "PAQ", "SLQ", "RHQ")

_ASKED_OUTRIGHT = {
    "hypertension": "BPQ020",
    "family_history": "MCQ300C",
    "cancer": "MCQ220",
    "kidney_disease": "KIQ022",
    "anemia": "MCQ053",
}
_CARDIOVASCULAR = ("MCQ160C", "MCQ160D", "MCQ160E", "MCQ160F")
# Whether, on how many days a week, and for how many minutes; then what a minute counts for, as WHO reckons.
_VIGOROUS_RECREATION = ("PAQ650", "PAQ655", "PAD660")
_ACTIVITIES = {
    ("PAQ605", "PAQ610", "PAD615"): 2,
    ("PAQ620", "PAQ625", "PAD630"): 1,
    ("PAQ635", "PAQ640", "PAD645"): 1,
    _VIGOROUS_RECREATION: 2,
    ("PAQ665", "PAQ670", "PAD675"): 1,
}
_ACTIVE_MINUTES = 150
_NO_ANSWER_FROM = 7777


def answers(raw: pd.DataFrame, cycle: str) -> pd.DataFrame:
    found = pd.DataFrame({name: _flag(raw[variable]) for name, variable in _ASKED_OUTRIGHT.items()})
    found["cardiovascular_disease"] = reduce(or_, (_flag(raw[variable]) for variable in _CARDIOVASCULAR))
    found["diabetes"] = _flag(raw["DIQ010"].replace(BORDERLINE, NO))
    found["prediabetes"] = _flag(raw["DIQ160"]).mask(raw["DIQ010"] == BORDERLINE, True)
    # A "no" ends each of these runs of questions.
    found["antihypertensive"] = _flag(raw["BPQ050A"]).mask((raw["BPQ020"] == NO) | (raw["BPQ040A"] == NO), False)
    found["smoking"] = raw["SMQ040"].map({1: "current", 2: "current", 3: "former"}).mask(raw["SMQ020"] == NO, "never")
    found["sleep_hours"] = raw["SLD012" if cycle >= "2015" else "SLD010H"]
    if cycle >= "2007":
        never_pregnant = (raw["RIAGENDR"] == 1) | (raw["RHQ131"] == NO)
        found["gestational_diabetes"] = _flag(raw["RHQ162"]).mask(never_pregnant, False)
        found["vigorous_minutes"] = _minutes(raw, *_VIGOROUS_RECREATION)
        minutes = pd.concat([worth * _minutes(raw, *asked) for asked, worth in _ACTIVITIES.items()], axis=1)
        inactive = (minutes.sum(axis=1) < _ACTIVE_MINUTES).astype("boolean")
        found["inactive"] = inactive.mask(inactive & minutes.isna().any(axis=1))
    return found


def _flag(answer: "pd.Series[float]") -> "pd.Series[bool]":
    return answer.map({YES: True, NO: False}).astype("boolean")


def _minutes(raw: pd.DataFrame, whether: str, days: str, minutes: str) -> "pd.Series[float]":
    weekly = raw[days].where(raw[days] <= 7) * raw[minutes].where(raw[minutes] < _NO_ANSWER_FROM)
    return weekly.mask(raw[whether] == NO, 0)
