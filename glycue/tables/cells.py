"""What the text of one cell means."""

import re
import unicodedata
from collections.abc import Mapping
from math import nan
from typing import NamedTuple

from glycue.predictors.catalogue import CHOICES, Measure
from glycue.predictors.units import unit_named
from glycue.tables.headings import ETHNICITY, squash


class BadCellError(Exception):
    """The message completes a sentence that starts with the column's name."""


_UNKNOWN = {"", "na", "nan", "null", "none", "unknown", "unk", "missing", "notrecorded", "declined", "refused"}
_WORDS = {
    "sex": {"male": ["m", "man"], "female": ["f", "woman"]},
    "race": {
        "asian": ["Asian American", "non-Hispanic Asian"],
        "black": ["African American", "Black or African American", "Black/African American", "non-Hispanic Black"],
        "hispanic": ["Latino", "Latina", "Hispanic or Latino", "Hispanic/Latino", "Mexican American"],
        "white": ["Caucasian", "White or Caucasian", "White/Caucasian", "non-Hispanic White"],
        "other": [
            *("other race", "mixed", "multiracial", "two or more races", "Pacific Islander"),
            *("American Indian or Alaska Native", "Native Hawaiian or Other Pacific Islander"),
        ],
    },
    "smoking": {
        "current": ["current smoker", "current every day smoker", "current some day smoker", "smoker", "yes"],
        "former": ["former smoker", "ex", "ex-smoker"],
        "never": ["never smoker", "never smoked"],
    },
}
_LEVELS = {
    name: {
        squash(word): float(CHOICES[name].levels.index(level))
        for level, others in levels.items()
        for word in (level, *others)
    }
    for name, levels in _WORDS.items()
}
_YES_OR_NO = dict.fromkeys(("yes", "y", "true", "t"), 1.0) | dict.fromkeys(("no", "n", "false", "f"), 0.0)
_NUMBER = re.compile(r"(<=?|>=?|[≤≥]|) *([+-]?[0-9]*[.,]?[0-9]+(?:e[+-]?[0-9]+)?)\.? *(.{0,30})", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}")
_LONGEST_NUMBER = 60


def is_unknown(text: str) -> bool:
    """A lone + is some people's "yes", and so is not passed over."""
    return squash(text) in _UNKNOWN and "+" not in text


def _word(text: str, meanings: Mapping[str, float], expected: str) -> float:
    if is_unknown(text):
        return nan
    if (meaning := meanings.get(squash(text))) is None:
        raise BadCellError(f"is not {expected}")
    return meaning


def level(text: str, name: str) -> float:
    """The index of a choice's level. An ethnicity gives a race only if it is Hispanic."""
    if name == ETHNICITY:
        hispanic = _LEVELS["race"]["hispanic"]
        return hispanic if _LEVELS["race"].get(squash(text)) == hispanic else nan
    *levels, last = CHOICES[name].levels
    return _word(text, _LEVELS[name], f"{', '.join(levels)} or {last}")


def yes_or_no(text: str) -> float:
    if re.fullmatch(r"\s*[01]([.,]0+)?\s*", text):
        return float(text.strip()[0])
    return _word(text, _YES_OR_NO, "yes, no, 1 or 0")


class Number(NamedTuple):
    value: float
    unit: str | None = None
    comparator: str = ""


def number(text: str, decimal: str, measure: Measure | None = None) -> Number:
    """Either decimal mark will do. The file's other mark groups thousands, where that gives a plausible value."""
    if is_unknown(text):
        return Number(nan)
    parts = _NUMBER.fullmatch(unicodedata.normalize("NFKC", text).strip()) if len(text) <= _LONGEST_NUMBER else None
    unit = unit_named(parts[3]) if parts and parts[3] else None
    if not parts or (parts[3] and not (measure and measure.conversion(unit))):
        raise BadCellError("is not a number")
    value = float(parts[2].replace(",", "."))
    grouped = (thousands := _THOUSANDS.fullmatch(parts[2])) and thousands[1] != decimal
    if grouped and (measure is None or measure.is_plausible(value * 1000)):
        value = round(value * 1000)
    return Number(value, unit, parts[1].replace("≤", "<=").replace("≥", ">="))
