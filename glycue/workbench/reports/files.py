"""A result as one self-contained HTML page, with the same figures as JSON beside it."""

from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from glycue.errors import InputError
from glycue.files import FileKind, has_keys, replacing, starts_with
from glycue.pages import figure, render
lazy from glycue.workbench.reports import plots

REPORT = FileKind(
    "a report of Glycue's",
    starts_with(rb"<!doctype html>.*<title>((Validation|Recalibration|Fit) of |[^<]*, run again<)"),
)
REPORT_JSON = FileKind("the JSON of a report", has_keys("report", "findings"), "Give the report another name.")


def report_paths(path: str | PathLike[str]) -> tuple[Path, Path]:
    page = Path(path)
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{page}: a report's name must end in .html. Its JSON is written beside it.")
    return page, page.with_suffix(".json")


def save_report(path: str | PathLike[str], template: str, found: object, as_json: dict[str, Any]) -> None:

    page, figures = report_paths(path)
    html = render(__package__, template, {"p": _p, "cell": _cell}, found=found, plots=plots)
    # In a small sample, one step of a curve is one patient.
    with (
        replacing(page, REPORT, private=True) as page_draft,
        replacing(figures, REPORT_JSON, private=True) as figures_draft,
    ):
        page_draft.write_bytes(html)
        figures_draft.write_bytes(msgspec.json.encode(as_json) + b"\n")


def _cell(value: object, form: str | None) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return value
    if form == "p" and isinstance(value, float):
        return "< 0.001" if value < 0.001 else figure(value)
    return figure(value, form or (",.0f" if isinstance(value, int) else ".3f"))  # type: ignore[arg-type]


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {figure(value)}"
