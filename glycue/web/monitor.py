"""The monitor: what became of the cards, whether the model still fits, and who may see that."""

import logging
from base64 import b64decode
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from hashlib import sha256
from hmac import compare_digest
from math import sqrt
from operator import attrgetter
from shlex import quote
from typing import NamedTuple, TypeVar

from fastapi import APIRouter, Request, Response
from pydantic import SecretStr
from sqlalchemy import Connection

from glycue.cards.card import OVERRIDE_REASONS
from glycue.models.groups import AGE_BANDS, RISK_BANDS, wilson
from glycue.models.model import Model
from glycue.models.registry import PROFILES, fingerprint
from glycue.pipeline import Pipeline
from glycue.predictors.catalogue import CHOICES
from glycue.screening.coverage import ADULTS, Coverage, blindness, coverage, kinds_found
from glycue.screening.quiet import ACCEPTED, OTHER, Quiet
from glycue.store import outcomes, totals
from glycue.store.database import Database
from glycue.store.records import LISTED, Arm
from glycue.store.totals import Cell
from glycue.web.http import ProblemError, page, router

FEWEST_SHOWN = 11
FEWEST_TESTS = 200
_TOLERATED = (0.9, 1.1)
_STANDARD_ERRORS = 3.5
"""Not 1.96, since the page is looked at again and again as the outcomes come in."""
POOLED = "Pooled, to hide small counts"
_REASONS = OVERRIDE_REASONS | {OTHER: "Another reason, or none"}
_FLAGGED = {Arm.SILENT: Quiet.SILENT_MODE.value, Arm.POPULATION: LISTED}
_UNKNOWN, _OVERRIDDEN = "not known", "Overridden"

Row = TypeVar("Row")
log = logging.getLogger("glycue")


