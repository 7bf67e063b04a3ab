"""Whether an export is complete enough to screen. One that has lost diagnoses would offer tests to known diabetics."""

import re
from collections.abc import Iterator, Sequence

from glycue.chart.facts import SOURCE_LABELS
from glycue.ehr.bulk_export import REQUIRED_TYPES
from glycue.errors import ExportError
from glycue.fhir_mappers.sources import SOURCES
from glycue.messages import Message
from glycue.population.assessing import in_words
from glycue.population.fhir.files import ExportFiles
from glycue.population.fhir.flaws import CONDITION, OBSERVATION, OPTIONAL_TYPES, ExportTally, Flaw
from glycue.population.fhir.linking import PATIENT_IN_TEXT
from glycue.population.fhir.manifest_check import ManifestCheck, empty_files

_MEND = "Diagnoses or results are missing from it: ask the server's administrator to mend that before a new export."
_NOT_WHOLE = "The export is not whole, so a worklist could offer tests to known diabetics."
_EMPTY = "The export is empty. Check that the Group has members, and that the client may read their records."
_FEW_BAD_LINES, _FEW_IN = 100, 100
_MOST_SHOWN = 5
_A_FILE = re.compile(r"\.ndjson")


def check_complete(export: ExportFiles, tally: ExportTally, *, accept_errors: bool) -> bool:
    """Refuses an export that may have lost diagnoses. Returns whether it has errors that were accepted."""
    if _is_empty(export, tally):
        raise _refusal(_EMPTY, _quoted_messages(tally))
    if shared := tally.counts["shared ids"]:
        raise ExportError(
            f"Patient ids that stand for two people, by their birth dates, sexes, identifiers or names: {shared:,}. "
            "Their records would be mixed. Screen each site's export on its own, and one export at a time."
        )
    empty = [
        Flaw.EMPTY_FILE(file=path, type=kind) for kind in REQUIRED_TYPES for path in empty_files(export, tally, kind)
    ]
    listed = ManifestCheck(export, export.manifest, tally) if export.manifest else None
    # What follows from a file that cannot be read would only hide the cause.
    if faults := tally.faults or [*_faults(tally), *(listed.faults() if listed else ())]:
        raise _refusal(_NOT_WHOLE, faults, empty, _quoted_messages(tally) if _has_errors(tally) else [])
    errors = [_quoted("error", text) for text in sorted(tally.unexplained)]
    doubts = [*_doubts(export, tally), *(listed.doubts() if listed else ())]
    # Any file of an export that is organised by patient holds diagnoses and results.
    is_mixed = export.manifest and any(not file.type for file in export.manifest.output)
    lacks_diagnoses = any(flaw.fields["type"] == "Condition" for flaw in empty) or any(
        _names(CONDITION, error) or (is_mixed and _names(_A_FILE, error)) for error in errors
    )
    has_errors = bool(empty or errors or doubts)
    if lacks_diagnoses or (has_errors and not accept_errors):
        is_lost = lacks_diagnoses or empty or any(is_mixed or _names(OBSERVATION, error) for error in errors)
        advice = _MEND if is_lost else f"If no diagnosis was lost, screen {export.root} with --accept-errors."
        raise _refusal(f"{_NOT_WHOLE} {advice}", empty, errors, doubts)
    return has_errors


def _is_empty(export: ExportFiles, tally: ExportTally) -> bool:
    """Whether it has no data, and shows no sign of having lost any."""
    listed = export.manifest.output if export.manifest else []
    is_damaged = tally.faults or tally.bad_lines or tally.skipped or any(file.count != 0 for file in listed)
    return not (tally.resources.keys() - {"OperationOutcome"} or _has_errors(tally) or is_damaged)


def _has_errors(tally: ExportTally) -> bool:
    return any(severity == "error" for severity, _ in tally.server_messages)


