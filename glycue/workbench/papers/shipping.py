"""From a recipe's fit to a built-in model: its test on other people, its card, and the files of a paper's run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from glycue.models.model import Model
from glycue.models.population import Population
from glycue.models.registry import save_model
from glycue.workbench.data.dataset import Dataset
from glycue.workbench.fitting.plan import UNTRIED, Plan
from glycue.workbench.fitting.wells import AGE_LIMIT, SURVEY_LIMIT
from glycue.workbench.recipes.catalogue import RECIPES
from glycue.workbench.recipes.run import run_recipe
from glycue.workbench.results import Figure, Group, Refitted, Study, Validation
from glycue.workbench.sections import Section
from glycue.workbench.validation import validate


class Sources(NamedTuple):
    nhanes: Path | None = None
    chinese_cohort: Path | None = None


def refit(
    name: str,
    data: Dataset,
    *,
    without: Sequence[str] = (),
    population: Population | None = None,
    options: Mapping[str, object] | None = None,
    repeats: int = 1000,
) -> Refitted:
    """With all the recipe's candidates that the data has, whatever the site's settings."""
    recipe = RECIPES[name]
    population = population or recipe.population
    candidates = tuple(
        n for n in recipe.candidates if data.predictors.has(n) and n not in (*without, *population.among)
    )
    plan = Plan(
        f"{name}-refit", data.predicts or recipe.predicts, population, candidates, recipe.disease, repeats=repeats
    )
    return run_recipe(data, recipe, plan, options)


def tested_on_nhanes(
    found: Refitted, test: Dataset, fitted_on: str, tested_on: str, limits: Sequence[str]
) -> Validation:
    """Its card then gives these figures. They have no part in the fit or the threshold."""
    model, card = found.model, found.model.card
    validation = validate(test, as_held_out(model), without=())
    figures = validation.overall.models[model.id].measures
    c, ratio = figures["c"], figures["observed_over_expected"]
    card = replace(
        card,
        outcome=f"{test.outcome_is[0].upper()}{test.outcome_is[1:]}, at present.",
        development=f"{found.data.people:,} US adults in {fitted_on}. {found.data.prevalence:.1%} had the outcome.",
        validation=(
            f"Fitted on {fitted_on}; C {c.value:.3f} (95% CI {c.low:.3f} to {c.high:.3f}) and "
            f"observed/expected {ratio.value:.2f} in {validation.data.people:,} adults of {tested_on}, unweighted."
        ),
        threshold=(
            f"{card.threshold.partition('. ')[0]}. In the test: sensitivity {figures['sensitivity'].value:.1%}, "
            f"specificity {figures['specificity'].value:.1%}."
        ),
        limits=(*limits, *(limit for limit in card.limits if limit != UNTRIED), SURVEY_LIMIT, AGE_LIMIT),
    )
    found.model = replace(model, card=card)
    return validation


def as_held_out(model: Model) -> Model:
    """For a test on people held out from the cycle that its card names, which `validate` would take for no test."""
    return replace(model, card=replace(model.card, development=""))


def save(found: Refitted, out: Path, validation: Validation | None = None) -> None:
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
