"""Running a whole recipe, selection and tuning included, without the people on whom it is then judged."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glycue.errors import InputError
from glycue.models.protocol import Column, details_of
from glycue.tables.problems import Rows
from glycue.workbench.data.dataset import Sample, has_enough
from glycue.workbench.fitting.plan import youden
from glycue.workbench.recipes.recipe import OWN, HeldOut, Learned, Learner, NothingLearnedError, Options, People
from glycue.workbench.sections import Section
from glycue.workbench.stats.discrimination import c_of
from glycue.workbench.stats.follow_up import harrell_c
from glycue.workbench.stats.repeats import in_parallel
from glycue.workbench.stats.sampling import Sampling

FOLDS = 5
_MOST_SITE_FOLDS, _MOST_SHOWN = 15, 100


@dataclass(frozen=True)
class _Job:
    learn: Learner
    options: Options
    people: People
    threshold: float | None

    def __call__(self, task: tuple[Rows | None, np.random.Generator]) -> Any:
        held_out, rng = task
        # A small fold may be separable. Its poor result is the finding, not a fault.
        with warnings.catch_warnings(action="ignore"):
            if held_out is None:
                return self.learn(self.people, self.options, rng)
            if not has_enough(self.people.outcome[~held_out]):
                raise InputError("The cases are too few, or too much in one site or cluster, to check the fit.")
            return self._judge(self.people.within(~held_out), self.people.within(held_out), rng)

    def _judge(self, fitted: People, others: People, rng: np.random.Generator) -> HeldOut:
        try:
            learned = self.learn(fitted, self.options, rng)
        except NothingLearnedError:
            # That too is a result: everyone has the same risk, and nobody can be spared the test.
            risk = np.full(len(others), _share_of_cases(fitted, np.zeros(len(fitted))))
            return HeldOut(risk, {}, {}, {OWN: np.ones(len(others))})
        risks = {name: risk(others.columns) for name, risk in {OWN: learned.parameters.risk, **learned.rivals}.items()}
        cut_offs = thresholds(learned, fitted, self.threshold)
        tested = {name: (risk >= cut_offs[name]).astype(float) for name, risk in risks.items()}
        return HeldOut(risks.pop(OWN), details_of(learned.parameters, others.columns), risks, tested)


def thresholds(learned: Learned, people: People, chosen: float | None) -> dict[str, float]:
    """The user's, or the method's own, or else Youden's on the people that it was fitted on."""

    def best(risk: Column) -> float:
        return youden(risk, *people.at_horizon(risk))

    own = chosen or (learned.threshold[0] if learned.threshold else best(learned.parameters.risk(people.columns)))
    return {OWN: own} | {name: best(risk(people.columns)) for name, risk in learned.rivals.items()}


def _share_of_cases(people: People, risk: Column) -> float:
    outcome, weights = people.at_horizon(risk)
    return float(np.average(outcome, weights=weights))


def learn_and_hold_out(
    learn: Learner, options: Options, people: People, splits: Sequence[Rows], seed: int, threshold: float | None = None
) -> tuple[Learned, list[HeldOut]]:
    """The fit to everyone, and the results for the rows that each split holds out."""
    tasks = list(zip((None, *splits), np.random.default_rng(seed).spawn(1 + len(splits)), strict=True))
    learned, *held_out = in_parallel(_Job(learn, options, people, threshold), tasks, label="Fits", on="loky")
    return learned, held_out


def folds_of(sampling: Sampling, outcome: Column, seed: int, count: int = FOLDS) -> list[Rows]:
    fold = sampling.folds(outcome, count, np.random.default_rng(seed))
    return [fold == each for each in np.unique(fold)]


def site_folds(sample: Sample, seed: int) -> list[Rows]:
    """Each site alone; or, if they are many, in groups."""
    if (sites := sample.dataset.sites) is None:
        return []
    if not np.ptp(sites := sites[sample.rows]):
        raise InputError("Everyone is from one site, so none can be held out. Leave out --sites.")
    return folds_of(Sampling.of(len(sites), clusters=sites), sample.outcome, seed, _MOST_SITE_FOLDS)


def joined(folds: Sequence[Rows], parts: Sequence[HeldOut]) -> HeldOut:
    """Back in the order of the people."""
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


def by_part(title: str, text: str, people: People, risk: Column, parts: dict[str, Rows]) -> Section:
    if people.years is not None:
        text += " C takes everyone's outcome as it was last known; Harrell's C allows for how long each was followed."
    if people.horizon:
        text += " Observed is Kaplan and Meier's, where enough people were followed to the horizon."
    everyone = {"everyone": np.ones(len(people), bool)}
    rows = [{"": name} | _figures(people.within(own), risk[own]) for name, own in (everyone | parts).items()]
    return Section(title, text, rows, {"Observed/expected": ".2f"})


def by_site(sample: Sample, people: People, folds: Sequence[Rows], parts: Sequence[HeldOut]) -> Iterator[Section]:
    if (sites := sample.dataset.sites) is not None:
        places, sizes = np.unique(sites := sites[sample.rows].astype(int), return_counts=True)
        # A name is shown only with figures, as a column of record numbers could be taken for one of sites.
        large = [
            place for place in places[np.argsort(-sizes)][:_MOST_SHOWN] if has_enough(people.outcome[sites == place])
        ]
        largest_first = {f"site {sample.dataset.site_names[place]}": sites == place for place in large}
        largest_first |= {"the other sites": ~np.isin(sites, large)} if len(large) < len(places) else {}
        text = "Each site was scored by a run of the whole method that saw none of its people."
        yield by_part("By held-out site", text, people, joined(folds, parts).risk, largest_first)
