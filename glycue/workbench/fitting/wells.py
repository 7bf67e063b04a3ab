"""How the two refits of the Wells model are made from NHANES."""

from dataclasses import dataclass
from os import PathLike
from typing import Literal

import numpy as np
from msgspec.structs import replace

from glycue.models.model import FORMAT, Model, ModelCard
from glycue.models.protocol import Column
from glycue.models.registry import load_model
from glycue.workbench.data.cohorts import DEVELOPMENT_CYCLES, TEST_CYCLES, nhanes_dataset
from glycue.workbench.data.dataset import PREDICTS, Sample
from glycue.workbench.data.nhanes import TOP_AGE
from glycue.workbench.fitting.methods import METHODS, UNDIAGNOSED_ADULTS, complete_rows, fit_once
from glycue.workbench.results import Validation
from glycue.workbench.validation import validate

NHANES_ADULTS = replace(UNDIAGNOSED_ADULTS, max_age=TOP_AGE)
CITATION = "Casacchia NJ, et al. BMC Med Inform Decis Mak 2024;24:387."
_WELLS = ("age", "bmi", "glucose", "race", "non_hdl", "total_cholesterol", "egfr", "smoking")
_FASTING = "The test cohort was fasting, which may flatter the model beside its use on random glucose."
_RACE = "Race is an input. It is read from the record and never guessed; without it the next model is used."


@dataclass(frozen=True)
class Form:
    name: str
    citation: str
    method: str
    candidates: tuple[str, ...]
    limits: tuple[str, ...]


FORMS = {
    "wells-refit": Form(
        name="Refit of the Wells model",
        citation=(
            "Wells BJ, et al. JMIR Med Inform 2018;6(4):e10780, as described in "
            f"{CITATION} Only the form is theirs: their coefficients were not available."
        ),
        method="splines",
        candidates=_WELLS,
        limits=(
            "The paper's C of 0.787 on nearly the same people is not like for like: its coefficients came from one "
            "hospital's records, and these come from earlier years of the same survey.",
            _FASTING,
            _RACE,
        ),
    ),
    "wells-lasso-refit": Form(
        name="Refit of the Wells model by LASSO",
        citation=f"{CITATION} Only the method is theirs: their candidates and coefficients were not available.",
        method="lasso",
        candidates=(
            *_WELLS,
            *("sex", "sbp", "dbp", "triglycerides"),
            *("hypertension", "cardiovascular_disease", "antihypertensive", "steroids"),
        ),
        limits=(
            "The paper chose among 35 candidates from one hospital's records. These 16 are Glycue's choice: the "
            "eight of the Wells model, and sex, systolic and diastolic pressure, triglycerides, hypertension, "
            "cardiovascular disease, blood pressure drugs and steroids.",
            "The penalty draws every risk towards the mean, so high risks are underestimated.",
            _FASTING,
            _RACE,
        ),
    ),
}
SURVEY_LIMIT = "It was fitted on a US survey, not on health records, and has had no prospective trial."
AGE_LIMIT = f"NHANES records every age above {TOP_AGE} as {TOP_AGE}."


def rebuild(model_id: str, nhanes: str | PathLike[str] | None) -> Model:
    """Fit on 2007-2016, and only then measure on 2017-2020."""
    form = FORMS[model_id]
    surveyed = nhanes_dataset(nhanes, DEVELOPMENT_CYCLES)
    fitted = fit_once(surveyed.unweighted(), METHODS[form.method], form.candidates, seed=0)
    parameters = fitted.design.model(fitted.coefficients)
    threshold = uspstf_threshold(complete_rows(surveyed, form.candidates), fitted.risk)
    card = untested_card(fitted.sample, form.name, "refit", form.citation, fitted.describe())
    model = Model(FORMAT, model_id, threshold, NHANES_ADULTS, card, parameters)
    test = nhanes_dataset(nhanes, TEST_CYCLES, cohort="casacchia", weighted=False)
    return replace(model, card=_tested(card, form, validate(test, model, without=())))


def untested_card(sample: Sample, name: str, origin: Literal["refit", "own"], citation: str, method: str) -> ModelCard:
    """Of a model fitted on NHANES, before its figures are known."""
    first, *_, last = sample.dataset.nhanes_cycles
    return ModelCard(
        name=name,
        origin=origin,
        predicts=PREDICTS,
        outcome="HbA1c of 5.7% or more now.",
        citation=citation,
        method=method,
        development=(
            f"{len(sample.rows):,} adults in NHANES {first[:4]}-{last[-4:]} who were not pregnant and had never been "
            f"told of, or treated for, diabetes or prediabetes. {sample.outcome.mean():.1%} had the outcome."
        ),
        validation="",
        threshold="",
        limits=(),
    )


def uspstf_threshold(sample: Sample, risk: Column) -> float:
    """The risk above which lie as many US adults as the USPSTF would screen."""
    rule = load_model("uspstf")
    due = rule.results({name: sample[name] for name in rule.estimator.inputs})
    return round(cut_off_like(due, risk, sample.sampling.weights), 2)


def cut_off_like(rule: Column, risk: Column, weights: Column) -> float:
    """The risk above which lie as many people as the rule says yes to."""
    return float(np.quantile(risk, 1 - np.average(rule, weights=weights), weights=weights, method="inverted_cdf"))


def _tested(card: ModelCard, form: Form, found: Validation) -> ModelCard:
    model_id = found.models[0].id
    figures = found.overall.models[model_id].measures
    c, ratio = figures["c"], figures["observed_over_expected"]
    by_race = (
        f"{group.level.capitalize()} {group.models[model_id].measures['observed_over_expected'].value:.2f}"
        for group in found.judged_by("race")
    )
    return replace(
        card,
        validation=(
            f"Fitted on NHANES 2007-2016; C {c.value:.3f} (95% CI {c.low:.3f} to {c.high:.3f}) and observed/expected "
            f"{ratio.value:.2f} in {found.data.people:,} fasting US adults of NHANES 2017-2020, unweighted."
        ),
        threshold=(
            "It tests as many adults of 2007-2016 as the USPSTF rule would. In the test cohort: "
            f"sensitivity {figures['sensitivity'].value:.1%}, specificity {figures['specificity'].value:.1%}."
        ),
        limits=(
            *form.limits,
            f"Observed/expected by race in the test cohort (above 1 is an underestimate): {', '.join(by_race)}.",
            SURVEY_LIMIT,
            AGE_LIMIT,
        ),
    )
