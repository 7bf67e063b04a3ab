"""Farran et al. 2013: four classifiers for diabetes or hypertension: alone, in those with the other, or in stages."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from glycue.models.complete import MOST_INPUTS
from glycue.models.model import Disease
from glycue.models.population import Population
from glycue.workbench.recipes.kuwait import classifiers, mdr, two_stage
from glycue.workbench.recipes.recipe import Learner, Options, Recipe

METHODS: dict[str, tuple[str, Learner, type[Options]]] = {
    "lr": ("logistic", classifiers.logistic, Options),
    "svm": ("support vector", classifiers.support_vectors, classifiers.Kernel),
    "knn": ("nearest-neighbour", classifiers.neighbours, classifiers.Count),
    "mdr": ("MDR", mdr.learn, Options),
}
OTHER: dict[Disease, Disease] = {"diabetes": "hypertension", "hypertension": "diabetes"}


def name_of(disease: Disease, method: str, form: str = "") -> str:
    return "-".join(filter(None, ("kuwait", "hypertension" * (disease == "hypertension"), method, form)))


def _recipes(disease: Disease, method: str) -> Iterator[tuple[str, Recipe]]:
    (label, learn, options), other = METHODS[method], OTHER[disease]
    general = Recipe(
        f"Refit of the Kuwait {label} model for {disease}",
        "Farran B, et al. BMJ Open 2013;3(5):e002457. doi:10.1136/bmjopen-2012-002457.",
        learn,
        ("age", "sex", "race", "bmi", "family_history", other),
        cohort=name_of(disease, ""),
        predicts="diabetes now, judged from diagnosed cases" if disease == "diabetes" else "diagnosed hypertension now",
        options=options,
        population=Population(18, with_diabetes=True),
        disease=disease,
        most_candidates=MOST_INPUTS,
    )
    is_wide = (disease, method) == ("hypertension", "svm")
    yield name_of(disease, method), replace(general, options=classifiers.WideKernel) if is_wide else general
    among = Population(18, among={other: True}, with_diabetes=True)
    yield name_of(disease, method, f"in-{other}"), replace(general, name=f"{general.name} in {other}", population=among)
    staged = partial(two_stage.learn, learn, other)
    name = f"{general.name}, in two stages"
    yield name_of(disease, method, "two-stage"), replace(general, name=name, learn=staged, needs=(other,))


RECIPES = dict(recipe for disease in OTHER for method in METHODS for recipe in _recipes(disease, method))
