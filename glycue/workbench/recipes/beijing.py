"""Luo et al. 2014: clusters, a logistic model in each, a relative risk, and four grades."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy import special
from sklearn.cluster import KMeans
from sklearn.tree import DecisionTreeClassifier

from glycue.models.clusters import AGE_GROUPS, GLUCOSE, GRADES, Cluster, Clusters, peer_group
from glycue.models.complete import MOST_INPUTS, coordinates, squared_distances
from glycue.models.logistic import Logistic
from glycue.models.population import Population
from glycue.models.protocol import Column, expit, logit
from glycue.predictors.catalogue import CHOICES, MEASURES
from glycue.tables.predictors import stated
from glycue.workbench.data.dataset import has_enough
from glycue.workbench.learners.design import rounded
from glycue.workbench.learners.regression import regress, side_by_side
from glycue.workbench.recipes.parts import LogisticFit, axes_of, linear_design, slope_at, typical_of
from glycue.workbench.recipes.recipe import HeldOut, Learned, Options, People, Recipe
from glycue.workbench.reports.sections import Section
from glycue.workbench.stats.calibration import hosmer_lemeshow
from glycue.workbench.stats.discrimination import c_of, nearest_corner
from glycue.workbench.stats.follow_up import incidence
from glycue.workbench.stats.sampling import Sampling
from glycue.workbench.stats.tally import tally

CRITERIA = ("bmi", "total_cholesterol", "triglycerides")
_FEWEST_PEERS = 5
_SEXES = CHOICES["sex"].levels

_FORCED = ("hdl", "total_cholesterol", "age", "sex")
"""HDL as in the paper. The cholesterol-by-sex term and the relative risk need the others."""
_TREE_LEVELS, _MORE_SPLITS_THAN = 8, 5
_SIGNIFICANT = 0.05

_CLUSTER_COUNTS = range(2, 8)
_CLEAR_CCC = 10
_FEWEST_IN_CLUSTER = 20
"""Cases, and others, that a cluster needs for a model of its own."""

INCIDENCE = "Per 1,000 person-years"


class Criteria(Options, frozen=True):
    """The criteria of the grades, each met above its value. A bare number is in the predictor's own unit."""

    fasting_glucose: str | float = "5.85 mmol/L"
    bmi: str | float = "26.8"
    total_cholesterol: str | float = "5.18 mmol/L"
    triglycerides: str | float = "1.7 mmol/L"

    def above(self, name: str) -> float:
        return round(stated(name, getattr(self, name), "Cannot grade by")[1], 9)


def learn(people: People, options: Criteria, rng: np.random.Generator) -> Learned:
    criteria, glucose = {name: options.above(name) for name in CRITERIA}, options.above(GLUCOSE)
    chosen, variables = _choose_variables(people, rng)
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
        yield from (variables, counts, _clusters_table(members, fits), _means_table(members))
        yield _relative_risks_table(model, people, jackknifed, held_out)
        yield _grades_table(people, held_out.details["grade"])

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
    """The risk at the means of each group of sex and age, among those without diabetes.

    Within one sex the model is linear, so that is the mean of the group's log-odds. A group of too few is stood in for
    by the whole cluster, given that group's age and sex.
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


def _choose_variables(people: People, rng: np.random.Generator) -> tuple[list[str], Section]:
    (splits, roots), blocks = _splits(people, rng), linear_design(people).by_name
    full = regress(side_by_side(blocks, blocks), people.outcome)
    p = {name: full.p_beyond(regress(side_by_side(blocks, blocks.keys() - {name}), people.outcome)) for name in blocks}
    # One that parts the cases cleanly is at the root, and needs no more splits.
    both = {name for name in p if (splits[name] > _MORE_SPLITS_THAN or name in roots) and p[name] < _SIGNIFICANT}
    chosen = [name for name in people.candidates if name in both or name in _FORCED]
    rows = [
        {"Candidate": name, "Splits": splits[name], "p": p.get(name)}
        | {"Chosen": "by both" if name in both else "forced" if name in chosen else "no"}
        for name in people.candidates
    ]
    text = (
        f"A variable needs more than {_MORE_SPLITS_THAN} splits in the first {_TREE_LEVELS} levels of five unpruned "
        "trees (everyone, men, women, under 50, and 50 or over) or a root, and p < 0.05 in a logistic regression on "
        "all candidates. The trees are scikit-learn's, by entropy, in place of C4.5."
    )
    return chosen, Section("The variables", text, rows, {"p": "p"})


def _splits(people: People, rng: np.random.Generator) -> tuple[Counter[str], set[str]]:
    axes, age, sex = axes_of(people.inputs), people.columns["age"], people.columns["sex"]
    matrix, counts, roots = coordinates(axes, people.columns), Counter[str](), set[str]()
    for rows in filter(np.any, (age >= 0, sex == 0, sex == 1, age < 50, age >= 50)):
        # C4.5's least leaf is 2.
        tree = DecisionTreeClassifier(
            criterion="entropy", max_depth=_TREE_LEVELS, min_samples_leaf=2, random_state=int(rng.integers(2**31))
        )
        used = [axes[at].input for at in tree.fit(matrix[rows], people.outcome[rows]).tree_.feature if at >= 0]
        counts.update(used)
        roots.update(used[:1])
    return counts, roots


def cubic_clustering_criterion(points: Column, clusters: int, r_squared: float) -> float:
    """How far R2 is above that of a uniform box (Sarle 1983). As in SAS's FASTCLUS, the box follows the axes."""
    people, sides = len(points), np.sort(points.std(axis=0))[::-1]
    for dimensions in range(min(len(sides), clusters - 1), 0, -1):
        cubes = sides / (sides[:dimensions].prod() / clusters) ** (1 / dimensions)
        if cubes[dimensions - 1] >= 1:
            break
    within = np.where(np.arange(len(sides)) < dimensions, 1, cubes**2) / (people + cubes)
    expected = 1 - within.sum() / (cubes**2).sum() * (people - clusters) ** 2 / people * (1 + 4 / people)
    gain = np.log((1 - expected) / max(1 - r_squared, 1e-12))
    return float(gain * np.sqrt(people * dimensions / 2) / (0.001 + expected) ** 1.2)


