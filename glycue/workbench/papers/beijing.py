"""Luo et al. 2014: fitted on NHANES for diabetes now, and run on the Chinese cohort for the incidence by grade.

There are 10 candidates, not 57, and entropy trees stand in for C4.5. The paper's centres and coefficients are in a
supplement that we could not get, and its cut-off belongs to its own clusters. It gives the criteria of one cluster,
which serve for all. Its jackknife accuracy of 90.99% was against labels that the authors gave by hand.

Of the Chinese cohort, those with a lipid panel are used. It has no waist, and nobody had diabetes at its start, so the
recipe is fitted to new diabetes, and each person is graded by a run that did not see them. The shares of the grades
are of those who stayed free of it.
"""

from pathlib import Path

from msgspec.structs import replace

from glycue.models.clusters import GRADES, Clusters
from glycue.models.model import Model
from glycue.workbench.data.cohorts import DEVELOPMENT_CYCLES, TEST_CYCLES, chinese_dataset, nhanes_dataset
from glycue.workbench.papers.shipping import Sources, refit, save, summarise, tested_on_nhanes, value
from glycue.workbench.recipes.beijing import INCIDENCE
from glycue.workbench.results import Figure, Fitted, Validation

ID = "beijing-clusters-refit"
_RECIPE = "beijing-clusters"
_SHARES, _INCIDENCES = ("66.9%", "14.0%", "10.8%", "8.4%"), ("1.5", "4.8", "5.4", "28.2")
_LIMITS = (
    "It is not the authors' model, and has not been tested in China. Recalibrate it there.",
    "Most of its cases were already diagnosed, so its risk is well above the chance that someone with no diagnosis "
    "has diabetes. It ranks such people, and no more.",
    "Those cases are often on statins, so it takes a lower cholesterol to raise the risk.",
    "In NHANES its medium grade has no more diabetes than its low grade. High is mostly the fasting glucose.",
)
_COHORT = (
    "The Chinese cohort has no waist, and nobody in it had diabetes at the start. So the recipe is fitted there to new "
    "diabetes, and each person is graded by a run that did not see them."
)


def rebuild(sources: Sources) -> Model:
    return _on_nhanes(sources)[0].model


def _on_nhanes(sources: Sources) -> tuple[Fitted, Validation]:
    development, test = (
        nhanes_dataset(sources.nhanes, cycles, cohort="beijing", weighted=False)
        for cycles in (DEVELOPMENT_CYCLES, TEST_CYCLES)
    )
    found = refit(_RECIPE, development)
    return found, tested_on_nhanes(found, test, "the fasting sample of NHANES 2007-2016", "2017-2020", _LIMITS)


def report(sources: Sources, out: Path) -> list[Figure]:
    cohort = chinese_dataset(sources.chinese_cohort).without_sites()
    found, tested = _on_nhanes(sources)
    save(found, out, tested)
    followed = refit(_RECIPE, cohort)
    followed.save(out / "chinese-cohort-fit.html")
    model, ratios = found.model.parameters, found.section("The relative risk")
    assert isinstance(model, Clusters)
    own, jackknife, grades = ratios.by("on its own rows"), ratios.by("jackknife"), followed.section("The grades")
    own_grades = found.section("The grades")
    figures = [
        Figure("people", "16,246", f"{found.data.people:,}"),
        Figure("with diabetes", "6.2%", f"{found.data.prevalence:.1%}"),
        Figure("variables", "9", str(len(model.required))),
        Figure("clusters", "3", str(len(model.clusters))),
        Figure("relative risk: cut-off", "2.2", f"{model.raised_above:g}"),
        Figure("relative risk: C", "0.808", f"{own['C of the relative risk']:.3f}"),
        Figure(
            "relative risk: sensitivity / specificity",
            "79.4% / 67.9%",
            f"{own['Sensitivity']:.1%} / {own['Specificity']:.1%}",
        ),
        Figure("jackknife: C of the relative risk", "", f"{jackknife['C of the relative risk']:.3f}"),
        Figure("jackknife: grades unchanged", "", f"{jackknife['Same grade']:.1%}"),
        Figure(
            "with diabetes, by grade", "", " / ".join(f"{own_grades.by(g)['With the outcome']:.1%}" for g in GRADES)
        ),
        Figure("risk in 2017-2020: C", "", value(tested.overall, ID, "c")),
        Figure("Chinese cohort: people followed", "2,288", f"{followed.data.people:,}"),
        *(
            Figure(f"share graded {grade}", theirs, f"{grades.by(grade)['Share of the non-cases']:.1%}")
            for grade, theirs in zip(GRADES, _SHARES, strict=True)
        ),
        *(
            Figure(f"cases per 1,000 person-years, {grade}", theirs, f"{grades.by(grade)[INCIDENCE]:.1f}")
            for grade, theirs in zip(GRADES, _INCIDENCES, strict=True)
        ),
    ]
    in_cohort = replace(grades, title="The grades in the Chinese cohort")
    return summarise(out, "Luo et al. 2014", found, figures, [_COHORT, *found.model.card.limits[1:7]], in_cohort)
