"""A patient and the entries of their record, in the record's own words. Only the app's pages show them."""

from contextlib import suppress

import msgspec
from msgspec import Struct

from glycue.chart.code_systems import CodeableConcept, each
from glycue.chart.dates import UNDATED, When, first_date, on
from glycue.fhir_mappers import resources as fhir
from glycue.fhir_mappers.observations import quantity_in
from glycue.fhir_mappers.patient import earlier_ids
from glycue.fhir_mappers.reader import Subject
from glycue.fhir_mappers.record import Record

_CAPTIONED: dict[str, type[fhir.AboutPatient]] = {
    kind.__name__: kind
    for kind in (
        *(fhir.Observation, fhir.DiagnosticReport, fhir.Condition, fhir.Procedure, fhir.ServiceRequest),
        *(fhir.MedicationRequest, fhir.MedicationStatement, fhir.FamilyMemberHistory, fhir.Encounter),
    )
}


class _Name(Struct):
    use: str | None = None
    text: str | None = None
    family: str | None = None
    given: tuple[str, ...] | str | None = None


class Captions:
    """The words for one patient's record."""

    def __init__(self, record: Record, patient_id: str) -> None:
        self._record, self._patient_id = record, patient_id
        self._subject = Subject(record, (patient_id, *earlier_ids(record, patient_id)))

    def patient(self) -> str:
        """The patient's name."""
        patient = self._record.find(fhir.Patient, self._patient_id)
        with suppress(ValueError):
            names: tuple[_Name, ...] = each(
                msgspec.json.decode(patient.name if patient else b"", type=tuple[_Name, ...] | _Name)
            )
            for name in sorted(names, key=lambda name: (name.use in {"old", "maiden"}, name.use != "official")):
                if text := name.text or " ".join(filter(None, (*each(name.given), name.family))):
                    return text
        return f"Patient {self._patient_id}"

    def of(self, source: str) -> str:
        """An entry, such as "Glucose 310 mg/dL on 2026-03-02". Empty if it is unreadable, or about someone else."""
        outer, is_inside, inner = source.partition("#")
        kind = _CAPTIONED.get(outer.partition("/")[0])
        if not (kind and (entry := self._record.find(kind, outer)) and self._is_own(entry)):
            return ""
        words, when = self._words(entry), _date(entry)
        if is_inside and isinstance(entry, fhir.Report):
            part = next((one for one in fhir.contained(fhir.Observation, entry) if str(one.id) == inner), None)
            if not (part and self._is_own(part)):
                return ""
            words, when = self._words(part), when if _date(part) is UNDATED else _date(part)
        return f"{words} {on(when)}" if words else ""

    def _is_own(self, entry: fhir.AboutPatient) -> bool:
        focus = each(entry.focus) if isinstance(entry, fhir.Observation) else ()
        return not any(map(self._subject.is_someone_else, (entry.subject, *focus)))

    def _words(self, entry: fhir.AboutPatient) -> str:
        match entry:
            case fhir.Observation():
                return f"{_name(entry.code)} {_value(entry)}".strip()
            case fhir.Report() | fhir.Condition() | fhir.Procedure() | fhir.ServiceRequest():
                return _name(entry.code)
            case fhir.MedicationUse():
                reference = entry.medication_reference or fhir.Reference()
                drug = self._record.find(fhir.Medication, reference.reference) or fhir.Medication()
                return _name(entry.medication_codeable_concept) or reference.display or _name(drug.code)
            case fhir.FamilyMemberHistory():
                conditions = ", ".join(_name(one.code) for one in each(entry.condition))
                return ": ".join(filter(None, (_name(entry.relationship), conditions)))
            case fhir.Encounter():
                return ", ".join(map(_name, each(entry.reason_code)))
        return ""


def _name(concept: CodeableConcept | None) -> str:
    codes = (f"Code {coding.code}" for coding in each(concept.coding) if coding.code) if concept else ()
    return next(iter((*concept.names(), *codes)), "") if concept else ""


def _value(observation: fhir.Observation) -> str:
    if not (quantity := quantity_in(observation)):
        return _name(observation.value_codeable_concept)
    number = str(quantity.value).removesuffix(".0")
    return f"{quantity.comparator or ''}{number} {quantity.unit or quantity.code or ''}"


def _date(entry: fhir.AboutPatient) -> When:
    match entry:
        case fhir.Report():
            start = entry.effective_period and entry.effective_period.start
            return first_date(entry.effective_date_time, entry.effective_instant, start, entry.issued)
        case fhir.Condition():
            start = entry.onset_period and entry.onset_period.start
            return first_date(entry.onset_date_time, start, entry.recorded_date)
        case fhir.Procedure():
            return first_date(entry.performed_date_time, entry.performed_period and entry.performed_period.start)
        case fhir.ServiceRequest() | fhir.MedicationRequest():
            return first_date(entry.authored_on)
        case fhir.MedicationStatement():
            start = entry.effective_period and entry.effective_period.start
            return first_date(entry.effective_date_time, start, entry.date_asserted)
        case fhir.FamilyMemberHistory():
            return first_date(entry.date)
        case fhir.Encounter():
            return first_date(entry.period and entry.period.start)
    return UNDATED
