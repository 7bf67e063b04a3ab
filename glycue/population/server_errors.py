"""What the errors in an export say was lost. A server gives that only in words."""

import re
from typing import NamedTuple

from glycue.ehr.bulk_export import REQUIRED_TYPES
from glycue.fhir_mappers.sources import SOURCES
from glycue.population.damage import PATIENT_IN_TEXT
from glycue.population.patients import unread_for
from glycue.population.tally import Tally

OPTIONAL_TYPES = {source.resource_type for source in SOURCES.values()} - set(REQUIRED_TYPES)


def _word(pattern: str) -> str:
    """A pattern for a whole word, also within a file's name such as Condition_2."""
    return rf"(?<![A-Za-z])({pattern})s?(?![A-Za-z])"


_OPTIONAL_TYPE = re.compile(_word("|".join([*OPTIONAL_TYPES, "Medication"])))
names_conditions = re.compile(_word("Condition"), re.IGNORECASE).search
names_observations = re.compile(_word("Observation"), re.IGNORECASE).search


class ServerErrors(NamedTuple):
    unread: dict[str, str]
    """By source, for everyone."""
    troubled: frozenset[str]
    """Patients whom they name."""
    unexplained: list[str]
    """Those that could be about anyone's diagnoses or results, as they are shown."""


def server_errors(tally: Tally) -> ServerErrors:
    unread, troubled, unexplained = dict(tally.withheld), set[str](), list[str]()
    for text in sorted(text for severity, text in tally.server_messages if severity == "error"):
        if patients := PATIENT_IN_TEXT.findall(text.encode()):
            troubled.update(patient.decode() for patient in patients)
        elif (kinds := _OPTIONAL_TYPE.findall(text)) and not (names_conditions(text) or names_observations(text)):
            for kind in kinds:
                unread |= unread_for(kind, "the server could not export it")
        else:
            unexplained.append(_quoted("error", text))
    return ServerErrors(unread, frozenset(troubled), unexplained)


def quoted_messages(tally: Tally) -> list[str]:
    """The server's errors; or, if it reported none, its other messages."""
    errors = [message for message in tally.server_messages if message[0] == "error"]
    return sorted({_quoted(*message) for message in errors or tally.server_messages})


def _quoted(severity: str, text: str) -> str:
    words = "".join(filter(str.isprintable, PATIENT_IN_TEXT.sub(b"Patient/[id]", text.encode()).decode()))
    return f'The server {"reported an error" if severity == "error" else "said"}: "{words}"'
