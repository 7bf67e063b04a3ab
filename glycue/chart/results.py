"""A measurement as a result in the chart: what its codes mean, and its number, checked and converted.

A BMI, a blood pressure, an eGFR or a waist-to-hip ratio needs no unit. A result in the diabetic range that is dated up
to 31 days ahead is read as today's, and one further ahead as undated. An HbA1c on another scale, such as the Japanese
one, counts as a test for 12 months unless it looks high, and its value is not used.
"""

import re
from functools import cache, lru_cache

from msgspec import Struct, structs

from glycue.chart.builder import ChartBuilder
from glycue.chart.code_systems import LOINC, CodeableConcept, code_of, each
from glycue.chart.dates import UNDATED, When, completed_years, first_date
from glycue.chart.facts import Finding, Result
from glycue.chart.findings import QUESTIONS
from glycue.chart.names import mentions_glucose, names_hba1c
from glycue.chart.notes import Note, SetAside, UnusableError
from glycue.chart.terminology import Terminology, unrecognised
from glycue.messages import Message
from glycue.predictors.catalogue import MEASURES, Measure
from glycue.predictors.glycemia import ASSAYS, Range, might_be_diabetic
from glycue.predictors.units import RATIO, amount, unit_named

_WHOLE_HISTORY = {"hemoglobin", "mcv", "egfr", "height", *QUESTIONS}
"""Beside the tests of blood sugar, the results that are read however old they are."""
# Epic and Oracle give one result several codes. In each family the first that is present says the most.
_MOST_SPECIFIC_FIRST = (
    ("hba1c_jds", "hba1c", "hba1c_other", "hba1c_order", "hemoglobin", "glucose_other"),
    (
        *("two_hour_glucose", "meter_fasting_glucose", "meter_glucose", "fasting_glucose"),
        *("glucose_after_load", "glucose_other", "glucose", "fasting_glucose_order"),
    ),
    ("creatinine_other", "creatinine"),
    ("egfr", "egfr_other"),
    ("bmi_percentile", "bmi"),
)
_SYNONYMS = {"hba1c_order": "hba1c", "fasting_glucose_order": "fasting_glucose"}
_LOOK_ALIKES = {"glucose_other", "creatinine_other", "bmi_percentile", "bp_panel", "two_hour_glucose_order"}
_AMBIGUOUS = "ambiguous"
_BODY_SIZE = {name for name, measure in MEASURES.items() if measure.source == "bodySize"}
_MEASURE_OF = {**MEASURES, **{name: assay.measure for name, assay in ASSAYS.items()}}
_ADULT = 18
BY_NAME = "hba1c_by_name"
# No adult has an HbA1c under 15 mmol/mol or over 20%.
_LOWEST_MMOL_PER_MOL, _HIGHEST_PERCENT = 15, 20
_CLOCK_FAULT_DAYS = 31
_COMPARATORS = {"=": "", "≤": "<=", "≥": ">=", "LT": "<", "LE": "<=", "GT": ">", "GE": ">="}
_COMPARATORS |= {mark: mark for mark in _COMPARATORS.values()}
# A comma is decimal only before one or two digits: 1,200 could be either.
_TEXT_RESULT = re.compile(r"(<=?|>=?|[=≤≥]|[LG][TE]|) *([0-9]+(?:\.[0-9]+|,[0-9]{1,2})?)(?![0-9.,]) *(.*)")
_FLAG = re.compile(r" +\(?[HL]\)?\Z")
_METERS = {name for name, assay in ASSAYS.items() if assay.meter}
_LONGEST_TEXT = 40


class Quantity(Struct, gc=False):
    """A value as it was reported. `code` is its unit in UCUM."""

    value: float | str | None = None
    comparator: str | None = None
    unit: str | None = None
    code: str | None = None


class Sample(Struct, gc=False):
    """What the results of one report share."""

    when: When
    source: str
    specimen: str | None = None
    corrected: bool = False
    admitted: bool = False
    based_on: tuple[str, ...] = ()
    issued: When = UNDATED


@lru_cache(maxsize=1024)
def observed_concept(concepts: frozenset[str]) -> str | None:
    """The one thing that was measured or asked, given all the value sets that its codes are in."""
    for family in _MOST_SPECIFIC_FIRST:
        concepts -= set([concept for concept in family if concept in concepts][1:])
    concepts -= _LOOK_ALIKES
    if len(concepts) > 1:
        return _AMBIGUOUS
    return next((_SYNONYMS.get(concept, concept) for concept in concepts), None)


def concept_of(code: CodeableConcept | None, terminology: Terminology) -> str | None:
    """What an observation's code stands for. An HbA1c, and nothing else, is also known by its name."""
    if concepts := terminology.observations.match(code):
        return observed_concept(concepts)
    said = {names_hba1c(name) for name in code.names()} if code else set()
    if not code or True not in said or False in said:
        return None
    # LOINC's codes for HbA1c are all listed, so any other is of something else, unless its own display says not.
    others = (coding for coding in each(code.coding) if not names_hba1c(coding.display or ""))
    return None if any(found.is_standard and found.system == LOINC for found in map(code_of, others)) else BY_NAME


