"""Wang et al. 2022: a Bayesian network for new diabetes, learned from records with gaps."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import product
from typing import Annotated

import numpy as np
from msgspec import Meta

from glycue.errors import InputError
from glycue.models.network import MOST_NODES, Cuts, Network, Node, Variable
from glycue.models.population import Population
from glycue.models.protocol import Column, Columns, expit
from glycue.predictors.catalogue import CHOICES, MEASURES
from glycue.tables.headings import recognise
from glycue.tables.problems import listed
from glycue.workbench.learners.design import rounded
from glycue.workbench.learners.networks import (
    MOST_PARENTS,
    Arcs,
    Constraints,
    Records,
    averaged,
    chances,
    families,
    is_allowed,
)
from glycue.workbench.learners.regression import Regression, by_aic, regress, side_by_side
from glycue.workbench.recipes.parts import cells_of, quantile_cuts
from glycue.workbench.recipes.recipe import HeldOut, Learned, NothingLearnedError, Options, People, Recipe
from glycue.workbench.reports.sections import Arc, Drawing, Section
from glycue.workbench.stats.sampling import Index

_MOST_SEARCHED = 100_000
_SWEEPS = 20
_PRIOR_PEOPLE = 20

OUTCOME = "outcome"
# The paper's, but for younger ages, pressures, and glucose, which it cuts at 5.6 alone.
_CUTS = {
    "age": (35, 45, 55, 65),
    "bmi": (25, 30),
    "whr": (0.9,),
    "sbp": (120, 140),
    "dbp": (80, 90),
    "waist": (85,),
}
_CUTS_IN_MMOL = {
    "fasting_glucose": (4.8, 5.2, 5.6, 5.85, 6.1, 6.35, 6.6),
    "triglycerides": (1.7,),
    "hdl": (1.0,),
    "ldl": (3.4,),
}
_WAIST: dict[str, Cuts] = {"male": (90.0,), "female": (80.0,)}
_WHITE = (
    ("family_history", "fasting_glucose"),
    ("alcohol_drinks", "hdl"),
    ("waist", "hypertension"),
    ("smoking", "bmi"),
)
_ROOTS = ("age", "sex", "race")


class Lists(Options, frozen=True):
    forbid: str = ""
    require: str = ""
    """Arcs, as in bmi:hdl,sbp:outcome."""
    bootstraps: Annotated[int, Meta(ge=1, le=2000)] = 200
    share: Annotated[float, Meta(ge=0, lt=1)] = 0.6


def learn(people: People, options: Lists, rng: np.random.Generator) -> Learned:
    if not (variables := list(variables_of(people))):
        raise InputError("There is no predictor to fit on: none of the candidates varies.")
    names, outcome = [variable.input for variable in variables], len(variables)
    constraints = constraints_of(names, options.forbid, options.require)
    searched = _records(variables, people.at_most(_MOST_SEARCHED, rng))
    strengths = averaged(searched, constraints, options.bootstraps, options.share, rng)
    *own_families, (*blanket, _) = families(arcs := frozenset(strengths), outcome + 1)
    if not blanket:
        raise NothingLearnedError("No arc leads to the outcome")

    records = _records(variables, people)
    records.fill(records.margins(), rng)
    parents = [names[place] for place in blanket]
    rough = regress(side_by_side(_indicators(variables, records.states[:-1]), parents), people.outcome)
    cases, weights = people.at_horizon(rough.log_odds)
    # Weights count as no more people than they rest on.
    weights = weights * weights.sum() / (weights @ weights)
    counted = [(family, None) for family in own_families] + [(blanket, weights * cases), (blanket, weights)]
    *counts, cases_in, people_in = _expected_counts(records, arcs, counted, rng)
    blocks = _indicators(variables, records.states[:-1, weights > 0])
    judged = cases[weights > 0], weights[weights > 0]
    stepwise = by_aic(blocks, judged[0], (), judged[1])[-1][0]
    chosen = {"stepwise-logistic": stepwise, "parents-logistic": frozenset(parents)}
    fits = {label: regress(side_by_side(blocks, own), *judged) for label, own in chosen.items()}

    # A prior of one risk for all cells would understate the rare ones, where several high bands meet.
    prior = _in_each_cell(fits["parents-logistic"], [variables[place] for place in blanket])
    risks = (cases_in.ravel() + _PRIOR_PEOPLE * prior) / (people_in.ravel() + _PRIOR_PEOPLE)
    nodes = tuple(
        Node(each.input, each.cuts, parents=tuple(names[place] for place in family[:-1]), chances=_rows(chances(own)))
        for each, family, own in zip(variables, own_families, counts, strict=True)
    )
    try:
        network = Network(nodes, tuple(parents), _rows(risks)[0])
    except ValueError as error:
        raise InputError(f"The fit cannot be used: {error}. Give fewer predictors.") from None

    def rival(label: str) -> Callable[[Columns], Column]:
        def risk(columns: Columns) -> Column:
            filled = _indicators(variables, _filled(network, columns, rng))
            return expit(fits[label].log_odds_of(side_by_side(filled, chosen[label])))

        return risk

    def sections(_: HeldOut) -> Iterator[Section]:
        yield _drawing(network, strengths, records)
        yield _post_test(network)
        yield _comparators(names, chosen)

    method = (
        f"A Bayesian network on banded values. Its arcs are those that structural EM found in over "
        f"{options.share:.0%} of {options.bootstraps:,} bootstrap samples, and its tables are posterior means. Unknown "
        "inputs are summed out exactly. Contributions are measured from a patient of whom nothing is known."
    )
    return Learned(
        network, method, sections, rivals={label: rival(label) for label in fits}, defers_without=network.parents
    )


def _records(variables: Sequence[Variable], people: People) -> Records:
    states = np.array([*(variable.states(people.columns) for variable in variables), people.outcome])
    return Records.of(states, [*(variable.size for variable in variables), 2])


def _expected_counts(
    records: Records, arcs: Arcs, counted: Sequence[tuple[list[int], Column | None]], rng: np.random.Generator
) -> list[Column]:
    """The counts of these families by stochastic EM: the mean over the second half of the sweeps."""
    draws = []
    for _ in range(2 * _SWEEPS):
        records.fill(records.tables(arcs), rng)
        draws.append([records.counts(family, weights) for family, weights in counted])
    return [np.mean(own, axis=0) for own in zip(*draws[_SWEEPS:], strict=True)]


def _filled(network: Network, columns: Columns, rng: np.random.Generator) -> Index:
    """The states, with gaps drawn from the network and with no knowledge of the outcome."""
    records = Records.of(network.states(columns), [node.size for node in network.nodes])
    for _ in range(_SWEEPS):
        records.fill(network.tables[:-1], rng)
    return records.states


def _indicators(variables: Sequence[Variable], states: Index) -> dict[str, Column]:
    return {each.input: np.eye(each.size)[own, 1:] for each, own in zip(variables, states, strict=True)}


def _in_each_cell(fit: Regression, parents: Sequence[Variable]) -> Column:
    cells = np.array(list(product(*(range(parent.size) for parent in parents)))).T
    return expit(fit.log_odds_of(np.hstack(list(_indicators(parents, cells).values()))))


def _rows(table: Column) -> tuple[tuple[float, ...], ...]:
    inside = table.reshape(-1, table.shape[-1]).clip(1e-6, 1 - 1e-6)
    return tuple(tuple(rounded(chance, 6) for chance in row) for row in inside)


def variables_of(people: People) -> Iterator[Variable]:
    """The candidates that vary, in bands."""
    for name, x in people.inputs.items():
        known = x[~np.isnan(x)]
        if not len(known) or not np.ptp(known):
            continue
        if name == "waist" and not np.isnan(people.columns["sex"]).all():
            yield Variable(name, _WAIST)
        else:
            yield Variable(name, _cuts(name, known) if name in MEASURES else ())


def _cuts(name: str, known: Column) -> tuple[float, ...]:
    usual = _CUTS.get(name) or [round(MEASURES[name].convert(cut, "mmol/L"), 9) for cut in _CUTS_IN_MMOL.get(name, ())]
    return tuple(float(cut) for cut in usual if known.min() < cut <= known.max()) or quantile_cuts(known, 3)


def constraints_of(names: list[str], forbid: str, require: str) -> Constraints:
    """The arcs that are forbidden and required. A user's lists outrank the paper's.

    Nothing points to age, sex or race, and the outcome points to nothing.
    """
    nodes = [*names, OUTCOME]
    forbidden, required = _arcs(forbid, nodes), _arcs(require, nodes)
    black = forbidden | {(a, b) for a, b in product(nodes, nodes) if a != b and (b in _ROOTS or a == OUTCOME)}
    usual = {arc for arc in _WHITE if set(arc) <= set(nodes) and arc not in forbidden and arc[::-1] not in required}
    places = (frozenset((nodes.index(a), nodes.index(b)) for a, b in arcs) for arcs in (black, required | usual))
    found = Constraints(*places)
    if required & black or not is_allowed(found.white, len(nodes)):
        raise InputError(
            f"The required arcs cannot be forbidden ones, form a cycle, or give a node over {MOST_PARENTS} parents. "
            f"None may point to {listed(_ROOTS, 'or')}, or from the outcome."
        )
    return found


def _arcs(text: str, nodes: list[str]) -> set[tuple[str, str]]:
    arcs = set()
    for item in filter(str.strip, text.split(",")):
        ends = [heading.name if (heading := recognise(end)) else end.strip() for end in item.split(":")]
        if len(ends) != 2 or not set(ends) <= set(nodes):
            raise InputError(f'"{item}" is not an arc. Write PARENT:CHILD, from among {listed(nodes)}.')
        arcs.add((ends[0], ends[1]))
    return arcs


def _drawing(network: Network, strengths: Mapping[tuple[int, int], float], records: Records) -> Section:
    names = [*(node.input for node in network.nodes), OUTCOME]

    def is_inverse(parent: int, child: int) -> bool:
        has_order = names[parent] not in CHOICES and names[child] not in CHOICES
        return has_order and bool(np.cov(records.states[[parent, child]])[0, 1] < 0)

    arcs = [Arc(names[a], names[b], strength, is_inverse(a, b)) for (a, b), strength in sorted(strengths.items())]
    order = TopologicalSorter({node.input: node.parents for node in network.nodes}).static_order()
    text = f"The outcome's Markov blanket is {listed(network.parents)}. Once it is known, nothing else counts."
    return Section("The network", text, charts=[Drawing([*order, OUTCOME], arcs)])


def _post_test(network: Network) -> Section:
    return Section("Risk by the Markov blanket", "The outcome's own table.", cells_of(network), {"Risk": ".1%"})


def _comparators(names: Sequence[str], chosen: Mapping[str, Collection[str]]) -> Section:
    rows = [
        {"Model": label, "Inputs": ", ".join(name for name in names if name in own)} for label, own in chosen.items()
    ]
    text = (
        "Both are on the same bands, with gaps filled from the network. The stepwise one starts empty, and goes by AIC."
    )
    return Section("The logistic comparators", text, rows)


RECIPES = {
    "guangzhou-bn": Recipe(
        "Refit of the Guangzhou Bayesian network",
        "Wang Y, et al. Front Endocrinol 2022;13:916851. doi:10.3389/fendo.2022.916851.",
        learn,
        (
            *("age", "sex", "family_history", "smoking", "alcohol_drinks", "inactive", "bmi", "waist", "whr"),
            *("hypertension", "sbp", "dbp", "cardiovascular_disease", "triglycerides", "hdl", "ldl", "fasting_glucose"),
        ),
        cohort=None,
        predicts="diabetes during follow-up",
        options=Lists,
        population=Population(18, below={"fasting_glucose": 126}),
        most_candidates=MOST_NODES,
        also_reads=("sex",),
        takes_gaps=True,
        takes_horizon=True,
        limits=(
            "An arc shows dependence in these data, and not cause.",
            "A gap is taken to say nothing of the value, beyond what the known values say.",
        ),
    )
}
