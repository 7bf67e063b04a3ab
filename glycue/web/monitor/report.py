"""The figures of the monitor. Every count is rounded here, and every rate is made of rounded counts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import Connection

from glycue.cards.card import OVERRIDE_REASONS
from glycue.models.groups import AGE_BANDS, RISK_BANDS, wilson
from glycue.models.model import Model
from glycue.pages.rounding import Count
from glycue.predictors.catalogue import CHOICES
from glycue.screening.assessment import Priority
from glycue.screening.coverage import ADULTS, blindness, coverage, kinds_found
from glycue.screening.quiet import ACCEPTED, OTHER
from glycue.store import paths, totals
from glycue.store.paths import Cards, Progress
from glycue.store.records import Arm, Awaits
from glycue.store.totals import Cell
from glycue.web.monitor.drift import Sums, drifted_period

_REASONS = OVERRIDE_REASONS | {OTHER: "Another reason, or none"}
_UNKNOWN = "not known"


class Path(NamedTuple):
    """The patients who reached each step."""

    waiting: Count
    shown: Count
    by_priority: dict[str, Count]
    ordered: Count
    tested: Count
    found: Count
    diagnosed: Count
    referred: Count


class Burden(NamedTuple):
    """The cards, and how they were answered."""

    total: Count
    by_priority: dict[str, Count]
    by_need: dict[str, Count]
    answers: dict[str, Count]
    reasons: dict[str, Count]


class Yield(NamedTuple):
    """Tests, and the cases among them."""

    tests: Count
    cases: Count
    diabetic: Count
    expected: float

    @property
    def observed(self) -> float | None:
        return self.cases.share_of(self.tests)

    @property
    def risk(self) -> float:
        return self.expected / (self.tests.value or 1)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the share who were cases, widened to allow for the rounding."""
        tests, cases = self.tests, self.cases
        lowest, highest = cases.least / tests.most, min(cases.most / tests.least, 1)
        return wilson(lowest, tests.most)[0], wilson(highest, tests.least)[1]


class Drift(NamedTuple):
    since: date
    found: Yield
    """Of that period alone."""
    overestimates: bool


class Calibration(NamedTuple):
    model: Model
    version: str
    overall: Yield
    groups: dict[str, dict[str, Yield]]
    drift: Drift | None


class ArmReport(NamedTuple):
    arm: Arm
    seen: Count
    path: Path
    follow_up: Path
    cards: Burden
    outcomes: Yield
    by_prompt: dict[str, Yield]
    calibrations: list[Calibration]


class DataFound(NamedTuple):
    adults: Count
    kinds: list[tuple[str, Count, Count, bool]]
    """Each with its label, the adults who have it, those it was looked for in, and whether it is implausibly rare."""
    warning: str


