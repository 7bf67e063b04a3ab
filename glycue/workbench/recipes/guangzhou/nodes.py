"""The nodes of a network, and what is known beforehand about its arcs."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from glycue.errors import InputError
from glycue.models.network import Cuts, Variable
from glycue.models.protocol import Column
from glycue.predictors.catalogue import MEASURES
from glycue.tables.headings import recognise
from glycue.tables.problems import listed
from glycue.workbench.recipes.guangzhou.structure import MOST_PARENTS, Constraints, is_allowed
from glycue.workbench.recipes.parts import quantile_cuts
from glycue.workbench.recipes.recipe import People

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


def variables_of(people: People) -> Iterator[Variable]:
    """Those that vary."""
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
    """Nothing points to age, sex or race, and the outcome points to nothing. A user's lists outrank the paper's."""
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
