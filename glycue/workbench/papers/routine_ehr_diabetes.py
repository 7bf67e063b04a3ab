"""`routine-ehr-diabetes` from NHANES. Its figures are of a fit to 2007-2016; what ships is fitted to 2007-2020."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from glycue.models.model import FORMAT, Model, ModelCard
from glycue.models.registry import save_model
from glycue.workbench.data.cohorts import DEVELOPMENT_CYCLES, TEST_CYCLES, nhanes_dataset
from glycue.workbench.data.dataset import Dataset
from glycue.workbench.findings import accuracy_of
from glycue.workbench.fitting.plan import complete_rows
from glycue.workbench.papers.routine_ehr import CHART_LIMITS, UNTESTED_LIMIT, last_two_cycles
from glycue.workbench.papers.shipping import AGE_LIMIT, NHANES_ADULTS, Sources, built_in, untested_card, value
from glycue.workbench.recipes.routine_ehr import DIABETES, PATTERNS, fit_routine
from glycue.workbench.results import Figure, Validation
from glycue.workbench.validation import scored_sample, validate

ID = "routine-ehr-diabetes"
_LIKELY_SHARE = 0.075
"""Of adults. Within 2007-2016 it took 7% to hold 70% of the cases, and 8% is the most that is wanted."""
_RULE = "uspstf"
_LIMITS = (
    UNTESTED_LIMIT,
    "The earlier fit underestimated the risk wherever there was a glucose. Check the calibration locally.",
    "With no glucose it separates people far less well, and more of them reach the threshold, at a lower risk.",
    *CHART_LIMITS,
    "It does not know whether a glucose was fasting, so it understates the risk of a raised fasting glucose.",
    "Few young, lean participants had a high glucose. Their risk may be understated, and a low one does not explain "
    "such a glucose away.",
    "Diabetes that only a glucose test would show is not counted.",
    "Race is used when it is recorded, and never guessed; `use_race = false` turns it off.",
    AGE_LIMIT,
)


def rebuild(sources: Sources) -> Model:
    shipped = fitted(nhanes_dataset(sources.nhanes, DEVELOPMENT_CYCLES + TEST_CYCLES))
    test = nhanes_dataset(sources.nhanes, TEST_CYCLES, weighted=False)
    return built_in(shipped, _with_figures(shipped.card, earlier_fit(sources), test))


def earlier_fit(sources: Sources) -> Model:
    """The fit to 2007-2016, of which 2017-2020 is a test."""
    return fitted(nhanes_dataset(sources.nhanes, DEVELOPMENT_CYCLES))


def fitted(data: Dataset) -> Model:
    """The model and its threshold, from these cycles alone."""
    data = data.of_diabetes_alone()
    sample = complete_rows(data, DIABETES.inputs)
    parameters = fit_routine(sample, DIABETES)
    recent = parameters.risk(last_two_cycles(data, DIABETES.inputs).columns(DIABETES.inputs))
    threshold = round(float(np.quantile(recent, 1 - _LIKELY_SHARE)), 3)
    card = untested_card(
        sample,
        name="Glycue's model of diabetes for routine records",
        origin="own",
        citation="Glycue's own; it follows no published model.",
        method=(
            "A ridge logistic model with splines, and 300 XGBoost trees of depth 2 that adjust it for whatever a "
            "chart lacks. It was fitted to the level of HbA1c and of the glucose tests, and then calibrated to the "
            "outcome. It reads no red cell value, and the risk never falls as glucose or BMI rises. Contributions are "
            f"measured from a patient of {parameters.typical['age']:.0f} of whom nothing else is known."
        ),
    )
    card = replace(card, predicts="undiagnosed diabetes", outcome="HbA1c of 6.5% or more now.", limits=_LIMITS)
    return Model(FORMAT, ID, threshold, NHANES_ADULTS, card, parameters, fitted_on=data.sources, diabetes_alone=True)


def _with_figures(card: ModelCard, model: Model, test: Dataset) -> ModelCard:
    whole, no_labs = (validate(test, model, without=PATTERNS[each], repeats=10) for each in ("everything", "no labs"))
    c = whole.overall.models[ID].measures["c"]
    return replace(
        card,
        validation=(
            f"Fitted on NHANES 2007-2020, and itself untested. Its fit to 2007-2016 had C {c.value:.3f} (95% CI "
            f"{c.low:.3f} to {c.high:.3f}), or {value(no_labs.overall, ID, 'c')} with no labs, and observed/expected "
            f"{value(whole.overall, ID, 'observed_over_expected', '.2f')} in {whole.data.people:,} US adults of "
            "2017-2020, unweighted."
        ),
        threshold=(
            f"From here diabetes counts as likely. On complete charts, {_LIKELY_SHARE:.1%} of the participants of "
            f"2015-2020 reach it. The fit to 2007-2016, at its own threshold of {model.show(model.threshold)}, "
            f"picked {value(whole.overall, ID, 'tested', '.1%')} of those of 2017-2020: "
            f"{accuracy_of(whole.overall.models[ID].measures)}."
        ),
    )


def report(sources: Sources, out: Path) -> list[Figure]:
    """The fit to 2007-2016 beside its targets, unweighted and then weighted. Each pattern gets a report."""
    model, surveyed = earlier_fit(sources), nhanes_dataset(sources.nhanes, TEST_CYCLES)
    save_model(model, out / f"{ID}-2007-2016.json")
    both, found = (surveyed.unweighted(), surveyed), {}
    for pattern, lacking in PATTERNS.items():
        found[pattern] = [validate(data, model, without=lacking, repeats=200) for data in both]
        found[pattern][0].save(out / f"{pattern.replace(' ', '-').lower()}.html")
    whole = found.pop("everything")
    # The rule needs a BMI, so beside it there are fewer people.
    with_rule = [validate(data, [model, _RULE], without=(), repeats=10) for data in both]
    return [
        Figure("people, cases", "", f"{whole[0].data.people:,}, {whole[0].data.cases:,}"),
        Figure("threshold", "", model.show(model.threshold)),
        Figure("C", "0.93", _figures(whole, c=".4f")),
        Figure("adults who reach the threshold", "at most 8%", _figures(whole, tested=".1%")),
        Figure("cases among them", "70%", _figures(whole, sensitivity=".1%")),
        Figure("cases in the 8% at highest risk", "70%", " / ".join(f"{_found_in(0.08, model, d):.1%}" for d in both)),
        Figure("tests per case", "about 5", _figures(whole, tests_per_case=".1f")),
        Figure("the USPSTF rule: tests per case", "", _figures(with_rule, _RULE, tests_per_case=".1f")),
        Figure("the USPSTF rule: adults, cases", "", _figures(with_rule, _RULE, tested=".1%", sensitivity=".1%")),
        Figure("O/E, slope", "", _figures(whole, observed_over_expected=".2f", slope=".2f")),
        *_by_pattern(found),
        *(
            Figure(f"{group.by} {group.level}: cases, found", "", f"{group.cases}, {share}")
            for group in whole[0].groups[1:]
            if group.models and (share := value(group, ID, "sensitivity", ".0%"))
        ),
        *_on_data_seen(both),
    ]


def _found_in(share: float, model: Model, data: Dataset) -> float:
    """The share of cases that lie in this share of people at highest risk."""
    sample, [risk] = scored_sample(data, [model])
    weights = sample.sampling.weights
    cut_off = np.quantile(risk, 1 - share, weights=weights, method="inverted_cdf")
    return float(np.average(risk > cut_off, weights=weights * sample.outcome))


def _on_data_seen(both: tuple[Dataset, Dataset]) -> Iterator[Figure]:
    for pattern in ("everything", "no labs"):
        seen = [validate(data, ID, without=PATTERNS[pattern], repeats=10) for data in both]
        figures = _figures(seen, observed_over_expected=".2f", tested=".1%", sensitivity=".1%")
        yield Figure(f"the fit that ships, on data that it has seen, {pattern}: O/E, adults, cases", "", figures)


def _by_pattern(found: dict[str, list[Validation]]) -> Iterator[Figure]:
    for pattern, both in found.items():
        fit = _figures(both, c=".3f", observed_over_expected=".2f", slope=".2f")
        yield Figure(f"{pattern}: C, O/E, slope", "", fit)
    for pattern, both in found.items():
        is_reached = both[0].overall.models[ID].measures["tested"].value > 0
        reach = _figures(both, tested=".1%", ppv=".1%") if is_reached else "none"
        yield Figure(f"{pattern}: adults who reach it, and their rate of diabetes", "", reach)


def _figures(both: list[Validation], model: str = ID, /, **forms: str) -> str:
    """These measures in their formats, unweighted and then weighted."""
    return " / ".join(
        ", ".join(value(each.overall, model, measure, form) for measure, form in forms.items()) for each in both
    )
