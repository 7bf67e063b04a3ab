"""Whether an export is whole enough to screen. One that has lost diagnoses would offer tests to known diabetics."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from glycue.ehr.bulk_manifest import is_partial
from glycue.errors import ExportError
from glycue.fhir_mappers.sources import SOURCES
from glycue.population.damage import PATIENT_IN_TEXT
from glycue.population.files import Export
from glycue.population.patients import unread_for
from glycue.population.sifting import NAMELESS_DIAGNOSIS
from glycue.population.tally import Tally, in_words

_REQUIRED = ("Patient", "Condition", "Observation")
_OPTIONAL = {source.resource_type for source in SOURCES.values()} - set(_REQUIRED)
_TYPE_NAMED = re.compile(rf"\b({'|'.join([*_OPTIONAL, *_REQUIRED[1:], 'Medication'])})s?\b")
_FEW_BAD_LINES, _FEW_IN = 100, 100
_MOST_SHOWN = 5


class Gaps(NamedTuple):
    unread: dict[str, str]
    """By source, for everyone."""
    troubled: frozenset[str]
    """Patients whom the server's errors name."""
    accepted: list[str]
    """Errors that could be about anyone's diagnoses."""


def check_whole(export: Export, tally: Tally, *, accept_errors: bool) -> Gaps:
    unread, troubled, unexplained = dict[str, str](), set[str](), list[str]()
    for text in sorted(text for severity, text in tally.server_messages if severity == "error"):
        kinds = set(_TYPE_NAMED.findall(text))
        if patients := PATIENT_IN_TEXT.findall(text.encode()):
            troubled.update(patient.decode() for patient in patients)
        elif kinds and not kinds.intersection(_REQUIRED):
            for kind in kinds:
                unread |= unread_for(kind, "the server could not export it")
        else:
            unexplained.append(f'The server reported an error: "{"".join(filter(str.isprintable, text))}"')
    unexplained += _doubts(tally)
    # What follows from a file that cannot be read would only hide the cause.
    if faults := tally.faults or list(_faults(export, tally)):
        raise _refusal(faults)
    if unexplained and not accept_errors:
        raise _refusal(unexplained, f" If no diagnosis was lost, screen {export.root} with --accept-errors.")
    return Gaps(unread, frozenset(troubled), unexplained)


def _refusal(faults: list[str], advice: str = "") -> ExportError:
    more = [f"and {len(faults) - _MOST_SHOWN:,} more"] * (len(faults) > _MOST_SHOWN)
    why = "".join(f"\n  {fault}" for fault in [*faults[:_MOST_SHOWN], *more])
    return ExportError(f"The export is not whole, so a worklist could offer tests to known diabetics.{advice}{why}")


def _doubts(tally: Tally) -> Iterator[str]:
    yield from tally.doubts
    for bad in (bad for bad in tally.bad_lines if bad.why == NAMELESS_DIAGNOSIS):
        yield f"Line {bad.line:,} of {bad.file} cannot be read. It may be a diagnosis, and names no patient."
    counted = {
        "Conditions whose patient cannot be found": tally.counts["unplaced diagnoses"],
        "Bundles whose next page is not there": len(set(tally.next_pages) - set(tally.pages)),
        "Bundles with fewer entries than their total": len(set(tally.last_pages) - set(tally.next_pages)),
    }
    yield from in_words(counted)


def _faults(export: Export, tally: Tally) -> Iterator[str]:
    if tally.counts["absent patients"] > tally.resources["Patient"]:
        yield "Most of its resources name no Patient that is in it."
    yield from (f"It has no {kind} resources." for kind in _REQUIRED if not tally.resources[kind])
    if (bad := len(tally.bad_lines)) > max(_FEW_BAD_LINES, tally.resources.total() / _FEW_IN):
        yield f"{bad:,} lines cannot be read, first line {tally.bad_lines[0].line:,} of {tally.bad_lines[0].file}."
    if not (manifest := export.manifest):
        return
    if is_partial(manifest.request):
        yield "Its manifest shows that it holds only changes, or only part of each record, and so may lack diagnoses."
    listed, promised = [*manifest.output, *manifest.errors], Counter[str]()
    for file in manifest.output:
        promised[file.type] += file.count or 0
    for kind, count in promised.items():
        if tally.resources[kind] + bad < count:
            yield f"Its manifest counts {count:,} {kind} resources, and {tally.resources[kind]:,} are there."
    # Files may have been joined, which only the counts can vouch for.
    present = len(export.sizes) - len(tally.skipped)
    if present < len(listed) and any(file.count is None for file in listed):
        yield f"Its manifest lists {len(listed):,} files, and {present:,} are there."


def cautions(tally: Tally, gaps: Gaps) -> Iterator[str]:
    """What a reader of the worklist should know."""
    if gaps.accepted:
        yield "INCOMPLETE: errors in the export were accepted, so known diabetics may be listed."
    counted = {
        "Errors and messages from the server": tally.server_messages.total(),
        "Unreadable lines (whoever they name is assessed as having lost that data)": len(tally.bad_lines),
        "Resources whose patient could not be found": tally.counts["unplaced"],
        "Patients with resources but no Patient, who were not assessed": tally.counts["absent patients"],
        "Records merged into the one that replaced them": tally.counts["merged"],
        "Left out of validation.csv for a diagnosis or a drug with no date": tally.counts["undated"],
        "Files passed over, as they are not JSON": len(tally.skipped),
    }
    yield from in_words(counted)
    if absent := sorted(kind for kind in _OPTIONAL if not tally.resources[kind]):
        yield f"The export has no {', '.join(absent)}. Everyone is taken to have none."
