"""Wang et al. 2022 on the Chinese cohort, from the age of 50.

For the published table, hypertension is one reading of 140/90 or more, and the waist is summed out. The network has 11
variables, not 24, and glucose in eight bands, not two; no arc was edited by hand. A plain C takes each outcome as it
was last known. Harrell's C, "at 4 years" and O/E allow for follow-up.
"""

from dataclasses import replace as altered
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from glycue.models.model import Model
from glycue.models.network import Network
from glycue.models.registry import load_model
from glycue.workbench.data.cohorts import CHINESE_CITATION, CHINESE_COHORT, chinese_dataset
from glycue.workbench.data.dataset import Dataset
from glycue.workbench.papers.shipping import Sources, built_in, rates, refit, save, summarise, value
from glycue.workbench.recipes.catalogue import RECIPES
from glycue.workbench.results import Figure, Fitted
from glycue.workbench.stats.discrimination import c_of
from glycue.workbench.stats.follow_up import harrell_c
from glycue.workbench.validation import scored_sample, validate

ID = "guangzhou-bn-refit"
_PUBLISHED = "guangzhou-bn"
_YEARS = 4
_LIMITS = (
    "It predicts future diabetes, not today's HbA1c.",
    "It is not the authors' model. Its people came for health checks, and had no waist, HbA1c or diagnoses recorded.",
    "Everyone in the cohort was followed for two years or more, and most for under four. These are taken to be like "
    "those of the same risk who were followed for longer.",
    "It ranks people no better than their fasting glucose alone. Without one, the hook goes on to a later model.",
    "In that cohort, no family history probably includes none recorded.",
)
_STAND_INS = (
    "For the published table, hypertension is a reading of 140/90 or more, and the waist, which the cohort lacks, is "
    "summed out."
)


def rebuild(sources: Sources) -> Model:
    return _shipped(chinese_dataset(sources.chinese_cohort, _YEARS)).model


def _refit(data: Dataset, **among: str) -> Fitted:
    # The cohort's hypertension is a reading, where a chart's is a diagnosis. The pressures themselves are nodes.
    population = replace(RECIPES[_PUBLISHED].population, min_age=50, among=among)
    return refit(_PUBLISHED, data, without=["hypertension"], population=population)


def _shipped(data: Dataset) -> Fitted:
    found = _refit(data)
    card, sites = found.model.card, found.section("By held-out site")
    overall, own = sites.by("everyone"), [row["Harrell's C"] for row in sites.rows[1:] if "C" in row]
    harrell = overall["Harrell's C"]
    card = replace(
        card,
        outcome=f"New diabetes within {_YEARS} years: fasting glucose of 7.0 mmol/L or more, or a diagnosis.",
        citation=f"{card.citation} The people are those of {CHINESE_CITATION}",
        development=(
            f"{overall['People']:,} Chinese adults aged 50 and over of {CHINESE_COHORT}. "
            f"{found.data.prevalence:.1%} had the outcome, allowing for follow-up."
        ),
        validation=(
            f"Fitted on {overall['People']:,} Chinese adults aged 50 and over; with each site held out in turn, "
            f"Harrell's C {harrell:.3f} ({min(own):.2f} to {max(own):.2f} by site)."
        ),
        limits=(*_LIMITS, *card.limits),
    )
    found.model = replace(built_in(found.model, card), defers_without=("fasting_glucose",))
    return found


def report(sources: Sources, out: Path) -> list[Figure]:
    data = chinese_dataset(sources.chinese_cohort, _YEARS)
    published = validate(data, _PUBLISHED, without=())
    published.save(out / f"{_PUBLISHED}-test.html")
    sample, [table] = scored_sample(altered(data, years=None), [load_model(_PUBLISHED)])
    years, glucose = np.asarray(data.years)[sample.rows], sample["fasting_glucose"]
    save(found := _shipped(data), out)
    by_sex = {sex: _refit(data.without_sites(), sex=sex) for sex in ("female", "male")}
    for sex, own in by_sex.items():
        own.save(out / f"{sex}-fit.html")
    sites, overall = found.section("By held-out site"), found.overall
    held_out, at_horizon = sites.by("everyone"), f"C at {_YEARS} years"
    figures = [
        Figure("people", "15,934", f"{held_out['People']:,}"),
        Figure(f"new diabetes in about {_YEARS} years", "8.2%", f"{found.data.prevalence:.1%}"),
        Figure("published table: C", "0.746", f"{c_of(table, sample.outcome):.3f}"),
        Figure("published table: Harrell's C", "", f"{harrell_c(table, sample.outcome, years):.3f}"),
        Figure(f"published table: {at_horizon}", "", value(published.overall, _PUBLISHED, "c")),
        Figure("published table: O/E", "", value(published.overall, _PUBLISHED, "observed_over_expected", ".2f")),
        Figure("fasting glucose alone: C", "", f"{c_of(glucose, sample.outcome):.3f}"),
        Figure("fasting glucose alone: Harrell's C", "", f"{harrell_c(glucose, sample.outcome, years):.3f}"),
        Figure("network: Markov blanket", "hypertension, IFG, waist", _blanket(found)),
        Figure("network, sites held out: C", "", f"{held_out['C']:.3f}"),
        Figure("network, sites held out: Harrell's C", "", format(held_out["Harrell's C"], ".3f")),
        Figure("network, sites held out: O/E", "", f"{held_out['Observed/expected']:.2f}"),
        Figure(f"network, fivefold: {at_horizon}", "0.746", value(overall, ID, "c")),
        Figure("network, fivefold: sensitivity / specificity", "72.7% / 66.0%", rates(overall, ID)),
        Figure(f"stepwise logistic: {at_horizon}", "0.752", value(overall, "stepwise-logistic", "c")),
        Figure(f"logistic on the parents: {at_horizon}", "0.734", value(overall, "parents-logistic", "c")),
        Figure("women: Markov blanket", "hypertension, IFG, waist", _blanket(by_sex["female"])),
        Figure(f"women: {at_horizon}", "0.745", value(by_sex["female"].overall, ID, "c")),
        Figure("men: Markov blanket", "hypertension, IFG", _blanket(by_sex["male"])),
        Figure(f"men: {at_horizon}", "0.724", value(by_sex["male"].overall, ID, "c")),
    ]
    caveats = [_STAND_INS, _LIMITS[2]]
    return summarise(out, "Wang et al. 2022", found, figures, caveats, found.section("The network"), sites)


def _blanket(found: Fitted) -> str:
    assert isinstance(found.model.parameters, Network)
    return ", ".join(found.model.parameters.parents)
