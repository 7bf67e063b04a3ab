"""A measurement as a result in the chart: what its codes mean, and its number, checked and converted."""

import re
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from glycue.chart.builder import ChartBuilder
from glycue.chart.dates import UNDATED, When, completed_years
from glycue.chart.facts import Finding, Result
from glycue.chart.notes import Note, SetAside, UnusableError
from glycue.chart.terminology import CodeableConcept, Terminology
from glycue.messages import Message
from glycue.predictors.catalogue import MEASURES, Measure
from glycue.predictors.glycemia import ASSAYS, might_be_diabetic
from glycue.predictors.units import RATIO, SAME, amount, unit_named

# Epic and Oracle give one result several codes. In each family the first that is present says the most.
_MOST_SPECIFIC_FIRST = (
    ("hba1c_jds", "hba1c", "hba1c_other", "hba1c_order", "hemoglobin", "glucose_other"),
    (
        *("two_hour_glucose", "meter_fasting_glucose", "meter_glucose", "fasting_glucose"),
        *("glucose_other", "glucose", "fasting_glucose_order"),
    ),
    ("creatinine_other", "creatinine"),
    ("egfr", "egfr_other"),
    ("bmi_percentile", "bmi"),
)
_SYNONYMS = {"hba1c_order": "hba1c", "fasting_glucose_order": "fasting_glucose"}
_LOOK_ALIKES = {"glucose_other", "creatinine_other", "bmi_percentile", "bp_panel"}
_AMBIGUOUS = "ambiguous"
_BODY_SIZE = {name for name, measure in MEASURES.items() if measure.source == "bodySize"}
_MEASURE_OF = {**MEASURES, **{name: assay.measure for name, assay in ASSAYS.items()}}
_ADULT = 18
_COMPARATORS = {"=": "", "≤": "<=", "≥": ">=", "LT": "<", "LE": "<=", "GT": ">", "GE": ">="}
_COMPARATORS |= {mark: mark for mark in _COMPARATORS.values()}
# A comma is decimal only before one or two digits: 1,200 could be either.
_TEXT_RESULT = re.compile(r"(<=?|>=?|[=≤≥]|[LG][TE]|) *([0-9]+(?:\.[0-9]+|,[0-9]{1,2})?)(?![0-9.,]) *(.*)")
_FLAG = re.compile(r" +\(?[HL]\)?\Z")
_LONGEST_TEXT = 40


class Quantity(Struct, gc=False):
    """A value as it was reported. `code` is its unit in UCUM."""

    value: float | str | None = None
    comparator: str | None = None
    unit: str | None = None
    code: str | None = None


class Sample(NamedTuple):
    """What the results of one report share. The fields are those of `Result`."""

    when: When
    source: str
    specimen: str | None = None
    corrected: bool = False
    admitted: bool = False
    based_on: tuple[str, ...] = ()


@lru_cache(maxsize=1024)
def observed_concept(concepts: frozenset[str]) -> str | None:
    """The one thing that was measured or asked, given all the value sets that its codes are in."""
    for family in _MOST_SPECIFIC_FIRST:
        concepts -= set([concept for concept in family if concept in concepts][1:])
    concepts -= _LOOK_ALIKES
    if len(concepts) > 1:
        return _AMBIGUOUS
    return next((_SYNONYMS.get(concept, concept) for concept in concepts), None)


def assay_of(concept: str) -> str | None:
    """The test of blood sugar that it is, if it is one."""
    return "hba1c" if concept.startswith("hba1c") else concept if concept in ASSAYS else None


def add_result(
    chart: ChartBuilder, concept: str, code: CodeableConcept | None, quantity: Quantity, sample: Sample
) -> None:
    """Adds a measurement, or sets it aside."""
    number = None
    try:
        number = _as_number(quantity)
        result = _result(chart, concept, code, number, sample)
    except UnusableError as unusable:
        chart.ignore(sample.source, unusable.why, lost=assay_of(concept))
        if number:
            _note_lost_test(chart, concept, number, Finding(sample.when, sample.source))
    else:
        chart.results[result.concept].append(result)


