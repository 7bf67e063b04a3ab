"""Gathering the evidence about an export's local codes, as its resources go by in the first pass."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from math import isfinite

import msgspec
from fsspec import AbstractFileSystem
from msgspec import Raw, structs

from glycue.chart.code_systems import CodeableConcept, each
from glycue.chart.drugs import DrugIdentity
from glycue.chart.names import LONGEST_NAME
from glycue.chart.notes import UnusableError
from glycue.chart.results import Quantity, as_number
from glycue.chart.terminology import Terminology
from glycue.fhir_mappers.decoding import Json
from glycue.fhir_mappers.medications import identity_of
from glycue.fhir_mappers.observations import quantity_in
from glycue.fhir_mappers.resources import Component, Concepts, Medication, Reference, id_in
from glycue.mapping.evidence import Evidence, Label, Reading, Sample, Survey, Use, patient_key
from glycue.mapping.labels import label_for
from glycue.population.engine import Engine
from glycue.population.fhir.linking import Spiller, Spills, decoded, gather, patient_in
from glycue.population.fhir.relevance import Head, Memo, parts_of
from glycue.predictors.units import unit_named

_USES = {
    "Observation": Use.RESULT,
    "Condition": Use.DIAGNOSIS,
    "Procedure": Use.PROCEDURE,
    "ServiceRequest": Use.ORDER,
    **dict.fromkeys(("Medication", "MedicationRequest", "MedicationStatement"), Use.DRUG),
}
SURVEYED = frozenset({*_USES, "DiagnosticReport", "Specimen"})
_NOT_YET = Reading()
_decode_survey = msgspec.msgpack.Decoder(list[tuple[Label, Evidence]]).decode


class _Result(Component):
    """A value, with whatever says what it was measured in and how."""

    specimen: Reference | None = None
    device: Reference | None = None
    category: Raw = Raw()
    method: Raw = Raw()
    body_site: Raw = Raw()
    contained: Raw = Raw()


class Surveyor:
    """Surveys one task's resources. `finish` leaves the evidence in a file, so that few are in memory at once."""

    def __init__(self, terminology: Terminology, work: AbstractFileSystem, prefix: str) -> None:
        self._terminology, self._work, self._path = terminology, work, f"{prefix}-survey"
        self._survey, self._specimens = Survey(), Spiller(work, f"{prefix}-specimens")
        # Most are pushed out of their sample again, so they are decoded as late as can be.
        self._undecoded: list[tuple[Sample[Reading], int, Json]] = []
        self.spill()

    def spill(self) -> None:
        for evidence in self._survey.values():
            evidence.draws.trim()
        for draws, key, json in self._undecoded:
            if key in draws.items:
                draws.items[key] = self._reading(decoded(json, _Result) or _Result())
        self._undecoded.clear()
        self._specimens.spill()
        self._survey.prune()
        self._evidence = {use: Memo(partial(self._evidence_for, use)) for use in Use}
        self._patients, self._words = Memo(_patient), Memo(_words)

    def finish(self) -> tuple[str, Spills]:
        """The file of its evidence, and the type of each Specimen by id."""
        self.spill()
        seen = [(label, evidence) for label, evidence in self._survey.items() if evidence.count]
        self._work.pipe_file(self._path, msgspec.msgpack.encode(seen))
        return self._path, self._specimens.spills

    def note(self, kind: str, head: Head, json: Json, within: Head | None = None) -> None:
        """Takes in a resource. One that is contained takes the patient and the time of what it is `within`."""
        if kind == "Observation":
            if evidence := self._evidence[Use.RESULT][bytes(head.code)]:
                self._note_result(evidence, json, within or head)
            for part, own in parts_of(head.component) if head.component else ():
                if evidence := self._evidence[Use.RESULT][bytes(part.code)]:
                    self._note_result(evidence, own, within or head)
        elif kind == "Specimen":
            self._specimens.groups[str(head.id)].append(self._words[bytes(head.type)].encode())
        elif kind in _USES and not head.medication_reference:
            evidence = self._evidence[_USES[kind]][bytes(head.medication_codeable_concept or head.code)]
            if evidence and not (kind == "Medication" and self._is_named_elsewhere(head, json)):
                evidence.note(self._patients[bytes((within or head).subject)])
        for inner, own in parts_of(head.contained) if head.contained and not within else ():
            if inner.resource_type in ("Observation", "Medication"):
                self.note(inner.resource_type, inner, own, head)

    def _note_result(self, evidence: Evidence, json: Json, head: Head) -> None:
        evidence.note(patient := self._patients[bytes(head.subject)])
        time = head.effective_date_time or head.effective_instant or head.effective_period or head.issued
        if (draw := evidence.wanted_draw(patient or 0, bytes(time))) is not None:
            evidence.draws.put(draw, _NOT_YET)
            self._undecoded.append((evidence.draws, draw, json))

    def _reading(self, result: _Result) -> Reading:
        quantity = Quantity()
        with suppress(UnusableError):
            quantity = as_number(quantity_in(result) or quantity)
        spellings = [spelling for spelling in (quantity.code, quantity.unit) if spelling]
        unit = next(filter(unit_named, spellings), spellings[-1] if spellings else "")
        specimen, device = result.specimen or Reference(), result.device or Reference()
        reference, named = specimen.reference or "", specimen.display or ""
        for inner, _ in parts_of(result.contained) if reference.startswith("#") else ():
            named += f" {self._words[bytes(inner.type)]}" * (reference == f"#{inner.id}")
        said = (self._words[bytes(own)] for own in (result.category, result.method, result.body_site))
        return Reading(
            quantity.value if isinstance(quantity.value, float) and isfinite(quantity.value) else None,
            unit[:LONGEST_NAME],
            named.strip()[:LONGEST_NAME],
            " ".join(filter(None, [*said, device.display]))[:LONGEST_NAME],
            id_in(reference, "Specimen")[:LONGEST_NAME] if reference and reference[0] != "#" else "",
        )

    def _is_named_elsewhere(self, head: Head, json: Json) -> bool:
        """Whether a Medication's ingredients or identifiers say what its code does not."""
        if not (head.identifier or head.ingredient):
            return False
        table, medication = self._terminology.medications, decoded(json, Medication) or Medication()
        return identity_of(medication, table) != DrugIdentity.of(medication.code, table)

    def _evidence_for(self, use: Use, json: bytes) -> Evidence | None:
        code: CodeableConcept | None = decoded(json, CodeableConcept)
        label = label_for(use, code, self._terminology) if code else None
        return self._survey[label] if label else None


