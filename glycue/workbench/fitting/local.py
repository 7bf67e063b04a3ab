"""A site's own model, from its own table."""

from collections.abc import Mapping, Sequence
from typing import Literal

from glycue.errors import InputError
from glycue.models.model import FORMAT, Model, ModelCard
from glycue.predictors.catalogue import PREDICTORS, Value
from glycue.tables.problems import listed
from glycue.workbench.data.dataset import PREDICTS, Dataset
from glycue.workbench.description import Description, describe
from glycue.workbench.findings import fit_findings
from glycue.workbench.fitting import wells
from glycue.workbench.fitting.methods import METHODS, UNDIAGNOSED_ADULTS, Fit, fit_once
from glycue.workbench.fitting.plan import (
    KNOWN_FOR,
    UNTRIED,
    Plan,
    candidates_for,
    cautions,
    covered_by,
    narrowed,
    youden,
)
from glycue.workbench.fitting.refits import Check, check_fit
from glycue.workbench.recalibration import check_local
from glycue.workbench.recipes.catalogue import NAMES, RECIPES
from glycue.workbench.recipes.recipe import Recipe
from glycue.workbench.recipes.run import run_recipe
from glycue.workbench.results import Fitted, Refitted
from glycue.workbench.stats.repeats import check_repeats
from glycue.workbench.stats.sample_size import for_development

_REPEATS = {"bootstrap": 500, "splits": 20}
_KNOWN_FOR_A_NETWORK = 0.1


def fit(
    data: Dataset,
    method: str = "stepdown",
    *,
    predictors: Sequence[str] | None = None,
    among: Mapping[str, Value] | None = None,
    options: Mapping[str, object] | None = None,
    check: Literal["bootstrap", "splits"] | None = None,
    id: str | None = None,
    threshold: float | None = None,
    predicts: str | None = None,
    repeats: int | None = None,
    seed: int = 0,
) -> Fitted | Refitted:
    """`method` is stepdown, lasso, splines or a paper's recipe; or a built-in refit's id, for its method."""
    recipe, form = recipe_named(method), wells.FORMS.get(method)
    if check and (recipe or check not in _REPEATS):
        raise InputError(f"The check is one of {listed(_REPEATS, 'or')}, and only for {listed(METHODS, 'or')}.")
    if options and not recipe:
        raise InputError(f"{method} has no options.")
    if repeats is None:
        repeats = Plan.repeats if recipe else _REPEATS[check or "bootstrap"]
    check_repeats(repeats, seed)
    disease = recipe.disease if recipe else data.disease or "diabetes"
    data.check_outcome(method, disease)
    model_id = id or f"{method.removesuffix('-refit')}-local-refit"
    check_local(model_id, threshold, predicts := predicts or data.predicts or (recipe.predicts if recipe else PREDICTS))
    population = narrowed(recipe.population if recipe else UNDIAGNOSED_ADULTS, among or {})
    candidates, remarks = candidates_for(
        data,
        predictors or (form.candidates if form else ()),
        recipe.candidates if recipe else [name for name in PREDICTORS if name != "diabetes"],
        population,
        disease,
        _KNOWN_FOR_A_NETWORK if recipe and recipe.takes_gaps else KNOWN_FOR,
    )
    plan = Plan(model_id, predicts, population, tuple(candidates), disease, tuple(remarks), threshold, repeats, seed)
    found: Fitted | Refitted
    if recipe:
        found = run_recipe(data, recipe, plan, options)
    else:
        found = _regression(data, form.method if form else method, plan, check or "bootstrap")
    found.findings += cautions(data, population)
    return found


def recipe_named(method: str) -> Recipe | None:
    """None for the regressions of Casacchia et al."""
    if method in METHODS or method in wells.FORMS:
        return None
    if recipe := RECIPES.get(method.removesuffix("-refit")):
        return recipe
    raise InputError(f"There is no recipe or method {method}. Choose from: {', '.join([*METHODS, *NAMES])}.")


def _regression(data: Dataset, method: str, plan: Plan, check: str) -> Fitted:
    data.check_horizon()
    if data.sites is not None:
        raise InputError(
            f"{method} holds out no sites. To keep each site's people together, name them with --clusters."
        )
    fitted = fit_once(data, METHODS[method], plan.candidates, plan.seed, population=plan.population)
    threshold = (
        youden(fitted.risk, fitted.sample.outcome, fitted.sample.sampling.weights)
        if plan.threshold is None
        else plan.threshold
    )
    checked = check_fit(fitted, threshold, splits=check == "splits", repeats=plan.repeats, seed=plan.seed)
    about, parameters = describe(fitted.sample, plan.candidates, plan.seed, plan.repeats), fitted.design.matrix.shape[1]
    card = _card(fitted, about, checked, check, plan.predicts, "The site's" if plan.threshold else "Youden's cut-off")
    population, form = covered_by(fitted.sample, plan), fitted.design.model(fitted.coefficients)
    found = Fitted(
        findings=[],
        data=about,
        method=method,
        check=check,
        remarks=[*plan.remarks, *fitted.design.remarks],
        path=fitted.path,
        **checked._asdict(),
        effective_size=fitted.sample.sampling.effective_size(fitted.sample.outcome - fitted.risk),
        parameters=parameters,
        to_develop=for_development(parameters, about.prevalence, checked.measures["c"].corrected.value),
        model=Model(FORMAT, plan.id, threshold, population, card, form, disease=plan.disease),
    )
    found.findings = fit_findings(found)
    return found


def _card(fitted: Fit, about: Description, checked: Check, check: str, predicts: str, threshold_is: str) -> ModelCard:
    c, sensitivity, specificity = (
        checked.measures[name].corrected.value for name in ("c", "sensitivity", "specificity")
    )
    how = f"{about.repeats:,} {'bootstrap refits' if check == 'bootstrap' else 'repeated splits'}"
    return ModelCard(
        name="Local refit",
        origin="refit",
        predicts=predicts,
        outcome=f"In the data: {about.outcome}.",
        citation=f"The method follows {wells.CITATION}",
        method=fitted.describe(),
        development=f"{about.people:,} people of {about.name}. {about.prevalence:.1%} had the outcome.",
        validation=f"Fitted on {about.people:,} people; C {c:.3f} by {how}, and not yet tested on others.",
        threshold=f"{threshold_is}. By {how}: sensitivity {sensitivity:.1%}, specificity {specificity:.1%}.",
        limits=(
            UNTRIED,
            *(remark for remark in fitted.design.remarks if "scored as" in remark),
        ),
    )
