"""A FHIR export as a source of patients: the passes over it, in their order."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fsspec import AbstractFileSystem

from glycue.chart.code_systems import each
from glycue.chart.terminology import Terminology
from glycue.errors import InputError
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.resources import Patient
from glycue.mapping.evidence import Survey
from glycue.pipeline import Pipeline
from glycue.population.assessing import BadLine, RunTally, Share, SourcePatient, Task, in_words
from glycue.population.engine import Engine
from glycue.population.fhir.completeness import cautions, check_complete
from glycue.population.fhir.files import ExportFiles, batches, find_export
from glycue.population.fhir.flaws import ExportTally, unread_for
from glycue.population.fhir.groups import GROUPS, groups_of
from glycue.population.fhir.linking import (
    HAS,
    Discarder,
    Spiller,
    Spills,
    follow_links,
    gather,
    is_condition,
    merge_retired,
    survivors,
)
from glycue.population.fhir.manifest_check import why_unproved
from glycue.population.fhir.sifting import LOST, Sifted, sift
from glycue.population.fhir.surveying import joined_survey
from glycue.population.groups import check_groups
from glycue.population.lost_data import Wholeness

_OF_A_RECORD_NUMBER = re.compile(r"'MRN?'|medical record", re.IGNORECASE)


class FhirExport:
    """Files of NDJSON or Bundles."""

    def __init__(
        self, source: str, out: Path, record_number_system: str | None = None, accept_errors: bool = False
    ) -> None:
        self._source, self._export = source, find_export(source, out.absolute().as_posix())
        self._record_number_system, self._accept_errors = record_number_system, accept_errors

    def survey(self, terminology: Terminology, engine: Engine) -> tuple[Survey, list[str]]:
        _, tally, survey = _first_pass(self._export, terminology, engine, Discarder)
        # Part of an export is enough to map by, but nothing that was lost goes unsaid.
        faults = list(map(str, tally.faults))
        if not tally.resources:
            raise InputError(" ".join([f"{self._source} holds no FHIR resources that can be read.", *faults[:1]]))
        counted = {"Resources read": tally.resources.total(), "Unreadable lines": len(tally.bad_lines)}
        return survey, [*in_words(counted | {"Files passed over": len(tally.skipped)}), *faults]

    def read(self, task: Task, engine: Engine) -> tuple[list[Share], RunTally, Survey]:
        check_groups(task.by, GROUPS)
        spills, self._tally, survey = _sift(self._export, task.pipeline.terminology, engine)
        check_complete(self._export, self._tally, accept_errors=self._accept_errors)
        return _shares_of(spills, self._tally, task, self._record_number_system, engine), self._tally, survey

    def wholeness(self) -> Wholeness:
        # Only now is it known whose resources have no Patient.
        has_errors = check_complete(self._export, self._tally, accept_errors=self._accept_errors)
        return Wholeness(list(cautions(self._export, self._tally)), why_unproved(self._export, self._tally), has_errors)


def _first_pass(
    export: ExportFiles, terminology: Terminology, engine: Engine, spiller: type[Spiller]
) -> tuple[list[Sifted], ExportTally, Survey]:
    work, folder, _ = engine
    all_pieces, tally, lines_before = list(batches(export)), ExportTally(), Counter[str]()
    counts_ids = bool(export.manifest and any(file.count for file in export.manifest.output))
    jobs = [
        partial(sift, export.fs, own, terminology, work, f"{folder}/{n}", spiller, counts_ids=counts_ids)
        for n, own in enumerate(all_pieces)
    ]
    parts: list[Sifted] = engine.run("Reading", jobs)
    for pieces, part in zip(all_pieces, parts, strict=True):
        own = part.tally
        own.bad_lines = [BadLine(export.name(path), lines_before[path] + n, why) for path, n, why in own.bad_lines]
        own.skipped = list(map(export.name, own.skipped))
        tally.add(own)
        lines_before.update({piece.path: count for piece, count in zip(pieces, part.lines, strict=True)})
    return parts, tally, joined_survey([part.survey for part in parts], engine)


def _sift(export: ExportFiles, terminology: Terminology, engine: Engine) -> tuple[Spills, ExportTally, Survey]:
    """Reads every file, and puts each resource that could count under its patient."""
    work, folder, _ = engine
    parts, tally, survey = _first_pass(export, terminology, engine, Spiller)
    links = Spills.of([part.by_link for part in parts])
    shares = enumerate(links.shares())
    linked = engine.run(
        "Linking", [partial(follow_links, work, links.paths, x, f"{folder}/linked{n}") for n, x in shares]
    )
    for _, counted in linked:
        tally.add(counted)
    return Spills.of([*(part.by_patient for part in parts), *(spills for spills, _ in linked)]), tally, survey


def _shares_of(
    spills: Spills, tally: ExportTally, task: Task, record_number_system: str | None, engine: Engine
) -> list[Share]:
    """The patients of a sifted export, with merged records joined, in shares of about one size."""
    work, folder, _ = engine
    survivor_of = survivors(tally.replaced)
    shares = enumerate(spills.shares() if survivor_of else ())
    jobs = [partial(merge_retired, work, spills.paths, own, survivor_of, f"{folder}/merged{n}") for n, own in shares]
    spills = Spills.of([spills, *engine.run("Merging", jobs)])
    reader = _Reader(
        task.pipeline, task.by, record_number_system, tally.withheld | tally.failed, tally.troubled, survivor_of
    )
    return [partial(reader.patients, work, spills.paths, share) for share in spills.shares()]


@dataclass(frozen=True)
class _Reader:
    """Makes a record of each patient's resources, with what the export is known to have lost."""

    pipeline: Pipeline
    by: tuple[str, ...]
    record_number_system: str | None
    unread: dict[str, str]
    troubled: set[str]
    survivor_of: dict[str, str]

    def patients(
        self, work: AbstractFileSystem, paths: Sequence[str], share: range, tally: RunTally
    ) -> Iterator[SourcePatient]:
        merged_into = Counter(self.survivor_of.values())
        for patient, items in gather(work, paths, share):
            if patient in self.survivor_of:
                continue
            record = self._record(patient, items)
            by_id = {patient if each.id is None else str(each.id): each for each in record.resources(Patient)}
            if patient in by_id or any(bad.lost == "patient" for bad in record.malformed):
                tally.counts["merged"] += merged_into[patient]
                yield self._source_patient(patient, by_id.get(patient), record, items)
            elif by_id:
                # These were merged into a record that the export lacks, and the rules say what follows.
                yield from (self._source_patient(retired, by_id[retired], record, items) for retired in sorted(by_id))
            elif not all(item.startswith((LOST, HAS)) for item in items):
                tally.counts["absent patients"] += 1
                # Such a reference may be to a Patient who is here under another id.
                by_uuid = f"urn:uuid:{patient}".encode()
                tally.counts["unplaced diagnoses"] += sum(by_uuid in item and is_condition(item) for item in items)

    def _source_patient(
        self, patient_id: str, patient: Patient | None, record: Record, items: list[bytes]
    ) -> SourcePatient:
        chart_on = partial(self.pipeline.chart, record, patient_id)
        has = (HAS + b"Condition" in items, HAS + b"Observation" in items)
        return SourcePatient(self._record_number(patient), chart_on, groups_of(patient, self.by), *has)

    def _record(self, patient: str, items: list[bytes]) -> Record:
        record = Record()
        record.unread |= self.unread
        for item in items:
            if item.startswith(LOST):
                record.unread |= unread_for(item[1:].decode(), "a line of the export could not be read")
            elif not item.startswith(HAS):
                record.add_entry(item)
        if patient in self.troubled:
            record.unread |= unread_for("", "the server reported an error about this patient")
        return record

    def _record_number(self, patient: Patient | None) -> str | None:
        """The medical record number. It is never just any identifier, which could be a social security number."""
        system = self.record_number_system
        for known in each(patient.identifier) if patient else ():
            if known.system == system if system else known.type and _OF_A_RECORD_NUMBER.search(str(known.type)):
                return known.value
        return None