class Counts(NamedTuple):
    """Tests and cases, set against what a model expected."""

    tests: int = 0
    cases: int = 0
    diabetic: int = 0
    expected: float = 0
    variance: float = 0

    @classmethod
    def of(cls, parts: Iterable["Cell | Counts"]) -> "Counts":
        return cls(*map(sum, zip(*(part[-len(cls._fields) :] for part in parts), strict=True)))

    @property
    def sizes(self) -> tuple[int, int]:
        return self.cases, self.tests - self.cases

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the share who were cases."""
        return wilson(self.cases / self.tests, self.tests)

    @property
    def has_drifted(self) -> bool:
        """Whether the cases differ from those expected by more than matters, and by more than chance."""
        low, high = (self.expected * bound for bound in _TOLERATED)
        is_beyond_chance = abs(self.cases - self.expected) > _STANDARD_ERRORS * sqrt(self.variance)
        return self.tests >= FEWEST_TESTS and is_beyond_chance and not low <= self.cases <= high


@dataclass(frozen=True)
class SmallCells:
    """The rule that hides counts that could point to a patient, and whatever would give them away."""

    hides: bool

    def any_in(self, *counts: int) -> bool:
        return self.hides and any(0 < count < FEWEST_SHOWN for count in counts)

    def to_pool(self, rows: Mapping[str, Sequence[int]]) -> set[str]:
        """The rows to pool: those with a small count, and enough more that their total does not give them away."""
        pooled = {name for name, counts in rows.items() if self.any_in(*counts)}
        for name in sorted(rows.keys() - pooled, key=lambda name: (sum(rows[name]), name)):
            if not self.any_in(*map(sum, zip(*(rows[each] for each in pooled), strict=True))):
                break
            pooled.add(name)
        return pooled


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


class ArmReport(NamedTuple):
    """The figures of one arm. A count that is hidden is None."""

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
class MonitorReport:
    """What the page says. Nothing that it must hide gets past here."""

    models: Mapping[str, Model]
    """By version, those in use whose outcome is the one recorded."""
    quarters: Mapping[str, date]
    small: SmallCells
    use_race: bool

    @property
    def since(self) -> date:
        return min(self.quarters.values())

    def sections(self, connection: Connection) -> list[ArmReport]:
        by_arm = _split(totals.cells(connection, self.models.keys(), self.quarters), attrgetter("arm"))
        answers = totals.answers(connection, self.since)
        flagged = {arm: totals.patients(connection, display, self.since) for arm, display in _FLAGGED.items()}
        live = self.section(Arm.LIVE, sum(answers.values()), answers, by_arm[Arm.LIVE])
        return [live, *(self.section(arm, n, {}, by_arm[arm]) for arm, n in flagged.items() if n or by_arm[arm])]

    def data_found(self, connection: Connection) -> list[Coverage]:
        """The kinds of data in the latest calls, unless those were about too few adults to show."""
        counts = Counter(kind for values in totals.recent_predictors(connection) for kind in kinds_found(values))
        return [] if self.small.any_in(counts[ADULTS]) else coverage(counts)

    def section(self, arm: Arm, flagged: int, answers: Mapping[str | None, int], cells: Sequence[Cell]) -> ArmReport:
        by_version = _split(cells, lambda cell: cell.version or "")
        # One that cannot be shown is left out of the totals too, or it could be had by subtraction.
        shown = {name: own for name, own in by_version.items() if not self.small.any_in(*Counts.of(own).sizes)}
        overall = Counts.of(counted := [cell for own in shown.values() for cell in own])
        hides_diabetic = self.small.any_in(overall.diabetic, overall.cases - overall.diabetic)
        return ArmReport(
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
        fates = {"Accepted": answers.get(ACCEPTED, 0), _OVERRIDDEN: sum(reasons.values())}
        shown = self._numbers(fates | {"Not answered": answers.get(None, 0)})
        return shown, self._numbers(reasons) if _OVERRIDDEN in shown else {}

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
        """The drift in these cells, if any. The last two quarters are also judged alone, as others would dilute it."""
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


def monitor(pipeline: Pipeline, database: Database, *, is_open: bool) -> APIRouter:
    routes, settings, in_use = router(), pipeline.settings, pipeline.policy.models
    judged = {fingerprint(model): model for model in in_use if totals.predicts_the_outcome(model)}
    names = settings.models or PROFILES[settings.profile]

    @routes.get("/monitor")
    async def show(request: Request) -> Response:
        if not is_open:
            _admit(request, settings.monitor_password)
        today = pipeline.now().today
        report = MonitorReport(judged, totals.quarters(today), SmallCells(hides=not is_open), settings.use_race)
        return page(
            request,
            "monitor/page.html",
            sections=await database.read_at_length(report.sections),
            coverage=(found := await database.read_at_length(report.data_found)),
            blindness=blindness(found),
            small=report.small,
            recent_calls=totals.RECENT_CALLS,
            since=report.since,
            today=today,
            is_open=is_open,
            named={model.id: quote(name) for model, name in zip(in_use, names, strict=False)},
            unjudged=[model for model in in_use if not totals.predicts_the_outcome(model)],
            fewest_tests=FEWEST_TESTS,
            window=outcomes.WINDOW.days,
        )

    return routes


def _admit(request: Request, password: SecretStr | None) -> None:
    if not password:
        advice = "To open it, set monitor_password, or GLYCUE_MONITOR_PASSWORD, to 16 characters or more, and restart."
        raise ProblemError(403, "The monitor is closed", advice)
    given = _basic_password(header := request.headers.get("authorization", ""))
    # Hashed, so that the time taken does not tell its length.
    if not compare_digest(sha256(given).digest(), sha256(password.get_secret_value().encode()).digest()):
        if header:
            log.warning("wrong password for the monitor")
        challenge = {"WWW-Authenticate": 'Basic realm="Glycue monitor", charset="UTF-8"'}
        raise ProblemError(401, "The monitor needs a password", "Give any user name, and monitor_password.", challenge)


def _basic_password(header: str) -> bytes:
    scheme, _, encoded = header.partition(" ")
    try:
        return b64decode(encoded).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""