def choose_centres(points: Column, outcome: Column, rng: np.random.Generator) -> tuple[Column, Section]:
    """The K-means centres, largest cluster first. Where no k gives clusters that can all be modelled, there is one."""
    total = points.var(axis=0).sum() * len(points)
    fits = {
        k: KMeans(k, n_init=5, random_state=int(rng.integers(2**31))).fit(points)
        for k in (1, *_CLUSTER_COUNTS, _CLUSTER_COUNTS.stop)
    }
    r_squared = {k: 1 - float(fit.inertia_) / total for k, fit in fits.items()}
    gain = {k: max(r_squared[k] - r_squared[k - 1], 1e-9) for k in fits if k > 1}
    ccc = {k: cubic_clustering_criterion(points, k, r_squared[k]) for k in _CLUSTER_COUNTS}
    usable = [
        k
        for k in _CLUSTER_COUNTS
        if min(np.bincount(fits[k].labels_, side, k).min() for side in (outcome, 1 - outcome)) >= _FEWEST_IN_CLUSTER
    ]
    clear = [k for k in usable if ccc[k] >= _CLEAR_CCC]
    chosen = max(clear, key=lambda k: gain[k] / gain[k + 1]) if clear else max(usable, key=ccc.__getitem__, default=1)
    rows = [
        {"k": k, "R²": float(r_squared[k]), "Gain": float(gain[k]), "CCC": ccc[k], "Enough cases": k in usable}
        | {"Chosen": k == chosen}
        for k in _CLUSTER_COUNTS
    ]
    text = (
        f"Among those with a cubic clustering criterion (CCC) of {_CLEAR_CCC} or more, k is the one whose gain in R² "
        "is the largest multiple of the next gain. Failing that, it has the highest CCC. "
        f"Each cluster needs {_FEWEST_IN_CLUSTER} cases."
    )
    order = np.argsort(-np.bincount(fits[chosen].labels_), kind="stable")
    return fits[chosen].cluster_centers_[order], Section("The number of clusters", text, rows, {"CCC": ".1f"})


def _clusters_table(members: Sequence[People], fits: Sequence[LogisticFit]) -> Section:
    rows = []
    for number, (own, fit) in enumerate(zip(members, fits, strict=True), 1):
        test = hosmer_lemeshow(expit(fit.regression.log_odds), own.outcome, Sampling.of(len(own)))
        # The model was fitted on these people, which costs two degrees of freedom.
        p = float(special.chdtrc(len(test.groups) - 2, test.statistic))
        rows.append({"Cluster": number, "People": len(own), "Cases": int(own.outcome.sum()), "p": p})
    return Section("The clusters", "With the Hosmer-Lemeshow test of each one's model.", rows, {"p": "p"})


