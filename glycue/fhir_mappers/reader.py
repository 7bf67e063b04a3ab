"""What the reader of each resource type works with."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeVar
from urllib.parse import unquote

from glycue.chart.builder import ChartBuilder
from glycue.chart.dates import When, first_date
from glycue.chart.notes import SetAside
from glycue.chart.terminology import each
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.resources import AboutPatient, Encounter, Patient, Reference, relative
from glycue.fhir_mappers.sources import ADMISSION_CLASSES, part_of_record

R = TypeVar("R", bound=AboutPatient)


class Subject:
    """The ways in which a resource can name one patient."""

    def __init__(self, patient_id: str, patient: Patient | None, full_urls: set[str]) -> None:
        identifiers = each(patient.identifier) if patient else ()
        self._identifiers = {(known.system, known.value) for known in identifiers}
        self._references = {
            patient_id,
            *full_urls,
            f"Patient/{patient_id}",
            f"urn:uuid:{patient_id}",
            *(f"Patient?identifier={system}|{value}" for system, value in self._identifiers),
        }

    def is_someone_else(self, subject: Reference | None) -> bool:
        if subject is None:
            return False
        if reference := subject.reference:
            known = self._references
            return not (reference in known or relative(reference) in known or unquote(reference) in known)
        named = subject.identifier
        return named is not None and (named.system, named.value) not in self._identifiers


@dataclass(frozen=True)
class Reader:
    """One patient's record, and the chart that is being made of it."""

    record: Record
    subject: Subject
    chart: ChartBuilder
    _dates: dict[str, When] = field(default_factory=dict)

    def date_of(self, text: str) -> When:
        """A date, parsed once for all the results of one draw."""
        return self._dates.get(text) or self._dates.setdefault(text, first_date(text))

    def resources(self, kind: type[R]) -> Iterator[R]:
        """The resources of this patient. No other is ever read."""
        for resource in self.record.resources(kind):
            if self.subject.is_someone_else(resource.subject):
                self.chart.ignore(resource.source, SetAside.ANOTHER_PATIENT(), lost=part_of_record(kind.__name__))
            else:
                yield resource

    def is_admission(self, reference: Reference | None) -> bool:
        encounter = self.record.find(Encounter, reference.reference) if reference else None
        return bool(encounter and encounter.setting and encounter.setting.code in ADMISSION_CLASSES)
