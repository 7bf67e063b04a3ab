"""Farran et al. 2013: four classifiers for diabetes or hypertension: alone, in those with the other, or in stages."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta
from scipy.spatial import KDTree
from sklearn.svm import SVC

from glycue.errors import InputError
from glycue.models.complete import MOST_INPUTS, Axis, coordinates
from glycue.models.instances import BANDS, BANDS_FROM, POINT_DECIMALS, Neighbours, SupportVectors
from glycue.models.model import Disease, Routed
from glycue.models.network import Network, Node, Variable
from glycue.models.population import Population
from glycue.models.protocol import Column
from glycue.predictors.catalogue import MEASURES
from glycue.workbench.data.dataset import FEWEST_CASES, has_enough
from glycue.workbench.learners.design import rounded
from glycue.workbench.learners.regression import regress
from glycue.workbench.recipes.parts import LogisticFit, axes_of, cells_of, linear_design, quantile_cuts, typical_of
from glycue.workbench.recipes.recipe import HeldOut, Learned, Learner, Options, People, Recipe, Threshold
from glycue.workbench.reports.sections import Section
from glycue.workbench.stats.sampling import Index

_COUNTS = range(4, 11)
"""The paper tries from 4, and ends with 6 to 10."""
_MOST_FOR_SVM = 10_000
"""About as many as the paper had. Its time grows faster than the square."""
_MOST_FOR_PLATT = 5000

_MOST_ATTRIBUTES, _MDR_BANDS = 4, 4
_PRIOR_PEOPLE = 10

STAGE_ONE, LEAK = "stage-one", "The leak in the paper's two stages"
ALONE, USABLE, LEAKED, COIN = (
    "stage one alone",
    "routed by the diagnosis",
    "routed by stage one's errors, as in the paper",
    "the same, with a coin toss as stage two",
)

BASELINE = "always the larger class"


class Count(Options, frozen=True):
    k: Annotated[int, Meta(ge=1, le=500)] | None = None


class Kernel(Options, frozen=True):
    gamma: Annotated[float, Meta(gt=0, le=100)] = 0.1
    cost: Annotated[float, Meta(gt=0, le=1000)] = 10


class WideKernel(Kernel, frozen=True):
    """The paper's kernel for hypertension in everyone."""

    gamma: Annotated[float, Meta(gt=0, le=100)] = 0.01
    cost: Annotated[float, Meta(gt=0, le=1000)] = 100


def logistic(people: People, options: Options, rng: np.random.Generator) -> Learned:
    fit = LogisticFit(design := linear_design(people), people)
    method = "Logistic regression on complete cases, with linear terms. Contributions are measured from the medians."
    return Learned(
        fit.model,
        method,
        lambda held: [*accuracy(people, held), fit.section()],
        remarks=design.remarks,
        limits=design.limits,
    )


def neighbours(people: People, options: Count, rng: np.random.Generator) -> Learned:
    axes, prevalence = axes_of(people.inputs, hamming=True), rounded(people.outcome.mean())
    points, counts = coordinates(axes, people.columns).round(POINT_DECIMALS), [options.k] if options.k else _COUNTS
    if 2 * counts[-1] > len(people):
        raise InputError(f"{len(people):,} people are too few for {counts[-1]} neighbours.")
    votes = np.empty((len(people), counts[-1]))
    for rows in people.folds(rng):
        _, nearest = KDTree(points[~rows]).query(points[rows], range(1, counts[-1] + 1))
        votes[rows] = people.outcome[~rows][nearest].cumsum(axis=1)
    right = {k: float(np.mean(((votes[:, k - 1] + prevalence) / (k + 1) > 0.5) == people.outcome)) for k in counts}
    k = max(right, key=right.__getitem__)
    # Shuffled, so that the file does not give away the order of the table.
    order = rng.permutation(len(people))
    cases = tuple((people.outcome[order] == 1).tolist())
    model = Neighbours(_typical(axes, people), axes, _listed(points[order]), cases, k, prevalence)
    tried = [{"k": count, "Right": share, "Chosen": count == k} for count, share in right.items()]
    table = Section("The number of neighbours", "By fivefold cross-validation.", tried, {"Right": ".1%"})
    method = (
        f"The share of cases among the {k} nearest patients, with the overall share as one more. The squared "
        "distance is Euclidean on standardised measures, plus the Hamming distance of the other inputs."
    )
    borderline = rounded(np.ceil(BANDS_FROM[0] * k) / (k + 1), 4)
    return Learned(
        model, method, lambda held: [*accuracy(people, held), table], Threshold(borderline, "The borderline band")
    )


