"""What a patient's glucose-lowering drugs say about diabetes."""

from glycue.chart.facts import Chart, Drug
from glycue.screening.pregnancy import Pregnancies

_ONLY_FOR_DIABETES = {
    "insulin",
    "sulfonylurea",
    "meglitinide",
    "dpp4_inhibitor",
    "amylin_analogue",
    "glucose_lowering_combination",
}
# These are also given for weight, heart failure, kidney disease, fatty liver or polycystic ovaries.
_ALSO_WITHOUT_DIABETES = {
    "biguanide",
    "glp1_ra",
    "sglt2_inhibitor",
    "thiazolidinedione",
    "alpha_glucosidase_inhibitor",
}
GLUCOSE_LOWERING = _ONLY_FOR_DIABETES | _ALSO_WITHOUT_DIABETES


def glucose_lowering(chart: Chart) -> list[Drug]:
    """The drugs that lower glucose, but for insulin in hospital: that treats high potassium and stress."""
    return [
        drug
        for drug in chart.drugs
        if drug.classes & GLUCOSE_LOWERING and not (drug.inpatient and "insulin" in drug.classes)
    ]


def means_diabetes(drug: Drug, pregnancies: Pregnancies) -> bool:
    """Whether the drug implies diabetes. One from a pregnancy was for gestational diabetes, and is often left open."""
    classes = drug.classes & GLUCOSE_LOWERING
    return (len(classes) > 1 or bool(classes & _ONLY_FOR_DIABETES)) and not pregnancies.on(drug.start.day)
