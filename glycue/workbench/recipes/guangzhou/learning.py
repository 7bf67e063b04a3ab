"""A network's tables, and the paper's two logistic models beside it."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Annotated

import numpy as np
from msgspec import Meta

from glycue.errors import InputError
from glycue.models.network import Network, Node, Variable
from glycue.models.protocol import Column, Columns, expit
from glycue.workbench.fitting.design import rounded
from glycue.workbench.fitting.regression import Regression, by_aic, regress, side_by_side
from glycue.workbench.recipes.guangzhou import tables
from glycue.workbench.recipes.guangzhou.counting import Arcs, Records, chances, families
from glycue.workbench.recipes.guangzhou.nodes import constraints_of, variables_of
from glycue.workbench.recipes.guangzhou.structure import averaged
from glycue.workbench.recipes.recipe import HeldOut, Learned, NothingLearnedError, Options, People
from glycue.workbench.sections import Section
from glycue.workbench.stats.sampling import Index

_MOST_SEARCHED = 100_000
_SWEEPS = 20
_PRIOR_PEOPLE = 20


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
    network = Network(nodes, tuple(parents), _rows(risks)[0])

    def rival(label: str) -> Callable[[Columns], Column]:
        def risk(columns: Columns) -> Column:
            filled = _indicators(variables, _filled(network, columns, rng))
            return expit(fits[label].log_odds_of(side_by_side(filled, chosen[label])))

        return risk

    def sections(_: HeldOut) -> Iterator[Section]:
        yield tables.drawing(network, strengths, records)
        yield tables.post_test(network)
        yield tables.comparators(names, chosen)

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
    """By stochastic EM: the mean over the second half of the sweeps."""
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
