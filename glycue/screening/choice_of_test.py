"""HbA1c, unless it misleads in this patient."""

from collections.abc import Iterator
from datetime import date

from glycue.fhir_mappers.chart import Chart, on
from glycue.fhir_mappers.dates import UNDATED, When
from glycue.fhir_mappers.known import Known
from glycue.screening.pregnancy import deliveries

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
_ANEMIC_BELOW = {"male": 13, "female": 12}


def why_hba1c_misleads(chart: Chart) -> str | None:
    return next(_states(chart), None) or passing_distortion(chart, chart.now.today)


def _states(chart: Chart) -> Iterator[str]:
    yield from (label for concept, label in _LIFELONG.items() if chart.found(concept))
    for concept, label in _WHILE_IT_LASTS.items():
        if any(found.active or chart.days_since(found.last_day) <= _RED_CELL_DAYS for found in chart.found(concept)):
            yield label
    if any("erythropoiesis_stimulant" in drug.classes for drug in chart.drugs):
        yield "erythropoietin treatment"


def passing_distortion(chart: Chart, day: date) -> str | None:
    """An event shortly before `day` that would distort an HbA1c drawn then."""
    events: list[tuple[When, int, str]] = [
        (when, _POSTPARTUM_DAYS, "a pregnancy that ended") for when in deliveries(chart)
    ]
    events += [(found.start, _RED_CELL_DAYS, label) for key, label in _EVENTS.items() for found in chart.found(key)]
    # From the day before, as the record's clock may be a day ahead of ours.
    recent = [
        (when, label) for when, days, label in events if when is not UNDATED and -1 <= (day - when.day).days <= days
    ]
    return f"{max(recent)[1]} {on(max(recent)[0])}" if recent else None


def hba1c_cautions(chart: Chart, predictors: dict[str, Known]) -> Iterator[str]:
    """States that can shift an HbA1c, but not enough to choose another test."""
    if chart.found("hemoglobin_trait"):
        yield "A hemoglobin trait is recorded: use an HbA1c assay that it does not disturb."
    hemoglobin, egfr = predictors.get("hemoglobin"), predictors.get("egfr")
    if any(found.active for found in chart.found("anemia_iron_deficiency")):
        yield "Iron deficiency is recorded, which can raise HbA1c."
    elif hemoglobin and float(hemoglobin.value) < _ANEMIC_BELOW.get(chart.sex or "", 12):
        yield f"Hemoglobin was {hemoglobin.show()} {on(hemoglobin.when)}: anemia can distort HbA1c."
    if egfr and float(egfr.value) < 30:
        yield f"eGFR was {egfr.show()} {on(egfr.when)}: below 30, check an HbA1c against a fasting glucose."
