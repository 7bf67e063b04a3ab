"""The stand-in EHR's pages, in the design of Glycue's own."""

from typing import Any

from fastapi.responses import HTMLResponse
from markdown_it import MarkdownIt
from markupsafe import Markup

from glycue.pages import environment

_MARKDOWN = MarkdownIt("commonmark", {"html": False})
_TEMPLATES = environment("glycue.demo", {"markdown": lambda text: Markup(_MARKDOWN.render(text))})


def render(template: str, **values: Any) -> HTMLResponse:
    return HTMLResponse(_TEMPLATES.get_template(template).render(**values), headers={"Cache-Control": "no-store"})
