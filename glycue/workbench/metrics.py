"""How well risks match outcomes."""

from typing import NamedTuple

import numpy as np
from scipy.stats import bootstrap
from sklearn.metrics import recall_score, roc_auc_score

from glycue.models.protocol import Column


class Performance(NamedTuple):
    c: float
    c_interval: tuple[float, float]
    observed_over_expected: float
    sensitivity: float
    specificity: float


def measure(outcome: Column, risk: Column, threshold: float, weights: Column) -> Performance:
    """The interval is a seeded percentile bootstrap of people, which leaves the survey's clusters aside."""

    def c_statistic(outcome: Column, risk: Column, weights: Column) -> float:
        return float(roc_auc_score(outcome, risk, sample_weight=weights))

    sample = (outcome, risk, weights)
    interval = bootstrap(sample, c_statistic, paired=True, n_resamples=1000, method="percentile", rng=0)
    specificity, sensitivity = recall_score(outcome, risk >= threshold, average=None, sample_weight=weights)
    ratio = float(np.dot(outcome, weights) / np.dot(risk, weights))
    return Performance(c_statistic(*sample), interval.confidence_interval, ratio, sensitivity, specificity)
