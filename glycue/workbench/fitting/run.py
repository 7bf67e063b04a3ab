"""The one way to fit: plan, learn, choose the threshold, check against overfitting, and write the card."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from msgspec.structs import replace

from glycue.errors import InputError
from glycue.models.model import FORMAT, Model, ModelCard
from glycue.predictors.catalogue import Value
from glycue.settings import load_settings
from glycue.tables.problems import listed
from glycue.workbench.data.dataset import Dataset
from glycue.workbench.findings import accuracy_of, fit_findings
from glycue.workbench.fitting import held_out, optimism
from glycue.workbench.fitting.plan import Plan, Trained, candidates_for, covered_by, narrowed, options_for
from glycue.workbench.learners.regression import RegressionMethod
from glycue.workbench.recalibration import check_local
from glycue.workbench.recipes.casacchia import METHODS
from glycue.workbench.recipes.catalogue import recipe_named
from glycue.workbench.recipes.recipe import choose_threshold
from glycue.workbench.results import Description, Fitted, ModelSummary
from glycue.workbench.stats.measures import quietly
from glycue.workbench.stats.repeats import check_repeats
from glycue.workbench.stats.sample_size import for_development

UNTRIED = "It was checked only on the data that it was fitted on, and has had no prospective trial."
_HOLDS_PATIENTS = (
    "The method predicts from the rows that it was fitted on, so this file holds patients' values and outcomes. "
    "It is written readable only by its owner. Guard it as patient data, and do not share it."
)
_REPEATS = {"bootstrap": 500, "splits": 20, "folds": Plan.repeats}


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
) -> Fitted:
    """Fit a new model. `method` is stepdown, lasso, splines, a paper's recipe, or the id of a built-in refit."""
    recipe, turned_off = recipe_named(method), load_settings().unused_predictors
    if check and not (recipe.is_regression and check in ("bootstrap", "splits")):
        raise InputError(f"The check is one of bootstrap or splits, and only for {listed(METHODS, 'or')}.")
    checked_by = check or ("bootstrap" if recipe.is_regression else "folds")
    check_repeats(repeats := _REPEATS[checked_by] if repeats is None else repeats, seed)
    data.check_outcome(method, disease := recipe.disease or data.disease or "diabetes")
    name, predicts = method.removesuffix("-refit"), predicts or data.predicts or recipe.predicts
    check_local(model_id := id or f"{name}-local-refit", threshold, predicts)
    population = narrowed(recipe.population, among or {}, turned_off)
    candidates, remarks = candidates_for(data, recipe, predictors, population, disease, turned_off)
    plan = Plan(
        method=recipe.learn.name if isinstance(recipe.learn, RegressionMethod) else name,
        recipe=recipe,
        options=options_for(recipe, options or {}),
        id=model_id,
        predicts=predicts,
        population=population,
        candidates=candidates,
        disease=disease,
        remarks=remarks,
        threshold=threshold,
        check=checked_by,
        repeats=repeats,
        seed=seed,
    )
    found = fit_plan(data, plan)
    found.findings += found.data.about_diabetes
    return found


@quietly
def fit_plan(data: Dataset, plan: Plan) -> Fitted:
    """Fit and check a model as planned, whatever the site's settings."""
    learn = plan.recipe.learn
    trained = (
        optimism.train(data, plan, learn) if isinstance(learn, RegressionMethod) else held_out.train(data, plan, learn)
    )
    sample, people, learned, check = trained
    threshold = choose_threshold(learned, people, plan.threshold)
    population, card = covered_by(sample, plan), _unchecked_card(plan, trained)
    model = Model(FORMAT, plan.id, threshold.value, population, card, learned.parameters, disease=plan.disease)
    model = replace(model, defers_without=learned.defers_without, fitted_on=data.sources)
    unchecked = Fitted(
        findings=[],
        data=Description.of(sample, plan.candidates, plan.seed, plan.repeats),
        models=[ModelSummary.of(model)],
        groups=[],
        race=[],
        method=plan.method,
        check=plan.check,
        threshold_is=threshold.what,
        remarks=[*plan.remarks, *learned.remarks],
        model=model,
    )
    found = check(unchecked)
    found.to_develop = for_development(found.parameters, found.data.prevalence, found.figures["c"].value)
    found.model = replace(model, card=_checked_card(found, len(people)))
    found.findings = fit_findings(found)
    return found


def _unchecked_card(plan: Plan, trained: Trained) -> ModelCard:
    sample, data = trained.sample, trained.sample.dataset
    prevalence = np.average(sample.outcome, weights=sample.sampling.weights)
    return ModelCard(
        name=plan.recipe.name,
        origin="refit",
        predicts=plan.predicts,
        outcome=f"In the data: {data.outcome_is}.",
        citation=f"{plan.recipe.citation} Only the method is theirs.",
        method=trained.learned.method,
        development=f"{len(sample.rows):,} people of {data.name}. {prevalence:.1%} had the outcome.",
        validation="",
        threshold="",
        limits=(*plan.recipe.limits, *trained.learned.limits),
    )


def _checked_card(found: Fitted, people: int) -> ModelCard:
    model, c = found.model, found.figures["c"].value
    if found.check == "folds":
        how, opening = "cross-validation", "Cross-validated"
    else:
        how = f"{found.data.repeats:,} {'repeated splits' if found.check == 'splits' else 'bootstrap refits'}"
        opening = f"By {how}"
    return replace(
        model.card,
        validation=f"Fitted on {people:,} people; C {c:.3f} by {how}, and not yet tested on others.",
        threshold=f"{found.threshold_is}. {opening}: {accuracy_of(found.figures)}.",
        limits=(*[_HOLDS_PATIENTS] * model.holds_patients, *model.card.limits, UNTRIED),
    )