@dataclass(frozen=True)
class MonitorReport:
    """What the page says. Nothing that it must hide gets past here."""

    models: Mapping[str, Model]
    """By version, those in use whose outcome is the one recorded."""
    quarters: Mapping[str, date]
    mode: Arm
    """The one that the service is in. It comes first."""
    show: Callable[[int], Count]
    use_race: bool

    @property
    def since(self) -> date:
        return min(self.quarters.values())

    def arms(self, connection: Connection) -> list[ArmReport]:
        """A report for each arm that has anything to count."""
        arm_of = attrgetter("arm")
        seen, cards = paths.seen(connection, self.since), _split(paths.cards(connection, self.since), arm_of)
        due, with_result = (_split(paths.progress(connection, awaits, self.since), arm_of) for awaits in Awaits)
        cells = _split(totals.cells(connection, self.models.keys(), self.quarters), arm_of)
        return [
            ArmReport(
                arm,
                self.show(seen.get(arm, 0)),
                self._path(due[arm], [each for each in due[arm] if each.found]),
                self._path(with_result[arm], with_result[arm]),
                self._burden(cards[arm]),
                self._yield(Sums.of(cells[arm])),
                self._table(cells[arm], _prompt, ("prompted", "unprompted")),
                self._calibrations(cells[arm]),
            )
            for arm in dict.fromkeys((self.mode, *Arm))
            if arm in seen or cells[arm] or arm is self.mode
        ]

    def data_found(self, connection: Connection) -> DataFound:
        counts = Counter(kind for each in totals.recent_predictors(connection) for kind in kinds_found(*each))
        found = coverage(counts) if (adults := self.show(counts[ADULTS])).value else []
        kinds = [
            (each.kind.label, self.show(each.found), self.show(each.adults), each.is_implausible) for each in found
        ]
        return DataFound(adults, kinds, blindness(found))

    def _path(self, waiting: Sequence[Progress], with_result: Sequence[Progress]) -> Path:
        def count(groups: Iterable[Progress]) -> Count:
            return self.show(sum(each.patients for each in groups))

        return Path(
            count(waiting),
            count(each for each in waiting if each.rank is not None),
            {priority: count(each for each in waiting if each.rank == priority.rank) for priority in Priority},
            count(each for each in waiting if each.ordered or each.tested),
            count(each for each in waiting if each.tested),
            count(with_result),
            count(each for each in with_result if each.diagnosed),
            count(each for each in with_result if each.referred),
        )

    def _burden(self, cards: Sequence[Cards]) -> Burden:
        def by(key: Callable[[Cards], str], names: Iterable[str]) -> dict[str, Count]:
            groups = _split(cards, key)
            return {name: self.show(sum(each.cards for each in groups[name])) for name in names}

        reasons = by(_reason, sorted(set(map(_reason, cards)) - {""}))
        return Burden(
            self.show(sum(each.cards for each in cards)),
            by(attrgetter("priority"), Priority),
            by(attrgetter("awaits"), Awaits),
            by(_fate, ("Accepted", "Overridden", "Not answered")),
            # To list a hidden one would tell that it is not 0.
            {name: count for name, count in sorted(reasons.items(), key=lambda row: -row[1].most) if count.value},
        )

    def _yield(self, sums: Sums) -> Yield:
        tests = self.show(sums.tests)
        # Of the rounded tests, and in whole cases: a finer figure would tell how many a hidden group adds to it.
        expected = sums.expected * tests.value / sums.tests if tests.value else 0
        expected = round(expected, 2 if tests.least == tests.most else 0)
        return Yield(tests, self.show(sums.cases), self.show(sums.diabetic), expected)

    def _table(
        self, cells: Iterable[Cell], key: Callable[[Cell], str | None], order: Iterable[str]
    ) -> dict[str, Yield]:
        """The groups that have enough tests to show."""
        groups = _split(cells, lambda cell: key(cell) or _UNKNOWN)
        rows = {name: self._yield(Sums.of(groups[name])) for name in (*order, _UNKNOWN)}
        return {name: row for name, row in rows.items() if row.tests.value}

    def _calibrations(self, cells: Sequence[Cell]) -> list[Calibration]:
        levels: dict[str, Iterable[str]] = {
            "quarter": self.quarters,
            "risk": RISK_BANDS,
            "age": AGE_BANDS,
            **{name: CHOICES[name].levels for name in ("sex", "race") if name != "race" or self.use_race},
        }
        found, by_version = [], _split(cells, lambda cell: cell.version or "")
        for version, model in self.models.items():
            if (overall := self._yield(Sums.of(own := by_version[version]))).tests.value:
                groups = {name: self._table(own, attrgetter(name), order) for name, order in levels.items()}
                found.append(Calibration(model, version, overall, groups, self._drift(own)))
        return found

    def _drift(self, cells: Sequence[Cell]) -> Drift | None:
        if not (period := drifted_period(cells, self.quarters)):
            return None
        since, sums = period
        return Drift(since, self._yield(sums), sums.cases < sums.expected)


def _split[Row](rows: Iterable[Row], key: Callable[[Row], str]) -> defaultdict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def _prompt(cell: Cell) -> str:
    return "prompted" if cell.prompted else "unprompted"


def _fate(cards: Cards) -> str:
    return {None: "Not answered", ACCEPTED: "Accepted"}.get(cards.answer, "Overridden")


def _reason(cards: Cards) -> str:
    return _REASONS.get(cards.answer, cards.answer) if cards.answer and cards.answer != ACCEPTED else ""
