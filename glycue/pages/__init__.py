"""Self-contained HTML pages in one style."""

import re
from collections.abc import Callable, Mapping
from html import escape
from math import isfinite
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

Filters = Mapping[str, Callable[..., str]]


def environment(package: str, filters: Filters) -> Environment:
    """The Jinja environment of that package's `templates`."""
    loader = ChoiceLoader([PackageLoader(package), PackageLoader(__name__)])
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"figure": figure, "code_spans": code_spans, **filters}
    return pages


def render(package: str, template: str, filters: Filters, **values: Any) -> bytes:
    """A page for a file, which extends base.html."""
    return environment(package, filters).get_template(template).render(**values).encode(errors="replace")


def code_spans(text: str) -> Markup:
    """The text as HTML, with `code` marked up. Backticks are the only Markdown in a model's card."""
    return Markup(re.sub(r"`(.+?)`", r"<code>\1</code>", escape(text)))


def figure(value: float | None, form: str = ".3f") -> str:
    return (
        format(value, re.sub(r"^\+?", r"\g<0>z", form)).replace("-", "\N{MINUS SIGN}")
        if value is not None and isfinite(value)
        else "\N{EN DASH}"
    )
