"""The drawing and the tables of a Guangzhou report."""

from collections.abc import Collection, Mapping, Sequence
from graphlib import TopologicalSorter

import numpy as np

from glycue.models.network import Network
from glycue.predictors.catalogue import CHOICES
from glycue.tables.problems import listed
from glycue.workbench.recipes.guangzhou.counting import Records
from glycue.workbench.recipes.guangzhou.nodes import OUTCOME
from glycue.workbench.recipes.parts import cells_of
from glycue.workbench.sections import Arc, Drawing, Section


def drawing(network: Network, strengths: Mapping[tuple[int, int], float], records: Records) -> Section:
    names = [*(node.input for node in network.nodes), OUTCOME]

    def is_inverse(parent: int, child: int) -> bool:
        has_order = names[parent] not in CHOICES and names[child] not in CHOICES
        return has_order and bool(np.cov(records.states[[parent, child]])[0, 1] < 0)

    arcs = [Arc(names[a], names[b], strength, is_inverse(a, b)) for (a, b), strength in sorted(strengths.items())]
    order = TopologicalSorter({node.input: node.parents for node in network.nodes}).static_order()
    text = f"The outcome's Markov blanket is {listed(network.parents)}. Once it is known, nothing else counts."
    return Section("The network", text, charts=[Drawing([*order, OUTCOME], arcs)])


def post_test(network: Network) -> Section:
    return Section("Risk by the Markov blanket", "The outcome's own table.", cells_of(network), {"Risk": ".1%"})


def comparators(names: Sequence[str], chosen: Mapping[str, Collection[str]]) -> Section:
    rows = [
        {"Model": label, "Inputs": ", ".join(name for name in names if name in own)} for label, own in chosen.items()
    ]
    text = (
        "Both are on the same bands, with gaps filled from the network. The stepwise one starts empty, and goes by AIC."
    )
    return Section("The logistic comparators", text, rows)
