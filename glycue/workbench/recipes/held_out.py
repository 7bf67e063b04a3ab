"""Running a whole recipe, selection and tuning included, without the people on whom it is then judged."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glycue.errors import InputError
from glycue.models.protocol import Column, details_of
from glycue.tables.problems import Rows
from glycue.workbench.data.dataset import Sample, has_enough
from glycue.workbench.recipes.recipe import HeldOut, Learned, Learner, Options, People
from glycue.workbench.sections import Section
from glycue.workbench.stats.discrimination import c_of
from glycue.workbench.stats.follow_up import harrell_c
from glycue.workbench.stats.repeats import in_parallel
from glycue.workbench.stats.sampling import Sampling

FOLDS = 5
_MOST_SITE_FOLDS = 15


@dataclass(frozen=True)
class _Job:
    learn: Learner
    options: Options
    people: People

    def __call__(self, task: tuple[Rows | None, np.random.Generator]) -> Any:
        held_out, rng = task
        # A small fold may be separable. Its poor result is the finding, not a fault.
        with warnings.catch_warnings(action="ignore"):
            if held_out is None:
                return self.learn(self.people, self.options, rng)
            if not has_enough(self.people.outcome[~held_out]):
                raise InputError("The cases are too few, or too much in one site or cluster, to check the fit.")
            learned = self.learn(self.people.within(~held_out), self.options, rng)
            columns, model = self.people.within(held_out).columns, learned.parameters
            rivals = {name: risk(columns) for name, risk in learned.rivals.items()}
            return HeldOut(model.risk(columns), details_of(model, columns), rivals)


def learn_and_hold_out(
    learn: Learner, options: Options, people: People, splits: Sequence[Rows], seed: int
) -> tuple[Learned, list[HeldOut]]:
    """The fit to everyone, and the results for the rows that each split holds out."""
    tasks = list(zip((None, *splits), np.random.default_rng(seed).spawn(1 + len(splits)), strict=True))
    learned, *held_out = in_parallel(_Job(learn, options, people), tasks, label="Fits", on="loky")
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

    def whole(own: Sequence[dict[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
        return {name: np.concatenate([part[name] for part in own])[order] for name in own[0]}

    risk, details, rivals = zip(*parts, strict=True)
    return HeldOut(np.concatenate(risk)[order], whole(details), whole(rivals))


def _figures(people: People, risk: Column) -> dict[str, Any]:
    if not has_enough(people.outcome):
        return {}
    found = {"People": len(people), "Cases": int(people.outcome.sum()), "C": c_of(risk, people.outcome)}
    if people.years is not None:
        found["Harrell's C"] = harrell_c(risk, people.outcome, people.years)
    outcome, weights = people.at_horizon()
    if has_enough(outcome[weights > 0]):
        found["Observed/expected"] = float(np.average(outcome, weights=weights) / risk.mean())
    return found


def by_part(title: str, text: str, people: People, risk: Column, parts: dict[str, Rows]) -> Section:
    if people.years is not None:
        text += " C takes everyone's outcome as it was last known; Harrell's C allows for how long each was followed."
    if people.horizon:
        text += (
            " Observed is Kaplan and Meier's, where enough were followed to the horizon. "
            "Expected is the mean risk of all, not only of those."
        )
    everyone = {"everyone": np.ones(len(people), bool)}
    rows = [{"": name} | _figures(people.within(own), risk[own]) for name, own in (everyone | parts).items()]
    return Section(title, text, rows, {"Observed/expected": ".2f"})


def by_site(sample: Sample, people: People, folds: Sequence[Rows], parts: Sequence[HeldOut]) -> Iterator[Section]:
    if (sites := sample.dataset.sites) is not None:
        own = {f"site {name}": sites[sample.rows] == place for place, name in enumerate(sample.dataset.site_names)}
        largest_first = dict(sorted((item for item in own.items() if item[1].any()), key=lambda item: -item[1].sum()))
        text = "Each site was scored by a run of the whole method that saw none of its people."
        yield by_part("By held-out site", text, people, joined(folds, parts).risk, largest_first)
