"""A result as one self-contained HTML page, with the same figures as JSON beside it."""

import re
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined

from glycue.errors import InputError
from glycue.files import replacing

if TYPE_CHECKING:
    from glycue.workbench.results import Result


def report_paths(path: str | PathLike[str]) -> tuple[Path, Path]:
    page = Path(path)
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{page}: a report's name must end in .html. Its JSON is written beside it.")
    return page, page.with_suffix(".json")


def save_report(result: "Result", path: str | PathLike[str]) -> None:
    from glycue.workbench.reports import diagrams, plots

    page, figures = report_paths(path)
    pages = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"figure": _figure, "p": _p, "cell": _cell}
    html = pages.get_template(f"{result.__struct_config__.tag}.html").render(
        found=result, plots=plots, diagrams=diagrams
    )
    # In a small sample, one step of a curve is one patient.
    with replacing(page, private=True) as page_draft, replacing(figures, private=True) as figures_draft:
        page_draft.write_bytes(html.encode())
        figures_draft.write_bytes(msgspec.json.encode(result.to_dict()) + b"\n")


def _figure(value: float | None, form: str = ".3f") -> str:
    return (
        format(value, re.sub(r"^\+?", r"\g<0>z", form)).replace("-", "\N{MINUS SIGN}")
        if value is not None and isfinite(value)
        else "\N{EN DASH}"
    )


def _cell(value: object, form: str | None) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return value
    if form == "p" and isinstance(value, float):
        return _p(value).removeprefix("p ").removeprefix("= ")
    return _figure(value, form or (",.0f" if isinstance(value, int) else ".3f"))  # type: ignore[arg-type]


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {_figure(value)}"
