"""What the reader of each resource type works with."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from glycue.fhir_mappers.chart import Chart
from glycue.fhir_mappers.dates import When, first_date
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.references import Subject
from glycue.fhir_mappers.resources import AboutPatient, Encounter, Reference
from glycue.fhir_mappers.sources import ADMISSION_CLASSES
from glycue.fhir_mappers.terminology import Terminology

R = TypeVar("R", bound=AboutPatient)

ANOTHER_PATIENT = "names another patient"


@dataclass(frozen=True)
class Reader:
    record: Record
    subject: Subject
    terminology: Terminology
    chart: Chart
    _dates: dict[str, When] = field(default_factory=dict)

    def date_of(self, text: str) -> When:
        """The results of one draw share their time."""
        return self._dates.get(text) or self._dates.setdefault(text, first_date(text))

    def resources(self, kind: type[R]) -> Iterator[R]:
        """The resources of this patient. No other is ever read."""
        for resource in self.record.resources(kind):
            if self.subject.is_someone_else(resource.subject):
                self.chart.ignore(resource.source, ANOTHER_PATIENT, lost=kind.__name__)
            else:
                yield resource

    def is_admission(self, reference: Reference | None) -> bool:
        encounter = self.record.find(Encounter, reference.reference) if reference else None
        return bool(encounter and encounter.setting and encounter.setting.code in ADMISSION_CLASSES)
