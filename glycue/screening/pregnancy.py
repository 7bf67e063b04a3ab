"""When a patient was pregnant. Pregnancies stay on problem lists for years, so every sign of one lapses.

Each sign counts for 42 weeks, unless an ending or a negative status follows. It does not count soon after an ending:

- A diagnosis, a positive status or a due date (Z34.90): for 4 weeks.
- Antenatal care, or a complication stated to be in pregnancy (O10.012): for 12 weeks.
- Diabetes of pregnancy, or a complication that does not say when it arose (O24.410, O14.90): for a year.

The last two also count for the 6 weeks before their date, and never over age 54. An active pregnancy with no date
counts up to that age, if the record has no dated ending or negative status.

An ending is a delivery, a loss or a code of the puerperium. A code "in childbirth" is a delivery, and shows a
pregnancy in the 40 weeks before it. A loss is a miscarriage, a termination, an ectopic or molar pregnancy, or a
stillbirth, which is also a delivery. A threatened miscarriage, or the loss of one twin, ends nothing.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Iterator
from datetime import date

from glycue.chart.dates import UNDATED, Span, Spans, completed_years, shifted
from glycue.chart.facts import Chart, Finding

DIABETES_OF_PREGNANCY = ("gestational_diabetes", "diabetes_in_pregnancy_unspecified")
_TERM_DAYS, _LONGEST_DAYS = 40 * 7, 42 * 7
# A complication is coded some weeks into a pregnancy, and after the test that found it.
_BEFORE_A_COMPLICATION_DAYS = 6 * 7
_OLDEST_ON_A_WEAK_SIGN = 54
# For this long after a pregnancy ends, a code is taken to speak of that one, and not of a new one.
_SIGN_LINGERS_DAYS, _CARE_LINGERS_DAYS, _YEAR_DAYS = 4 * 7, 12 * 7, 365


class Pregnancies:
    """The pregnancies that a chart shows or implies."""

    def __init__(self, chart: Chart) -> None:
        self._chart = chart
        self.deliveries = _deliveries(chart)
        recorded_endings = _days(chart.found("delivery", "pregnancy_loss", "puerperium"))
        self._endings = sorted(self.deliveries + recorded_endings)
        self._denials = _days(chart.found("not_pregnant"))
        signs = [
            (sign, 0)
            for sign in chart.found("pregnancy")
            if sign.start is not UNDATED and not _soon_after(recorded_endings, sign.start.day, _SIGN_LINGERS_DAYS)
        ]
        complications = [
            *self._complications("pregnancy_care", lingers=_CARE_LINGERS_DAYS),
            *self._complications(*DIABETES_OF_PREGNANCY, "obstetric_complication", lingers=_YEAR_DAYS),
        ]
        signs += [(sign, _BEFORE_A_COMPLICATION_DAYS) for sign in complications]
        spans = [(shifted(sign.start.day, -lead), self._last_day(sign)) for sign, lead in signs]
        spans += [(shifted(day, -_TERM_DAYS), shifted(day, -1)) for day in _days(chart.found("delivery"))]
        self.periods = [Span(first, last, "pregnancy") for first, last in spans]
        self._periods = Spans(self.periods)

    def on(self, day: date) -> bool:
        return self._periods.on(day) is not None

    def delivery_after_diabetes(self) -> date | None:
        """The day of the last birth, if gestational diabetes was recorded in that pregnancy or since."""
        if not self.deliveries:
            return None
        began = shifted(self.deliveries[-1], -_LONGEST_DAYS)
        return (
            self.deliveries[-1]
            if any(each.start.day >= began for each in self._chart.found("gestational_diabetes"))
            else None
        )

    def now(self) -> bool:
        chart = self._chart
        undated = any(sign.active and sign.start is UNDATED for sign in chart.found("pregnancy"))
        if undated and not (self._endings or self._denials) and (chart.person.age or 0) <= _OLDEST_ON_A_WEAK_SIGN:
            return True
        return any(period.last >= chart.now.today for period in self.periods)

    def _complications(self, *concepts: str, lingers: int) -> Iterator[Finding]:
        """The complications that show a pregnancy. They are also coded after one, and as history decades later."""
        birth = self._chart.person.birth
        for complication in self._chart.found(*concepts):
            day = complication.start.day
            young_enough = birth is UNDATED or completed_years(birth.day, day) <= _OLDEST_ON_A_WEAK_SIGN
            if complication.start is not UNDATED and young_enough and not _soon_after(self._endings, day, lingers):
                yield complication

    def _last_day(self, sign: Finding) -> date:
        day = sign.start.day
        ending, denial = bisect_left(self._endings, day), bisect_right(self._denials, day)
        over = [*self._endings[ending : ending + 1], *self._denials[denial : denial + 1]]
        if not sign.active:
            over.append(self._chart.now.today if sign.end is UNDATED else sign.end.day)
        return min([shifted(day, _LONGEST_DAYS), *(shifted(each, -1) for each in over)])


def _deliveries(chart: Chart) -> list[date]:
    """The days of delivery. Where none is recorded, a postpartum code or a pregnancy's closing stands in."""
    deliveries = _days(chart.found("delivery"))
    closed = [
        sign.end.day if sign.start is UNDATED else min(sign.end.day, shifted(sign.start.day, _LONGEST_DAYS))
        for sign in chart.found("pregnancy")
        if sign.end is not UNDATED
    ]
    for day in sorted(closed + _days(chart.found("postpartum_visit", "puerperium"))):
        if not _soon_after(deliveries, day, _YEAR_DAYS):
            insort(deliveries, day)
    return deliveries


def _soon_after(events: list[date], day: date, days: int) -> bool:
    earlier = bisect_right(events, day)
    return bool(earlier) and (day - events[earlier - 1]).days <= days


def _days(findings: Iterable[Finding]) -> list[date]:
    return sorted(finding.start.day for finding in findings if finding.start is not UNDATED)
