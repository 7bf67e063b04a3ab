"""HbA1c, unless it misleads in this patient."""

from collections.abc import Iterator
from datetime import date

from glycue.fhir_mappers.chart import Chart, on
from glycue.fhir_mappers.dates import UNDATED
from glycue.fhir_mappers.known import Known
from glycue.screening.microcytosis import anemic_below
from glycue.screening.periods import Period, Periods, shifted
from glycue.screening.pregnancy import Pregnancies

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


def hba1c_distortions(chart: Chart, pregnancies: Pregnancies) -> Periods:
    """When an HbA1c misleads, and why. A state that holds now is taken to have held at every earlier draw."""
    periods = [Period(date.min, date.max, state) for state in _states(chart)][:1] + pregnancies.periods
    for day in pregnancies.deliveries:
        periods.append(Period(day, shifted(day, _POSTPARTUM_DAYS), f"a pregnancy that ended about {day}"))
    for concept, label in _EVENTS.items():
        dated = (found.start for found in chart.found(concept) if found.start is not UNDATED)
        periods += [Period(when.day, shifted(when.day, _RED_CELL_DAYS), f"{label} {on(when)}") for when in dated]
    return Periods(periods)


def _states(chart: Chart) -> Iterator[str]:
    yield from (label for concept, label in _LIFELONG.items() if chart.found(concept))
    for concept, label in _WHILE_IT_LASTS.items():
        if any(found.active or chart.days_since(found.last_day) <= _RED_CELL_DAYS for found in chart.found(concept)):
            yield label
    if any("erythropoiesis_stimulant" in drug.classes for drug in chart.drugs):
        yield "erythropoietin treatment"


def hba1c_cautions(chart: Chart, predictors: dict[str, Known]) -> Iterator[str]:
    """States that can shift an HbA1c, but not enough to choose another test."""
    if chart.found("hemoglobin_trait"):
        yield "A hemoglobin trait is recorded: use an HbA1c assay that it does not disturb."
    hemoglobin, egfr = predictors.get("hemoglobin"), predictors.get("egfr")
    if any(found.active for found in chart.found("anemia_iron_deficiency")):
        yield "Iron deficiency is recorded, which can raise HbA1c."
    elif hemoglobin and float(hemoglobin.value) < anemic_below(chart):
        yield f"Hemoglobin was {hemoglobin.show()} {on(hemoglobin.when)}: anemia can distort HbA1c."
    elif (mch := predictors.get("mch")) and float(mch.value) < _LOW_MCH:
        yield f"MCH was {mch.show()} {on(mch.when)}: a low MCH can lift HbA1c."
    if egfr and float(egfr.value) < 30:
        yield f"eGFR was {egfr.show()} {on(egfr.when)}: below 30, check an HbA1c against a fasting glucose."
