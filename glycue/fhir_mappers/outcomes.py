"""What an OperationOutcome among a search's matches says about that search."""

import re

from glycue.fhir_mappers.resources import Issue
from glycue.fhir_mappers.sources import SOURCES

EHR_ERROR = "the EHR reported an error"
_INCOMPLETE = {"incomplete", "too-costly", "timeout"}
_EPIC_NOT_AUTHORIZED = "59204"
_PART = re.compile(r"not authorized for (\w+) - (.*)", re.IGNORECASE)
_OTHER_HOSPITALS = "outside record"


def why_incomplete(issue: Issue) -> str | None:
    """Why the search is incomplete. A mere warning is no cause, nor one that `withheld_sources` can place."""
    if issue.severity in {"error", "fatal"} or issue.code in _INCOMPLETE:
        return EHR_ERROR
    if _is_withholding(issue) and not _PART.search(text := _text(issue)) and _OTHER_HOSPITALS not in text:
        return "the EHR withheld some of its matches"
    return None


def withheld_sources(issue: Issue) -> dict[str, str]:
    """By prefetch key, why a source is incomplete.

    Epic grants each resource type in parts, and in every search names all those that it left out, needed or not.
    """
    if not (_is_withholding(issue) and (named := _PART.search(_text(issue)))) or _OTHER_HOSPITALS in named[2]:
        return {}
    return {
        key: f"the EHR withheld {source.resource_type}{f' ({part})' if part else ''}, which Glycue may not search"
        for key, source in SOURCES.items()
        if source.resource_type.lower() == named[1]
        for part in source.epic_parts or ("",)
        # The names vary in number: Problem and Problems, Vitals and Vital Signs.
        if named[2].startswith(part.lower().removesuffix("s"))
    }


def _is_withholding(issue: Issue) -> bool:
    return issue.code == "suppressed" or bool(issue.details and _EPIC_NOT_AUTHORIZED in issue.details.codes())


def _text(issue: Issue) -> str:
    return (issue.diagnostics or (issue.details and issue.details.text) or "").lower()
