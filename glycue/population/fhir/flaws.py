"""What can be wrong with an export, and the counts that show it."""

import re
from collections import Counter
from dataclasses import dataclass, field

from glycue.ehr.bulk_export import REQUIRED_TYPES
from glycue.fhir_mappers.sources import SOURCES
from glycue.messages import Kind, Message
from glycue.population.assessing import RunTally
from glycue.population.fhir.linking import PATIENT_IN_TEXT

OPTIONAL_TYPES = {source.resource_type for source in SOURCES.values()} - set(REQUIRED_TYPES)
# A whole word of the server's, also within a file's name such as Condition_2.
_WORD = r"(?<![A-Za-z])({})s?(?![A-Za-z])"
_OPTIONAL_TYPE = re.compile(_WORD.format("|".join([*OPTIONAL_TYPES, "Medication"])))
CONDITION, OBSERVATION = (re.compile(_WORD.format(kind), re.IGNORECASE) for kind in ("Condition", "Observation"))


class Flaw(Kind):
    """What is wrong with an export, or with one of its lines."""

    NOT_JSON = "it is not a JSON object"
    NOT_FHIR = "it is not a FHIR resource"
    NAMELESS_DIAGNOSIS = "it may be a diagnosis, but is broken and names no patient"
    LOST_DIAGNOSIS = "Line {line:,} of {file} cannot be read. It may be a diagnosis, and names no patient."
    MANY_BAD_LINES = "{count:,} lines cannot be read, first line {line:,} of {file}."
    UNREADABLE_FILE = "{file} cannot be read to its end: {error}."
    CUT_SHORT = "{file} stops in the middle of its JSON, so the rest of it may be lost."
    EMPTY_FILE = "{file} holds no {type}s. Its download may have failed. If it is no part of the export, move it away."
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
    SHORT_OF_TYPED_FILES = "Its manifest lists {promised:,} files of {type}s, and {found:,} different ones are there."
    MISSING_FILE = "Its manifest lists {file}, which is not there, or is a copy of another file."
    SHORT_FILE = "Its manifest counts {promised:,} resources in {file}, and {found:,} are there."
    REPEATS = "{count:,} {type}s are there more than once, and so may stand in the place of lost ones."
    SHORT_OF_ERRORS = "Its manifest lists {promised:,} files of errors, and some are missing or empty."
    SERVER_ERROR = 'The server reported an error: "{words}"'
    SERVER_SAID = 'The server said: "{words}"'


@dataclass
class ExportTally(RunTally):
    """A run's counts, with what shows whether a FHIR export is complete."""

    faults: list[Message] = field(default_factory=list)
    in_files: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The resources, by path and type."""
    openings: dict[str, bytes] = field(default_factory=dict)
    """By path, the hash of a file's first bytes, which a copy shares."""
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

    def distinct(self, kind: str) -> int:
        """The resources of a type. Repeats are known only of the required types, and under a manifest with counts."""
        return self.resources[kind] - self.counts[f"repeated {kind}"]

    def note_message(self, severity: str, words: str, owner: str | None) -> None:
        """Counts a server's message. It gives only in words what an error has lost."""
        self.server_messages[severity, f"{words} (Patient/{owner})" if owner else words] += 1
        if severity != "error":
            return
        named = [patient.decode() for patient in PATIENT_IN_TEXT.findall(words.encode())]
        if named or owner:
            self.troubled.update(named, [owner] if owner else [])
        elif (kinds := _OPTIONAL_TYPE.findall(words)) and not (CONDITION.search(words) or OBSERVATION.search(words)):
            for kind in kinds:
                self.failed |= unread_for(kind, "the server could not export it")
        else:
            self.unexplained.add(words)


def unread_for(kind: str, why: str) -> dict[str, str]:
    """The sources of that type of resource; or all of them, if it could be of any."""
    return {key: why for key, source in SOURCES.items() if kind in {source.resource_type, "", "Bundle"}}
