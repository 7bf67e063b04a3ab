"""Which predictor a column's heading names, and in which unit."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from glycue.predictors.catalogue import CHOICES, MEASURES, PREDICTORS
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
    "hypertension": ["HTN", "high blood pressure", "diagnosed hypertension"],
    "smoking": ["smoker", "smoking status"],
}
_REMARK = re.compile(r"([^(\[]*)[(\[](.*)[)\]]\s*")
_LEVELS = "|".join(level for choice in CHOICES.values() for level in choice.levels)
_ANSWERS = re.compile(rf"(1yes|0no|yes1|no0)+|[01]+|(yes|no|true|false|[yntfm]|or|{_LEVELS})+")
_UNIT_COLUMN = re.compile(r"(.+)(?:units?|uom)")
_LONGEST = 100


def squash(text: str) -> str:
    """The text without case, spaces and punctuation."""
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
    """As stated. It may be any remark, which could change what the column means."""

    @property
    def is_understood(self) -> bool:
        return self.unit is None or (self.name in MEASURES and MEASURES[self.name].conversion(self.unit) is not None)


@lru_cache(maxsize=4096)
def recognise(text: str) -> Heading | None:
    """What a heading names, if anything. `Glucose (mmol/L)`, `glucose_mmol_l` and `GLUCOSE, mmol/l` are one."""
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
        lists_answers = name not in MEASURES and _ANSWERS.fullmatch(squash(parts[2]))
        return Heading(name, None if lists_answers else parts[2].strip())
    return None


def unit_column_of(text: str) -> str | None:
    """The measure whose unit a column such as `weight_unit` gives for each row."""
    parts = _UNIT_COLUMN.fullmatch(squash(text[:_LONGEST]))
    return _NAMES.get(parts[1]) if parts else None


def find_header(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """How many predictors the header names, and its place. It is the first row to name over half the most."""
    counts = [len({heading.name for heading in map(recognise, row) if heading}) for row in rows] or [0]
    place = next((place for place, count in enumerate(counts) if 2 * count > max(counts)), 0)
    return counts[place], place
