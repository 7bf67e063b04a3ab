"""Whether an export is whole enough to screen. One that has lost diagnoses would offer tests to known diabetics."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from glycue.chart.facts import SOURCE_LABELS
from glycue.ehr.bulk_export import REQUIRED_TYPES, Manifest, is_partial
from glycue.errors import ExportError
from glycue.fhir_mappers.sources import SOURCES
from glycue.population.files import Export
from glycue.population.server_errors import (
    OPTIONAL_TYPES,
    names_conditions,
    names_observations,
    quoted_messages,
    server_errors,
)
from glycue.population.sifting import NAMELESS_DIAGNOSIS
from glycue.population.tally import Tally, in_words

_NOT_WHOLE = "The export is not whole, so a worklist could offer tests to known diabetics."
_EMPTY = "The export is empty. Check that the Group has members, and that the client may read their records."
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
    if _is_empty(export, tally):
        raise _refusal(_EMPTY, quoted_messages(tally))
    # What follows from a file that cannot be read would only hide the cause.
    if faults := tally.faults or list(_faults(export, tally)):
        raise _refusal(_NOT_WHOLE, faults, tally.lost_files, quoted_messages(tally) if _has_errors(tally) else [])
    errors, doubts = server_errors(tally), list(_doubts(export, tally))
    if (unexplained := [*tally.lost_files, *errors.unexplained, *doubts]) and not accept_errors:
        advice = (
            "Diagnoses or results are missing from it: ask the server's administrator to mend that before a new export."
            if tally.lost_files or _has_lost_diagnoses_or_results(export, errors.unexplained)
            else f"If no diagnosis was lost, screen {export.root} with --accept-errors."
        )
        raise _refusal(f"{_NOT_WHOLE} {advice}", tally.lost_files, errors.unexplained, doubts)
    return Gaps(errors.unread, errors.troubled, unexplained)


def _is_empty(export: Export, tally: Tally) -> bool:
    """Whether it has no data, and shows no sign of having lost any."""
    listed = export.manifest.output if export.manifest else []
    is_damaged = tally.faults or tally.bad_lines or tally.skipped or any(file.count != 0 for file in listed)
    return not (tally.resources.keys() - {"OperationOutcome"} or _has_errors(tally) or is_damaged)


def _has_errors(tally: Tally) -> bool:
    return any(severity == "error" for severity, _ in tally.server_messages)


def _has_lost_diagnoses_or_results(export: Export, errors: Sequence[str]) -> bool:
    # Any file of an export that is organised by patient holds them.
    is_mixed = export.manifest and any(not file.type for file in export.manifest.output)
    return any(is_mixed or names_conditions(error) or names_observations(error) for error in errors)


def _refusal(headline: str, *groups: Sequence[str]) -> ExportError:
    """What names Conditions comes first. Each group is cut short by itself, so that none hides another."""
    lines = _first_few([line for group in groups for line in group if names_conditions(line)], " about Conditions")
    for group in groups:
        others = (line for line in group if not names_conditions(line))
        lines += _first_few(sorted(others, key=lambda line: not names_observations(line)))
    return ExportError("\n  ".join([headline, *lines]))


def _first_few(lines: list[str], about: str = "") -> list[str]:
    return lines[:_MOST_SHOWN] + [f"and {len(lines) - _MOST_SHOWN:,} more{about}"] * (len(lines) > _MOST_SHOWN)


def _doubts(export: Export, tally: Tally) -> Iterator[str]:
    if _lists_deletions(export, tally) and not (export.manifest and export.manifest.request):
        yield "It lists deleted resources, as an export of changes only does, and no manifest shows what was asked for."
    counted = {
        "Conditions whose patient cannot be found": tally.counts["unplaced diagnoses"],
        "Bundles whose next page is not there": len(set(tally.next_pages) - set(tally.pages)),
        "Bundles with fewer entries than their total": len(set(tally.last_pages) - set(tally.next_pages)),
    }
    yield from in_words(counted)
    for bad in (bad for bad in tally.bad_lines if bad.why == NAMELESS_DIAGNOSIS):
        yield f"Line {bad.line:,} of {bad.file} cannot be read. It may be a diagnosis, and names no patient."


def _lists_deletions(export: Export, tally: Tally) -> bool:
    return bool(tally.counts["deletion bundles"] or (export.manifest and export.manifest.deleted))


def _faults(export: Export, tally: Tally) -> Iterator[str]:
    if tally.counts["absent patients"] > tally.resources["Patient"]:
        yield "Most of its resources name no Patient that is in it."
    yield from (f"It has no {kind} resources." for kind in REQUIRED_TYPES if not tally.resources[kind])
    if (bad := len(tally.bad_lines)) > max(_FEW_BAD_LINES, tally.resources.total() / _FEW_IN):
        yield f"{bad:,} lines cannot be read, first line {tally.bad_lines[0].line:,} of {tally.bad_lines[0].file}."
    if export.manifest:
        files = len(export.sizes) - len(tally.skipped) - tally.counts["deletion files"]
        yield from _short_of_manifest(export.manifest, tally, files)


def _short_of_manifest(manifest: Manifest, tally: Tally, files: int) -> Iterator[str]:
    if is_partial(manifest.request):
        yield "Its manifest shows that it holds only changes, or only part of each record, and so may lack diagnoses."
    listed, promised, bad = [*manifest.output, *manifest.errors], Counter[str](), len(tally.bad_lines)
    for file in manifest.output:
        promised[file.type] += file.count or 0
    for kind, count in promised.items():
        if kind and tally.resources[kind] + bad < count:
            yield f"Its manifest counts {count:,} {kind} resources, and {tally.resources[kind]:,} are there."
    if promised[""]:
        yield from _short_in_all(promised.total(), tally, has_all_files=files >= len(listed))
    # The counts of these files are no guide: the reference server gives that of the file that failed.
    if (expected := sum(file.count != 0 for file in manifest.errors)) > tally.resources["OperationOutcome"] + bad:
        yield f"Its manifest lists {expected:,} files of errors, and some are missing or empty."
    # Files may have been joined, which only the counts can vouch for.
    if files < len(listed) and any(file.count is None for file in listed):
        yield f"Its manifest lists {len(listed):,} files, and {files:,} are there."


def _short_in_all(promised: int, tally: Tally, *, has_all_files: bool) -> Iterator[str]:
    """The check for files of mixed types, in which a Parameters resource heads each patient's block."""
    headers, bad = tally.resources["Parameters"], len(tally.bad_lines)
    found = tally.resources.total() - headers - tally.resources["OperationOutcome"] - tally.counts["deletion bundles"]
    # The reference server leaves the headers out of its counts. Another may not, but then the sum must be exact.
    counts_headers = has_all_files and 0 <= promised - found - headers <= bad
    if found + bad < promised and not counts_headers:
        yield f"Its manifest counts {promised:,} resources, and {found:,} are there."


def cautions(export: Export, tally: Tally, gaps: Gaps) -> Iterator[str]:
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
    if withheld := sorted(SOURCE_LABELS[key] for key in tally.withheld):
        yield f"The server withheld {', '.join(withheld)}. What is missing there counts as unknown, for everyone."
    unknown = {SOURCES[key].resource_type for key in gaps.unread}
    if absent := sorted(kind for kind in OPTIONAL_TYPES - unknown if not tally.resources[kind]):
        yield f"The export has no {', '.join(absent)}. Everyone is taken to have none."
    if _lists_deletions(export, tally):
        yield (
            "The export lists deleted resources. A server leaves those out of its files, so Glycue removed none. "
            "Such a list usually comes with an export of changes only: check that this one holds whole records."
        )