def support_vectors(people: People, options: Kernel, rng: np.random.Generator) -> Learned:
    axes, aside = axes_of(people.inputs), people.folds(rng)[0]
    fitted, other = (
        people.within(~aside).at_most(_MOST_FOR_SVM, rng),
        people.within(aside).at_most(_MOST_FOR_PLATT, rng),
    )
    # With classes of unequal weight, a rare outcome's margin is flat and ranks nobody.
    machine = SVC(C=options.cost, gamma=options.gamma, class_weight="balanced")
    machine.fit(coordinates(axes, fitted.columns).round(POINT_DECIMALS), fitted.outcome)
    margins = machine.decision_function(coordinates(axes, other.columns))
    shift, slope = regress(margins[:, None], other.outcome).coefficients
    weights, intercept = (
        tuple(map(rounded, slope * machine.dual_coef_[0])),
        rounded(shift + slope * machine.intercept_[0]),
    )
    model = SupportVectors(
        _typical(axes, people), axes, _listed(machine.support_vectors_), weights, options.gamma, intercept
    )
    method = (
        f"A support vector machine (radial kernel, gamma {options.gamma:g}, cost {options.cost:g}, classes weighted "
        f"equally) on the standardised values of {len(fitted):,} people. Platt's scaling on {len(other):,} others "
        "makes its margin a risk."
    )
    return Learned(model, method, lambda held: accuracy(people, held))


def _typical(axes: tuple[Axis, ...], people: People) -> dict[str, float | str]:
    return typical_of({axis.input: people.columns[axis.input] for axis in axes})


def _listed(points: Column) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, points.tolist()))


class _Combination(NamedTuple):
    """The best combination of attributes of one size."""

    attributes: tuple[int, ...]
    folds_won: int
    accuracy: float
    """Balanced, on the rows left out, of the combination that won each fold."""
    error: float


