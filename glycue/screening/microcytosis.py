"""Microcytic anemia lifts HbA1c a little. It changes which screening test is offered, and what no result means."""

from datetime import date

from glycue.fhir_mappers.chart import Chart, on
from glycue.fhir_mappers.dates import UNDATED, months_before
from glycue.predictors.glycemia import Range
from glycue.screening.periods import Period, Periods, shifted
from glycue.screening.policy import Rules

_ANEMIC_BELOW = {"male": 13, "female": 12}
_MICROCYTIC_BELOW = 80
_DAYS = 365


def anemic_below(chart: Chart) -> float:
    return _ANEMIC_BELOW.get(chart.sex or "", 12)


class Microcytosis:
    def __init__(self, chart: Chart) -> None:
        self._chart = chart
        hemoglobins, volumes = (
            [result for result in chart.results.get(name, ()) if result.when is not UNDATED and not result.comparator]
            for name in ("hemoglobin", "mcv")
        )
        small = {result.when.day for result in volumes if result.value < _MICROCYTIC_BELOW}
        counts = [each.when for each in hemoglobins if each.value < anemic_below(chart) and each.when.day in small]
        self.was_ever_found = bool(counts)
        self._years_after = Periods(
            [
                Period(when.day, shifted(when.day, _DAYS), f"microcytic anemia (blood count {on(when)})")
                for when in counts
            ]
        )
        self._has_passed = bool(counts) and (
            hemoglobins[-1].value >= anemic_below(chart) or volumes[-1].value >= _MICROCYTIC_BELOW
        )

    def calls_for_fasting_glucose(self, rules: Rules) -> str | None:
        """While it lasts; and for as long as a fasting glucose from that time, or an order for one, would hold."""
        if not self.was_ever_found:
            return None
        chart, since = self._chart, months_before(self._chart.now.today, rules.retest_months)

        def days_of(assay: str) -> list[date]:
            ordered = [order.when.day for order in chart.orders if order.assay == assay and not order.completed]
            done = [each.when.day for each in chart.results.get(assay, ())]
            done += [found.start.day for found in chart.found(f"{assay}_done")]
            return [day for day in done if day >= since] + [
                day for day in ordered if chart.days_since(day) < rules.open_order_days
            ]

        ever_raised = any(result.range is not Range.NORMAL for result in chart.results.get("hba1c", ()))
        if "hba1c" in chart.unread or ever_raised or days_of("hba1c"):
            return None
        days = [*([] if self._has_passed else [chart.now.today]), *days_of("fasting_glucose")]
        return next(filter(None, map(self._years_after.on, days)), None)
