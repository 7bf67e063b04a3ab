"""The tests of blood sugar and their ranges (ADA Standards of Care, outside pregnancy)."""

from enum import Enum
from math import inf
from typing import NamedTuple

from glycue.predictors.catalogue import MEASURES, Measure


class Range(Enum):
    """Where a test of blood sugar falls. The values are those that formulas and tables use."""

    NORMAL = 0
    PREDIABETIC = 1
    DIABETIC = 2


class Assay(NamedTuple):
    """One test of blood sugar."""

    label: str
    measure: Measure
    cut_offs: dict[str, tuple[float, float]]
    """By unit, where the prediabetic and the diabetic range start."""
    diagnostic: bool = False
    """Counts towards a diagnosis without symptoms."""
    meter: bool = False


_FASTING = {"mg/dL": (100, 126), "mmol/L": (5.6, 7.0), "g/L": (1.0, 1.26)}
_TWO_HOUR = {"mg/dL": (140, 200), "mmol/L": (7.8, 11.1), "g/L": (1.4, 2.0)}
_RANDOM = {unit: (inf, diabetic) for unit, (_, diabetic) in _TWO_HOUR.items()}
_GLUCOSE = MEASURES["glucose"]

ASSAYS = {
    "hba1c": Assay("HbA1c", MEASURES["hba1c"], {"%": (5.7, 6.5), "mmol/mol": (39, 48)}, diagnostic=True),
    "fasting_glucose": Assay("fasting glucose", _GLUCOSE, _FASTING, diagnostic=True),
    "two_hour_glucose": Assay("2-hour glucose", _GLUCOSE, _TWO_HOUR, diagnostic=True),
    "glucose": Assay("random glucose", _GLUCOSE, _RANDOM),
    "glucose_after_load": Assay("glucose after a load or a meal", _GLUCOSE, _RANDOM),
    "meter_glucose": Assay("meter glucose", _GLUCOSE, _RANDOM, meter=True),
    "meter_fasting_glucose": Assay("fasting meter glucose", _GLUCOSE, _FASTING, meter=True),
}


def classify(assay: str, number: float, unit: str, comparator: str = "") -> Range | None:
    """The range of a result, or None for a bound such as ">5" that spans several.

    It is judged in the unit reported: 11.1 mmol/L is diabetic, though it converts to 199.98 mg/dL.
    """
    prediabetic, diabetic = ASSAYS[assay].cut_offs[unit]
    if comparator.startswith("<"):
        limit = min(prediabetic, diabetic)
        return Range.NORMAL if number < limit or (number == limit and comparator == "<") else None
    if number >= diabetic:
        return Range.DIABETIC
    if comparator:
        return None
    return Range.PREDIABETIC if number >= prediabetic else Range.NORMAL


def might_be_diabetic(assay: str, number: float) -> bool:
    """Whether a number with no known unit is in the diabetic range as people report it in some usual unit."""
    cut_offs = (diabetic for unit, (_, diabetic) in ASSAYS[assay].cut_offs.items() if unit != "g/L")
    return any(diabetic <= number <= 3.5 * diabetic for diabetic in cut_offs)
