"""The number in an Observation, checked and converted."""

import re
from collections.abc import Iterable

from msgspec import Struct

from glycue.fhir_mappers.resources import Component, Observation, Quantity
from glycue.predictors.catalogue import Measure
from glycue.predictors.units import RATIO, SAME, amount, unit_named

_COMPARATORS = {"": "", "=": "", "<": "<", "<=": "<=", ">": ">", ">=": ">=", "≤": "<=", "≥": ">="} | {
    "LT": "<",
    "LE": "<=",
    "GT": ">",
    "GE": ">=",
}
# A comma is decimal only before one or two digits: 1,200 could be either.
_TEXT_RESULT = re.compile(r"(<=?|>=?|[=≤≥]|[LG][TE]|) *([0-9]+(?:\.[0-9]+|,[0-9]{1,2})?)(?![0-9.,]) *(.*)")
_FLAG = re.compile(r" +\(?[HL]\)?\Z")
_LONGEST_TEXT = 40


class UnusableError(Exception):
    """The message says why a value cannot be used."""


class Reading(Struct, gc=False):
    value: float
    reported: float
    unit: str
    comparator: str
    note: str


def quantity_of(part: Observation | Component) -> Quantity | None:
    """The result as a Quantity, or None if there is no result."""
    if quantity := part.value_quantity:
        if not isinstance(quantity.value, str):
            return None if quantity.value is None else quantity
        parsed = _parse(quantity.value)
        comparator = parsed.comparator or quantity.comparator
        return Quantity(parsed.value, comparator, parsed.unit or quantity.unit, quantity.code)
    if part.value_integer is not None:
        return _parse(str(part.value_integer))
    text = part.value_string or (part.value_codeable_concept and part.value_codeable_concept.text)
    return _parse(text) if text else None


def _parse(text: str) -> Quantity:
    """Only text that is wholly a comparator, a number and a unit: the first digits of prose are no result."""
    text = text.strip()
    match = _TEXT_RESULT.fullmatch(_FLAG.sub("", text)) if len(text) <= _LONGEST_TEXT else None
    if not match or (match[3] and not unit_named(match[3])):
        raise UnusableError("the result is text, not a number")
    return Quantity(float(match[2].replace(",", ".")), match[1], match[3])


def read_quantity(quantity: Quantity, measure: Measure, default_units: Iterable[str] = ()) -> Reading:
    comparator = _COMPARATORS.get(quantity.comparator or "")
    if comparator is None:
        raise UnusableError("unknown comparator")
    unit, note = _unit(quantity, measure, default_units)
    if not (conversion := measure.conversion(unit)):
        raise UnusableError(f"{unit} is not a unit of {measure.label}")
    reported = float(quantity.value or 0)
    value = reported if conversion is SAME else measure.convert(reported, unit)
    if not measure.is_plausible(value):
        raise UnusableError(f"{measure.label} {amount(reported, unit)} is implausible")
    return Reading(value, reported, unit, comparator, note)


def _unit(quantity: Quantity, measure: Measure, default_units: Iterable[str]) -> tuple[str, str]:
    """The unit, and a note if it was assumed. UCUM's "1" is what converters write for no unit."""
    unknown = None
    for spelling in (quantity.code, quantity.unit):
        if spelling:
            unit = unit_named(spelling)
            if unit is None:
                unknown = spelling
            elif unit != RATIO or measure.unit == RATIO:
                return unit, ""
    if unknown:
        raise UnusableError(f"unknown unit {unknown[:_LONGEST_TEXT]}")
    if default := unit_named(min(default_units, default="")):
        return default, ""
    if measure.unit_goes_without_saying:
        return measure.unit, "" if measure.unit == RATIO else "unit assumed"
    raise UnusableError("no unit")
