"""Whether an export is complete enough to screen. One that has lost diagnoses would offer tests to known diabetics."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from glycue.chart.facts import SOURCE_LABELS
from glycue.ehr.bulk_export import REQUIRED_TYPES, Manifest, is_partial
from glycue.errors import ExportError
from glycue.fhir_mappers.sources import SOURCES
from glycue.messages import Kind, Message
from glycue.population.assessing import RunTally, in_words
from glycue.population.fhir.files import ExportFiles
from glycue.population.fhir.linking import PATIENT_IN_TEXT

_OPTIONAL_TYPES = {source.resource_type for source in SOURCES.values()} - set(REQUIRED_TYPES)
# A whole word of the server's, also within a file's name such as Condition_2.
_WORD = r"(?<![A-Za-z])({})s?(?![A-Za-z])"
_OPTIONAL_TYPE = re.compile(_WORD.format("|".join([*_OPTIONAL_TYPES, "Medication"])))
_CONDITION, _OBSERVATION = (re.compile(_WORD.format(kind), re.IGNORECASE) for kind in ("Condition", "Observation"))
_NOT_WHOLE = "The export is not whole, so a worklist could offer tests to known diabetics."
_EMPTY = "The export is empty. Check that the Group has members, and that the client may read their records."
_FEW_BAD_LINES, _FEW_IN = 100, 100
_MOST_SHOWN = 5


class Flaw(Kind):
    """What is wrong with an export, or with one of its lines."""

    NOT_JSON = "it is not a JSON object"
    NOT_FHIR = "it is not a FHIR resource"
    NAMELESS_DIAGNOSIS = "it may be a diagnosis, but is broken and names no patient"
    LOST_DIAGNOSIS = "Line {line:,} of {file} cannot be read. It may be a diagnosis, and names no patient."
    MANY_BAD_LINES = "{count:,} lines cannot be read, first line {line:,} of {file}."
    UNREADABLE_FILE = "{file} cannot be read to its end: {error}."
    CUT_SHORT = "{file} stops in the middle of its JSON, so the rest of it may be lost."
    EMPTY_FILE = "{file} holds no {type}s. Its download may have failed."
    NONE_OF_A_TYPE = "It has no {type} resources."
    NO_PATIENTS = "Most of its resources name no Patient that is in it."
    UNPLACED = "{type}s whose patient cannot be found: {count:,}."
    NO_NEXT_PAGE = "Bundles whose next page is not there: {count:,}."
    SHORT_BUNDLES = "Bundles with fewer entries than their total: {count:,}."
    DELETIONS = (
        "It lists deleted resources, as an export of changes only does, and no manifest shows what was asked for."
    )
    PARTIAL = "Its manifest shows that it holds only changes, or only part of each record, and so may lack diagnoses."
    SHORT_OF_A_TYPE = "Its manifest counts {promised:,} {type} resources, and {found:,} are there."
    SHORT_IN_ALL = "Its manifest counts {promised:,} resources, and {found:,} are there."
    SHORT_OF_FILES = "Its manifest lists {promised:,} files, and {found:,} are there."
    SHORT_OF_ERRORS = "Its manifest lists {promised:,} files of errors, and some are missing or empty."
    SERVER_ERROR = 'The server reported an error: "{words}"'
    SERVER_SAID = 'The server said: "{words}"'


@dataclass
class ExportTally(RunTally):
    """A run's counts, with what shows whether a FHIR export is complete."""

    faults: list[Message] = field(default_factory=list)
    lost_files: list[Message] = field(default_factory=list)
    withheld: dict[str, str] = field(default_factory=dict)
    """By source, why the server left it out for everyone. The loss of diagnoses or labs is an error instead."""
    failed: dict[str, str] = field(default_factory=dict)
    """The same, for sources that the server's errors name."""
    troubled: set[str] = field(default_factory=set)
    """Patients whom the server's errors name."""
    unexplained: set[str] = field(default_factory=set)
    """The server's errors that could be about anyone's diagnoses or results."""
    pages: set[str] = field(default_factory=set)
    """The addresses of Bundles: of all, of those named as next, and of those short of their total with no next."""
    next_pages: set[str] = field(default_factory=set)
    last_pages: set[str] = field(default_factory=set)
    replaced: dict[str, str] = field(default_factory=dict)
    """By retired patient id, the one that took its place."""

    def note_message(self, severity: str, words: str, owner: str | None) -> None:
        """Counts a server's message. It gives only in words what an error has lost."""
        self.server_messages[severity, f"{words} (Patient/{owner})" if owner else words] += 1
        if severity != "error":
            return
        named = [patient.decode() for patient in PATIENT_IN_TEXT.findall(words.encode())]
        if named or owner:
            self.troubled.update(named, [owner] if owner else [])
        elif (kinds := _OPTIONAL_TYPE.findall(words)) and not (_CONDITION.search(words) or _OBSERVATION.search(words)):
            for kind in kinds:
                self.failed |= unread_for(kind, "the server could not export it")
        else:
            self.unexplained.add(words)


def unread_for(kind: str, why: str) -> dict[str, str]:
    """The sources of that type of resource; or all of them, if it could be of any."""
    return {key: why for key, source in SOURCES.items() if kind in {source.resource_type, "", "Bundle"}}


