"""Which predictor a column's heading names, and in which unit."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from glycue.predictors.catalogue import MEASURES, PREDICTORS
from glycue.predictors.units import SPELLINGS

ETHNICITY = "ethnicity"
"""No predictor of its own: as in a FHIR record, it overrules race."""

_OTHER_NAMES = {
    ETHNICITY: [ETHNICITY],
    "sex": ["gender"],
    "race": ["race/ethnicity"],
    "bmi": ["body mass index"],
    "weight": ["body weight"],
    "waist": ["waist circumference"],
    "hip": ["hip circumference"],
    "whr": ["waist-hip ratio"],
    "sbp": ["systolic", "systolic BP", "systolic blood pressure"],
    "dbp": ["diastolic", "diastolic BP", "diastolic blood pressure"],
    "hba1c": ["A1c", "hemoglobin A1c", "haemoglobin A1c"],
    "glucose": ["random glucose", "blood glucose"],
    "fasting_glucose": ["FPG", "fasting plasma glucose", "glucose, fasting"],
    "total_cholesterol": ["cholesterol", "cholesterol, total"],
    "hdl": ["HDL-C"],
    "non_hdl": ["non-HDL-C"],
    "ldl": ["LDL-C"],
    "triglycerides": ["triglyceride"],
    "creatinine": ["serum creatinine"],
    "hemoglobin": ["haemoglobin"],
    "smoking": ["smoker", "smoking status"],
}
_REMARK = re.compile(r"([^(\[]*)[(\[](.*)[)\]]\s*")
_LONGEST = 100


def squash(text: str) -> str:
    """Without case, spaces and punctuation."""
    folded = unicodedata.normalize("NFKC", text).casefold().replace("μ", "u").replace("%", "percent")
    return "".join(filter(str.isalnum, folded))


_NAMES = {squash(spelling): name for name, known in PREDICTORS.items() for spelling in (name, known.label)} | {
    squash(spelling): name for name, spellings in _OTHER_NAMES.items() for spelling in spellings
}
# One character is too little to go by (glucose_1, age_a), except for metres.
_UNITS = {key: unit for spelling, unit in SPELLINGS.items() if len(key := squash(spelling)) > 1} | {"m": "m"}


class Heading(NamedTuple):
    name: str
    unit: str | None = None
    """As stated. It may be no unit of this predictor."""

    @property
    def is_understood(self) -> bool:
        return self.unit is None or MEASURES[self.name].conversion(self.unit) is not None


@lru_cache(maxsize=4096)
def recognise(text: str) -> Heading | None:
    """`Glucose (mmol/L)`, `glucose_mmol_l` and `GLUCOSE, mmol/l` are one heading."""
    if len(text) > _LONGEST:
        return None
    whole = squash(text)
    if whole in _NAMES:
        return Heading(_NAMES[whole])
    for cut in range(len(whole) - 1, 1, -1):
        if (name := _NAMES.get(whole[:cut], "")) in MEASURES:
            rest = whole[cut:]
            unit = _UNITS.get(rest) or _UNITS.get(rest.removeprefix("in").replace("per", "", 1))
            if unit and (heading := Heading(name, unit)).is_understood:
                return heading
    if (parts := _REMARK.fullmatch(text)) and (name := _NAMES.get(squash(parts[1]), "")):
        return Heading(name, parts[2].strip() if name in MEASURES else None)
    return None


def find_header(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """How many predictors the likeliest header names, and its place. Whatever is above it is a title."""
    counts = [len({heading.name for heading in map(recognise, row) if heading}) for row in rows] or [0]
    return max(counts), counts.index(max(counts))
