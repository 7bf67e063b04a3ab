"""The first pass: each resource that could count is put under its patient, and the rest are dropped.

What names its patient only by an identifier, and a Medication, which names none, go under a link for a second pass.
"""

import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import unquote

from fsspec import AbstractFileSystem

from glycue.chart.code_systems import each
from glycue.chart.terminology import Terminology
from glycue.ehr.bulk_export import REQUIRED_TYPES
from glycue.fhir_mappers.decoding import (
    TYPES_READ,
    UNREADABLE,
    Outline,
    decode_outline,
    is_misspelt,
    without_half_characters,
)
from glycue.fhir_mappers.outcomes import why_incomplete, withheld_sources
from glycue.fhir_mappers.patient import linked_ids
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.resources import Identifier, Issue, Patient, id_in
from glycue.fhir_mappers.sources import ALWAYS_ASKED
from glycue.population.assessing import BadLine
from glycue.population.fhir import files
from glycue.population.fhir.files import FileForm, Piece
from glycue.population.fhir.flaws import ExportTally, Flaw
from glycue.population.fhir.identities import hashed_ids
from glycue.population.fhir.linking import (
    HAS,
    HELD_BYTES,
    IDS_OF_TYPE,
    OWNER,
    PATIENTS_WITH_ID,
    Spiller,
    Spills,
    decoded,
    patient_in,
    reference_in,
    token_of,
    traces,
)
from glycue.population.fhir.relevance import JUDGED, Head, Judge, decode_head
from glycue.population.fhir.surveying import SURVEYED, Surveyor

LOST = b"!"
"""An item that starts with it names the type of a line that could not be read."""
_DELETION = re.compile(rb'"method"\s*:\s*"DELETE"')


class Sifted(NamedTuple):
    by_patient: Spills
    by_link: Spills
    survey: tuple[str, Spills]
    tally: ExportTally
    lines: list[int]
    """The number in each piece. Its bad lines are numbered from its start."""


def sift(
    source: AbstractFileSystem,
    pieces: Sequence[Piece],
    terminology: Terminology,
    work: AbstractFileSystem,
    prefix: str,
    spiller: type[Spiller],
    *,
    counts_ids: bool,
) -> Sifted:
    """Sifts the pieces. `counts_ids` is for an export whose manifest has counts to hold the distinct ids against."""
    surveyor = Surveyor(terminology, work, prefix)
    sifter = _Sifter(
        terminology, spiller(work, f"{prefix}-patients"), spiller(work, f"{prefix}-links"), surveyor, counts_ids
    )
    lines = [sifter.read(source, piece) for piece in pieces]
    sifter.spill()
    return Sifted(sifter.patients.spills, sifter.links.spills, surveyor.finish(), sifter.tally, lines)