def mdr(people: People, options: Options, rng: np.random.Generator) -> Learned:
    """Multifactor dimensionality reduction (Ritchie et al. 2001): the attributes whose cells best part the cases."""
    varying = {name: x for name, x in people.inputs.items() if np.ptp(x)}
    variables = [
        Variable(name, quantile_cuts(x, _MDR_BANDS) if name in MEASURES else ()) for name, x in varying.items()
    ]
    if not variables:
        raise InputError("There is no predictor to fit on: none of the candidates varies.")
    states = np.array([variable.states(people.columns) for variable in variables]).astype(np.intp)
    fold, outcome = np.argmax(people.folds(rng), axis=0), people.outcome.astype(np.intp)

    def counts(attributes: Sequence[int]) -> Index:
        """The people by fold, outcome and cell."""
        shape = (fold.max() + 1, 2, *(variables[place].size for place in attributes))
        cells = np.ravel_multi_index((fold, outcome, *states[list(attributes)]), shape)
        return np.bincount(cells, minlength=int(np.prod(np.array(shape)))).reshape(*shape[:2], -1)

    sizes = range(1, min(_MOST_ATTRIBUTES, len(variables)) + 1)
    found = [_best({each: counts(each) for each in combinations(range(len(variables)), size)}) for size in sizes]
    # A further attribute that changes nothing would win half the time by chance.
    top = max(found, key=lambda best: best.accuracy)
    chosen = next(best for best in found if best.accuracy >= top.accuracy - top.error / 2)
    others, cases = counts(chosen.attributes).sum(axis=0)
    prevalence = rounded(people.outcome.mean(), 6)
    risks = (cases + _PRIOR_PEOPLE * prevalence) / (cases + others + _PRIOR_PEOPLE)
    nodes = tuple(_node(variables[place], states[place]) for place in chosen.attributes)
    names = tuple(node.input for node in nodes)
    model = Network(nodes, names, tuple(rounded(risk, 6) for risk in risks), required=names)

    def sections(held_out: HeldOut) -> Iterator[Section]:
        yield from accuracy(people, held_out)
        rows = [
            {"Attributes": ", ".join(variables[place].input for place in best.attributes), "Folds won": best.folds_won}
            | {"Balanced accuracy": best.accuracy, "Chosen": best is chosen}
            for best in found
        ]
        text = "The best of each size. The smallest within half a standard error of the best of all is chosen."
        yield Section("The search", text, rows, {"Balanced accuracy": ".1%"})
        rows = [cell | {"High": float(cell["Risk"]) >= prevalence} for cell in cells_of(model)]
        yield Section("The cells", "A cell is high where its share of cases reaches everyone's.", rows, {"Risk": ".1%"})

    method = (
        "Multifactor dimensionality reduction on complete cases, with measures in quarters: every combination of up to "
        "four inputs was tried by fivefold cross-validation. A cell's risk is its share of cases, drawn a little "
        "towards everyone's."
    )
    threshold = Threshold(prevalence, "The overall share of cases, which parts high cells from low")
    return Learned(model, method, sections, threshold)


def _best(tables: dict[tuple[int, ...], Index]) -> _Combination:
    scores = np.array([_balanced_accuracies(table) for table in tables.values()])
    winners = scores[:, 0].argmax(axis=0)
    tested = scores[winners, 1, np.arange(len(winners))]
    [(commonest, wins)] = Counter(winners.tolist()).most_common(1)
    return _Combination(
        list(tables)[commonest], wins, float(tested.mean()), float(tested.std(ddof=1) / np.sqrt(len(tested)))
    )


def _balanced_accuracies(table: Index) -> list[Index]:
    """Each fold's balanced accuracy: on the other folds, which say what cells are high, and then on its own."""
    trained, tested = (own / own.sum(axis=2, keepdims=True) for own in (table.sum(axis=0) - table, table))
    high = trained[:, 1] >= trained[:, 0]
    return [np.where(high, own[:, 1], own[:, 0]).sum(axis=1) / 2 for own in (trained, tested)]


def _node(variable: Variable, states: Index) -> Node:
    counts = np.bincount(states, minlength=variable.size) + 0.5
    return Node(variable.input, variable.cuts, chances=(tuple(rounded(share) for share in counts / counts.sum()),))


def two_stage(learner: Learner, diagnosis: str, people: People, options: Any, rng: np.random.Generator) -> Learned:
    """The two-stage model in a form that can be used. Its report has the paper's form, which cannot."""
    has_it = people.columns[diagnosis] == 1
    if not has_enough(people.outcome[has_it]):
        raise InputError(f"Stage two needs {FEWEST_CASES} cases and as many others among those with {diagnosis}.")
    first = learner(people, options, rng)
    second = learner(people.within(has_it).only(name for name in people.candidates if name != diagnosis), options, rng)
    used = {diagnosis, *first.parameters.inputs, *second.parameters.inputs}
    typical = typical_of({name: x for name, x in people.inputs.items() if name in used})
    model = Routed(typical, diagnosis, first.parameters, second.parameters)  # type: ignore[arg-type]

    def sections(held_out: HeldOut) -> Iterator[Section]:
        yield from accuracy(people, held_out)
        alone, routed = is_right(held_out.rivals[STAGE_ONE], people), is_right(held_out.risk, people)
        retried = (1 - alone) * has_it
        found = {ALONE: alone, USABLE: routed, LEAKED: alone + retried * routed, COIN: alone + retried / 2}
        rows = [
            {"": name, "Right": float(x.mean()), "Gain": float(x.mean() - alone.mean())} for name, x in found.items()
        ]
        text = (
            f"The paper sends to stage two only those with {diagnosis} whom stage one got wrong. That takes the true "
            "answer, so it can never lose, and it cannot be deployed. What it gains beyond routing by the diagnosis "
            "alone is that leak."
        )
        yield Section(LEAK, text, rows, {"Right": ".1%", "Gain": "+.1%"})

    method = (
        f"Without {diagnosis}, a fit to everyone: {first.method} With it, a fit to those who have it: {second.method}"
    )
    threshold = first.threshold and Threshold(first.threshold.value, "That of stage one")
    remarks = tuple(dict.fromkeys((*first.remarks, *second.remarks)))
    limits = tuple(dict.fromkeys((*first.limits, *second.limits)))
    return Learned(model, method, sections, threshold, {STAGE_ONE: first.parameters.risk}, remarks, limits)


