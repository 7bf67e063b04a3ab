"""From a recipe's fit to a built-in model: its test on other people, its card, and the files of a paper's run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from glycue.models.model import Model, ModelCard
from glycue.models.population import Population
from glycue.models.protocol import Column
from glycue.models.registry import load_model, save_model
from glycue.workbench.data.dataset import PREDICTS, Dataset, Sample
from glycue.workbench.data.nhanes import TOP_AGE
from glycue.workbench.findings import accuracy_of
from glycue.workbench.fitting.plan import Plan
from glycue.workbench.fitting.run import UNTRIED, fit_plan
from glycue.workbench.recipes.catalogue import RECIPES
from glycue.workbench.recipes.recipe import UNDIAGNOSED_ADULTS
from glycue.workbench.reports.sections import Section
from glycue.workbench.results import Figure, Fitted, Group, Study, Validation
from glycue.workbench.validation import validate

NHANES_ADULTS = replace(UNDIAGNOSED_ADULTS, max_age=TOP_AGE)
SURVEY_LIMIT = "It was fitted on a US survey, not on health records, and has had no prospective trial."
AGE_LIMIT = f"NHANES records every age above {TOP_AGE} as {TOP_AGE}."


class Sources(NamedTuple):
    nhanes: Path | None = None
    chinese_cohort: Path | None = None


def refit(
    name: str,
    data: Dataset,
    *,
    without: Sequence[str] = (),
    population: Population | None = None,
    repeats: int = 1000,
) -> Fitted:
    """Fit a recipe with all its candidates that the data has, whatever the site's settings."""
    recipe = RECIPES[name]
    population = population or recipe.population
    candidates = tuple(
        n for n in recipe.candidates if data.predictors.has(n) and n not in (*without, *population.among)
    )
    predicts, disease = data.predicts or recipe.predicts, recipe.disease or "diabetes"
    plan = Plan(
        name, recipe, recipe.options(), f"{name}-refit", predicts, population, candidates, disease, repeats=repeats
    )
    return fit_plan(data, plan)


def tested_on_nhanes(found: Fitted, test: Dataset, fitted_on: str, tested_on: str, limits: Sequence[str]) -> Validation:
    """Test a refit, and put the figures on its card. They have no part in the fit or the threshold."""
    validation = validate(test, found.model, without=())
    card = replace(
        found.model.card,
        outcome=f"{test.outcome_is[0].upper()}{test.outcome_is[1:]}, at present.",
        development=f"{found.data.people:,} US adults in {fitted_on}. {found.data.prevalence:.1%} had the outcome.",
        limits=(*limits, *(limit for limit in found.model.card.limits if limit != UNTRIED)),
    )
    card = tested_card(card, validation, fitted_on, f"adults of {tested_on}", f"{found.threshold_is}. In the test")
    found.model = built_in(found.model, card)
    return validation


def built_in(model: Model, card: ModelCard) -> Model:
    """A model as it ships. `cohorts.fitted_on` knows what it has seen, so its file does not say."""
    return replace(model, card=card, fitted_on=())


def tested_card(card: ModelCard, test: Validation, fitted_on: str, tested_on: str, threshold_is: str) -> ModelCard:
    """The card of a built-in refit, with its figures on NHANES."""
    figures = test.overall.models[test.models[0].id].measures
    c, ratio = figures["c"], figures["observed_over_expected"]
    return replace(
        card,
        validation=(
            f"Fitted on {fitted_on}; C {c.value:.3f} (95% CI {c.low:.3f} to {c.high:.3f}) and "
            f"observed/expected {ratio.value:.2f} in {test.data.people:,} {tested_on}, unweighted."
        ),
        threshold=f"{threshold_is}: {accuracy_of(figures)}.",
        limits=(*card.limits, SURVEY_LIMIT, AGE_LIMIT),
    )


def untested_card(sample: Sample, name: str, origin: Literal["refit", "own"], citation: str, method: str) -> ModelCard:
    """The card of a model fitted on NHANES, before its figures are known."""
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
    due = rule.results(sample.columns(rule.estimator.inputs))
    return round(cut_off_like(due, risk, sample.sampling.weights), 2)


def cut_off_like(rule: Column, risk: Column, weights: Column) -> float:
    """The risk above which lie as many people as the rule says yes to."""
    return float(np.quantile(risk, 1 - np.average(rule, weights=weights), weights=weights, method="inverted_cdf"))


def save(found: Fitted, out: Path, validation: Validation | None = None) -> None:
    save_model(found.model, out / f"{found.model.id}.json")
    found.save(out / f"{found.model.id}-fit.html")
    if validation:
        validation.save(out / f"{found.model.id}-test.html")


def summarise(
    out: Path, paper: str, main: Validation, figures: list[Figure], caveats: Sequence[str], *more: Section
) -> list[Figure]:
    rows = [{"": what, "Paper": theirs, "Glycue": ours} for what, theirs, ours in figures]
    table = Section("Beside the paper", "A blank is a figure that the paper's text does not give.", rows)
    opening = "The method is the paper's. The people are not, so the figures are not like for like."
    Study([opening, *caveats], main.data, paper, [table, *more]).save(out / "report.html")
    return figures


def value(group: Group, model: str, measure: str, form: str = ".3f") -> str:
    return format(group.models[model].measures[measure].value, form)


def rates(group: Group, model: str) -> str:
    return " / ".join(value(group, model, rate, ".1%") for rate in ("sensitivity", "specificity"))
