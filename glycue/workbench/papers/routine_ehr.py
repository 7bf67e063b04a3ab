"""`routine-ehr` from NHANES. Its figures are those of a fit to 2007-2016; what ships is the same fit to 2007-2020."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from glycue.models.model import FORMAT, Model, ModelCard
from glycue.models.registry import load_model
from glycue.workbench.data.cohorts import DEVELOPMENT_CYCLES, TEST_CYCLES, nhanes_dataset
from glycue.workbench.data.dataset import Dataset, LeftOut, Sample
from glycue.workbench.fitting.plan import complete_rows
from glycue.workbench.papers.shipping import (
    AGE_LIMIT,
    NHANES_ADULTS,
    SURVEY_LIMIT,
    Sources,
    built_in,
    cut_off_like,
    untested_card,
    uspstf_threshold,
)
from glycue.workbench.recipes.casacchia import FORMS
from glycue.workbench.recipes.routine_ehr import INPUTS, PATTERNS, RAISED_HBA1C, fit_routine
from glycue.workbench.results import Figure, Group, Validation
from glycue.workbench.stats.discrimination import c_of
from glycue.workbench.validation import scored_sample, validate

ID = "routine-ehr"
UNTESTED_LIMIT = (
    "Its accuracy was measured on a fit to 2007-2016. The fit that ships has seen 2017-2020, and is itself untested."
)
CHART_LIMITS = (
    SURVEY_LIMIT,
    "It learned from gaps made at random. In real charts they are not random: a test is done or left out for a reason.",
    "No clinician has reviewed the value sets through which a chart reaches it.",
    "Survey participants were well enough to attend, and about half had fasted. A glucose or a white cell count from "
    "an acute illness will overstate the risk.",
)
_LIMITS = (
    UNTESTED_LIMIT,
    "With no labs it overestimates the risk of US adults as a whole, and tests more of them than the USPSTF rule.",
    *CHART_LIMITS,
    "Analysers differ in MCH, and one picogram moves the odds by about a quarter. Check the calibration locally.",
    "A low MCH raises HbA1c partly through the red cells. Its effect is capped, but it still adds some tests that "
    "find a raised HbA1c with a normal glucose. A high MCH lowers the risk, as it lowers HbA1c, and so can keep a "
    "patient whose glucose is raised under the threshold.",
    AGE_LIMIT,
)


def rebuild(sources: Sources) -> Model:
    nhanes = sources.nhanes
    earlier, shipped = (_fitted(nhanes_dataset(nhanes, DEVELOPMENT_CYCLES + later)) for later in ((), TEST_CYCLES))
    return built_in(shipped, _with_figures(shipped.card, earlier, nhanes_dataset(nhanes, TEST_CYCLES)))


def _fitted(data: Dataset) -> Model:
    sample = complete_rows(data, INPUTS)
    parameters = fit_routine(sample, RAISED_HBA1C)
    recent = last_two_cycles(data, INPUTS)
    threshold = uspstf_threshold(recent, parameters.risk(recent.columns(INPUTS)))
    card = untested_card(
        sample,
        name="Glycue's model for routine records",
        origin="own",
        citation="Glycue's own; it follows no published model.",
        method=(
            "A ridge logistic model with splines and pairwise products, and 300 XGBoost trees of depth 2 that adjust "
            "it for whatever a chart lacks. It was fitted to the level of HbA1c and of the glucose tests, and then "
            "calibrated to the outcome. The risk never falls as glucose or BMI rises. Contributions are measured from "
            f"a patient of {parameters.typical['age']:.0f} of whom nothing else is known."
        ),
    )
    return Model(FORMAT, ID, threshold, NHANES_ADULTS, card, parameters, fitted_on=data.sources)


def last_two_cycles(data: Dataset, inputs: Sequence[str]) -> Sample:
    """The complete rows on which a threshold is set."""
    return complete_rows(data, inputs, {LeftOut.EARLIER_CYCLE(): data.extra("cycle") < data.nhanes_cycles[-2]})


def _with_figures(card: ModelCard, model: Model, test: Dataset) -> ModelCard:
    whole, no_labs, no_race = (
        validate(test, model, without=PATTERNS[pattern], repeats=10) for pattern in ("everything", "no labs", "no race")
    )
    figures = whole.overall.models[ID].measures
    c, diabetes = figures["c"], next(group for group in whole.groups if group.outcome == "diabetes")
    missed = (
        f"{known.level.capitalize()} {1 - _value(known, 'sensitivity'):.0%} and {1 - _value(off, 'sensitivity'):.0%}"
        for known, off in zip(whole.judged_by("race"), no_race.judged_by("race"), strict=True)
    )
    return replace(
        card,
        validation=(
            f"Fitted on NHANES 2007-2020. Its fit to 2007-2016 had C {c.value:.3f} (95% CI {c.low:.3f} to "
            f"{c.high:.3f}), or {_value(no_labs.overall, 'c'):.3f} with no labs, and observed/expected "
            f"{figures['observed_over_expected'].value:.2f} in {whole.data.people:,} US adults of 2017-2020, weighted."
        ),
        threshold=(
            "On complete charts it tests as many adults of 2015-2020 as the USPSTF rule would. "
            "The fit to 2007-2016, at its own "
            f"threshold of {model.threshold:.0%}, had sensitivity {figures['sensitivity'].value:.1%} and specificity "
            f"{figures['specificity'].value:.1%} in 2017-2020, and found {_value(diabetes, 'sensitivity'):.1%} of "
            "those with an HbA1c of 6.5% or more."
        ),
        limits=(
            *_LIMITS,
            "Race is used when it is recorded, and never guessed; `use_race = false` turns it off. The share of cases "
            f"that the earlier fit missed, with race and without it: {'; '.join(missed)}.",
        ),
    )


def _value(group: Group, measure: str) -> float:
    return group.models[ID].measures[measure].value


def report(sources: Sources, out: Path) -> list[Figure]:
    """The fit to 2007-2016 beside its targets, unweighted and then weighted. Each pattern gets a report."""
    development = nhanes_dataset(nhanes := sources.nhanes, DEVELOPMENT_CYCLES)
    model, surveyed = _fitted(development), nhanes_dataset(nhanes, TEST_CYCLES)
    fasting = nhanes_dataset(nhanes, TEST_CYCLES, cohort="casacchia")
    found = {}
    for pattern, lacking in PATTERNS.items():
        weighted = validate(surveyed, model, without=lacking)
        # No unweighted interval is shown.
        found[pattern] = [validate(surveyed.unweighted(), model, without=lacking, repeats=10), weighted]
        weighted.save(out / f"{pattern.replace(' ', '-').lower()}.html")

    def both(pattern: str, measure: str, form: str) -> str:
        return " / ".join(format(_value(each.overall, measure), form) for each in found[pattern])

    def shipped(pattern: str) -> str:
        seen = (validate(data, ID, without=PATTERNS[pattern], repeats=10) for data in (surveyed.unweighted(), surveyed))
        return " / ".join(f"{_value(each.overall, 'observed_over_expected'):.2f}" for each in seen)

    on_fasting = (validate(data, model, without=(), repeats=10).overall for data in (fasting.unweighted(), fasting))
    missed = zip(*(_missed(model, data) for data in (surveyed.unweighted(), surveyed)), strict=True)
    labels = (("cases", "22%"), ("by its rule", ""), ("HbA1c of 6.5% or more", "5%"))
    wells, ours = _c_for_diabetes(development)
    return [
        Figure("C, Casacchia et al.'s cohort", "0.83", " / ".join(f"{_value(each, 'c'):.4f}" for each in on_fasting)),
        *(
            Figure(
                f"C, {pattern}", {"everything": "0.825", "no labs": "0.765"}.get(pattern, ""), both(pattern, "c", ".4f")
            )
            for pattern in PATTERNS
        ),
        *(
            Figure(f"missed with the USPSTF's number of tests: {what}", target, " / ".join(f"{x:.1%}" for x in shares))
            for (what, target), shares in zip(labels, missed, strict=True)
        ),
        *(Figure(f"O/E, {p}", "0.9 to 1.1", both(p, "observed_over_expected", ".2f")) for p in PATTERNS),
        *(Figure(f"slope, {pattern}", "0.85 to 1.15", both(pattern, "slope", ".2f")) for pattern in PATTERNS),
        Figure("C for diabetes by any test, out of cycle", f"{wells:.3f} (wells-refit) less 0.005", f"{ours:.3f}"),
        *_by_group(found["everything"][1]),
        *(
            Figure(f"the fit that ships, on data that it has seen: O/E, {p}", "", shipped(p))
            for p in list(PATTERNS)[:2]
        ),
    ]


def _by_group(found: Validation) -> Iterator[Figure]:
    forms = {"c": ".3f", "observed_over_expected": ".2f", "slope": ".2f", "sensitivity": ".0%"}
    for group in found.groups[1:]:
        if group.outcome == "outcome" and group.models:
            figures = ", ".join(format(_value(group, measure), form) for measure, form in forms.items())
            yield Figure(f"{group.by} {group.level}: C, O/E, slope, sensitivity", "", figures)


def _missed(model: Model, data: Dataset) -> tuple[float, float, float]:
    """The shares of cases missed by the model and by the rule, and of diabetes by the model, with equal tests."""
    sample, (risk, rule) = scored_sample(data, [model, load_model("uspstf")])
    weights, diabetes = sample.sampling.weights, data.diabetes[sample.rows]
    untested = risk <= cut_off_like(rule, risk, weights)
    pairs = ((untested, sample.outcome), (rule == 0, sample.outcome), (untested, diabetes))
    ours, rules, of_diabetes = (float(np.average(left, weights=weights * cases)) for left, cases in pairs)
    return ours, rules, of_diabetes


def _c_for_diabetes(data: Dataset) -> list[float]:
    """C for diabetes of both models, in those who had all three tests: the mean over cycles, each left out in turn."""
    (method, wells), cycles, two_hour = FORMS["wells-refit"], data.extra("cycle"), data.extra("two_hour_glucose")
    fasting = data.predictors.ranges("fasting_glucose")
    diabetes = (data.diabetes == 1) | (fasting == 2) | (two_hour >= 200)
    found = []
    for cycle in DEVELOPMENT_CYCLES:
        held_out = {LeftOut.HELD_OUT(): cycles == cycle}
        theirs = method.fit(complete_rows(data.unweighted(), wells, held_out), wells)
        refits = (theirs.model, fit_routine(complete_rows(data, INPUTS, held_out), RAISED_HBA1C))
        test = complete_rows(data, wells, {LeftOut.NOT_TESTED(): (cycles != cycle) | np.isnan(fasting + two_hour)})
        risks = (refit.risk(test.columns(refit.inputs)) for refit in refits)
        found.append([c_of(risk, diabetes[test.rows].astype(float)) for risk in risks])
    return list(np.mean(found, axis=0))
