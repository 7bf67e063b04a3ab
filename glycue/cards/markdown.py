"""Text as Markdown that shows that text and does nothing else."""

import html
import re

_MARKUP = re.compile(r"[\\`*_\[\]~|#$]")
# GitHub Flavored Markdown links bare addresses, and no backslash stops it linking an email address.
_AUTOLINK = re.compile(r"(?<=@)|(?<=:)(?=//)|(?<=www)(?=\.)", re.IGNORECASE)
_WORD_JOINER = "\u2060"


def printable(text: str) -> str:
    """On one line, without control characters."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def escape(text: str) -> str:
    """For use within a line, after text of our own."""
    literal = _MARKUP.sub(r"\\\g<0>", html.escape(printable(text), quote=False))
    return _AUTOLINK.sub(_WORD_JOINER, literal)
