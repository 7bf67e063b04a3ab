"""Discrimination: how well results rank cases, what follows from a threshold, and how two models compare."""

import numpy as np
from numpy.typing import NDArray

from glycue.models.protocol import Column
from glycue.workbench.stats.sampling import Estimate, Index, Sampling, from_influence
from glycue.workbench.stats.tally import Tally, tally


def share_outranked(tally: Tally) -> Column:
    """For a case with each result, the share of non-cases below it. A tie counts half."""
    return np.asarray(1 - (tally.others_tested[..., 1:] + tally.others / 2) / tally.others_tested[..., :1])


def share_outranking(tally: Tally) -> Column:
    """For a non-case with each result, the share of cases above it."""
    return np.asarray((tally.cases_found[..., 1:] + tally.cases / 2) / tally.cases_found[..., :1])


def c_statistic(tally: Tally) -> Column:
    return _mean_over_cases(tally, share_outranked(tally))


def average_precision(tally: Tally) -> Column:
    """The area under the precision-recall curve, by steps."""
    tested = (tally.cases_found + tally.others_tested)[..., :-1]
    return _mean_over_cases(tally, tally.cases_found[..., :-1] / np.where(tested > 0, tested, 1))


def _mean_over_cases(tally: Tally, values: Column) -> Column:
    return np.asarray((tally.cases * values).sum(-1) / tally.cases.sum(-1))


def at_threshold(tally: Tally, threshold: float | Column) -> dict[str, Column]:
    """The rates that follow from testing whoever reaches the threshold."""
    place = np.searchsorted(tally.results, threshold)
    found, needless = tally.cases_found[..., place], tally.others_tested[..., place]
    cases, others = tally.cases_found[..., 0], tally.others_tested[..., 0]
    return {
        "tested": (found + needless) / (cases + others),
        "sensitivity": found / cases,
        "specificity": 1 - needless / others,
        "ppv": found / (found + needless),
        "npv": (others - needless) / (others - needless + (cases - found)),
        "tests_per_case": (found + needless) / found,
    }


def youden_threshold(tally: Tally) -> float:
    rates = at_threshold(tally, tally.results)
    return float(tally.results[np.argmax(rates["sensitivity"] + rates["specificity"])])


def nearest_corner(tally: Tally) -> float:
    """The threshold whose point on the ROC curve is nearest to (0, 1)."""
    found, needless = (tested[:-1] / tested[0] for tested in (tally.cases_found, tally.others_tested))
    return float(tally.results[np.argmin(np.hypot(1 - found, needless))])


def c_of(results: Column, outcome: Column) -> float:
    """The unweighted C-statistic."""
    return float(c_statistic(tally(results, outcome, np.ones(len(outcome)))[0]))


def threshold_for(tally: Tally, sensitivity: float) -> float:
    """The highest threshold that finds this share of the cases."""
    enough = tally.cases_found[:-1] >= sensitivity * tally.cases_found[0] * (1 - 1e-12)
    return float(tally.results[enough][-1])


def net_benefit(tally: Tally, threshold: float | Column, worth_testing_at: Column) -> Column:
    """Vickers and Elkin's net benefit: cases found per person, less needless tests at the odds of the risk."""
    place = np.searchsorted(tally.results, threshold)
    cost = tally.others_tested[place] * worth_testing_at / (1 - worth_testing_at)
    return np.asarray((tally.cases_found[place] - cost) / tally.everyone.sum())


def placements(tally: Tally, place: Index, outcome: Column) -> Column:
    """DeLong's placements: the share of the other class that each person is rightly ranked against."""
    return np.where(outcome == 1, share_outranked(tally)[place], share_outranking(tally)[place])


def delong(placement: Column, outcome: Column, sampling: Sampling) -> Estimate:
    """The C-statistic. Given the differences between two models' placements, it is DeLong's test."""
    (c, of_cases), (_, of_others) = (_mean(placement, outcome == side, sampling) for side in (1, 0))
    return from_influence(c, of_cases + of_others, sampling)


def net_gain(change: Column, outcome: Column, sampling: Sampling) -> Estimate:
    """The mean change among cases, less that among others.

    A change in risk gives the IDI, its sign the continuous NRI, and a change in who is tested the two-category NRI.
    """
    (up, of_cases), (down, of_others) = (_mean(change, outcome == side, sampling) for side in (1, 0))
    return from_influence(up - down, of_cases - of_others, sampling)


def _mean(values: Column, among: NDArray[np.bool_], sampling: Sampling) -> tuple[float, Column]:
    weights, count = sampling.weights * among, among.sum()
    mean = float(np.average(values, weights=weights))
    return mean, weights * (values - mean) / weights.sum() * np.sqrt(count / (count - 1))
