"""Casacchia et al. 2024, run again."""

from pathlib import Path

from glycue.models.registry import save_model
from glycue.workbench.data.cohorts import nhanes_dataset
from glycue.workbench.papers.shipping import Sources
from glycue.workbench.recalibration import recalibrate
from glycue.workbench.results import AFTER, APPARENT, BEFORE, Figure
from glycue.workbench.stats.sample_size import for_development, for_validation, normal
from glycue.workbench.validation import validate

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


def report(sources: Sources, out: Path) -> list[Figure]:
    """Its NHANES validation and recalibration, with and without the fasting weights, for `wells-refit`."""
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
