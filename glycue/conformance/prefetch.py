"""A service's prefetch templates."""

import re
from urllib.parse import parse_qsl

from glycue.conformance.report import Report
from glycue.conformance.requests import HOOKS, TOKEN
from glycue.conformance.shapes import Json, is_text

_MOST_TEMPLATES_FILLED = 200
_USER_TOKEN = re.compile(r"user(Practitioner|PractitionerRole|Patient|RelatedPerson)Id")
_RELATIVE = re.compile(r"/?([A-Z][A-Za-z]+([/?]|\Z)|\{\{|\?)")
_UNPORTABLE_PARAMETER = re.compile(r"_(include|revinclude|has|filter|query|text|content)\b|.*(\.|:(?!in\Z)[a-z])")
_UNPORTABLE_DATE = re.compile(r"(ne|sa|eb|ap)\d{4}(-|\Z)")


def check_templates(report: Report, entry: Json) -> dict[str, str]:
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
