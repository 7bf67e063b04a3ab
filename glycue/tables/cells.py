"""What the text of one cell means, as a number."""

import re
import unicodedata
from math import nan
from typing import NamedTuple

from glycue.predictors.catalogue import CHOICES, Measure
from glycue.predictors.units import unit_named
from glycue.tables import answers
from glycue.tables.answers import BadCellError, is_unknown
from glycue.tables.headings import recognise
from glycue.tables.synonyms import ETHNICITY


class BoundError(BadCellError):
    """A cell such as ">60" holds a bound, where a value is needed."""


_READERS = {"sex": answers.sex, "race": answers.race, "smoking": answers.smoking}
_TYPE_OF_DIABETES = re.compile(
    r"(yes )?(dm |diabetes (mellitus )?)?(type ?|t)(1|2|i|ii)( ?(dm?|diabetes( mellitus)?))?"
)
_NUMBER = re.compile(r"(<=?|>=?|[≤≥]|) *([+-]?[0-9]*[.,]?[0-9]+(?:e[+-]?[0-9]+)?)\.? *(.{0,30})", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}")
_SPACED_THOUSANDS = re.compile(r"(?<=^[0-9])[ '](?=[0-9]{3}\b)")
_LONGEST_NUMBER = 60
_FLAG = r"(?:HH?|LL?|[Hh]igh|[Ll]ow|[!*]+)"
_ASIDES = re.compile(rf"^\(!\) *|(?<=[0-9])[*HL]$| +{_FLAG}$| *\((?:{_FLAG}|[0-9][^()]*)\)$")
"""A laboratory's flag, or in brackets a date or the same amount in another unit: "118 H", "81.6 kg (180 lb)"."""
_QUOTES = str.maketrans("\u2018\u2019\u2032`\u201c\u201d", "''''\"\"")
_PART = r"([0-9]{1,2}(?:[.,][0-9]+)?)"
_TWO_UNITS = {
    "in": (re.compile(rf"([3-8]) *(?:'|ft\.?|feet|foot)[ ,-]*(?:{_PART} *(?:\"|''|in\.?|inches)?)?"), 12),
    "oz": (re.compile(rf"([0-9]{{2,3}}) *lbs?\.? *{_PART} *oz\.?"), 16),
    "lb": (re.compile(rf"([0-9]{{1,2}}) *(?:st|stone) *(?:{_PART} *(?:lbs?)?)?"), 14),
}
"""By the smaller unit, an amount such as 5' 4", and how many of that make the larger."""
_AGE = re.compile(
    r"([0-9]+(?:[.,][0-9]+)?)[ -]*(?:y[./ ]?o\.?|(?:years?|yrs?|y)\.?(?:[ -]old|,? *[0-9]{1,2} *(?:months?|mos?|m))?)"
)
_MONTHS_OLD = re.compile(r"([0-9]{1,2}) *(?:m\.o\.|mos?|months?(?: old)?)")
_PRESSURES = re.compile(r"([0-9]{2,3}) *(?:[/\\]|over) *([0-9]{2,3}) *(?:mm ?hg)?", re.IGNORECASE)


def level(text: str, name: str) -> float:
    """The index of a choice's level. An ethnicity gives a race only if it is Hispanic."""
    if name == ETHNICITY:
        return CHOICES["race"].encode("hispanic") if answers.is_hispanic(text) else nan
    return CHOICES[name].encode(found) if (found := _READERS[name](text)) else nan


def flag(text: str, name: str | None = None) -> float:
    """1 for yes and 0 for no. In the column of the flag `name`, naming it is a yes: "HTN", or "Type 2"."""
    try:
        return nan if (answer := answers.yes_or_no(text)) is None else float(answer)
    except BadCellError:
        said = answers.words(text)
        named = (heading := recognise(said.removeprefix("no "))) and heading.name
        if name and named == name:
            return float(not said.startswith("no "))
        if name == "diabetes" and _TYPE_OF_DIABETES.fullmatch(said):
            return 1.0
        if name == "diabetes" and (named in ("prediabetes", "gestational_diabetes") or said == "gestational"):
            return 0.0
        raise


def pressures(text: str) -> tuple[float, float]:
    """The systolic and the diastolic pressure in "152/94"."""
    if is_unknown(text):
        return nan, nan
    if not (parts := _PRESSURES.fullmatch(_bare(text))):
        raise BadCellError("is not two pressures such as 120/80")
    return float(parts[1]), float(parts[2])


class Number(NamedTuple):
    """A cell's number, with any unit and any sign such as ">" that it has."""

    value: float
    unit: str | None = None
    comparator: str = ""


def number(text: str, groups_thousands: str = "", measure: Measure | None = None, unit: str | None = None) -> Number:
    """A cell's number, with either decimal mark. A mark groups thousands only where that gives a plausible value."""
    if is_unknown(text):
        return Number(nan)
    text = _bare(text)
    if measure and (spelt := _spelt_out(text.lower(), measure)):
        return spelt
    if not (parts := _NUMBER.fullmatch(_SPACED_THOUSANDS.sub("", text))):
        raise BadCellError("is not a number")
    own_unit = unit_named(parts[3].removesuffix(".").replace('"', "in")) if parts[3] else None
    if parts[3] and not (measure and measure.conversion(own_unit)):
        raise BadCellError("is not a number in a known unit")
    value = _float(parts[2])
    grouped = (thousands := _THOUSANDS.fullmatch(parts[2])) and thousands[1] in groups_thousands
    if grouped and (measure is None or measure.is_plausible(measure.convert(value * 1000, own_unit or unit))):
        value = round(value * 1000)
    return Number(value, own_unit, parts[1].replace("≤", "<=").replace("≥", ">="))


def _bare(text: str) -> str:
    """The text without its asides. One that is too long for a number is empty."""
    return (
        _ASIDES.sub("", unicodedata.normalize("NFKC", text).translate(_QUOTES).strip())
        if len(text) <= _LONGEST_NUMBER
        else ""
    )


def _spelt_out(text: str, measure: Measure) -> Number | None:
    """An age such as "57 y.o.", or an amount in two units."""
    if measure.name == "age":
        if parts := _MONTHS_OLD.fullmatch(text):
            return Number(int(parts[1]) / 12, measure.unit)
        if re.fullmatch(r"[0-9]+\+", text):
            return Number(float(text[:-1]), comparator=">=")
        return Number(_float(parts[1]), measure.unit) if (parts := _AGE.fullmatch(text)) else None
    for unit, (pattern, in_larger) in _TWO_UNITS.items():
        if measure.conversion(unit) and (parts := pattern.fullmatch(text)) and _float(parts[2] or "0") < in_larger:
            return Number(int(parts[1]) * in_larger + _float(parts[2] or "0"), unit)
    return None


def _float(digits: str) -> float:
    return float(digits.replace(",", "."))
