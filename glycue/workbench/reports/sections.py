"""The parts of a report that are particular to one method: a few sentences, a table, and perhaps charts."""

from typing import Any

from msgspec import Struct


class Dependence(Struct, tag="dependence", tag_field="chart"):
    """What an input adds to the log-odds of each of some people."""

    input: str
    values: list[float]
    effects: list[float]
    shaded_by: str
    shades: list[float]


class Arc(Struct):
    parent: str
    child: str
    strength: float
    """The share of bootstrap samples that had it."""
    inverse: bool


class Drawing(Struct, tag="network", tag_field="chart"):
    nodes: list[str]
    """Parents before their children, and the outcome last."""
    arcs: list[Arc]


class Section(Struct, omit_defaults=True):
    title: str
    text: str
    rows: list[dict[str, Any]] = []
    forms: dict[str, str] = {}
    """How the numbers under a heading are shown, if not as counts or with three decimals."""
    charts: list[Dependence | Drawing] = []

    def by(self, label: object) -> dict[str, Any]:
        """The row that starts with this."""
        return next(row for row in self.rows if next(iter(row.values())) == label)
