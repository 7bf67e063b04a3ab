"""The figures of one model on one group, and of two models side by side."""

import numpy as np
from msgspec import Struct

from glycue.models.groups import wilson
from glycue.models.logistic import Logistic
from glycue.models.model import Model
from glycue.models.protocol import Column, logit
from glycue.workbench.stats import calibration, discrimination, sample_size
from glycue.workbench.stats.discrimination import delong, net_gain, placements
from glycue.workbench.stats.measures import CURVE, Measures, Subject, possible, quietly
from glycue.workbench.stats.sampling import Estimate, Sampling, bootstrap_bounds, bootstrap_test, from_bootstrap

Curve = dict[str, list[float]]

_RISK_THRESHOLDS = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)
_SENSITIVITIES = (0.9, 0.8, 0.7)
_OWN_THRESHOLD = "the model's own"
_YOUDENS = "Youden"
_MOST_SCORES = 60
_CURVE_POINTS = 120
WORTH_TESTING_AT = np.arange(1, 71) / 100


class OperatingPoint(Struct):
    threshold: float
    chosen_as: str
    tested: float
    sensitivity: float
    specificity: float
    ppv: float
    npv: float
    tests_per_case: float

    @property
    def is_own(self) -> bool:
        return self.chosen_as == _OWN_THRESHOLD

    @property
    def is_youdens(self) -> bool:
        return self.chosen_as == _YOUDENS


class SampleSize(Struct):
    """People needed, by each of Riley's criteria."""

    effective: int
    to_validate: dict[str, int]
    to_develop: dict[str, int]
    parameters: int


class Performance(Struct, omit_defaults=True):
    measures: dict[str, Estimate]
    """The rates among them are at the model's own threshold."""
    thresholds: list[OperatingPoint]
    curves: dict[str, Curve]
    hosmer_lemeshow: calibration.GoodnessOfFit | None = None
    sample_size: SampleSize | None = None


@quietly
def performance(model: Model, subject: Subject, samples: Measures, sampling: Sampling) -> Performance:
    measures = {
        name: from_bootstrap(float(value), samples[name], sampling)
        for name, value in subject.measures.items()
        if not value.shape
    }
    measures["c"] = delong(_placements(subject), subject.outcome, sampling)
    tested, cases = subject.results >= subject.threshold, subject.outcome == 1
    for rate, among in {"sensitivity": cases, "specificity": ~cases, "ppv": tested, "npv": ~tested}.items():
        measures[rate] = measures[rate].covering(*wilson(measures[rate].value, int(among.sum())))
    measures = {name: possible(name, estimate) for name, estimate in measures.items()}
    found = Performance(measures, _operating_points(model, subject), _curves(model, subject))
    if subject.calibrated:
        smoothed = calibration.smooth(subject.binned)
        low, high = bootstrap_bounds(smoothed.observed, samples[CURVE], sampling)
        found.curves["calibration"] = curve(risk=smoothed.risks, observed=smoothed.observed, low=low, high=high)
        found.hosmer_lemeshow = calibration.hosmer_lemeshow(subject.results, subject.outcome, sampling)
        found.sample_size = _sample_size(model, subject, sampling)
    return found


def curve(**columns: Column) -> Curve:
    return {name: np.round(column, 5).tolist() for name, column in columns.items()}


def _placements(subject: Subject) -> Column:
    return placements(*subject.tallied, subject.outcome)


def _operating_points(model: Model, subject: Subject) -> list[OperatingPoint]:
    counts = subject.tallied[0]
    chosen = [(subject.threshold, _OWN_THRESHOLD)]
    # A rule has only the one.
    if len(counts.results) > 2 or model.gives == "risk":
        chosen += [(discrimination.youden_threshold(counts), _YOUDENS)]
        chosen += [
            (discrimination.threshold_for(counts, share), f"sensitivity {share:.0%}") for share in _SENSITIVITIES
        ]
        others = _RISK_THRESHOLDS if model.gives == "risk" else counts.results[1:_MOST_SCORES].tolist()
        chosen += [(threshold, "") for threshold in others if threshold != subject.threshold]
    return [
        OperatingPoint(at, why, **{name: float(rate) for name, rate in discrimination.at_threshold(counts, at).items()})
        for at, why in sorted(chosen)
    ]


def _curves(model: Model, subject: Subject) -> dict[str, Curve]:
    counts = subject.tallied[0]
    thresholds = counts.results[counts.bin_starts(_CURVE_POINTS)]
    rates = discrimination.at_threshold(counts, thresholds)
    # A score says nothing of risk, so it tests the same people whatever a test is worth.
    tests_from = WORTH_TESTING_AT if model.gives == "risk" else subject.threshold
    return {
        "roc": curve(sensitivity=np.append(rates["sensitivity"], 0), specificity=np.append(rates["specificity"], 1)),
        "precision_recall": curve(sensitivity=rates["sensitivity"], ppv=rates["ppv"]),
        "decision": curve(
            risk=WORTH_TESTING_AT,
            net_benefit=discrimination.net_benefit(counts, tests_from, WORTH_TESTING_AT),
            of_testing_all=discrimination.net_benefit(counts, -np.inf, WORTH_TESTING_AT),
        ),
    }


def _sample_size(model: Model, subject: Subject, sampling: Sampling) -> SampleSize:
    counts, c = subject.tallied[0], float(subject.measures["c"])
    form = model.parameters
    parameters = form.degrees_of_freedom if isinstance(form, Logistic) else len(form.inputs)
    return SampleSize(
        sampling.effective_size(subject.outcome - subject.results),
        sample_size.for_validation(float(counts.prevalence), c, logit(counts.results), counts.everyone),
        sample_size.for_development(parameters, float(counts.prevalence), c),
        parameters,
    )


@quietly
def compare(
    first: Subject, other: Subject, samples: dict[Subject, Measures], sampling: Sampling
) -> dict[str, Estimate]:
    """The differences between two models. Each is above zero where the first is the better."""
    outcome = first.outcome
    tested = (first.results >= first.threshold).astype(float) - (other.results >= other.threshold)
    found = {
        "c": delong(_placements(first) - _placements(other), outcome, sampling),
        "pr_auc": bootstrap_test(
            float(first.measures["pr_auc"] - other.measures["pr_auc"]),
            samples[first]["pr_auc"] - samples[other]["pr_auc"],
            sampling,
        ),
        "nri_at_thresholds": net_gain(tested, outcome, sampling),
    }
    if first.is_risk and other.is_risk:
        change = first.results - other.results
        found |= {"nri": net_gain(np.sign(change), outcome, sampling), "idi": net_gain(change, outcome, sampling)}
    return found
