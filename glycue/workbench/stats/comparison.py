"""Figures that are means among cases and among others, so that their errors have a formula."""

import numpy as np

from glycue.models.protocol import Column
from glycue.workbench.stats.discrimination import share_outranked, share_outranking
from glycue.workbench.stats.estimates import Estimate, from_influence
from glycue.workbench.stats.sampling import Index, Sampling
from glycue.workbench.stats.tally import Tally


def placements(tally: Tally, place: Index, outcome: Column) -> Column:
    """DeLong's: the share of the other class that each person is rightly ranked against."""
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


def _mean(values: Column, among: Column, sampling: Sampling) -> tuple[float, Column]:
    weights, count = sampling.weights * among, among.sum()
    mean = float(np.average(values, weights=weights))
    return mean, weights * (values - mean) / weights.sum() * np.sqrt(count / (count - 1))
