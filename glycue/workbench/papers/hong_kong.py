"""Dong et al. 2022 on NHANES 2017-2020, the one cycle that measured hips.

The refits use a random two-thirds of the fasting sample, and are judged on the rest. The published models are judged
on all whom the three can score. What differs from the paper:

- It had no variable to drop by VIF; we drop those above 10.
- Fruit, alcohol and sleep quality are not among our candidates. The files hold no diet, so everyone gets 30 servings
  of fruit a month, as a blank does in the authors' calculator. That changes no ranking.
- Its grid is not given, so the grid is ours.
- In place of its review by clinicians, the risk is made to rise with body size and pressure.
- Its comparator NDS is left out: the points could not be found, and a refit would be another score.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from glycue.models.model import Model
from glycue.models.registry import load_model
from glycue.tables.problems import Rows
from glycue.workbench.data.cohorts import nhanes_dataset
from glycue.workbench.data.dataset import Dataset, LeftOut
from glycue.workbench.fitting.held_out import folds_of, learn_and_hold_out
from glycue.workbench.fitting.plan import complete_rows
from glycue.workbench.papers.shipping import (
    Sources,
    rates,
    refit,
    save,
    summarise,
    tested_on_nhanes,
    value,
)
from glycue.workbench.recipes.catalogue import RECIPES
from glycue.workbench.recipes.hong_kong import boosted_trees
from glycue.workbench.recipes.recipe import Options, People
from glycue.workbench.results import Figure, Fitted, Validation
from glycue.workbench.stats.discrimination import c_of
from glycue.workbench.validation import validate

ID = "hong-kong-xgb-refit"
_XGB, _LR, _STEPWISE = "hong-kong-xgb", "hong-kong-lr", "hong-kong-lr-refit"
_COMPARATORS = ("ncdrs", "hk-framework")
_NOT_IN_NHANES = ("alcohol_drinks", "fruit_servings")
_CANDIDATES = tuple(name for name in RECIPES[_XGB].candidates if name not in _NOT_IN_NHANES)
_SPLITS = 20
_FRUIT = "These NHANES files hold no diet, so everyone is given 30 servings of fruit a month. That changes no ranking."
_SLEEP = "NHANES reckons sleep from times of going to bed and waking, which gives more hours than asking outright."
_LIMITS = (
    "It is not the authors' model, and has not been tested in Hong Kong. Recalibrate it there.",
    "It reads no laboratory value, and ranks US adults less well than routine-ehr does.",
    "It rests on few people, as only one cycle measured hips and only half of it fasted.",
    "Fruit, alcohol and several of the paper's other questions were not among its candidates.",
)


def rebuild(sources: Sources) -> Model:
    return _refit(_XGB, *_split(_data(sources)))[0].model


def _data(sources: Sources, fruit: float = 30) -> Dataset:
    return nhanes_dataset(sources.nhanes, cohort="hong-kong", weighted=False, assume={"fruit_servings": fruit})


def _thirds(data: Dataset, count: int) -> tuple[People, Rows, list[Rows]]:
    """Those with every candidate, their rows in the data, and so many random thirds of them."""
    sample = complete_rows(data, _CANDIDATES)
    people = People(sample.columns(_CANDIDATES), _CANDIDATES, sample.outcome)
    thirds = [folds_of(sample.sampling, sample.outcome, seed, 3)[0] for seed in range(count)]
    return people, np.isin(np.arange(len(data.outcome)), sample.rows), thirds


def _split(data: Dataset) -> tuple[Dataset, Dataset]:
    _, complete, [third] = _thirds(data, 1)
    held_out = complete.copy()
    held_out[complete] = third
    # The third is a fair test, although its cycle is the one that the models are fitted on.
    test = replace(data.leaving_out(LeftOut.NOT_HELD_OUT(), ~held_out), sources=())
    return data.leaving_out(LeftOut.HELD_OUT(), held_out), test


def _refit(name: str, development: Dataset, test: Dataset) -> tuple[Fitted, Validation]:
    found = refit(name, development, without=_NOT_IN_NHANES, population=load_model(_LR).population)
    where = "two-thirds of the healthy fasting sample of NHANES 2017-2020"
    return found, tested_on_nhanes(found, test, where, "the other third", _LIMITS)


def report(sources: Sources, out: Path) -> list[Figure]:
    development, test = _split(data := _data(sources))
    (trees, tested), (stepwise, _) = _refit(_XGB, development, test), _refit(_LR, development, test)
    both = validate(test, [trees.model, stepwise.model], without=())
    save(trees, out, both)
    save(stepwise, out)
    published = validate(data, [_LR, *_COMPARATORS], without=())
    published.save(out / f"{_LR}-test.html")
    gain, vifs = both.overall.first_against[_STEPWISE], stepwise.section("Variance inflation").rows
    figures = [
        Figure("people: fitted / held out", "1,238 / 619", f"{trees.data.people:,} / {tested.data.people:,}"),
        Figure("with the outcome", "15.1%", f"{trees.data.prevalence:.1%}"),
        Figure("highest VIF", "4.41", f"{max(row['VIF'] for row in vifs):.1f}"),
        Figure("stepwise: inputs", "7", str(len(stepwise.model.estimator.inputs))),
        Figure("stepwise: C", "0.812", value(both.overall, _STEPWISE, "c")),
        Figure("stepwise: PR-AUC", "0.448", value(both.overall, _STEPWISE, "pr_auc")),
        Figure("XGBoost: inputs", "8", str(len(trees.model.estimator.inputs))),
        Figure("XGBoost: C", "0.822", value(both.overall, ID, "c")),
        Figure("XGBoost: PR-AUC", "0.496", value(both.overall, ID, "pr_auc")),
        Figure("XGBoost: sensitivity / specificity", "78.6% / 73.9%", rates(both.overall, ID)),
        Figure(
            "XGBoost over stepwise: NRI / IDI", "0.27 / 0.07", f"{gain['nri'].value:z.2f} / {gain['idi'].value:z.2f}"
        ),
        Figure(f"mean C of {_SPLITS} splits: XGBoost / stepwise", "", _over_splits(data)),
        *_of_the_published(published),
        Figure(f"{_LR}: O/E with 0 / 60 servings of fruit", "", " / ".join(_with_fruit(sources, n) for n in (0, 60))),
    ]
    return summarise(out, "Dong et al. 2022", published, figures, [_FRUIT, _SLEEP, *_LIMITS[2:]])


def _over_splits(data: Dataset) -> str:
    people, _, thirds = _thirds(data, _SPLITS)
    _, parts = learn_and_hold_out(boosted_trees, Options(), people, thirds, 0)
    found = [
        [c_of(risk, people.outcome[rows]) for risk in (part.risk, *part.rivals.values())]
        for rows, part in zip(thirds, parts, strict=True)
    ]
    return " / ".join(f"{c:.3f}" for c in np.mean(found, axis=0))


def _of_the_published(found: Validation) -> Iterator[Figure]:
    [asian] = (group for group in found.judged_by("race") if group.level == "asian")
    for who, group, theirs in (("all", found.overall, True), ("Asian", asian, False)):
        rows = [
            ("people", "619", f"{group.people:,}"),
            (f"{_LR}: C", "0.812", value(group, _LR, "c")),
            (f"{_LR}: O/E", "", value(group, _LR, "observed_over_expected", ".2f")),
            (f"{_LR}: sensitivity / specificity", "88.8% / 62.2%", rates(group, _LR)),
            ("ncdrs: C", "0.784", value(group, "ncdrs", "c")),
            ("hk-framework: sensitivity / specificity", "94.2% / 35.3%", rates(group, "hk-framework")),
        ]
        yield from (Figure(f"{who} adults, {what}", paper * theirs, ours) for what, paper, ours in rows)


def _with_fruit(sources: Sources, servings: float) -> str:
    found = validate(_data(sources, servings), [_LR, *_COMPARATORS], without=(), repeats=10)
    return value(found.overall, _LR, "observed_over_expected", ".2f")
