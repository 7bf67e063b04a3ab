"""The predictors that a patient's earlier results give: the last trusted HbA1c, its age, and the mean glucose.

`earlier_hba1c` is the last HbA1c that did not mislead, and is unknown if that one is a bound or lacks its day.
`mean_glucose` is the mean of one laboratory glucose a day, outside stays and pregnancies, over at least two days.
"""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from glycue.chart.dates import months_before
from glycue.chart.facts import Chart, Known, Result
from glycue.chart.notes import Note
from glycue.predictors.catalogue import LOOK_BACK_MONTHS
from glycue.screening.pregnancy import Pregnancies

_DAYS_A_YEAR = 365.25


def earlier_results(
    chart: Chart, trusted_hba1c: Sequence[Result], pregnancies: Pregnancies, look_backs: Mapping[str, int]
) -> Iterator[Known]:
    """Those that are known. A part of the record that was not read in full gives none."""
    if trusted_hba1c and not chart.unread.keys() & {"conditions", "hba1c"} and _is_exact(last := trusted_hba1c[-1]):
        years = round(max(chart.days_since(last.when.day), 0) / _DAYS_A_YEAR, 2)
        yield Known("earlier_hba1c", last.value, (last.source,), last.when, last.unit, last.note)
        yield Known("earlier_hba1c_years", years, (last.source,), last.when)
    glucoses = (*chart.results.get("fasting_glucose", ()), *chart.results.get("glucose", ()))
    if len(glucoses) < 2 or "glucose" in chart.unread:
        return
    since = months_before(chart.now.today, look_backs.get("mean_glucose", LOOK_BACK_MONTHS))
    # One for each day, so that a draw reported twice counts once. As for `glucose`, a fasting one gives way.
    by_day = {
        each.when.day: each for each in glucoses if each.when.day >= since and not each.admitted and _is_exact(each)
    }
    if len(own := [by_day[day] for day in sorted(by_day) if not pregnancies.on(day)]) > 1:
        mean, sources = fmean([each.value for each in own]), tuple(each.source for each in own)
        note = Note.MEAN(days=len(own), first=own[0].when.text)
        yield Known("mean_glucose", round(mean, 2), sources, own[-1].when, own[-1].unit, note)


def _is_exact(result: Result) -> bool:
    """Whether it is no bound, and has its day. Without one, it could be of the very draw that is being predicted."""
    return not (result.comparator or result.when.is_partial)
