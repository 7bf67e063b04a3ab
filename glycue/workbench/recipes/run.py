"""A recipe on a data set: its model, its card and its report."""

from collections.abc import Mapping

import msgspec
import numpy as np
from msgspec.structs import replace

from glycue.errors import InputError
from glycue.models.model import FORMAT, Model, ModelCard
from glycue.models.protocol import Column
from glycue.tables.problems import Rows, listed
from glycue.workbench.data.dataset import Dataset, Sample, reasons
from glycue.workbench.description import describe
from glycue.workbench.findings import recipe_findings
from glycue.workbench.fitting.methods import complete_rows
from glycue.workbench.fitting.plan import UNTRIED, Plan, covered_by
from glycue.workbench.recipes.held_out import (
    FOLDS,
    by_part,
    by_site,
    folds_of,
    joined,
    learn_and_hold_out,
    site_folds,
    thresholds,
)
from glycue.workbench.recipes.recipe import OWN, HeldOut, Learned, Options, People, Recipe
from glycue.workbench.results import EVERYONE, Group, ModelSummary, Refitted
from glycue.workbench.stats.measures import quietly
from glycue.workbench.validation import analyse

_FEWEST_CASES = 30
_RATES = ("tested", "sensitivity", "specificity", "ppv", "npv", "tests_per_case")
_HOLDS_PATIENTS = (
    "The method predicts from the rows that it was fitted on, so this file holds patients' values and outcomes. "
    "It is written readable only by its owner. Guard it as patient data, and do not share it."
)


@quietly
def run_recipe(data: Dataset, recipe: Recipe, plan: Plan, options: Mapping[str, object] | None = None) -> Refitted:
    """The model is fitted on everyone. Its figures come from five more runs, each judged on the fifth left out."""
    chosen = _options(recipe, options or {})
    _check_candidates(data, recipe, plan)
    if data.weights is not None:
        raise InputError("The papers' methods take no sampling weights. Fit without them, and recalibrate with them.")
    if recipe.takes_horizon:
        data.check_horizon()
    elif data.horizon:
        raise InputError("This method takes no --horizon. Fit without one, and recalibrate with it.")
    sample = _sample(data, recipe, plan)
    people = people_of(sample, recipe, plan)
    folds, sites = folds_of(sample.sampling, sample.outcome, plan.seed), site_folds(sample, plan.seed)
    learned, parts = learn_and_hold_out(recipe.learn, chosen, people, [*folds, *sites], plan.seed, plan.threshold)
    held_out, cut_offs = joined(folds, parts[: len(folds)]), thresholds(learned, people, plan.threshold)

    card, population = _card(recipe, plan, learned, sample), covered_by(sample, plan)
    model = Model(
        FORMAT, plan.id, cut_offs[OWN], population, card, learned.parameters, (), plan.disease, learned.defers_without
    )
    rivals = [
        replace(model, id=name, threshold=cut_offs[name], card=replace(card, name=name)) for name in learned.rivals
    ]
    judged, rows = sample.at_horizon(held_out.risk)
    overall = _judged([model, *rivals], judged, rows, held_out, plan)
    threshold_is = "The site's" if plan.threshold else learned.threshold[1] if learned.threshold else "Youden's cut-off"
    text = "Each fold was scored by a run of the whole method on the others."
    by_fold = by_part("By fold", text, people, held_out.risk, {f"fold {n}": own for n, own in enumerate(folds, 1)})
    found = Refitted(
        findings=[],
        data=describe(judged, plan.candidates, plan.seed, plan.repeats),
        models=list(map(ModelSummary.of, [model, *rivals])),
        groups=[overall],
        remarks=[*plan.remarks, *learned.remarks],
        sections=[*learned.sections(held_out), by_fold, *by_site(sample, people, sites, parts[len(folds) :])],
        model=replace(model, card=_checked(model, overall, threshold_is, len(sample.rows))),
    )
    found.findings = recipe_findings(found, len(plan.candidates))
    return found


def _options(recipe: Recipe, given: Mapping[str, object]) -> Options:
    known = recipe.options.__struct_fields__
    try:
        return msgspec.convert({name.replace("-", "_"): x for name, x in given.items()}, recipe.options, strict=False)
    except msgspec.ValidationError as error:
        choices = f"Its options are {listed(known)}." if known else "It has no options."
        raise InputError(f"Invalid option for this method: {error}. {choices}") from None


