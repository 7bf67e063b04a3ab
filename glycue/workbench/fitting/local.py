"""A site's own model, from its own table."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec.structs import replace

from glycue.errors import InputError
from glycue.models.model import FORMAT, Model, ModelCard
from glycue.predictors.catalogue import PREDICTORS
from glycue.settings import load_settings
from glycue.tables.headings import recognise
from glycue.workbench.data.dataset import PREDICTS, Dataset
from glycue.workbench.description import Description, describe
from glycue.workbench.findings import fit_findings
from glycue.workbench.fitting.methods import METHODS, UNDIAGNOSED_ADULTS, Fit, fit_once
from glycue.workbench.fitting.recipes import CITATION, RECIPES
from glycue.workbench.fitting.refits import Check, check_fit
from glycue.workbench.recalibration import check_local
from glycue.workbench.results import Fitted
from glycue.workbench.stats.discrimination import youden_threshold
from glycue.workbench.stats.measures import quietly
from glycue.workbench.stats.repeats import check_repeats
from glycue.workbench.stats.sample_size import for_development
from glycue.workbench.stats.tally import tally

_REPEATS = {"bootstrap": 500, "splits": 20}
_NEVER_CANDIDATES = ("hba1c", *UNDIAGNOSED_ADULTS.excludes)
_KNOWN_FOR = 0.8
"""Of the rows, to be a candidate by default. The model needs every input, so a sparse one would silence it."""


def fit(
    data: Dataset,
    method: str = "stepdown",
    *,
    predictors: Sequence[str] | None = None,
    check: Literal["bootstrap", "splits"] = "bootstrap",
    id: str | None = None,
    threshold: float | None = None,
    predicts: str | None = None,
    repeats: int | None = None,
    seed: int = 0,
) -> Fitted:
    """`method` is stepdown, lasso or splines; or a built-in refit's id, for its method and its candidates."""
    check_method(method)
    model_id = id or f"{method.removesuffix('-refit')}-local-refit"
    if recipe := RECIPES.get(method):
        method, predictors = recipe.method, predictors or recipe.candidates
    if check not in _REPEATS:
        raise InputError(f"The check is one of: {', '.join(_REPEATS)}.")
    repeats = _REPEATS[check] if repeats is None else repeats
    check_repeats(repeats, seed)
    check_local(model_id, threshold, predicts := predicts or data.predicts or PREDICTS)
    candidates, remarks = (list(map(_candidate, predictors)), []) if predictors else _default_candidates(data)
    if turned_off := [name for name in load_settings().unused_predictors if name in candidates]:
        candidates = [name for name in candidates if name not in turned_off]
        remarks += [f"{name} was left out: the settings turn it off." for name in turned_off]
    fitted = fit_once(data, METHODS[method], candidates, seed)
    chosen = _youden(fitted) if threshold is None else threshold
    checked = check_fit(fitted, chosen, splits=check == "splits", repeats=repeats, seed=seed)
    about, parameters = describe(fitted.sample, candidates, seed, repeats), fitted.design.matrix.shape[1]
    card = _card(fitted, about, checked, check, predicts, "Youden's cut-off" if threshold is None else "The site's")
    ages = fitted.sample["age"][~np.isnan(fitted.sample["age"])]
    population = replace(UNDIAGNOSED_ADULTS, min_age=int(ages.min()), max_age=int(ages.max())) if ages.size else None
    found = Fitted(
        findings=[],
        data=about,
        method=method,
        check=check,
        remarks=remarks + fitted.design.remarks,
        path=fitted.path,
        **checked._asdict(),
        effective_size=fitted.sample.sampling.effective_size(fitted.sample.outcome - fitted.risk),
        parameters=parameters,
        to_develop=for_development(parameters, about.prevalence, checked.measures["c"].corrected.value),
        model=Model(
            FORMAT, model_id, chosen, population or UNDIAGNOSED_ADULTS, card, fitted.design.model(fitted.coefficients)
        ),
    )
    found.findings = fit_findings(found)
    return found


def check_method(method: str) -> None:
    if method not in (known := [*METHODS, *RECIPES]):
        raise InputError(f"There is no recipe or method {method}. Choose from: {', '.join(known)}.")


def _candidate(text: str) -> str:
    name = heading.name if (heading := recognise(text)) else None
    if name not in PREDICTORS or name in _NEVER_CANDIDATES:
        raise InputError(
            f"{text} cannot be an input of a model. Inputs are Glycue's predictors, HbA1c and prediabetes aside."
        )
    return str(name)


def _default_candidates(data: Dataset) -> tuple[list[str], list[str]]:
    table, candidates, remarks = data.predictors, [], []
    for name in PREDICTORS:
        if name in _NEVER_CANDIDATES or not table.has(name):
            continue
        # Fitted on a copy of the fasting glucose, a model would read any glucose in a chart as fasting.
        if name == "glucose" and name not in table.layout:
            continue
        values = table[name].values[~np.isnan(data.outcome)]
        known = ~np.isnan(values)
        if table.assumed_for([name]).get(name, np.False_).all():
            continue
        if known.sum() >= _KNOWN_FOR * len(known):
            candidates.append(name)
        elif known.any():
            remarks.append(f"{name} was left out: it is known for only {known.mean():.0%} of the rows.")
    return candidates, remarks


@quietly
def _youden(fitted: Fit) -> float:
    counts, _ = tally(fitted.risk, fitted.sample.outcome, fitted.sample.sampling.weights)
    return float(np.clip(float(f"{youden_threshold(counts):.2g}"), 0.001, 0.99))


def _card(fitted: Fit, about: Description, checked: Check, check: str, predicts: str, threshold_is: str) -> ModelCard:
    c, sensitivity, specificity = (
        checked.measures[name].corrected.value for name in ("c", "sensitivity", "specificity")
    )
    how = f"{about.repeats:,} {'bootstrap refits' if check == 'bootstrap' else 'repeated splits'}"
    return ModelCard(
        name="Local refit",
        origin="refit",
        predicts=predicts,
        outcome=f"In the data: {about.outcome}.",
        citation=f"The method follows {CITATION}",
        method=fitted.describe(),
        development=f"{about.people:,} people of {about.name}. {about.prevalence:.1%} had the outcome.",
        validation=f"Fitted on {about.people:,} people; C {c:.3f} by {how}, and not yet tested on others.",
        threshold=f"{threshold_is}. By {how}: sensitivity {sensitivity:.1%}, specificity {specificity:.1%}.",
        limits=(
            "It was checked only on the data that it was fitted on, and has had no prospective trial.",
            *(remark for remark in fitted.design.remarks if "scored as" in remark),
        ),
    )
