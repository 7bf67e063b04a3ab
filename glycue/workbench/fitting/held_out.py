"""The held-out check: a whole recipe, selection and tuning included, run without the people that judge it."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from glycue.errors import InputError
from glycue.models.model import Model
from glycue.models.protocol import Column, details_of
from glycue.tables.problems import Rows
from glycue.workbench.data.dataset import Dataset, Sample, has_enough, reasons
from glycue.workbench.fitting.plan import Plan, Trained
from glycue.workbench.recipes.recipe import (
    OWN,
    HeldOut,
    Learned,
    Learner,
    NothingLearnedError,
    Options,
    People,
    choose_threshold,
)
from glycue.workbench.reports.sections import Section
from glycue.workbench.results import Description, Fitted, Group, ModelSummary
from glycue.workbench.stats.discrimination import c_of
from glycue.workbench.stats.follow_up import harrell_c
from glycue.workbench.stats.repeats import in_parallel
from glycue.workbench.stats.sampling import Sampling
from glycue.workbench.validation import analyse_everyone

_FOLDS = 5
_MOST_SITE_FOLDS, _MOST_SHOWN = 15, 100
_FEWEST_CASES = 30
_RATES = ("tested", "sensitivity", "specificity", "ppv", "npv", "tests_per_case")


def train(data: Dataset, plan: Plan, learn: Learner) -> Trained:
    """Fit to everyone, and at the same time without each fifth of the people and without each site."""
    if data.weights is not None:
        raise InputError("The papers' methods take no sampling weights. Fit without them, and recalibrate with them.")
    _check_size(sample := plan.sample(data))
    columns = sample.columns((*plan.candidates, *plan.recipe.also_reads))
    years = None if data.years is None else data.years[sample.rows]
    people = People(columns, plan.candidates, sample.outcome, years, data.horizon)
    folds, sites = folds_of(sample.sampling, sample.outcome, plan.seed), _site_folds(sample, plan.seed)
    learned, parts = learn_and_hold_out(learn, plan.options, people, [*folds, *sites], plan.seed, plan.threshold)

    def check(found: Fitted) -> Fitted:
        model, held_out = found.model, _joined(folds, parts[: len(folds)])
        models = [model] + [
            replace(model, id=name, threshold=people.youden(risk(columns)), card=replace(model.card, name=name))
            for name, risk in learned.rivals.items()
        ]
        judged, rows = sample.at_horizon(held_out.risk)
        overall = _judged(models, judged, rows, held_out, plan)
        size, numbered = overall.models[model.id].sample_size, {f"fold {n}": own for n, own in enumerate(folds, 1)}
        text = "Each fold was scored by a run of the whole method on the others."
        by_fold = _by_part("By fold", text, people, held_out.risk, numbered)
        return replace(
            found,
            data=Description.of(judged, plan.candidates, plan.seed, plan.repeats),
            models=list(map(ModelSummary.of, models)),
            groups=[overall],
            effective_size=size.effective if size else 0,
            parameters=len(plan.candidates),
            sections=[*learned.sections(held_out), by_fold, *_by_site(sample, people, sites, parts[len(folds) :])],
        )

    return Trained(sample, people, learned, check)


def _check_size(sample: Sample) -> None:
    if min(cases := int(sample.outcome.sum()), len(sample.rows) - cases) < _FEWEST_CASES:
        raise InputError(
            f"This method needs {_FEWEST_CASES} cases and as many others. Of the {len(sample.rows):,} usable rows, "
            f"{cases:,} are cases.{reasons(sample.left_out)}"
        )
    # It refuses a horizon that too few reach, and had better do so before the work.
    sample.at_horizon(np.zeros(len(sample.rows)))
    if len(sample.sampling.stratum) < 2 * _FOLDS:
        raise InputError(
            f"A fit cannot be checked on fewer than {2 * _FOLDS} clusters. Name them with --sites instead."
        )


def _judged(models: list[Model], sample: Sample, rows: Rows, held_out: HeldOut, plan: Plan) -> Group:
    """The held-out figures. The rates are at each fold's own threshold, since the model's was chosen on everyone."""

    def figures(results: Mapping[str, Column]) -> Group:
        columns = [results.get(name, results[OWN])[rows] for name in (OWN, *(rival.id for rival in models[1:]))]
        return analyse_everyone(sample, models, columns, plan.repeats, plan.seed)

    overall, decided = figures({OWN: held_out.risk, **held_out.rivals}), figures(held_out.tested)
    for name, own in overall.models.items():
        own.measures |= {rate: decided.models[name].measures[rate] for rate in _RATES}
        own.thresholds = [point for point in own.thresholds if not point.is_own]
    for name, gains in overall.first_against.items():
        overall.models[name].sample_size = None
        gains["nri_at_thresholds"] = decided.first_against[name]["nri_at_thresholds"]
    return overall


def _share_of_cases(people: People, risk: Column) -> float:
    outcome, weights = people.at_horizon(risk)
    return float(np.average(outcome, weights=weights))


def learn_and_hold_out(
    learn: Learner, options: Options, people: People, splits: Sequence[Rows], seed: int, threshold: float | None = None
) -> tuple[Learned, list[HeldOut]]:
    """The fit to everyone, and the results for the rows that each split holds out."""

    def judge(fitted: People, others: People, rng: np.random.Generator) -> HeldOut:
        if not has_enough(fitted.outcome):
            raise InputError("The cases are too few, or too much in one site or cluster, to check the fit.")
        try:
            learned = learn(fitted, options, rng)
        except NothingLearnedError:
            # That too is a result: everyone has the same risk, and nobody can be spared the test.
            risk = np.full(len(others), _share_of_cases(fitted, np.zeros(len(fitted))))
            return HeldOut(risk, {}, {}, {OWN: np.ones(len(others))})
        risks = {name: risk(others.columns) for name, risk in {OWN: learned.parameters.risk, **learned.rivals}.items()}
        cut_offs = {name: fitted.youden(risk(fitted.columns)) for name, risk in learned.rivals.items()}
        cut_offs[OWN] = choose_threshold(learned, fitted, threshold).value
        tested = {name: (risk >= cut_offs[name]).astype(float) for name, risk in risks.items()}
        return HeldOut(risks.pop(OWN), details_of(learned.parameters, others.columns), risks, tested)

    def job(task: tuple[Rows | None, np.random.Generator]) -> Any:
        rows, rng = task
        # A small fold may be separable. Its poor result is the finding, not a fault.
        with warnings.catch_warnings(action="ignore"):
            if rows is None:
                return learn(people, options, rng)
            return judge(people.within(~rows), people.within(rows), rng)

    tasks = list(zip((None, *splits), np.random.default_rng(seed).spawn(1 + len(splits)), strict=True))
    learned, *held_out = in_parallel(job, tasks, label="Fits", on="loky")
    return learned, held_out


def folds_of(sampling: Sampling, outcome: Column, seed: int, count: int = _FOLDS) -> list[Rows]:
    fold = sampling.folds(outcome, count, np.random.default_rng(seed))
    return [fold == each for each in np.unique(fold)]


def _site_folds(sample: Sample, seed: int) -> list[Rows]:
    """The rows of each site, or of each group of sites if they are many."""
    if (sites := sample.dataset.sites) is None:
        return []
    if not np.ptp(sites := sites[sample.rows]):
        raise InputError("Everyone is from one site, so none can be held out. Leave out --sites.")
    return folds_of(Sampling.of(len(sites), clusters=sites), sample.outcome, seed, _MOST_SITE_FOLDS)


def _joined(folds: Sequence[Rows], parts: Sequence[HeldOut]) -> HeldOut:
    """The folds' results as one, in the order of the people."""
    order = np.argsort(np.concatenate([np.flatnonzero(rows) for rows in folds]))

    def whole(own: Sequence[dict[str, NDArray[Any]]], otherwise: Sequence[Column]) -> dict[str, NDArray[Any]]:
        names = dict.fromkeys(name for part in own for name in part)
        return {name: np.concatenate(list(map(dict.get, own, repeat(name), otherwise)))[order] for name in names}

    # Where a run had no rival, the model itself stands in.
    risk, details, rivals, tested = zip(*parts, strict=True)
    as_tested = [part.tested[OWN] for part in parts]
    return HeldOut(np.concatenate(risk)[order], whole(details, risk), whole(rivals, risk), whole(tested, as_tested))


