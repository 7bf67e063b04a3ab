"""Which test to offer: HbA1c, unless it misleads in this patient."""

from collections.abc import Iterator
from datetime import date

from glycue.chart.dates import UNDATED, Span, Spans, months_before, on, shifted
from glycue.chart.facts import Chart, Known
from glycue.messages import Message
from glycue.predictors.glycemia import Range
from glycue.screening.policy import Rules
from glycue.screening.pregnancy import Pregnancies
from glycue.screening.reasons import Reason

# The ADA's list of states in which only plasma glucose can diagnose, with hemolysis and kidney failure.
_LIFELONG = {
    "hemoglobinopathy": "sickle cell disease or another hemoglobin disorder",
    "g6pd_deficiency": "G6PD deficiency",
    "hiv": "HIV",
}
_WHILE_IT_LASTS = {
    "anemia_hemolytic": "hemolysis",
    "dialysis": "dialysis",
    "ckd_stage5_or_esrd": "kidney failure",
}
_EVENTS = {"transfusion": "a transfusion", "blood_loss_acute": "acute blood loss"}
_RED_CELL_DAYS = 90
_POSTPARTUM_DAYS = 12 * 7
_LOW_MCH = 27
_ANEMIC_BELOW = {"male": 13, "female": 12}
_MICROCYTIC_BELOW, _MICROCYTOSIS_DAYS = 80, 365


def hba1c_distortions(chart: Chart, pregnancies: Pregnancies) -> Spans:
    """When an HbA1c misleads, and why. A state that holds now is taken to have held at every earlier draw."""
    periods = [Span(date.min, date.max, state) for state in _states(chart)][:1] + pregnancies.periods
    for day in pregnancies.deliveries:
        periods.append(Span(day, shifted(day, _POSTPARTUM_DAYS), f"a pregnancy that ended about {day}"))
    for concept, label in _EVENTS.items():
        dated = (found.start for found in chart.found(concept) if found.start is not UNDATED)
        periods += [Span(when.day, shifted(when.day, _RED_CELL_DAYS), f"{label} {on(when)}") for when in dated]
    return Spans(periods)


def _states(chart: Chart) -> Iterator[str]:
    yield from (label for concept, label in _LIFELONG.items() if chart.found(concept))
    for concept, label in _WHILE_IT_LASTS.items():
        if any(found.active or chart.days_since(found.last_day) <= _RED_CELL_DAYS for found in chart.found(concept)):
            yield label
    if any("erythropoiesis_stimulant" in drug.classes for drug in chart.drugs):
        yield "erythropoietin treatment"


def hba1c_cautions(chart: Chart, predictors: dict[str, Known]) -> Iterator[Message]:
    """States that can shift an HbA1c, but not enough to choose another test."""
    if chart.found("hemoglobin_trait"):
        yield Reason.HEMOGLOBIN_TRAIT()
    hemoglobin, egfr = predictors.get("hemoglobin"), predictors.get("egfr")
    if any(found.active for found in chart.found("anemia_iron_deficiency")):
        yield Reason.IRON_DEFICIENCY()
    elif hemoglobin and float(hemoglobin.value) < anemic_below(chart):
        yield Reason.ANEMIA(value=hemoglobin.show(), when=on(hemoglobin.when))
    elif (mch := predictors.get("mch")) and float(mch.value) < _LOW_MCH:
        yield Reason.LOW_MCH(value=mch.show(), when=on(mch.when))
    if egfr and float(egfr.value) < 30:
        yield Reason.LOW_EGFR(value=egfr.show(), when=on(egfr.when))


def anemic_below(chart: Chart) -> float:
    return _ANEMIC_BELOW.get(chart.person.sex or "", 12)


class Microcytosis:
    """Microcytic anemia, which lifts HbA1c a little. It changes which test is offered, and what no result means."""

    def __init__(self, chart: Chart) -> None:
        self._chart = chart
        hemoglobins, volumes = (
            [result for result in chart.results.get(name, ()) if result.when is not UNDATED and not result.comparator]
            for name in ("hemoglobin", "mcv")
        )
        small = {result.when.day for result in volumes if result.value < _MICROCYTIC_BELOW}
        counts = [each.when for each in hemoglobins if each.value < anemic_below(chart) and each.when.day in small]
        self.was_ever_found = bool(counts)
        self._years_after = Spans(
            [
                Span(when.day, shifted(when.day, _MICROCYTOSIS_DAYS), f"microcytic anemia (blood count {on(when)})")
                for when in counts
            ]
        )
        self._has_passed = bool(counts) and (
            hemoglobins[-1].value >= anemic_below(chart) or volumes[-1].value >= _MICROCYTIC_BELOW
        )

    def calls_for_fasting_glucose(self, rules: Rules) -> str | None:
        """The cause, while it lasts or a fasting glucose from that time, or an order for one, would hold."""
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