def _quoted_messages(tally: ExportTally) -> list[Message]:
    """The server's errors; or, if it reported none, its other messages."""
    errors = [message for message in tally.server_messages if message[0] == "error"]
    return sorted({_quoted(*message) for message in errors or tally.server_messages}, key=str)


def _quoted(severity: str, text: str) -> Message:
    words = "".join(filter(str.isprintable, PATIENT_IN_TEXT.sub(b"Patient/[id]", text.encode()).decode()))
    return (Flaw.SERVER_ERROR if severity == "error" else Flaw.SERVER_SAID)(words=words)


def _names(kind: re.Pattern[str], flaw: Message) -> bool:
    """Whether a flaw is about that type of resource: by its own field, a file's name or the server's words."""
    return any(kind.search(flaw.fields.get(name, "")) for name in ("type", "file", "words"))


def _refusal(headline: str, *groups: Sequence[Message]) -> ExportError:
    """The error that lists the flaws, those of Conditions first. Each group is cut short, so none hides another."""
    lines = _first_few([flaw for group in groups for flaw in group if _names(CONDITION, flaw)], " about Conditions")
    for group in groups:
        others = (flaw for flaw in group if not _names(CONDITION, flaw))
        lines += _first_few(sorted(others, key=lambda flaw: not _names(OBSERVATION, flaw)))
    return ExportError("\n  ".join([headline, *lines]))


def _first_few(flaws: list[Message], about: str = "") -> list[str]:
    more = len(flaws) - _MOST_SHOWN
    return [*map(str, flaws[:_MOST_SHOWN])] + [f"and {more:,} more{about}"] * (more > 0)


def _doubts(export: ExportFiles, tally: ExportTally) -> Iterator[Message]:
    if _lists_deletions(export, tally) and not (export.manifest and export.manifest.request):
        yield Flaw.DELETIONS()
    if count := tally.counts["unplaced diagnoses"]:
        yield Flaw.UNPLACED(type="Condition", count=count)
    if count := len(tally.next_pages - tally.pages):
        yield Flaw.NO_NEXT_PAGE(count=count)
    if count := len(tally.last_pages - tally.next_pages):
        yield Flaw.SHORT_BUNDLES(count=count)
    for file, line, why in tally.bad_lines:
        if why.kind is Flaw.NAMELESS_DIAGNOSIS:
            yield Flaw.LOST_DIAGNOSIS(file=file, line=line)


def _lists_deletions(export: ExportFiles, tally: ExportTally) -> bool:
    return bool(tally.counts["deletion bundles"] or (export.manifest and export.manifest.deleted))


def _faults(tally: ExportTally) -> Iterator[Message]:
    if tally.counts["absent patients"] > tally.resources["Patient"]:
        yield Flaw.NO_PATIENTS()
    yield from (Flaw.NONE_OF_A_TYPE(type=kind) for kind in REQUIRED_TYPES if not tally.resources[kind])
    if (bad := len(tally.bad_lines)) > max(_FEW_BAD_LINES, tally.resources.total() / _FEW_IN):
        yield Flaw.MANY_BAD_LINES(count=bad, line=tally.bad_lines[0].line, file=tally.bad_lines[0].file)


def cautions(export: ExportFiles, tally: ExportTally) -> Iterator[str]:
    """What a reader of the worklist should know."""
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
    if withheld := sorted(SOURCE_LABELS[key] for key in tally.withheld):
        yield f"The server withheld {', '.join(withheld)}. What is missing there counts as unknown, for everyone."
    unknown = {SOURCES[key].resource_type for key in tally.withheld | tally.failed}
    if absent := sorted(kind for kind in OPTIONAL_TYPES - unknown if not tally.resources[kind]):
        yield f"The export has no {', '.join(absent)}. Everyone is taken to have none."
    if _lists_deletions(export, tally):
        yield (
            "The export lists deleted resources. A server leaves those out of its files, so Glycue removed none. "
            "Such a list usually comes with an export of changes only: check that this one holds whole records."
        )
