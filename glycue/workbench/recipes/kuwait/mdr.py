"""Multifactor dimensionality reduction (Ritchie et al. 2001): the few attributes whose cells best part the cases."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from glycue.errors import InputError
from glycue.models.network import Network, Node, Variable
from glycue.predictors.catalogue import MEASURES
from glycue.workbench.fitting.design import rounded
from glycue.workbench.recipes.kuwait.tables import accuracy
from glycue.workbench.recipes.parts import cells_of, quantile_cuts
from glycue.workbench.recipes.recipe import HeldOut, Learned, Options, People
from glycue.workbench.sections import Section
from glycue.workbench.stats.sampling import Index

_MOST_ATTRIBUTES, _BANDS = 4, 4
_PRIOR_PEOPLE = 10


class Best(NamedTuple):
    """Of one size."""

    attributes: tuple[int, ...]
    folds_won: int
    accuracy: float
    """Balanced, on the rows left out, of the combination that won each fold."""
    error: float


def learn(people: People, options: Options, rng: np.random.Generator) -> Learned:
    varying = {name: x for name, x in people.inputs.items() if np.ptp(x)}
    variables = [Variable(name, quantile_cuts(x, _BANDS) if name in MEASURES else ()) for name, x in varying.items()]
    if not variables:
        raise InputError("There is no predictor to fit on: none of the candidates varies.")
    states = np.array([variable.states(people.columns) for variable in variables]).astype(np.intp)
    fold, outcome = np.argmax(people.folds(rng), axis=0), people.outcome.astype(np.intp)

    def counts(attributes: Sequence[int]) -> Index:
        """By fold, outcome and cell."""
        shape = (fold.max() + 1, 2, *(variables[place].size for place in attributes))
        cells = np.ravel_multi_index((fold, outcome, *states[list(attributes)]), shape)
        return np.bincount(cells, minlength=np.prod(shape)).reshape(*shape[:2], -1)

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
    return Learned(model, method, sections, (prevalence, "The overall share of cases, which parts high cells from low"))


def _best(tables: dict[tuple[int, ...], Index]) -> Best:
    scores = np.array([_balanced_accuracies(table) for table in tables.values()])
    winners = scores[:, 0].argmax(axis=0)
    tested = scores[winners, 1, np.arange(len(winners))]
    [(commonest, wins)] = Counter(winners.tolist()).most_common(1)
    return Best(list(tables)[commonest], wins, float(tested.mean()), float(tested.std(ddof=1) / np.sqrt(len(tested))))


def _balanced_accuracies(table: Index) -> list[Index]:
    """For each fold: on the other folds, which say what cells are high, and then on its own."""
    trained, tested = (own / own.sum(axis=2, keepdims=True) for own in (table.sum(axis=0) - table, table))
    high = trained[:, 1] >= trained[:, 0]
    return [np.where(high, own[:, 1], own[:, 0]).sum(axis=1) / 2 for own in (trained, tested)]


def _node(variable: Variable, states: Index) -> Node:
    counts = np.bincount(states, minlength=variable.size) + 0.5
    return Node(variable.input, variable.cuts, chances=(tuple(rounded(share) for share in counts / counts.sum()),))
