"""What several recipes do alike: typical values, axes, bands, and a logistic model with further terms."""

from collections.abc import Sequence
from itertools import product
from math import sqrt

import numpy as np
from msgspec.structs import replace
from scipy import special

from glycue.errors import InputError
from glycue.models.complete import Axis
from glycue.models.logistic import Logistic, Product, Slope
from glycue.models.network import Network, Variable
from glycue.models.protocol import Column, Columns
from glycue.predictors.catalogue import CHOICES, MEASURES
from glycue.workbench.learners.design import Design, design_of, rounded, standardised
from glycue.workbench.learners.regression import Regression, regress
from glycue.workbench.recipes.recipe import People
from glycue.workbench.reports.sections import Section

Interaction = Product | Slope


def typical_of(columns: Columns) -> dict[str, float | str]:
    """Each column's median, or its commonest level."""
    return {
        name: CHOICES[name].levels[np.bincount(x.astype(int)).argmax()]
        if name in CHOICES
        else rounded(np.quantile(x, 0.5, method="lower"))
        for name, x in columns.items()
    }


def axes_of(columns: Columns, *, hamming: bool = False) -> tuple[Axis, ...]:
    """Standardised axes. With `hamming`, each flag or choice that differs adds 1 to a squared distance."""
    axes = []
    for name in columns:
        levels = CHOICES[name].levels if name in CHOICES else (None,)
        for level in levels[1:] if len(levels) == 2 else levels:
            if not np.ptp(x := Axis(name, 0, 1, level).place(columns)):
                continue
            if hamming and name not in MEASURES:
                axes.append(Axis(name, 0, sqrt(2) if len(levels) > 2 else 1, level))
            else:
                axes.append(Axis(name, rounded(x.mean()), rounded(x.std()), level))
    if not axes:
        raise InputError("There is no predictor to fit on: none of the candidates varies.")
    return tuple(axes)


def quantile_cuts(x: Column, bands: int) -> tuple[float, ...]:
    """Round numbers that part the known values into about this many bands of one size."""
    known = x[~np.isnan(x)]
    cuts = {rounded(cut, 3) for cut in np.quantile(known, np.arange(1, bands) / bands)}
    # Where most people have the least value, as with exercise, the next one parts them from the rest.
    cuts = {cut if cut > known.min() else known[known > known.min()].min(initial=np.inf) for cut in cuts}
    return tuple(sorted(float(cut) for cut in cuts if cut <= known.max()))


def linear_design(people: People) -> Design:
    design = design_of(people.inputs, people.outcome, np.ones(len(people)), splines=False)
    if not design.blocks:
        raise InputError(" ".join(["There is no predictor to fit on.", *design.remarks]))
    return design


class LogisticFit:
    """A linear design with interactions among its predictors. These are given with a coefficient of 1."""

    def __init__(self, design: Design, people: People, interactions: Sequence[Interaction] = ()) -> None:
        self.design, self.interactions = design, interactions
        values = np.array([term.value(people.columns) for term in interactions]).reshape(-1, len(people)).T
        further, self._means, self._scales = standardised(values, np.ones(len(people)))
        self.regression: Regression = regress(np.hstack([design.matrix, further]), people.outcome)

    @property
    def model(self) -> Logistic:
        linear, further = np.split(self.regression.coefficients, [1 + self.design.matrix.shape[1]])
        base, slopes = self.design.model(linear), further / self._scales
        terms = [replace(term, coefficient=rounded(x)) for term, x in zip(self.interactions, slopes, strict=True)]
        return Logistic(rounded(base.intercept - slopes @ self._means), (*base.terms, *terms), base.typical)

    def section(self) -> Section:
        labels = [
            label
            for block in self.design.blocks
            for label in [f"{block.name} {CHOICES[block.name].levels[level]}" for level in block.levels] or [block.name]
        ]
        scales = np.append(self.design.scales, self._scales)
        slopes = self.regression.coefficients[1:] / scales
        errors = np.sqrt(self.regression.covariance.diagonal()[1:]) / scales
        rows = [
            {"Term": label, "Coefficient": x, "Standard error": error, "p": float(2 * special.ndtr(-abs(x) / error))}
            for label, x, error in zip(
                [*labels, *map(named, self.interactions)], slopes.tolist(), errors.tolist(), strict=True
            )
        ]
        text = "In log-odds for each unit. A level is set against the commonest. The tests do not allow for selection."
        return Section("The coefficients", text, rows, {"Coefficient": ".3g", "Standard error": ".3g", "p": "p"})


def slope_at(measure: str, choice: str, level: int, columns: Columns) -> Slope:
    return Slope(measure, choice, CHOICES[choice].levels[level], rounded(np.mean(columns[choice] == level)), 1)


def named(term: Interaction) -> str:
    return " × ".join(term.names()) + (f" {term.level}" if isinstance(term, Slope) else "")


def cells_of(network: Network) -> list[dict[str, str | float]]:
    """The outcome's table, in words."""
    nodes = {node.input: node for node in network.nodes}
    cells = product(*(_states(nodes[name]) for name in network.parents))
    return [
        dict(zip(network.parents, cell, strict=True), Risk=risk)
        for cell, risk in zip(cells, network.risks, strict=True)
    ]


def _states(variable: Variable) -> Sequence[str]:
    if not (measure := MEASURES.get(variable.input)):
        return CHOICES[variable.input].levels if variable.input in CHOICES else ("no", "yes")
    if isinstance(by_sex := variable.cuts, dict):
        pairs = zip(by_sex["male"], by_sex["female"], strict=True)
        cuts = [f"{measure.show(male)} in men, {measure.show(female)} in women" for male, female in pairs]
    else:
        cuts = [measure.show(cut) for cut in by_sex]
        if measure.conversion("mmol/L"):
            cuts = [
                f"{text} ({measure.in_unit(cut, 'mmol/L'):.3g} mmol/L)" for text, cut in zip(cuts, by_sex, strict=True)
            ]
    return [f"under {cuts[0]}", *(f"from {cut}" for cut in cuts)]
