"""Checks of the list of services, and of their prefetch templates."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import parse_qsl, quote

from glycue.conformance.client import Reply
from glycue.conformance.report import Report
from glycue.conformance.requests import HOOKS, TOKEN
from glycue.conformance.shapes import Json, check_fields, check_nothing_is_empty, is_text, objects

MOST_SERVICES = 100
_FIELDS = "id hook title description prefetch usageRequirements version hookVersion"
_MOST_TEMPLATES_FILLED = 200
_USER_TOKEN = re.compile(r"user(Practitioner|PractitionerRole|Patient|RelatedPerson)Id")
_RELATIVE = re.compile(r"/?([A-Z][A-Za-z]+([/?]|\Z)|\{\{|\?)")
_UNPORTABLE_PARAMETER = re.compile(r"_(include|revinclude|has|filter|query|text|content)\b|.*(\.|:(?!in\Z)[a-z])")
_UNPORTABLE_DATE = re.compile(r"(ne|sa|eb|ap)\d{4}(-|\Z)")


class ListedService(NamedTuple):
    id: str
    hook: str
    templates: dict[str, str]

    @property
    def path(self) -> str:
        return "/" + quote(self.id, safe=":@!$&'()*+,;=")

    def __str__(self) -> str:
        return f"{self.id} ({self.hook})"


def listing(report: Report, check: str, answer: Reply, key: str) -> Json | None:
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


def check_discovery(report: Report, body: Json, wanted: Sequence[str]) -> list[ListedService]:
    """Checks discovery, and returns the services that can be called: only those wanted, if any are."""
    entries = [each for each in objects(report, "DISC-1", body, "services") if not wanted or each.get("id") in wanted]
    check_nothing_is_empty(report.about("discovery"), body | {"services": []})
    check_fields(report, "discovery", body, "services")
    if len(entries) > MOST_SERVICES:
        report.skip(("DISC-2", "REQ-1"), f"all but the first {MOST_SERVICES} services; choose others with --service")
    services = [_check_entry(report, entry) for entry in entries[:MOST_SERVICES]]
    return [service for service in services if service]


def _check_entry(report: Report, entry: Json) -> ListedService | None:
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
    templates = _check_templates(report, entry)
    return ListedService(name, hook, templates) if is_segment else None


def _check_templates(report: Report, entry: Json) -> dict[str, str]:
    prefetch = entry.get("prefetch") or {}
    if not isinstance(prefetch, dict):
        report.expect("PRE-1", False, "prefetch is not an object")
        return {}
    # From 3.0 on, tokens may hold FHIRPath.
    has_simple_tokens = not (is_text(entry.get("version")) and entry["version"].startswith("3"))
    for key, template in prefetch.items():
        if not report.expect("PRE-1", is_text(template) and _RELATIVE.match(template), f"{key} is no relative query"):
            continue
        if has_simple_tokens:
            unknown = [token for token in TOKEN.findall(template) if not _is_allowed(token.strip(), entry["hook"])]
            report.expect("PRE-1", not unknown, f"{key} has the token {', '.join(unknown)}")
        unportable = _unportable(TOKEN.sub("token", template))
        report.expect("PRE-2", not unportable, f"{key} uses {', '.join(unportable)}")
    return dict([(key, template) for key, template in prefetch.items() if is_text(template)][:_MOST_TEMPLATES_FILLED])


def _is_allowed(token: str, hook: str) -> bool:
    field = "(patientId|userId|encounterId)" if hook in HOOKS else r"\w+"
    return bool(re.fullmatch(rf"context\.{field}", token) or _USER_TOKEN.fullmatch(token))


def _unportable(template: str) -> list[str]:
    path, _, query = template.partition("?")
    return re.findall(r"\$[\w-]+", path) + [
        f"{name}={value}"
        for name, value in parse_qsl(query)
        if _UNPORTABLE_PARAMETER.match(name) or _UNPORTABLE_DATE.match(value)
    ]