def is_right(risk: Column, people: People) -> Column:
    return np.asarray((risk > 0.5) == people.outcome, float)


def accuracy(people: People, held_out: HeldOut) -> Iterator[Section]:
    found = {
        BASELINE: max(people.outcome.mean(), 1 - people.outcome.mean()),
        "this model": is_right(held_out.risk, people).mean(),
    }
    text = "The share classified rightly on the rows held out, taking a risk above 50% for a yes."
    yield Section("Accuracy", text, [{"": name, "Right": float(x)} for name, x in found.items()], {"Right": ".1%"})
    if (bands := held_out.details.get("band")) is not None:
        sides = {"Cases": people.outcome == 1, "Others": people.outcome == 0}
        rows = [
            {"Band": band} | {side: float((bands[own] == band).mean()) for side, own in sides.items()} for band in BANDS
        ]
        text = "Borderline is from a quarter of the neighbours being cases, and high from half. On the rows held out."
        yield Section("The bands", text, rows, dict.fromkeys(sides, ".1%"))


METHODS: dict[str, tuple[str, Learner, type[Options]]] = {
    "lr": ("logistic", logistic, Options),
    "svm": ("support vector", support_vectors, Kernel),
    "knn": ("nearest-neighbour", neighbours, Count),
    "mdr": ("MDR", mdr, Options),
}
OTHER: dict[Disease, Disease] = {"diabetes": "hypertension", "hypertension": "diabetes"}


def name_of(disease: Disease, method: str, form: str = "") -> str:
    return "-".join(filter(None, ("kuwait", "hypertension" * (disease == "hypertension"), method, form)))


def _recipes(disease: Disease, method: str) -> Iterator[tuple[str, Recipe]]:
    (label, learn, options), other = METHODS[method], OTHER[disease]
    general = Recipe(
        f"Refit of the Kuwait {label} model for {disease}",
        "Farran B, et al. BMJ Open 2013;3(5):e002457. doi:10.1136/bmjopen-2012-002457.",
        learn,
        ("age", "sex", "race", "bmi", "family_history", other),
        cohort=name_of(disease, ""),
        predicts="diabetes now, judged from diagnosed cases" if disease == "diabetes" else "diagnosed hypertension now",
        options=options,
        population=Population(18, with_diabetes=True),
        disease=disease,
        most_candidates=MOST_INPUTS,
    )
    is_wide = (disease, method) == ("hypertension", "svm")
    yield name_of(disease, method), replace(general, options=WideKernel) if is_wide else general
    among = Population(18, among={other: True}, with_diabetes=True)
    yield name_of(disease, method, f"in-{other}"), replace(general, name=f"{general.name} in {other}", population=among)
    staged = partial(two_stage, learn, other)
    name = f"{general.name}, in two stages"
    yield name_of(disease, method, "two-stage"), replace(general, name=name, learn=staged, needs=(other,))


RECIPES = dict(recipe for disease in OTHER for method in METHODS for recipe in _recipes(disease, method))