def assay_of(concept: str) -> str | None:
    """The test of blood sugar that it is, if it is one."""
    return "hba1c" if concept.startswith("hba1c") else concept if concept in ASSAYS else None


@cache
def grows_old(concept: str) -> bool:
    """Whether its results from before every look-back can change nothing."""
    return concept not in _WHOLE_HISTORY and not assay_of(concept)


def add_result(
    chart: ChartBuilder, concept: str, code: CodeableConcept | None, quantity: Quantity, sample: Sample
) -> None:
    """Adds a measurement, or sets it aside."""
    number = None
    try:
        number = as_number(quantity)
        result = _result(chart, concept, code, number, sample)
    except UnusableError as unusable:
        if concept == BY_NAME and unusable.why.kind is SetAside.WRONG_UNIT:
            # Such as the average glucose that is estimated from it.
            chart.ignore(sample.source, unrecognised(code))
        elif chart.has_happened(sample.when, sample.source):
            chart.ignore(sample.source, unusable.why, lost=assay_of(concept))
            # An average glucose of 108 is normal, and must not pass for a high HbA1c.
            is_doubtful = assay_of(concept) == "hba1c" and unusable.why.kind is SetAside.NO_UNIT
            if concept in _METERS and str(quantity.value).strip().upper() == "HI":
                # What a meter shows above its range.
                chart.findings[f"unreadable_high_{concept}"].append(Finding(sample.when, sample.source))
            elif number and not (is_doubtful and float(number.value or 0) > _HIGHEST_PERCENT):
                _note_lost_test(chart, concept, number, Finding(sample.when, sample.source))
    else:
        if result.when.day <= chart.now.last_day:
            chart.results[result.concept].append(result)
        else:
            _add_future_result(chart, result)


def _add_future_result(chart: ChartBuilder, result: Result) -> None:
    """Sets it aside, unless it is high and today is the real day: then it is the date that is wrong."""
    now, is_high = chart.now, result.concept in ASSAYS and result.range is Range.DIABETIC
    is_near = (result.when.day - now.today).days <= _CLOCK_FAULT_DAYS
    if is_high and now.is_live:
        when = first_date(now.today.isoformat()) if is_near else UNDATED
        chart.results[result.concept].append(
            structs.replace(result, when=when, note=Note.MISDATED(day=result.when.text))
        )
    else:
        lost = result.concept if is_high and is_near else None
        chart.ignore(result.source, SetAside.IN_THE_FUTURE(today=now.today), lost=lost)


def as_number(quantity: Quantity) -> Quantity:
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
    when = sample.when
    if is_by_name := concept == BY_NAME:
        concept = "hba1c"
    elif concept not in _MEASURE_OF:
        concept = _settle_concept(concept, given)
    if when is UNDATED and concept not in ASSAYS:
        raise UnusableError(SetAside.NO_DATE())
    if concept in _BODY_SIZE and completed_years(chart.person.birth.day, when.day) < _ADULT:
        raise UnusableError(SetAside.IN_CHILDHOOD())
    if (comparator := _COMPARATORS.get(given.comparator or "")) is None:
        raise UnusableError(SetAside.UNKNOWN_COMPARATOR())
    measure = _MEASURE_OF[concept]
    # Nearly every result is in the unit that Glycue keeps it in.
    unit, note = (measure.unit, None) if given.code == measure.unit else _unit(given, measure, code, chart.terminology)
    if is_by_name:
        note = Note.BY_NAME_AND(other=note) if note else Note.BY_NAME()
    value = reported = float(given.value or 0)
    if unit != measure.unit:
        if not measure.conversion(unit):
            raise UnusableError(SetAside.WRONG_UNIT(unit=unit, label=measure.label))
        value = measure.convert(reported, unit)
    if not measure.plausible[0] <= value <= measure.plausible[1]:
        raise UnusableError(SetAside.IMPLAUSIBLE(label=measure.label, amount=amount(reported, unit)))
    result = Result(
        concept,
        when,
        value,
        reported,
        unit,
        sample.source,
        comparator,
        note,
        sample.specimen,
        sample.corrected,
        sample.admitted,
        sample.based_on,
        sample.issued,
    )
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
    if measure.name == "hba1c" and not _could_be_glucose(code):
        number, is_above = float(quantity.value or 0), _COMPARATORS.get(quantity.comparator or "") in {">", ">="}
        if number > _HIGHEST_PERCENT:
            return "mmol/mol", Note.UNIT_ASSUMED()
        if number < _LOWEST_MMOL_PER_MOL or is_above:
            return "%", Note.UNIT_ASSUMED()
    raise UnusableError(SetAside.NO_UNIT())


def _could_be_glucose(code: CodeableConcept | None) -> bool:
    """Whether a name of this HbA1c also mentions an average glucose, so that only a unit can tell them apart."""
    return code is not None and any(map(mentions_glucose, code.names()))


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
