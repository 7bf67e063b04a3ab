"""Self-contained HTML pages in one style."""

import re
from collections.abc import Callable, Mapping
from math import isfinite
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


def render(package: str, template: str, filters: Mapping[str, Callable[..., str]], **values: Any) -> bytes:
    """From that package's `templates`, which extend base.html."""
    loader = ChoiceLoader([PackageLoader(package), PackageLoader(__name__)])
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"figure": figure, **filters}
    return pages.get_template(template).render(**values).encode(errors="replace")


def figure(value: float | None, form: str = ".3f") -> str:
    return (
        format(value, re.sub(r"^\+?", r"\g<0>z", form)).replace("-", "\N{MINUS SIGN}")
        if value is not None and isfinite(value)
        else "\N{EN DASH}"
    )
