"""The variables that both decision trees and logistic regression choose."""

from collections import Counter

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from glycue.models.complete import coordinates
from glycue.workbench.fitting.regression import regress, side_by_side
from glycue.workbench.recipes.parts import axes_of, linear_design
from glycue.workbench.recipes.recipe import People
from glycue.workbench.sections import Section

_FORCED = ("hdl", "total_cholesterol", "age", "sex")
"""HDL as in the paper. The cholesterol-by-sex term and the relative risk need the others."""
_LEVELS, _MORE_THAN = 8, 5
_SIGNIFICANT = 0.05


def choose_variables(people: People, rng: np.random.Generator) -> tuple[list[str], Section]:
    (splits, roots), blocks = _splits(people, rng), linear_design(people).by_name
    full = regress(side_by_side(blocks, blocks), people.outcome)
    p = {name: full.p_beyond(regress(side_by_side(blocks, blocks.keys() - {name}), people.outcome)) for name in blocks}
    # One that parts the cases cleanly is at the root, and needs no more splits.
    both = {name for name in p if (splits[name] > _MORE_THAN or name in roots) and p[name] < _SIGNIFICANT}
    chosen = [name for name in people.candidates if name in both or name in _FORCED]
    rows = [
        {"Candidate": name, "Splits": splits[name], "p": p.get(name)}
        | {"Chosen": "by both" if name in both else "forced" if name in chosen else "no"}
        for name in people.candidates
    ]
    text = (
        f"A variable needs more than {_MORE_THAN} splits in the first {_LEVELS} levels of five unpruned trees "
        "(everyone, men, women, under 50, and 50 or over) or a root, and p < 0.05 in a logistic regression on all "
        "candidates. The trees are scikit-learn's, by entropy, in place of C4.5."
    )
    return chosen, Section("The variables", text, rows, {"p": "p"})


def _splits(people: People, rng: np.random.Generator) -> tuple[Counter[str], set[str]]:
    axes, age, sex = axes_of(people.inputs), people.columns["age"], people.columns["sex"]
    matrix, counts, roots = coordinates(axes, people.columns), Counter[str](), set[str]()
    for rows in filter(np.any, (age >= 0, sex == 0, sex == 1, age < 50, age >= 50)):
        # C4.5's least leaf is 2.
        tree = DecisionTreeClassifier(
            criterion="entropy", max_depth=_LEVELS, min_samples_leaf=2, random_state=int(rng.integers(2**31))
        )
        used = [axes[at].input for at in tree.fit(matrix[rows], people.outcome[rows]).tree_.feature if at >= 0]
        counts.update(used)
        roots.update(used[:1])
    return counts, roots
