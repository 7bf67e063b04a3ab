"""Casacchia et al. 2024, run again.

Its coefficients, its 35 candidates and its hospital's C (0.763, and 0.760 by LASSO) need that hospital's records.
"Recalibrated" is judged on the rows that it was fitted on, as in the paper.

The sample sizes differ from the paper's by the error of a simulation: its R packages draw a million random people,
where Glycue takes the exact expectation. Their default seed gives exactly 1,789 and 2,204; nine others give 1,780 to
1,795, and 2,198 to 2,206 (tests/workbench/r/reference.R).
"""

from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from glycue.models.model import FORMAT, Model
from glycue.models.registry import save_model
from glycue.workbench.data.cohorts import DEVELOPMENT_CYCLES, TEST_CYCLES, nhanes_dataset
from glycue.workbench.fitting.plan import complete_rows
from glycue.workbench.papers.shipping import NHANES_ADULTS, Sources, tested_card, untested_card, uspstf_threshold, value
from glycue.workbench.recalibration import recalibrate
from glycue.workbench.recipes.casacchia import CITATION, FORMS
from glycue.workbench.results import AFTER, APPARENT, BEFORE, Figure
from glycue.workbench.stats.sample_size import for_development, for_validation, normal
from glycue.workbench.validation import validate

_FASTING = "The test cohort was fasting, which may flatter the model beside its use on random glucose."
_RACE = "Race is an input. It is read from the record and never guessed; without it the next model is used."

_LABELS = {"c": "C", "brier": "Brier", "intercept": "intercept", "slope": "slope", "ici": "ICI"}
_CASACCHIA = {
    ("unweighted", BEFORE): {"c": "0.787", "brier": "", "intercept": "0.102", "slope": "1.097", "ici": "0.020"},
    ("unweighted", APPARENT): {"intercept": "0.000", "slope": "1", "ici": "0.004"},
    ("unweighted", AFTER): {"ici": ""},
    ("weighted", BEFORE): {"c": "", "intercept": "0.033", "slope": "1.103", "ici": "0.013"},
    ("weighted", APPARENT): {"ici": ""},
    ("weighted", AFTER): {"ici": ""},
}
_STAGES = {BEFORE: "", APPARENT: ", recalibrated", AFTER: ", recalibrated, on rows left out"}


class _Card(NamedTuple):
    name: str
    citation: str
    limits: tuple[str, ...]


_CARDS = {
    "wells-refit": _Card(
        "Refit of the Wells model",
        "Wells BJ, et al. JMIR Med Inform 2018;6(4):e10780, as described in "
        f"{CITATION} Only the form is theirs: their coefficients were not available.",
        (
            "The paper's C of 0.787 on nearly the same people is not like for like: its coefficients came from one "
            "hospital's records, and these come from earlier years of the same survey.",
        ),
    ),
    "wells-lasso-refit": _Card(
        "Refit of the Wells model by LASSO",
        f"{CITATION} Only the method is theirs: their candidates and coefficients were not available.",
        (
            "The paper chose among 35 candidates from one hospital's records. These 16 are Glycue's choice: the "
            "eight of the Wells model, and sex, systolic and diastolic pressure, triglycerides, hypertension, "
            "cardiovascular disease, blood pressure drugs and steroids.",
            "The penalty draws every risk towards the mean, so high risks are underestimated.",
        ),
    ),
}


def rebuild(model_id: str, sources: Sources) -> Model:
    """Fit a form of the Wells model on 2007-2016, and only then measure it on 2017-2020."""
    (method, candidates), (name, citation, limits) = FORMS[model_id], _CARDS[model_id]
    surveyed = nhanes_dataset(sources.nhanes, DEVELOPMENT_CYCLES)
    fit = method.fit(complete_rows(surveyed.unweighted(), candidates), candidates)
    threshold = uspstf_threshold(complete_rows(surveyed, candidates), fit.risk)
    card = untested_card(fit.sample, name, "refit", citation, fit.description)
    model = Model(FORMAT, model_id, threshold, NHANES_ADULTS, card, fit.model)
    found = validate(nhanes_dataset(sources.nhanes, TEST_CYCLES, cohort="casacchia", weighted=False), model, without=())
    ratios = ", ".join(
        f"{group.level.capitalize()} {value(group, model_id, 'observed_over_expected', '.2f')}"
        for group in found.judged_by("race")
    )
    by_race = f"Observed/expected by race in the test cohort (above 1 is an underestimate): {ratios}."
    opening = "It tests as many adults of 2007-2016 as the USPSTF rule would. In the test cohort"
    card = replace(card, limits=(*limits, _FASTING, _RACE, by_race))
    card = tested_card(card, found, "NHANES 2007-2016", "fasting US adults of NHANES 2017-2020", opening)
    return replace(model, card=card)


def report(sources: Sources, out: Path) -> list[Figure]:
    """The paper's NHANES validation and recalibration, with and without the fasting weights, for `wells-refit`."""
    surveyed, recalibrated = nhanes_dataset(sources.nhanes, cohort="casacchia"), {}
    for weighting, data in (("unweighted", surveyed.unweighted()), ("weighted", surveyed)):
        validate(data, "wells-refit").save(out / f"validation-{weighting}.html")
        found = recalibrated[weighting] = recalibrate(data, "wells-refit", id=f"wells-refit-nhanes-{weighting}")
        found.save(out / f"recalibration-{weighting}.html")
        save_model(found.model, out / f"{found.model.id}.json")
    people = recalibrated["unweighted"].data
    to_develop = for_development(parameters=35, prevalence=0.26, c=0.76)
    to_validate = for_validation(0.301, 0.79, *normal(-1.145, 1.374))
    return [
        Figure("people", "2,348", f"{people.people:,}"),
        Figure("with the outcome", "30.1%", f"{people.prevalence:.1%}"),
        *(
            Figure(
                f"{_LABELS[name]}, {weighting}{_STAGES[stage]}",
                published,
                f"{recalibrated[weighting].overall.models[stage].measures[name].value:z.3f}",
            )
            for (weighting, stage), figures in _CASACCHIA.items()
            for name, published in figures.items()
        ),
        Figure("people needed to develop, from the paper's inputs", "1,789", f"{max(to_develop.values()):,}"),
        Figure("people needed to validate, from the paper's inputs", "2,204", f"{max(to_validate.values()):,}"),
    ]
