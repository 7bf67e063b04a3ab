"""Which columns of a table were read as what, which were not, and which of those look like a missing input."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from math import isnan
from typing import NamedTuple

from glycue.predictors.catalogue import CHOICES, DERIVATIONS, FLAGS, MEASURES
from glycue.tables import cells
from glycue.tables.answers import BadCellError, is_unknown
from glycue.tables.headings import resembles, squash, words_of
from glycue.tables.predictors import GIVEN_BY, TablePredictors
from glycue.tables.problems import ColumnsError, Fault, Remedy, TableError
from glycue.tables.synonyms import ANOTHER_THING, BIRTH_DATE, BLOOD_PRESSURE, PREGNANT, RELATIVES, VISIT_DATE
from glycue.tables.table import as_text

_ROWS_SAMPLED, _TEXTS_SAMPLED = 5000, 50


class Match(NamedTuple):
    """A column, and the input that it holds or may hold."""

    heading: str
    name: str
    unit: str | None = None

    def __str__(self) -> str:
        return self.heading if squash(self.heading).startswith(squash(self.name)) else f"{self.heading} as {self.name}"


@dataclass(frozen=True)
class ColumnReport:
    """What became of a table's columns. Those that serve as an outcome, weights or the like are left out."""

    read: list[Match]
    unused: list[Match]
    """Known inputs that were not needed, or for which another column was read."""
    unread: list[str]
    """The headings of all other columns."""
    doubts: list[Match]
    """Those of the unread that look like a missing input."""
    missing: list[str]
    """The inputs that no column gives."""

    def lines(self) -> list[str]:
        """The report in sentences."""
        parts = {
            "Columns read": list(map(str, self.read)),
            "Columns not needed": [match.heading for match in self.unused],
            "Columns not read": self.unread,
            "Inputs with no column": self.missing,
        }
        lines = [f"{title}: {', '.join(items)}." for title, items in parts.items() if items]
        names = {match.name for match in self.read}
        if BIRTH_DATE in names and VISIT_DATE not in names:
            lines.append(f"Ages are as of today, since no column is a {VISIT_DATE}.")
        return lines


def column_report(predictors: TablePredictors, inputs: Collection[str], checks: Collection[str] = ()) -> ColumnReport:
    """The report so far. `checks` are the predictors that only decide whether a row is scored."""
    layout, header = predictors.layout, [text.strip() for text in predictors.table.header]
    known = layout.headings.keys() | layout.read.keys() | set(layout.other_uses)
    unread = [place for place, text in enumerate(header) if text and place not in known]
    wanted = {part for name in (*inputs, *checks) for part in _lacking(predictors, name)}
    doubts = (_doubt(predictors, place, wanted) for place in unread if wanted and place not in layout.stated)
    return ColumnReport(
        read=[Match(header[place], *heading) for place, heading in sorted(layout.read.items())],
        unused=[
            Match(header[at], *heading) for at, heading in sorted(layout.headings.items()) if at not in layout.read
        ],
        unread=[header[place] for place in unread],
        doubts=list(filter(None, doubts)),
        missing=[name for name in inputs if not predictors.has(name)],
    )


def check_columns(
    predictors: TablePredictors, inputs: Collection[str], checks: Collection[str] = (), also: Iterable[TableError] = ()
) -> None:
    """Reads these predictors, and raises every fault and doubt at once. `also` are the caller's own."""
    errors = {error.fault: error for name in (*inputs, *checks) for error in _faults(predictors, name)}
    report = column_report(predictors, inputs, checks)
    for heading, name, _ in report.doubts:
        fault = Fault.LOOKS_LIKE(heading=heading, table=predictors.table.name, name=name)
        errors[fault] = TableError(fault, Remedy.MATCH(heading=heading, name=name))
    if found := [*errors.values(), *also]:
        raise ColumnsError(found, report)


def _faults(predictors: TablePredictors, name: str) -> Iterator[TableError]:
    try:
        predictors[name]
    except TableError as error:
        yield error
        for part in DERIVATIONS[name].parts if name in DERIVATIONS else ():
            yield from _faults(predictors, part)


def _lacking(predictors: TablePredictors, name: str) -> Iterator[str]:
    """If the table lacks this input, each thing that could give it. An ethnicity alone gives no race."""
    if name in predictors.layout or (predictors.has(name) and (name != "race" or predictors.assumes(name))):
        return
    yield from (name, GIVEN_BY.get(name, name))
    for part in DERIVATIONS[name].parts if name in DERIVATIONS else ():
        yield from _lacking(predictors, part)


def _doubt(predictors: TablePredictors, place: int, wanted: Collection[str]) -> Match | None:
    """The wanted input that a column may hold, by its heading and its cells or by its cells alone."""
    heading = predictors.table.header[place].strip()
    sample = as_text(predictors.table.data.column(place).slice(0, _ROWS_SAMPLED)).unique()[:_TEXTS_SAMPLED]
    if not (texts := [text for text in sample.to_pylist() if not is_unknown(text)]):
        return None
    names = [name for name in resembles(heading) if _could_hold(name, texts)]
    if (ANOTHER_THING | RELATIVES | {"alcohol"}).isdisjoint(words_of(heading)):
        names += [name for name in (*CHOICES, BLOOD_PRESSURE) if name in wanted and _only_fits(name, texts)]
    return next((Match(heading, name) for name in names if name in wanted), None)


def _could_hold(name: str, texts: list[str]) -> bool:
    if name in FLAGS or name == PREGNANT:
        return any(
            len(text.strip()) <= 2 or _meaning(partial(cells.flag, name=name), text) is not None for text in texts
        )
    is_number = name in MEASURES or name in GIVEN_BY.values()
    return not is_number or any(map(str.isdigit, "".join(texts)))


def _only_fits(name: str, texts: list[str]) -> bool:
    """Whether the cells are all answers of this kind, and differ."""
    read = (lambda text: cells.pressures(text)[0]) if name == BLOOD_PRESSURE else partial(cells.level, name=name)
    meanings = {_meaning(read, text) for text in texts}
    if name == BLOOD_PRESSURE and not all(each and MEASURES["sbp"].is_plausible(each) for each in meanings):
        return False
    return None not in meanings and len(meanings) > 1


def _meaning(read: Callable[[str], float], text: str) -> float | None:
    try:
        return None if isnan(value := read(text)) else value
    except BadCellError:
        return None
