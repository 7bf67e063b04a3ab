"""What the page says. Nothing that it must hide gets past here."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from operator import attrgetter
from typing import NamedTuple, TypeVar

from sqlalchemy import Connection

from glycue.cards.card import OVERRIDE_REASONS
from glycue.models.groups import AGE_BANDS, RISK_BANDS
from glycue.models.model import Model
from glycue.predictors.catalogue import CHOICES
from glycue.screening.quiet import ACCEPTED, OTHER, Quiet
from glycue.store import totals
from glycue.store.records import LISTED, Arm
from glycue.store.totals import Cell
from glycue.web.monitor.counts import Counts
from glycue.web.monitor.small_cells import SmallCells

Row = TypeVar("Row")

POOLED = "Pooled, to hide small counts"
_REASONS = OVERRIDE_REASONS | {OTHER: "Another reason, or none"}
_FLAGGED = {Arm.SILENT: Quiet.SILENT_MODE.value, Arm.POPULATION: LISTED}
_UNKNOWN = "not known"


class Drift(NamedTuple):
    since: date
    is_recent: bool
    overestimates: bool


class Calibration(NamedTuple):
    model: Model
    version: str
    overall: Counts
    groups: dict[str, dict[str, Counts]]
    drift: Drift | None


class Section(NamedTuple):
    """Of one arm. A count that is hidden is None."""

    arm: Arm
    flagged: int | None
    """Cards shown; or patients who would have had one, or were on a worklist."""
    answers: dict[str, int]
    reasons: dict[str, int]
    overall: Counts
    diabetic: int | None
    by_prompt: dict[str, Counts]
    leaves_some_out: bool
    calibrations: list[Calibration]


@dataclass(frozen=True)
class Report:
    models: Mapping[str, Model]
    """By version, those in use whose outcome is the one recorded."""
    quarters: Mapping[str, date]
    small: SmallCells
    use_race: bool

    @property
    def since(self) -> date:
        return min(self.quarters.values())

    def sections(self, connection: Connection) -> list[Section]:
        by_arm = _split(totals.cells(connection, self.models.keys(), self.quarters), attrgetter("arm"))
        answers = totals.answers(connection, self.since)
        flagged = {arm: totals.patients(connection, display, self.since) for arm, display in _FLAGGED.items()}
        live = self.section(Arm.LIVE, sum(answers.values()), answers, by_arm[Arm.LIVE])
        return [live, *(self.section(arm, n, {}, by_arm[arm]) for arm, n in flagged.items() if n or by_arm[arm])]

    def section(self, arm: Arm, flagged: int, answers: Mapping[str | None, int], cells: Sequence[Cell]) -> Section:
        by_version = _split(cells, lambda cell: cell.version or "")
        # One that cannot be shown is left out of the totals too, or it could be had by subtraction.
        shown = {name: own for name, own in by_version.items() if not self.small.any_in(*Counts.of(own).sizes)}
        overall = Counts.of(counted := [cell for own in shown.values() for cell in own])
        hides_diabetic = self.small.any_in(overall.diabetic, overall.cases - overall.diabetic)
        return Section(
            arm,
            None if self.small.any_in(flagged) else flagged,
            *self._answers({} if self.small.any_in(flagged) else answers),
            overall,
            None if hides_diabetic else overall.diabetic,
            self._table(
                counted, lambda cell: "prompted" if cell.prompted else "unprompted", ("prompted", "unprompted")
            ),
            len(shown) < len(by_version),
            [self._calibration(version, shown[version]) for version in self.models if version in shown],
        )

    def _answers(self, answers: Mapping[str | None, int]) -> tuple[dict[str, int], dict[str, int]]:
        """What became of the cards, and the reasons for overriding."""
        reasons: defaultdict[str, int] = defaultdict(int)
        for code, count in sorted(answers.items(), key=lambda item: -item[1]):
            if code and code != ACCEPTED:
                reasons[_REASONS.get(code, code)] += count
        fates = {"Accepted": answers.get(ACCEPTED, 0), "Overridden": sum(reasons.values())}
        shown = self._numbers(fates | {"Not answered": answers.get(None, 0)})
        return shown, self._numbers(reasons) if "Overridden" in shown else {}

    def _numbers(self, counts: Mapping[str, int]) -> dict[str, int]:
        return self._pooled(counts, lambda count: (count,), sum)

    def _table(
        self, cells: Iterable[Cell], key: Callable[[Cell], str | None], order: Iterable[str]
    ) -> dict[str, Counts]:
        groups = _split(cells, lambda cell: key(cell) or _UNKNOWN)
        counts = {name: Counts.of(groups[name]) for name in (*order, _UNKNOWN) if name in groups}
        return self._pooled(counts, attrgetter("sizes"), Counts.of)

    def _pooled(
        self, rows: Mapping[str, Row], sizes: Callable[[Row], Sequence[int]], total: Callable[[Iterable[Row]], Row]
    ) -> dict[str, Row]:
        pooled = self.small.to_pool({name: sizes(row) for name, row in rows.items()})
        kept = {name: row for name, row in rows.items() if name not in pooled}
        return kept | ({POOLED: total(rows[name] for name in pooled)} if pooled else {})

    def _calibration(self, version: str, cells: Sequence[Cell]) -> Calibration:
        levels: dict[str, Iterable[str]] = {
            "quarter": self.quarters,
            "risk": RISK_BANDS,
            "age": AGE_BANDS,
            **{name: CHOICES[name].levels for name in ("sex", "race") if name != "race" or self.use_race},
        }
        groups = {name: self._table(cells, attrgetter(name), order) for name, order in levels.items()}
        return Calibration(self.models[version], version, Counts.of(cells), groups, self.drift(cells))

    def drift(self, cells: Sequence[Cell]) -> Drift | None:
        """The last two quarters are also judged alone, since the earlier ones would dilute a change."""
        for since in (self.since, sorted(self.quarters.values())[-2]):
            counts = Counts.of(cell for cell in cells if self.quarters[cell.quarter] >= since)
            if counts.has_drifted:
                return Drift(since, since > self.since, counts.cases < counts.expected)
        return None


def _split(cells: Iterable[Cell], key: Callable[[Cell], str]) -> defaultdict[str, list[Cell]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return groups
