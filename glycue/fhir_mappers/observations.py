"""Observations as results."""

from collections.abc import Iterable
from functools import lru_cache

from glycue.fhir_mappers.answers import QUESTIONS, is_smoking_answer, read_answer
from glycue.fhir_mappers.chart import Chart, Finding, Result
from glycue.fhir_mappers.dates import UNDATED, When, completed_years, first_date
from glycue.fhir_mappers.quantities import UnusableError, quantity_of, read_quantity
from glycue.fhir_mappers.reading import Reader
from glycue.fhir_mappers.resources import Component, Observation, Period, Quantity, each
from glycue.fhir_mappers.terminology import describe_codes, is_standard
from glycue.predictors.catalogue import MEASURES
from glycue.predictors.glycemia import ASSAYS, might_be_diabetic
from glycue.predictors.units import unit_named

# A preliminary result, or one whose status a converter lost, is still a real measurement.
_USABLE = {"final", "amended", "corrected", "preliminary", "unknown", ""}
_CORRECTED = {"amended", "corrected"}
_NO_RESULT = {"entered-in-error", "cancelled", "registered"}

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
_MOST_ORDERS = 10


def read_observations(observations: Iterable[Observation], reader: Reader) -> None:
    chart, table = reader.chart, reader.terminology.observations
    for observation in observations:
        concept = _concept(table.match(observation.code))
        parts: list[tuple[str, Observation | Component]] = [(concept, observation)] if concept else []
        if observation.component:
            parts += [(c, part) for part in each(observation.component) if (c := _concept(table.match(part.code)))]
        if not parts and is_smoking_answer(observation, reader):
            parts = [("smoking", observation)]
        if parts:
            _read(observation, parts, reader)
        elif not is_standard(observation.code) and not table.match(observation.code):
            chart.ignore(observation.source, describe_codes(observation.code))


@lru_cache(maxsize=1024)
def _concept(concepts: frozenset[str]) -> str | None:
    for family in _MOST_SPECIFIC_FIRST:
        concepts -= set([concept for concept in family if concept in concepts][1:])
    concepts -= _LOOK_ALIKES
    if len(concepts) > 1:
        return _AMBIGUOUS
    return next((_SYNONYMS.get(concept, concept) for concept in concepts), None)


def _read(observation: Observation, parts: list[tuple[str, Observation | Component]], reader: Reader) -> None:
    chart, source = reader.chart, observation.source
    status = (observation.status or "").lower()
    if status not in _USABLE:
        if status in _NO_RESULT:
            return chart.ignore(source, status)
        return chart.ignore(source, "unknown status", lost=_assay(parts[0][0]))
    if observation.focus and any(map(reader.subject.is_someone_else, each(observation.focus))):
        return chart.ignore(source, "its focus is not the patient")
    when = _when(observation, reader)
    if not chart.has_happened(when, source):
        return None
    for concept, part in parts:
        quantity = None
        try:
            if concept in QUESTIONS:
                read_answer(concept, part, when, source, reader)
            elif quantity := quantity_of(part):
                result = _result(concept, quantity, part, observation, when, source, reader)
                result.corrected = status in _CORRECTED
                chart.results[result.concept].append(result)
            elif part is not observation or not (observation.component or observation.has_member):
                chart.ignore(source, "no value")
        except UnusableError as unusable:
            chart.ignore(source, str(unusable), lost=_assay(concept))
            if quantity:
                _note_lost_test(concept, quantity, when, source, chart)
    return None


def _when(observation: Observation, reader: Reader) -> When:
    if isinstance(usual := observation.effective_date_time, str) and (when := reader.date_of(usual)) is not UNDATED:
        return when
    period = observation.effective_period or Period()
    return first_date(observation.effective_instant, period.start, period.end, observation.issued)


def _assay(concept: str) -> str | None:
    return "hba1c" if concept.startswith("hba1c") else concept if concept in ASSAYS else None


def _result(
    concept: str,
    quantity: Quantity,
    part: Observation | Component,
    observation: Observation,
    when: When,
    source: str,
    reader: Reader,
) -> Result:
    if concept not in _MEASURE_OF:
        concept = _settle_concept(concept, quantity)
    if when is UNDATED and concept not in ASSAYS:
        raise UnusableError("no valid date")
    if concept in _BODY_SIZE and completed_years(reader.chart.birth.day, when.day) < _ADULT:
        raise UnusableError("measured in childhood")
    has_unit = quantity.code not in {None, "", "1"}
    default_units = () if has_unit else reader.terminology.default_units.match(part.code)
    reading = read_quantity(quantity, _MEASURE_OF[concept], default_units)
    specimen = observation.specimen.reference if observation.specimen else None
    result = Result(
        concept, when, reading.value, reading.reported, reading.unit, source, reading.comparator, reading.note, specimen
    )
    if result.comparator and (concept not in ASSAYS or result.range is None):
        raise UnusableError("a bound, not a measurement")
    if concept in ASSAYS and concept != "hba1c":
        result.admitted = reader.is_admission(observation.encounter)
        result.based_on = each(observation.based_on)[:_MOST_ORDERS]
    return result


def _settle_concept(concept: str, quantity: Quantity) -> str:
    """For a number under a code that does not say outright what the number means."""
    if concept == _AMBIGUOUS:
        raise UnusableError("its codes name different measurements")
    if concept == "egfr_other":
        raise UnusableError("an eGFR by an equation other than CKD-EPI 2021")
    units = (unit_named(spelling) for spelling in (quantity.code, quantity.unit) if spelling)
    if concept == "hba1c_other" and any(map(MEASURES["hba1c"].conversion, units)):
        return "hba1c"
    raise UnusableError("an HbA1c on a scale other than % (NGSP) or mmol/mol")


def _note_lost_test(concept: str, quantity: Quantity, when: When, source: str, chart: Chart) -> None:
    """A test of blood sugar whose number cannot be used must not reassure if that number looks high."""
    assay = _assay(concept)
    if assay and not quantity.comparator and might_be_diabetic(assay, float(quantity.value or 0)):
        chart.findings[f"unreadable_high_{assay}"].append(Finding(when, source))
    elif concept in {"hba1c_other", "hba1c_jds"}:
        chart.findings["hba1c_done"].append(Finding(when, source))
