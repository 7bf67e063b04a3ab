"""What the text of one cell means."""

import re
import string
import unicodedata
from collections.abc import Mapping
from math import nan
from typing import NamedTuple

from glycue.errors import GlycueError
from glycue.predictors.catalogue import CHOICES, Measure
from glycue.predictors.units import unit_named
from glycue.tables.headings import ETHNICITY, squash


class BadCellError(GlycueError):
    """A cell cannot be read. The message completes a sentence that starts with the column's name."""


class BoundError(BadCellError):
    """A cell such as ">60" holds a bound, where a value is needed."""


_UNKNOWN = {"na", "nan", "null", "none", "unknown", "unk", "missing", "notrecorded", "declined", "refused"}
_BLANKS = string.whitespace + "\0\N{NO-BREAK SPACE}?.-\N{EN DASH}\N{EM DASH}"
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
        "current": [
            "current smoker",
            "current every day smoker",
            "current some day smoker",
            "every day",
            "some days",
            "smoker",
            "yes",
        ],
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
_YES_OR_NO = dict.fromkeys(("yes", "y", "true", "t", "positive"), 1.0) | dict.fromkeys(
    ("no", "n", "false", "f", "negative"), 0.0
)
_NUMBER = re.compile(r"(<=?|>=?|[≤≥]|) *([+-]?[0-9]*[.,]?[0-9]+(?:e[+-]?[0-9]+)?)\.? *(.{0,30})", re.IGNORECASE)
_HISPANIC = re.compile("hispanic|latin|mexican|puertorican|cuban|otherhispanic")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}")
_LONGEST_NUMBER = 60


def is_unknown(text: str) -> bool:
    """Whether a cell stands for no value. Other lone symbols, such as a tick or a plus, mean something."""
    return squash(text) in _UNKNOWN or not text.strip(_BLANKS)


def _word(text: str, meanings: Mapping[str, float], expected: str) -> float:
    if is_unknown(text):
        return nan
    if (meaning := meanings.get(squash(text))) is None:
        raise BadCellError(f"is not {expected}")
    return meaning


def level(text: str, name: str) -> float:
    """The index of a choice's level. An ethnicity gives a race only if it is Hispanic."""
    if name == ETHNICITY:
        return _LEVELS["race"]["hispanic"] if _is_hispanic(text) else nan
    *levels, last = CHOICES[name].levels
    return _word(text, _LEVELS[name], f"{', '.join(levels)} or {last}")


def _is_hispanic(text: str) -> bool:
    word = squash(text)
    if is_unknown(text) or word.startswith("no"):
        return False
    if _HISPANIC.match(word):
        return True
    if word in _LEVELS["race"]:
        return False
    try:
        return yes_or_no(text) == 1
    except BadCellError:
        raise BadCellError("is neither Hispanic nor not Hispanic") from None


def yes_or_no(text: str) -> float:
    if re.fullmatch(r"\s*[01]([.,]0+)?\s*", text):
        return float(text.strip()[0])
    return _word(text, _YES_OR_NO, "yes, no, 1 or 0")


class Number(NamedTuple):
    value: float
    unit: str | None = None
    comparator: str = ""


def number(text: str, groups_thousands: str = "", measure: Measure | None = None, unit: str | None = None) -> Number:
    """A cell's number, with either decimal mark. A mark groups thousands only where that gives a plausible value."""
    if is_unknown(text):
        return Number(nan)
    parts = _NUMBER.fullmatch(unicodedata.normalize("NFKC", text).strip()) if len(text) <= _LONGEST_NUMBER else None
    if not parts:
        raise BadCellError("is not a number")
    own_unit = unit_named(parts[3].removesuffix(".")) if parts[3] else None
    if parts[3] and not (measure and measure.conversion(own_unit)):
        raise BadCellError("is not a number in a known unit")
    value = float(parts[2].replace(",", "."))
    grouped = (thousands := _THOUSANDS.fullmatch(parts[2])) and thousands[1] in groups_thousands
    if grouped and (measure is None or measure.is_plausible(measure.convert(value * 1000, own_unit or unit))):
        value = round(value * 1000)
    return Number(value, own_unit, parts[1].replace("≤", "<=").replace("≥", ">="))
