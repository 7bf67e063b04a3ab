"""Text as Markdown that shows that text and does nothing else."""

import re

_WORD_JOINER = "\u2060"
_LITERALS = {
    **{mark: f"\\{mark}" for mark in "\\`*_[]~|#$"},
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    # GitHub Flavored Markdown links bare addresses, and no backslash stops it linking an email address.
    "@": f"@{_WORD_JOINER}",
    "://": f":{_WORD_JOINER}//",
    ".": f"{_WORD_JOINER}.",
}
_MARKUP = re.compile("|".join(r"\.(?<=[wW]{3}\.)" if mark == "." else re.escape(mark) for mark in _LITERALS))


def printable(text: str) -> str:
    """The text on one line, without control characters."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def escape(text: str) -> str:
    """The text as Markdown, for use within a line after text of our own."""
    return _MARKUP.sub(lambda mark: _LITERALS[mark[0]], printable(text))
