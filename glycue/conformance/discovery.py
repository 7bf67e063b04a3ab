"""The list of services."""

from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

from glycue.conformance.client import Answer
from glycue.conformance.prefetch import check_templates
from glycue.conformance.report import Report
from glycue.conformance.shapes import Json, check_fields, check_nothing_is_empty, is_text, objects

MOST_SERVICES = 100
_FIELDS = "id hook title description prefetch usageRequirements version hookVersion"


class Service(NamedTuple):
    id: str
    hook: str
    templates: dict[str, str]

    @property
    def path(self) -> str:
        return "/" + quote(self.id, safe=":@!$&'()*+,;=")

    def __str__(self) -> str:
        return f"{self.id} ({self.hook})"


def listing(report: Report, check: str, answer: Answer, key: str) -> Json | None:
    """The body, if the answer is 200 with a list under that key."""
    body = answer.json or {}
    if not (
        report.expect(check, answer.status == 200, str(answer))
        and report.expect(check, answer.json is not None, "the answer is not a JSON object")
        and report.expect(check, isinstance(body.get(key), list), f"the answer has no list of {key}")
    ):
        return None
    label = answer.headers.get("Content-Type", "missing")
    report.expect("JSON-1.type", label.lower().startswith("application/json"), f"Content-Type is {label}")
    return body


def check_discovery(report: Report, body: Json, wanted: Sequence[str]) -> list[Service]:
    """Gives the services that can be called. If any ids are wanted, the others are left alone."""
    entries = [each for each in objects(report, "DISC-1", body, "services") if not wanted or each.get("id") in wanted]
    check_nothing_is_empty(report.about("discovery"), body | {"services": []})
    check_fields(report, "discovery", body, "services")
    if len(entries) > MOST_SERVICES:
        report.skip(("DISC-2", "REQ-1"), f"all but the first {MOST_SERVICES} services; choose others with --service")
    services = [_check_entry(report, entry) for entry in entries[:MOST_SERVICES]]
    return [service for service in services if service]


def _check_entry(report: Report, entry: Json) -> Service | None:
    name, hook = entry.get("id"), entry.get("hook")
    report = report.about(name if is_text(name) else "a service")
    check_nothing_is_empty(report, entry)
    check_fields(report, "its entry", entry, _FIELDS)
    for key in ("id", "hook", "description"):
        report.expect("DISC-2", is_text(entry.get(key)), f"it has no {key}")
    report.expect("DISC-3", is_text(entry.get("title")), "it has no title")
    if not (is_text(name) and is_text(hook)):
        return None
    is_segment = "/" not in name and name not in (".", "..")
    report.expect("DISC-2", is_segment, "its id is not one path segment")
    templates = check_templates(report, entry)
    return Service(name, hook, templates) if is_segment else None