def check_complete(export: ExportFiles, tally: ExportTally, *, accept_errors: bool) -> bool:
    """Refuses an export that may have lost diagnoses. Returns whether it has errors that were accepted."""
    if _is_empty(export, tally):
        raise _refusal(_EMPTY, _quoted_messages(tally))
    # What follows from a file that cannot be read would only hide the cause.
    if faults := tally.faults or list(_faults(export, tally)):
        raise _refusal(_NOT_WHOLE, faults, tally.lost_files, _quoted_messages(tally) if _has_errors(tally) else [])
    errors, doubts = [_quoted("error", text) for text in sorted(tally.unexplained)], list(_doubts(export, tally))
    has_errors = bool(tally.lost_files or errors or doubts)
    if has_errors and not accept_errors:
        # Any file of an export that is organised by patient holds diagnoses and results.
        is_mixed = export.manifest and any(not file.type for file in export.manifest.output)
        advice = (
            "Diagnoses or results are missing from it: ask the server's administrator to mend that before a new export."
            if tally.lost_files or any(is_mixed or _names(_CONDITION, x) or _names(_OBSERVATION, x) for x in errors)
            else f"If no diagnosis was lost, screen {export.root} with --accept-errors."
        )
        raise _refusal(f"{_NOT_WHOLE} {advice}", tally.lost_files, errors, doubts)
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
    lines = _first_few([flaw for group in groups for flaw in group if _names(_CONDITION, flaw)], " about Conditions")
    for group in groups:
        others = (flaw for flaw in group if not _names(_CONDITION, flaw))
        lines += _first_few(sorted(others, key=lambda flaw: not _names(_OBSERVATION, flaw)))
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


def _faults(export: ExportFiles, tally: ExportTally) -> Iterator[Message]:
    if tally.counts["absent patients"] > tally.resources["Patient"]:
        yield Flaw.NO_PATIENTS()
    yield from (Flaw.NONE_OF_A_TYPE(type=kind) for kind in REQUIRED_TYPES if not tally.resources[kind])
    if (bad := len(tally.bad_lines)) > max(_FEW_BAD_LINES, tally.resources.total() / _FEW_IN):
        yield Flaw.MANY_BAD_LINES(count=bad, line=tally.bad_lines[0].line, file=tally.bad_lines[0].file)
    if export.manifest:
        files = len(export.sizes) - len(tally.skipped) - tally.counts["deletion files"]
        yield from _short_of_manifest(export.manifest, tally, files)


def _short_of_manifest(manifest: Manifest, tally: ExportTally, files: int) -> Iterator[Message]:
    if is_partial(manifest.request):
        yield Flaw.PARTIAL()
    listed, promised, bad = [*manifest.output, *manifest.errors], Counter[str](), len(tally.bad_lines)
    for file in manifest.output:
        promised[file.type] += file.count or 0
    for kind, count in promised.items():
        if kind and tally.resources[kind] + bad < count:
            yield Flaw.SHORT_OF_A_TYPE(type=kind, promised=count, found=tally.resources[kind])
    if promised[""]:
        yield from _short_in_all(promised.total(), tally, has_all_files=files >= len(listed))
    # The counts of these files are no guide: the reference server gives that of the file that failed.
    if (expected := sum(file.count != 0 for file in manifest.errors)) > tally.resources["OperationOutcome"] + bad:
        yield Flaw.SHORT_OF_ERRORS(promised=expected)
    # Files may have been joined, which only the counts can vouch for.
    if files < len(listed) and any(file.count is None for file in listed):
        yield Flaw.SHORT_OF_FILES(promised=len(listed), found=files)


def _short_in_all(promised: int, tally: ExportTally, *, has_all_files: bool) -> Iterator[Message]:
    """The check for files of mixed types, in which a Parameters resource heads each patient's block."""
    headers, bad = tally.resources["Parameters"], len(tally.bad_lines)
    found = tally.resources.total() - headers - tally.resources["OperationOutcome"] - tally.counts["deletion bundles"]
    # The reference server leaves the headers out of its counts. Another may not, but then the sum must be exact.
    counts_headers = has_all_files and 0 <= promised - found - headers <= bad
    if found + bad < promised and not counts_headers:
        yield Flaw.SHORT_IN_ALL(promised=promised, found=found)


def cautions(export: ExportFiles, tally: ExportTally, *, has_errors: bool) -> Iterator[str]:
    """What a reader of the worklist should know."""
    if has_errors:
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
    if withheld := sorted(SOURCE_LABELS[key] for key in tally.withheld):
        yield f"The server withheld {', '.join(withheld)}. What is missing there counts as unknown, for everyone."
    unknown = {SOURCES[key].resource_type for key in tally.withheld | tally.failed}
    if absent := sorted(kind for kind in _OPTIONAL_TYPES - unknown if not tally.resources[kind]):
        yield f"The export has no {', '.join(absent)}. Everyone is taken to have none."
    if _lists_deletions(export, tally):
        yield (
            "The export lists deleted resources. A server leaves those out of its files, so Glycue removed none. "
            "Such a list usually comes with an export of changes only: check that this one holds whole records."
        )
