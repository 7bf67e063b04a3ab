"""The rules that all CDS Hooks JSON follows. Nothing about a service's JSON can be assumed."""

from collections.abc import Iterator
from typing import Any, TypeGuard

import msgspec

from glycue.conformance.report import Report

Json = dict[str, Any]
_DEEPEST = 50


def parse_object(data: bytes) -> Json | None:
    try:
        return msgspec.json.decode(data, type=Json)
    except msgspec.DecodeError, UnicodeError, RecursionError:
        return None


def is_text(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and bool(value.strip())


def objects(report: Report, check: str, parent: Json, key: str) -> list[Json]:
    """The objects in an optional list. Anything else there fails the check."""
    value = [] if parent.get(key) is None else parent[key]
    found = [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
    if found != value:
        report.expect(check, False, f"{key} is not a list of objects")
    return found


def check_fields(report: Report, name: str, value: Json, known: str) -> None:
    unknown = sorted(value.keys() - {"extension", *known.split()})
    report.expect("JSON-3.fields", not unknown, f"{name} has {', '.join(unknown)}")
    if "extension" in value:
        report.expect("JSON-3", isinstance(value["extension"], dict), f"the extension of {name} is not an object")


def check_nothing_is_empty(report: Report, body: Json) -> None:
    paths = (".".join(path) for path in _empty_paths(body, ()) if path not in {("cards",), ("services",)})
    first = next(paths, None)
    report.expect("JSON-2", first is None, f"{first or 'the object'} is null or empty")


def _empty_paths(value: object, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if value in (None, "", [], {}):
        yield path
    elif isinstance(value, dict):
        for key, child in value.items():
            # FHIR pads a list of primitives and the list of their extensions with nulls, to keep them in step.
            padded = isinstance(child, list) and (key.startswith("_") or f"_{key}" in value)
            if len(path) < _DEEPEST and not padded:
                yield from _empty_paths(child, (*path, key))
    elif isinstance(value, list) and len(path) < _DEEPEST:
        for index, child in enumerate(value):
            yield from _empty_paths(child, (*path, str(index)))
