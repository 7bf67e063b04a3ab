"""The README and the docs, as text and as Markdown."""

from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PATHS = {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
PAGES = {name: path.read_text("utf-8") for name, path in PATHS.items()}
_MARKDOWN = MarkdownIt("commonmark").enable("table")


def tokens(page):
    return _MARKDOWN.parse(PAGES[page])


def blocks(page):
    """The language and text of each fenced block."""
    return [(token.info, token.content) for token in tokens(page) if token.type == "fence"]