def _as_number(quantity: Quantity) -> Quantity:
    """The quantity with a number for its value. Text must be wholly a comparator, a number and a unit."""
    if not isinstance(quantity.value, str):
        return quantity
    text = quantity.value.strip()
    match = _TEXT_RESULT.fullmatch(_FLAG.sub("", text)) if len(text) <= _LONGEST_TEXT else None
    if not match or (match[3] and not unit_named(match[3])):
        raise UnusableError(SetAside.NOT_A_NUMBER())
    value = float(match[2].replace(",", "."))
    return Quantity(value, match[1] or quantity.comparator, match[3] or quantity.unit, quantity.code)


def _result(chart: ChartBuilder, concept: str, code: CodeableConcept | None, given: Quantity, sample: Sample) -> Result:
    when, source, *rest = sample
    if concept not in _MEASURE_OF:
        concept = _settle_concept(concept, given)
    if when is UNDATED and concept not in ASSAYS:
        raise UnusableError(SetAside.NO_DATE())
    if concept in _BODY_SIZE and completed_years(chart.person.birth.day, when.day) < _ADULT:
        raise UnusableError(SetAside.IN_CHILDHOOD())
    if (comparator := _COMPARATORS.get(given.comparator or "")) is None:
        raise UnusableError(SetAside.UNKNOWN_COMPARATOR())
    measure = _MEASURE_OF[concept]
    unit, note = _unit(given, measure, code, chart.terminology)
    if not (conversion := measure.conversion(unit)):
        raise UnusableError(SetAside.WRONG_UNIT(unit=unit, label=measure.label))
    reported = float(given.value or 0)
    value = reported if conversion is SAME else measure.convert(reported, unit)
    if not measure.is_plausible(value):
        raise UnusableError(SetAside.IMPLAUSIBLE(label=measure.label, amount=amount(reported, unit)))
    result = Result(concept, when, value, reported, unit, source, comparator, note, *rest)  # type: ignore[arg-type]
    if comparator and (concept not in ASSAYS or result.range is None):
        raise UnusableError(SetAside.BOUND())
    return result


def _unit(
    quantity: Quantity, measure: Measure, code: CodeableConcept | None, terminology: Terminology
) -> tuple[str, Message | None]:
    """The unit, and a note if it was assumed. UCUM's "1" is what converters write for no unit."""
    unknown = None
    for spelling in (quantity.code, quantity.unit):
        if spelling:
            unit = unit_named(spelling)
            if unit is None:
                unknown = spelling
            elif unit != RATIO or measure.unit == RATIO:
                return unit, None
    if unknown:
        raise UnusableError(SetAside.UNKNOWN_UNIT(unit=unknown[:_LONGEST_TEXT]))
    if default := unit_named(min(terminology.default_units.match(code), default="")):
        return default, None
    if measure.unit_goes_without_saying:
        return measure.unit, None if measure.unit == RATIO else Note.UNIT_ASSUMED()
    raise UnusableError(SetAside.NO_UNIT())


def _settle_concept(concept: str, quantity: Quantity) -> str:
    """The concept of a number under a code that does not say outright what the number means."""
    if concept == _AMBIGUOUS:
        raise UnusableError(SetAside.CONFLICTING_CODES())
    if concept == "egfr_other":
        raise UnusableError(SetAside.OTHER_EQUATION())
    units = (unit_named(spelling) for spelling in (quantity.code, quantity.unit) if spelling)
    if concept == "hba1c_other" and any(map(MEASURES["hba1c"].conversion, units)):
        return "hba1c"
    raise UnusableError(SetAside.OTHER_SCALE())


def _note_lost_test(chart: ChartBuilder, concept: str, quantity: Quantity, test: Finding) -> None:
    """Keeps a trace of a test of blood sugar that cannot be used, which must not reassure if it looks high."""
    assay = assay_of(concept)
    if assay and not quantity.comparator and might_be_diabetic(assay, float(quantity.value or 0)):
        chart.findings[f"unreadable_high_{assay}"].append(test)
    elif concept in {"hba1c_other", "hba1c_jds"}:
        chart.findings["hba1c_done"].append(test)