def _check_candidates(data: Dataset, recipe: Recipe, plan: Plan) -> None:
    if not plan.candidates:
        raise InputError(" ".join([f"{data.name} has none of this method's predictors.", *plan.remarks]))
    if lacking := [name for name in recipe.needs if name not in plan.candidates]:
        raise InputError(
            " ".join([f"This method needs {listed(lacking)} among its candidates, and not in --among.", *plan.remarks])
        )
    if len(plan.candidates) > (recipe.most_candidates or len(plan.candidates)):
        raise InputError(f"This method takes at most {recipe.most_candidates} candidates.")


def _sample(data: Dataset, recipe: Recipe, plan: Plan) -> Sample:
    required, optional = ((), plan.candidates) if recipe.takes_gaps else (plan.candidates, ())
    sample = complete_rows(data, required, population=plan.population, optional=(*optional, *recipe.also_reads))
    if min(cases := int(sample.outcome.sum()), len(sample.rows) - cases) < _FEWEST_CASES:
        raise InputError(
            f"This method needs {_FEWEST_CASES} cases and as many others. Of the {len(sample.rows):,} usable rows, "
            f"{cases:,} are cases.{reasons(sample.left_out)}"
        )
    # It refuses a horizon that too few reach, and had better do so before the work.
    sample.at_horizon(np.zeros(len(sample.rows)))
    if len(sample.sampling.stratum) < 2 * FOLDS:
        raise InputError(f"A fit cannot be checked on fewer than {2 * FOLDS} clusters. Name them with --sites instead.")
    return sample


def people_of(sample: Sample, recipe: Recipe, plan: Plan) -> People:
    columns = {name: sample[name] for name in (*plan.candidates, *recipe.also_reads)}
    years = None if sample.dataset.years is None else sample.dataset.years[sample.rows]
    return People(columns, plan.candidates, sample.outcome, years, sample.dataset.horizon)


def _judged(models: list[Model], sample: Sample, rows: Rows, held_out: HeldOut, plan: Plan) -> Group:
    """The rates are at each fold's own threshold, since the model's was chosen on everyone."""

    def figures(models: list[Model], results: Mapping[str, Column]) -> Group:
        columns = [results.get(name, results[OWN])[rows] for name in (OWN, *(rival.id for rival in models[1:]))]
        whole = {EVERYONE: np.ones(len(sample.rows), bool)}
        return analyse(sample, models, columns, {"outcome": sample.outcome}, whole, plan.repeats, plan.seed)[0]

    overall, decided = figures(models, {OWN: held_out.risk, **held_out.rivals}), figures(models, held_out.tested)
    for name, own in overall.models.items():
        own.measures |= {rate: decided.models[name].measures[rate] for rate in _RATES}
        own.thresholds = [point for point in own.thresholds if point.chosen_as != "the model's own"]
    for name, gains in overall.first_against.items():
        overall.models[name].sample_size = None
        gains["nri_at_thresholds"] = decided.first_against[name]["nri_at_thresholds"]
    return overall


def _card(recipe: Recipe, plan: Plan, learned: Learned, sample: Sample) -> ModelCard:
    return ModelCard(
        name=recipe.name,
        origin="refit",
        predicts=plan.predicts,
        outcome=f"In the data: {sample.dataset.outcome_is}.",
        citation=f"{recipe.citation} Only the method is theirs.",
        method=learned.method,
        development=f"{len(sample.rows):,} people of {sample.dataset.name}. {sample.outcome.mean():.1%} were cases.",
        validation="",
        threshold="",
        limits=(*recipe.limits, *(remark for remark in learned.remarks if "scored as" in remark)),
    )


def _checked(model: Model, overall: Group, threshold_is: str, people: int) -> ModelCard:
    c, sensitivity, specificity = (
        overall.models[model.id].measures[n].value for n in ("c", "sensitivity", "specificity")
    )
    return replace(
        model.card,
        validation=f"Fitted on {people:,} people; C {c:.3f} by cross-validation, and not yet tested on others.",
        threshold=f"{threshold_is}. Cross-validated: sensitivity {sensitivity:.1%}, specificity {specificity:.1%}.",
        limits=(*[_HOLDS_PATIENTS] * model.holds_patients, *model.card.limits, UNTRIED),
    )
