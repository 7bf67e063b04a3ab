"""The model of each cluster, the usual risks, and the cut-off of the relative risk."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from glycue.models.clusters import AGE_GROUPS, GLUCOSE, Cluster, Clusters, peer_group
from glycue.models.complete import coordinates, squared_distances
from glycue.models.logistic import Logistic
from glycue.models.protocol import Column, expit, logit
from glycue.predictors.catalogue import CHOICES
from glycue.tables.predictors import stated
from glycue.workbench.fitting.design import rounded
from glycue.workbench.recipes.beijing import tables
from glycue.workbench.recipes.beijing.kmeans import choose_centres
from glycue.workbench.recipes.beijing.variables import choose_variables
from glycue.workbench.recipes.parts import LogisticFit, axes_of, linear_design, slope_at, typical_of
from glycue.workbench.recipes.recipe import HeldOut, Learned, Options, People
from glycue.workbench.sections import Section
from glycue.workbench.stats.discrimination import nearest_corner
from glycue.workbench.stats.tally import tally

CRITERIA = ("bmi", "total_cholesterol", "triglycerides")
_FEWEST_PEERS = 5
_SEXES = CHOICES["sex"].levels


class Criteria(Options, frozen=True):
    """Each is met above its value. A bare number is in the predictor's own unit."""

    fasting_glucose: str | float = "5.85 mmol/L"
    bmi: str | float = "26.8"
    total_cholesterol: str | float = "5.18 mmol/L"
    triglycerides: str | float = "1.7 mmol/L"

    def above(self, name: str) -> float:
        return round(stated(name, getattr(self, name), "Cannot grade by")[1], 9)


def learn(people: People, options: Criteria, rng: np.random.Generator) -> Learned:
    criteria, glucose = {name: options.above(name) for name in CRITERIA}, options.above(GLUCOSE)
    chosen, variables = choose_variables(people, rng)
    people = people.only(chosen)
    axes = axes_of(people.inputs)
    centres, counts = choose_centres(points := coordinates(axes, people.columns), people.outcome, rng)
    nearest = squared_distances(points, centres := centres.round(6)).argmin(axis=1)
    members = [people.within(nearest == place) for place in range(len(centres))]
    fits = list(map(fit_cluster, members))
    clusters = tuple(
        Cluster(tuple(centre.tolist()), fit.model, usual_risks(fit.model, own), criteria)
        for centre, fit, own in zip(centres, fits, members, strict=True)
    )
    model = Clusters(typical_of(people.inputs), axes, clusters, 1, glucose)
    relative_risk = model.details(people.columns)["relative_risk"]
    cut_off = nearest_corner(tally(relative_risk, people.outcome, np.ones(len(people)))[0])
    model = replace(model, raised_above=rounded(cut_off, 3))

    def sections(held_out: HeldOut) -> Iterator[Section]:
        jackknifed = np.empty(len(people))
        for place, fit in enumerate(fits):
            jackknifed[nearest == place] = expit(fit.regression.jackknife())
        yield from (variables, counts, tables.clusters(members, fits), tables.means(members))
        yield tables.relative_risks(model, people, jackknifed, held_out)
        yield tables.grades(people, held_out.details["grade"])

    method = (
        f"K-means on complete cases (k = {len(clusters)}), and in each cluster a logistic regression with a term for "
        "cholesterol by sex if it has both sexes. Variables were chosen by entropy trees, in place of C4.5, and by "
        "logistic regression. "
        "The relative risk is against 24 age and sex groups in each cluster, "
        f"and is raised above {model.raised_above:g}."
    )
    remarks = [] if len(clusters) > 1 else ["There is one cluster: no split left each enough cases for a model."]
    remarks += [
        f"{name} is never known, so no grade rests on it." for name, x in people.columns.items() if np.isnan(x).all()
    ]
    return Learned(model, method, sections, remarks=tuple(remarks))


def fit_cluster(members: People) -> LogisticFit:
    design = linear_design(members)
    both = {"total_cholesterol", "sex"} <= design.by_name.keys()
    by_sex = [slope_at("total_cholesterol", "sex", _SEXES.index("female"), members.columns)] * both
    return LogisticFit(design, members, by_sex)


def usual_risks(model: Logistic, members: People) -> dict[str, tuple[float, ...]]:
    """Within one sex the model is linear, so its value at a group's means is the mean of the group's log-odds.

    A group of too few is stood in for by the whole cluster, given that group's age and sex.
    """
    healthy = members.within(members.outcome == 0)
    groups, log_odds = peer_group(healthy.columns), logit(model.risk(healthy.columns))

    def usual(sex: int, group: int) -> Column:
        if (peers := groups == sex * len(AGE_GROUPS) + group).sum() >= _FEWEST_PEERS:
            return np.asarray(log_odds[peers])
        given = {"sex": np.full(len(healthy), float(sex)), "age": np.full(len(healthy), AGE_GROUPS[group] + 2.0)}
        return logit(model.risk({**healthy.columns, **given}))

    means = np.array([[usual(sex, group).mean() for group in range(len(AGE_GROUPS))] for sex in range(len(_SEXES))])
    risks = expit(means).clip(1e-9, 1 - 1e-5)
    return {sex: tuple(rounded(risk, 6) for risk in own) for sex, own in zip(_SEXES, risks, strict=True)}
