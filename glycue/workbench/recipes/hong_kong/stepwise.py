"""A check of collinearity, stepwise selection by AIC, and then squares and interactions with age."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from glycue.models.logistic import Product
from glycue.predictors.catalogue import MEASURES
from glycue.workbench.fitting.design import Design, independent
from glycue.workbench.fitting.regression import by_aic
from glycue.workbench.recipes.parts import Interaction, LogisticFit, linear_design, slope_at
from glycue.workbench.recipes.recipe import HeldOut, Learned, NothingLearnedError, Options, People
from glycue.workbench.sections import Section

_SEVERE_VIF = 10
_SIGNIFICANT = 0.05


def learn(people: People, options: Options, rng: np.random.Generator) -> Learned:
    design = everything = linear_design(people)
    while max((inflation := vifs(design)).values()) > _SEVERE_VIF:
        design = design.only(inflation.keys() - {max(inflation, key=inflation.__getitem__)})
    path = by_aic(design.by_name, people.outcome, start=design.by_name)
    if not (chosen := path[-1][0]):
        raise NothingLearnedError("No predictor was kept")
    fit = _with_interactions(design.only(chosen), people)

    def sections(_: HeldOut) -> Iterator[Section]:
        rows = [
            {"Candidate": name, "VIF": vif, "VIF after": inflation.get(name), "In the model": name in chosen}
            for name, vif in vifs(everything).items()
        ]
        text = f"Above 5 is collinear. While any was above {_SEVERE_VIF}, the highest was dropped."
        yield Section("Variance inflation", text, rows, {"VIF": ".1f", "VIF after": ".1f"})
        steps = [{"Step": "every candidate", "AIC": path[0][1]}] + [
            {"Step": f"{'drop' if after < before else 'add'} {min(before ^ after)}", "AIC": aic}
            for (before, _), (after, aic) in pairwise(path)
        ]
        yield Section("Stepwise selection", "Each step is the one that lowers the AIC most.", steps, {"AIC": ",.1f"})
        yield fit.section()

    method = (
        f"Logistic regression on complete cases. Candidates with a VIF above {_SEVERE_VIF} were dropped, the rest "
        "chosen stepwise both ways by AIC, and squares and interactions with age added while they had p < 0.05."
    )
    return Learned(fit.model, method, sections, remarks=tuple(everything.remarks))


def vifs(design: Design) -> dict[str, float]:
    """For a choice, the highest of its levels'."""
    inflation = np.linalg.inv(design.matrix.T @ design.matrix / len(design.matrix)).diagonal()
    return {block.name: float(inflation[block.places].max()) for block in design.blocks}


def _with_interactions(design: Design, people: People) -> LogisticFit:
    fit, untried = LogisticFit(design, people), list(_interactions(design, people))
    while True:
        known = [np.ones(len(people)), *fit.regression.matrix.T]
        untried = [term for term in untried if independent([*known, term.value(people.columns)])]
        larger = [LogisticFit(design, people, [*fit.interactions, term]) for term in untried]
        best = min(larger, key=lambda each: each.regression.deviance, default=None)
        if not best or best.regression.p_beyond(fit.regression) >= _SIGNIFICANT:
            return fit
        fit = best


def _interactions(design: Design, people: People) -> Iterator[Interaction]:
    for block in design.blocks:
        if block.name in MEASURES:
            yield Product((block.name, block.name), 1)
        if block.name == "age" or "age" not in design.by_name:
            continue
        if block.levels:
            yield from (slope_at("age", block.name, level, people.columns) for level in block.levels)
        else:
            yield Product(("age", block.name), 1)
