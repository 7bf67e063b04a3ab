"""The tables of a Beijing report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from glycue.models.clusters import GRADES, Clusters
from glycue.models.protocol import Column, expit
from glycue.predictors.catalogue import CHOICES, MEASURES
from glycue.workbench.data.dataset import has_enough
from glycue.workbench.recipes.parts import LogisticFit
from glycue.workbench.recipes.recipe import HeldOut, People
from glycue.workbench.sections import Section
from glycue.workbench.stats.calibration import hosmer_lemeshow
from glycue.workbench.stats.discrimination import c_of
from glycue.workbench.stats.follow_up import incidence
from glycue.workbench.stats.sampling import Sampling

INCIDENCE = "Per 1,000 person-years"


def clusters(members: Sequence[People], fits: Sequence[LogisticFit]) -> Section:
    rows = []
    for number, (own, fit) in enumerate(zip(members, fits, strict=True), 1):
        test = hosmer_lemeshow(expit(fit.regression.log_odds), own.outcome, Sampling.of(len(own)))
        # The model was fitted on these people, which costs two degrees of freedom.
        p = float(special.chdtrc(len(test.groups) - 2, test.statistic))
        rows.append({"Cluster": number, "People": len(own), "Cases": int(own.outcome.sum()), "p": p})
    return Section("The clusters", "With the Hosmer-Lemeshow test of each one's model.", rows, {"p": "p"})


def means(members: Sequence[People]) -> Section:
    by_heading = {f"Cluster {number}": own for number, own in enumerate(members, 1)}
    rows: list[dict[str, Any]] = []
    for name in members[0].candidates:
        remark = (
            MEASURES[name].unit if name in MEASURES else f"% {CHOICES[name].levels[1] if name in CHOICES else 'yes'}"
        )
        values = {heading: own.columns[name] for heading, own in by_heading.items()}
        shown = {heading: float(np.mean(x if name in MEASURES else 100 * (x == 1))) for heading, x in values.items()}
        rows.append({"": f"{name} ({remark})"} | shown)
    return Section("Who is in them", "The mean of each variable.", rows, dict.fromkeys(by_heading, ".1f"))


def relative_risks(model: Clusters, people: People, jackknifed: Column, held_out: HeldOut) -> Section:
    usual, cases = model.usual_risk(people.columns), people.outcome == 1
    own = model.risk(people.columns)
    grades = model.grades(people.columns, own / usual)

    def row(label: str, risk: Column, ratio: Column, graded: NDArray[np.object_]) -> dict[str, Any]:
        raised = ratio > model.raised_above
        return {
            "": label,
            "C of the risk": c_of(risk, people.outcome),
            "C of the relative risk": c_of(ratio, people.outcome),
            "Sensitivity": float(raised[cases].mean()),
            "Specificity": float(1 - raised[~cases].mean()),
            "Same grade": float(np.mean(graded == grades)),
        }

    rows = [
        row("on its own rows", own, own / usual, grades),
        row("jackknife", jackknifed, jackknifed / usual, model.grades(people.columns, jackknifed / usual)),
        row("fivefold", held_out.risk, held_out.details["relative_risk"], held_out.details["grade"]),
    ]
    text = (
        f"It is raised above {model.raised_above:g}, the point of the ROC curve nearest to (0, 1). The jackknife "
        "leaves each person out of their cluster's regression; the clusters, usual risks and cut-off stay. The folds "
        "repeat every step, but their sensitivity and specificity are at this cut-off."
    )
    return Section("The relative risk", text, rows, dict.fromkeys(("Sensitivity", "Specificity", "Same grade"), ".1%"))


def grades(people: People, graded: NDArray[np.object_]) -> Section:
    rows = []
    for grade in (*GRADES, None):
        own = people.within(graded == grade)
        if not (grade or len(own)):
            continue
        row: dict[str, Any] = {"Grade": grade or "none, unless by glucose"}
        if has_enough(own.outcome):
            row |= {"People": len(own), "Cases": int(own.outcome.sum()), "With the outcome": float(own.outcome.mean())}
            row["Share of the non-cases"] = float((1 - own.outcome).sum() / (1 - people.outcome).sum())
            if own.years is not None:
                rate = incidence(own.outcome, own.years)
                row |= {INCIDENCE: rate.value, "95% from": rate.low, "to": rate.high}
        rows.append(row)
    forms = dict.fromkeys(("With the outcome", "Share of the non-cases"), ".1%")
    text = "Each person was graded by a run of the method that did not see them."
    return Section("The grades", text, rows, forms | dict.fromkeys((INCIDENCE, "95% from", "to"), ".1f"))