def _figures(people: People, risk: Column) -> dict[str, Any]:
    if not has_enough(people.outcome):
        return {}
    found = {"People": len(people), "Cases": int(people.outcome.sum()), "C": c_of(risk, people.outcome)}
    if people.years is not None:
        found["Harrell's C"] = harrell_c(risk, people.outcome, people.years)
    outcome, weights = people.at_horizon(risk)
    if has_enough(outcome[weights > 0]):
        found["Observed/expected"] = _share_of_cases(people, risk) / float(risk.mean())
    return found


def _by_part(title: str, text: str, people: People, risk: Column, parts: dict[str, Rows]) -> Section:
    if people.years is not None:
        text += " C takes everyone's outcome as it was last known; Harrell's C allows for how long each was followed."
    if people.horizon:
        text += " Observed is Kaplan and Meier's, where enough people were followed to the horizon."
    everyone = {"everyone": np.ones(len(people), bool)}
    rows = [{"": name} | _figures(people.within(own), risk[own]) for name, own in (everyone | parts).items()]
    return Section(title, text, rows, {"Observed/expected": ".2f"})


def _by_site(sample: Sample, people: People, folds: Sequence[Rows], parts: Sequence[HeldOut]) -> Iterator[Section]:
    if (sites := sample.dataset.sites) is not None:
        places, sizes = np.unique(sites := sites[sample.rows].astype(int), return_counts=True)
        # A name is shown only with figures, as a column of record numbers could be taken for one of sites.
        large = [
            place for place in places[np.argsort(-sizes)][:_MOST_SHOWN] if has_enough(people.outcome[sites == place])
        ]
        largest_first = {f"site {sample.dataset.site_names[place]}": sites == place for place in large}
        largest_first |= {"the other sites": ~np.isin(sites, large)} if len(large) < len(places) else {}
        text = "Each site was scored by a run of the whole method that saw none of its people."
        yield _by_part("By held-out site", text, people, _joined(folds, parts).risk, largest_first)