def _patient(subject: bytes) -> int | None:
    return patient_key(patient_in(subject) or subject.decode(errors="replace")) if subject else None


def _words(concepts: bytes) -> str:
    """The names in a field of concepts, or their codes where they have none."""
    found = each(decoded(concepts, Concepts))
    return " ".join(word for concept in found for word in concept.names() or sorted(concept.codes()))[:LONGEST_NAME]


def joined_survey(parts: Sequence[tuple[str, Spills]], engine: Engine) -> Survey:
    """The evidence of all the tasks, with the type of each Specimen that its results refer to."""
    survey = Survey()
    for path, _ in parts:
        survey.join(_decode_survey(engine.fs.cat_file(path)))
    samples = [evidence.draws.items for evidence in survey.values()]
    wanted = {reading.specimen_id for sample in samples for reading in sample.values()} - {""}
    specimens, types = Spills.of([spills for _, spills in parts]), dict[str, str]()
    for share in specimens.shares() if wanted else ():
        types |= {key: items[0].decode() for key, items in gather(engine.fs, specimens.paths, share) if key in wanted}
    for sample in samples if types else ():
        for key, reading in sample.items():
            if found := types.get(reading.specimen_id):
                sample[key] = structs.replace(reading, specimen=f"{found} {reading.specimen}".strip())
    return survey