def _means_table(members: Sequence[People]) -> Section:
    by_heading = {f"Cluster {number}": own for number, own in enumerate(members, 1)}
    rows: list[dict[str, Any]] = []
    for name in members[0].candidates:
        remark = (
            MEASURES[name].unit if name in MEASURES else f"% {CHOICES[name].levels[1] if name in CHOICES else 'yes'}"
        )
        values = {heading: own.columns[name] for heading, own in by_heading.items()}
        shown = {heading: float(np.mean(x if name in MEASURES else 100 * (x == 1))) for heading, x in values.items()}
        rows.append({"": f"{name} ({remark})"} | shown)
    return Section("Who is in them", "The mean of each variable.", rows, dict.fromkeys(by_heading, ".1f"))


def _relative_risks_table(model: Clusters, people: People, jackknifed: Column, held_out: HeldOut) -> Section:
    usual, cases = model.usual_risk(people.columns), people.outcome == 1
    own = model.risk(people.columns)
    grades = model.grades(people.columns, own / usual)

    def row(label: str, risk: Column, ratio: Column, graded: NDArray[np.object_]) -> dict[str, Any]:
        raised = ratio > model.raised_above
        return {
            "": label,
            "C of the risk": c_of(risk, people.outcome),
            "C of the relative risk": c_of(ratio, people.outcome),
            "Sensitivity": float(raised[cases].mean()),
            "Specificity": float(1 - raised[~cases].mean()),
            "Same grade": float(np.mean(graded == grades)),
        }

    rows = [
        row("on its own rows", own, own / usual, grades),
        row("jackknife", jackknifed, jackknifed / usual, model.grades(people.columns, jackknifed / usual)),
        row("fivefold", held_out.risk, held_out.details["relative_risk"], held_out.details["grade"]),
    ]
    text = (
        f"It is raised above {model.raised_above:g}, the point of the ROC curve nearest to (0, 1). The jackknife "
        "leaves each person out of their cluster's regression; the clusters, usual risks and cut-off stay. The folds "
        "repeat every step, but their sensitivity and specificity are at this cut-off."
    )
    return Section("The relative risk", text, rows, dict.fromkeys(("Sensitivity", "Specificity", "Same grade"), ".1%"))


def _grades_table(people: People, graded: NDArray[np.object_]) -> Section:
    rows = []
    for grade in (*GRADES, None):
        own = people.within(graded == grade)
        if not (grade or len(own)):
            continue
        row: dict[str, Any] = {"Grade": grade or "none, unless by glucose"}
        if has_enough(own.outcome):
            row |= {"People": len(own), "Cases": int(own.outcome.sum()), "With the outcome": float(own.outcome.mean())}
            row["Share of the non-cases"] = float((1 - own.outcome).sum() / (1 - people.outcome).sum())
            if own.years is not None:
                rate = incidence(own.outcome, own.years)
                row |= {INCIDENCE: rate.value, "95% from": rate.low, "to": rate.high}
        rows.append(row)
    forms = dict.fromkeys(("With the outcome", "Share of the non-cases"), ".1%")
    text = "Each person was graded by a run of the method that did not see them."
    return Section("The grades", text, rows, forms | dict.fromkeys((INCIDENCE, "95% from", "to"), ".1f"))


RECIPES = {
    "beijing-clusters": Recipe(
        "Refit of the Beijing cluster model",
        "Luo S, et al. PLoS One 2014;9(8):e104046. doi:10.1371/journal.pone.0104046.",
        learn,
        ("age", "sex", "bmi", "waist", "sbp", "dbp", "total_cholesterol", "hdl", "triglycerides", "family_history"),
        cohort="beijing",
        predicts="diabetes now, counting diagnosed cases",
        options=Criteria,
        population=Population(18, with_diabetes=True),
        needs=("age", "sex"),
        also_reads=(GLUCOSE, *CRITERIA),
        most_candidates=MOST_INPUTS,
        limits=(
            "The paper gives the three grading criteria for its first cluster only. Here they serve for all.",
            "A raised relative risk with no criterion met is graded low; the paper does not say.",
            "The relative risk is against one's own cluster, so it and the grade can drop when a worse value moves a "
            "patient into a sicker cluster.",
        ),
    )
}
