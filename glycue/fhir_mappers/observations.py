"""Observations as results and answers."""

from collections.abc import Iterable

from glycue.chart.dates import UNDATED, When, first_date
from glycue.chart.findings import QUESTIONS, Answer, add_answer, smoking_statuses
from glycue.chart.notes import SetAside
from glycue.chart.results import Quantity, Sample, add_result, assay_of, observed_concept
from glycue.chart.terminology import CodeableConcept, each, is_standard, unrecognised
from glycue.fhir_mappers.reader import Reader
from glycue.fhir_mappers.resources import Component, Observation, Period, ServiceRequest
from glycue.predictors.glycemia import ASSAYS

# A preliminary result, or one whose status a converter lost, is still a real measurement.
_USABLE = {"final", "amended", "corrected", "preliminary", "unknown", ""}
_CORRECTED = {"amended", "corrected"}
_NO_RESULT = {"entered-in-error", "cancelled", "registered"}
_GLUCOSE_ASSAYS = ASSAYS.keys() - {"hba1c"}
_MOST_ORDERS = 10

Part = Observation | Component


def read_observations(observations: Iterable[Observation], reader: Reader) -> None:
    terminology = reader.chart.terminology
    table = terminology.observations
    for observation in observations:
        concept = observed_concept(table.match(observation.code))
        parts: list[tuple[str, Part]] = [(concept, observation)] if concept else []
        if observation.component:
            components = each(observation.component)
            parts += [(own, part) for part in components if (own := observed_concept(table.match(part.code)))]
        answer = observation.value_codeable_concept
        if not parts and answer and is_assertion(observation.code) and smoking_statuses(answer, terminology):
            parts = [("smoking", observation)]
        if parts:
            _read(observation, parts, reader)
        elif not is_standard(observation.code) and not table.match(observation.code):
            reader.chart.ignore(observation.source, unrecognised(observation.code))


def is_assertion(code: CodeableConcept | None) -> bool:
    """Whether only the answer shows what it is about, as with C-CDA's smoking status."""
    return code is not None and "assertion" in code.codes()


def _read(observation: Observation, parts: list[tuple[str, Part]], reader: Reader) -> None:
    chart, source = reader.chart, observation.source
    status = (observation.status or "").lower()
    if status not in _USABLE:
        if status in _NO_RESULT:
            return chart.ignore(source, SetAside.STATUS(status=status))
        return chart.ignore(source, SetAside.UNKNOWN_STATUS(), lost=assay_of(parts[0][0]))
    if observation.focus and any(map(reader.subject.is_someone_else, each(observation.focus))):
        return chart.ignore(source, SetAside.ANOTHER_FOCUS())
    when = _when(observation, reader)
    if not chart.has_happened(when, source):
        return None
    specimen = observation.specimen.reference if observation.specimen else None
    sample = Sample(when, source, specimen, status in _CORRECTED)
    for concept, part in parts:
        if concept in QUESTIONS:
            forms = part.value_codeable_concept, part.value_string, part.value_boolean, first_date(part.value_date_time)
            add_answer(chart, concept, Answer(*forms), when, source)
        elif quantity := _quantity(part):
            own = _with_setting(sample, observation, reader) if concept in _GLUCOSE_ASSAYS else sample
            add_result(chart, concept, part.code, quantity, own)
        elif part is not observation or not (observation.component or observation.has_member):
            chart.ignore(source, SetAside.NO_VALUE())
    return None


def _when(observation: Observation, reader: Reader) -> When:
    if isinstance(usual := observation.effective_date_time, str) and (when := reader.date_of(usual)) is not UNDATED:
        return when
    period = observation.effective_period or Period()
    return first_date(observation.effective_instant, period.start, period.end, observation.issued)


def _quantity(part: Part) -> Quantity | None:
    """The value in whichever field it came, or None if there is none."""
    if quantity := part.value_quantity:
        return None if quantity.value is None else quantity
    if part.value_integer is not None:
        return Quantity(str(part.value_integer))
    text = part.value_string or (part.value_codeable_concept and part.value_codeable_concept.text)
    return Quantity(text) if text else None


def _with_setting(sample: Sample, observation: Observation, reader: Reader) -> Sample:
    """The sample with its admission and its orders, which bear only on a glucose."""
    orders = (
        reader.record.find(ServiceRequest, order.reference) for order in each(observation.based_on)[:_MOST_ORDERS]
    )
    based_on = tuple(order.source if order else "" for order in orders)
    return sample._replace(admitted=reader.is_admission(observation.encounter), based_on=based_on)
