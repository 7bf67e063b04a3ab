"""What the reader of each resource type works with."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from urllib.parse import unquote

from glycue.chart.builder import ChartBuilder
from glycue.chart.code_systems import each
from glycue.chart.dates import Spans, When, first_date
from glycue.chart.notes import SetAside
from glycue.fhir_mappers.encounters import stays
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.resources import AboutPatient, Encounter, Patient, Reference, relative
from glycue.fhir_mappers.sources import part_of_record


class Subject:
    """The ways in which a resource can name one patient, in their own record or one that was merged into it."""

    def __init__(self, record: Record, ids: Collection[str]) -> None:
        patients = [each for each in record.resources(Patient) if each.id is None or str(each.id) in ids]
        self._identifiers = {(known.system, known.value) for one in patients for known in each(one.identifier)}
        self._references = {
            *(form for one in ids for form in (one, f"Patient/{one}", f"urn:uuid:{one}")),
            *(url for each in patients for url in record.full_urls(each)),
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


class _Dates(dict[str, When]):
    """By its text, a date that is parsed once for all the results of one draw."""

    def __missing__(self, text: str) -> When:
        self[text] = when = first_date(text)
        return when


@dataclass
class Reader:
    """One patient's record, and the chart that is being made of it."""

    record: Record
    subject: Subject
    chart: ChartBuilder
    old_before: date = date.min
    """Results from before this day are passed over, if they are of a kind that grows old."""
    of_others: list[AboutPatient] = field(default_factory=list)
    """The resources found so far that name another patient."""
    dates: _Dates = field(default_factory=_Dates)

    def resources[P: AboutPatient](self, kind: type[P]) -> list[P]:
        """The resources of this patient. No other is ever read."""
        own, is_someone_else = [], self.subject.is_someone_else
        for resource in self.record.resources(kind):
            if is_someone_else(resource.subject):
                self.chart.ignore(resource.source, SetAside.ANOTHER_PATIENT(), lost=part_of_record(kind.__name__))
                self.of_others.append(resource)
            else:
                own.append(resource)
        return own

    def encounter(self, reference: Reference | None) -> Encounter | None:
        return self.record.find(Encounter, reference.reference) if reference else None

    @cached_property
    def stays(self) -> Spans:
        return stays(
            each for each in self.record.resources(Encounter) if not self.subject.is_someone_else(each.subject)
        )