class _Sifter:
    def __init__(
        self, terminology: Terminology, patients: Spiller, links: Spiller, surveyor: Surveyor, counts_ids: bool
    ) -> None:
        self.terminology, self.patients, self.links, self.tally = terminology, patients, links, ExportTally()
        self._judge, self._surveyor = Judge(terminology), surveyor
        # By the JSON of a subject as it stands, since an export names each patient many times.
        self._places: dict[bytes, list[bytes]] = {}
        self._bytes_read = 0
        # Who has any diagnosis or result: by subject, and by the patient whose Bundle held it.
        self._subjects: dict[str, set[bytes]] = {"Condition": set(), "Observation": set()}
        self._owners: set[tuple[str, str]] = set()
        self._ids: dict[str, list[object]] = {kind: [] for kind in REQUIRED_TYPES if counts_ids}

    def spill(self) -> None:
        for kind, subjects in self._subjects.items():
            for subject in subjects:
                (self._places.get(subject) or self._place_of(subject)).append(HAS + kind.encode())
            subjects.clear()
        for owner, kind in self._owners:
            self.patients.groups[owner].append(HAS + kind.encode())
        self._owners.clear()
        for kind, ids in self._ids.items():
            for group, hashes in hashed_ids(ids):
                self.links.groups[f"{IDS_OF_TYPE}{kind}/{group}"].append(hashes)
            ids.clear()
        self.patients.spill()
        self.links.spill()
        self._surveyor.spill()
        self._places.clear()
        self._judge = Judge(self.terminology)
        self._bytes_read = 0

    def read(self, source: AbstractFileSystem, piece: Piece) -> int:
        number, before, deletions = 0, self.tally.resources.copy(), self.tally.counts["deletion bundles"]
        try:
            for lines in self._lines(source, piece):
                for number, line in enumerate(lines, number + 1):  # noqa: B020
                    try:
                        head = decode_head(line)
                    except UNREADABLE:
                        self._try_again(line, piece.path, number)
                    else:
                        if not self._take(head, line):
                            self._lose(line, piece.path, number, Flaw.NOT_FHIR)
                self._bytes_read += sum(map(len, lines))
                if self._bytes_read > HELD_BYTES:
                    self.spill()
        except (OSError, EOFError, ValueError, zlib.error) as error:
            self.tally.faults.append(Flaw.UNREADABLE_FILE(file=piece.path, error=str(error)))
        found = (by_type := self.tally.resources - before).total()
        self.tally.in_files.update({(piece.path, kind): count for kind, count in by_type.items()})
        if found and not piece.start and found == self.tally.counts["deletion bundles"] - deletions:
            self.tally.counts["deletion files"] += 1
        return number

    def _lines(self, source: AbstractFileSystem, piece: Piece) -> Iterator[list[bytes]]:
        with files.opened(source, piece.path) as file:
            start = b"{}" if piece.start else file.read(2**17)
            file.seek(0)
            files.check_readable(start)
            if not piece.start:
                self.tally.openings[piece.path] = sha256(start).digest()
            if (form := files.form_of(start, piece.path)) is FileForm.LINES:
                yield from files.lines_of(file, piece)
            elif form is FileForm.DOCUMENT:
                yield [files.within_limit(file.read(files.MOST_DOCUMENT_BYTES + 1)).removeprefix(BOM_UTF8).rstrip()]
            elif start:
                self.tally.skipped.append(piece.path)

    def _try_again(self, line: bytes, path: str, number: int) -> None:
        # Files that were joined together have a BOM where each began.
        if not (mended := without_half_characters(line).removeprefix(BOM_UTF8).strip()):
            return
        try:
            if self._take(decode_head(mended), mended):
                return
        except UNREADABLE:
            if mended.startswith(b"{") and not line.endswith(b"\n"):
                self.tally.faults.append(Flaw.CUT_SHORT(file=path))
        self._lose(line, path, number, Flaw.NOT_JSON)

    def _lose(self, line: bytes, path: str, number: int, why: Flaw) -> None:
        """Counts a bad line, and marks whoever it seems to be about as having lost something."""
        kinds, patients = traces(line)
        for patient in patients:
            self.patients.groups[patient.decode()] += [LOST + kind for kind in kinds]
        is_nameless = kinds & {b"Condition", b"Bundle", b""} and not patients
        self.tally.bad_lines.append(BadLine(path, number, Flaw.NAMELESS_DIAGNOSIS() if is_nameless else why()))

    def _take(self, head: Head, json: bytes, entry: bytes | None = None, owner: str | None = None) -> bool:
        """Files a resource, or returns False if it is none. `entry` and `owner` are its own in a Bundle."""
        if not isinstance(kind := head.resource_type, str):
            return False
        self.tally.resources[kind] += 1
        if kind in self._ids:
            self._ids[kind].append(head.id)
        if kind in self._subjects:
            if owner:
                self._owners.add((owner, kind))
            else:
                self._subjects[kind].add(bytes(head.subject or head.patient))
        if kind in SURVEYED:
            self._surveyor.note(kind, head, json)
        if kind in JUDGED:
            if not (self.patients.keeps and self._judge.counts(kind, head, json)):
                return True
        elif kind not in TYPES_READ:
            return self._take_bundle(json) if kind == "Bundle" else not is_misspelt(kind)
        elif kind in {"Patient", "Medication", "OperationOutcome"}:
            if head.link and not entry:
                self._note_merges([b'{"resource":%b}' % json])
            return self._take_unowned(kind, head, json, entry or b'{"resource":%b}' % json, owner)
        subject = bytes(head.subject or head.patient)
        place = self.patients.groups[owner] if owner else self._places.get(subject)
        if place is None:
            place = self._places[subject] = self._place_of(subject)
        place.append(entry or b'{"resource":%b}' % json)
        if head.medication_reference:
            self._link_medication(head, owner or patient_in(subject))
        return True

    def _place_of(self, subject: bytes) -> list[bytes]:
        if patient := patient_in(subject):
            return self.patients.groups[patient]
        named = reference_in(subject)
        _, is_conditional, token = (named.reference or "").partition("Patient?identifier=")
        return self.links.groups[unquote(token) if is_conditional else token_of(named.identifier or Identifier())]

    def _link_medication(self, head: Head, patient: str | None) -> None:
        if (
            patient
            and (target := reference_in(bytes(head.medication_reference)).reference)
            and not target.startswith("#")
        ):
            self.links.groups[f"Medication/{id_in(target, 'Medication')}"].append(OWNER + patient.encode())

    def _take_unowned(self, kind: str, head: Head, json: bytes, entry: bytes, owner: str | None) -> bool:
        if kind == "OperationOutcome":
            for issue in each(decoded(bytes(head.issue), tuple[Issue, ...] | Issue) or Issue("error")):
                self._note_issue(issue, entry, owner)
        elif kind == "Medication":
            (self.patients.groups[owner] if owner else self.links.groups[f"Medication/{head.id}"]).append(entry)
        elif patient := owner or (head.id is not None and str(head.id)):
            self.patients.groups[patient].append(entry)
            self.links.groups[PATIENTS_WITH_ID + patient].append(json)
            for known in each(decoded(bytes(head.identifier), tuple[Identifier, ...] | Identifier)):
                if known.value:
                    self.links.groups[token_of(known)].append(OWNER + patient.encode())
        else:
            return False
        return True

    def _note_merges(self, entries: Iterable[bytes]) -> None:
        """Notes which records replaced which. The Patients of a Bundle come together, as they link by address."""
        record = Record()
        for entry in entries:
            record.add_entry(entry)
        for patient in record.resources(Patient):
            self.tally.replaced |= dict.fromkeys(linked_ids(patient, "replaces", record), str(patient.id))
            self.tally.replaced |= {str(patient.id): other for other in linked_ids(patient, "replaced-by", record)}

    def _note_issue(self, issue: Issue, entry: bytes, owner: str | None) -> None:
        """Counts a server's message. It is an error if it shows the loss of what a decision can depend on."""
        words = [issue.diagnostics or "", *(issue.details.names() if issue.details else ())]
        text = (" ".join(words).strip() or issue.code or "no reason given")[:500]
        withheld = withheld_sources(issue)
        is_error = why_incomplete(issue) or withheld.keys() & ALWAYS_ASKED
        self.tally.note_message("error" if is_error else str(issue.severity), text, owner)
        if withheld and owner:
            self.patients.groups[owner].append(entry)
        elif not is_error:
            self.tally.withheld |= withheld

    def _take_bundle(self, json: bytes) -> bool:
        """Files a Bundle's resources. In the Bundle of one patient, what names nobody else is theirs."""
        try:
            entries = list(map(bytes, (bundle := decode_outline(json)).entries))
            outlines = list(map(decode_outline, entries))
            parts = [
                (decode_head(own.resource), own, entry)
                for own, entry in zip(outlines, entries, strict=True)
                if own.resource
            ]
        except UNREADABLE:
            return False
        patients = [(own.full_url, head.id) for head, own, _ in parts if head.resource_type == "Patient"]
        by_address = {str(url): str(known_as or url) for url, known_as in patients if url}
        only = str(patients[0][1] or patients[0][0] or "") if len(patients) == 1 else None
        self._note_paging(bundle)
        self._note_merges(entry for head, _, entry in parts if head.resource_type == "Patient")
        if not parts and _DELETION.search(json):
            self.tally.counts["deletion bundles"] += 1
        is_whole = True
        for head, own, entry in parts:
            subject = reference_in(bytes(head.subject or head.patient))
            named = own.full_url if head.resource_type == "Patient" else subject.reference
            owner = by_address.get(str(named)) or (None if subject.reference or subject.identifier else only)
            is_whole &= self._take(head, bytes(own.resource), entry, owner)
        return is_whole

    def _note_paging(self, bundle: Outline) -> None:
        """Notes a Bundle's links. Its next page may be with another worker, so they are matched only at the end."""
        if "self" in (links := bundle.links):
            self.tally.pages.add(links["self"])
        if "next" in links:
            self.tally.next_pages.add(links["next"])
        elif bundle.stated_total > len(bundle.entries):
            self.tally.last_pages.add(links.get("self", ""))
