"""Every measure of one model on one group of people, with bootstrap intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from glycue.models.protocol import Column
from glycue.workbench.stats import calibration, discrimination
from glycue.workbench.stats.repeats import Generators, repeat
from glycue.workbench.stats.sampling import Estimate, Index, Sampling
from glycue.workbench.stats.tally import BINS, Tally, tally

Measures = dict[str, Column]
CURVE, CURVE_AT = "curve", "curve_at"
"""Among the measures: the calibration curve, and the risks at which it is given."""

_SAMPLES_AT_ONCE = 4
_RANGES = dict.fromkeys(("intercept", "slope"), (-np.inf, np.inf)) | {
    "observed_over_expected": (0, np.inf),
    "tests_per_case": (1, np.inf),
}


def possible(name: str, estimate: Estimate) -> Estimate:
    """The estimate, cut to the values that the measure can take."""
    return estimate.within(*_RANGES.get(name, (0, 1)))


# An empty group has no rate. That is NaN, and no cause for a warning.
quietly = np.errstate(divide="ignore", invalid="ignore")


@dataclass(frozen=True, eq=False)
class Subject:
    """One model's results for one group, with one outcome."""

    rows: Index
    """Of the whole sample."""
    results: Column
    outcome: Column
    weights: Column
    threshold: float
    is_risk: bool
    is_main_outcome: bool

    @property
    def calibrated(self) -> bool:
        return self.is_risk and self.is_main_outcome

    @cached_property
    def tallied(self) -> tuple[Tally, Index]:
        return tally(self.results, self.outcome, self.weights)

    @cached_property
    def _bin_starts(self) -> Index:
        return self.tallied[0].bin_starts(BINS - 1, self.threshold)

    @cached_property
    def binned(self) -> Tally:
        return self.tallied[0].merged(self._bin_starts)

    @cached_property
    def measures(self) -> Measures:
        return self.measure(self.tallied[0])

    @quietly
    def measure(self, counts: Tally) -> Measures:
        """Every measure of a tally of these people. Calibration needs results that claim to be this outcome's risk."""
        found = {
            "c": discrimination.c_statistic(counts),
            "pr_auc": discrimination.average_precision(counts),
            **discrimination.at_threshold(counts, self.threshold),
        }
        if not self.calibrated:
            return found
        smoothed = calibration.smooth(counts)
        return found | {
            "brier": calibration.brier(counts),
            "observed_over_expected": calibration.observed_over_expected(counts),
            "intercept": calibration.shift(counts),
            "slope": calibration.line(counts)[1],
            "ici": smoothed.ici,
            CURVE: smoothed.observed,
            CURVE_AT: smoothed.risks,
        }

    def binning(self, sampling: Sampling) -> sparse.csr_array:
        """The matrix that turns how often each cluster is drawn into the others, and then the cases, of each bin."""
        count = len(self._bin_starts)
        bins = np.searchsorted(self._bin_starts, np.arange(len(self.tallied[0].results)), side="right") - 1
        cells = bins[self.tallied[1]] + count * self.outcome.astype(int)
        places = (cells.astype(np.int32), sampling.cluster[self.rows].astype(np.int32))
        return sparse.csr_array((sampling.weights_per_draw[self.rows], places), (2 * count, len(sampling.stratum)))


@quietly
def bootstrap(subjects: Sequence[Subject], sampling: Sampling, repeats: int, seed: int) -> dict[Subject, Measures]:
    """Each measure in each bootstrap sample. The samples are the same for all, so that differences are paired."""
    if not subjects:
        return {}
    # By column, so that one pass over the clusters fills every subject's bins, for several samples at once.
    binning = sparse.vstack([subject.binning(sampling) for subject in subjects]).tocsc()
    ends = np.cumsum([2 * len(subject.binned.results) for subject in subjects])

    def drawn(generators: Generators) -> Column:
        return np.asarray(binning @ np.stack(list(map(sampling.draw, generators)), axis=1, dtype=float)).T

    def job(generators: Generators) -> list[Measures]:
        starts = range(0, len(generators), _SAMPLES_AT_ONCE)
        counts = np.concatenate([drawn(generators[start : start + _SAMPLES_AT_ONCE]) for start in starts])
        halves = (np.hsplit(np.ascontiguousarray(own), 2) for own in np.hsplit(counts, ends[:-1]))
        return [
            subject.measure(replace(subject.binned, cases=cases, others=others))
            for subject, (others, cases) in zip(subjects, halves, strict=True)
        ]

    batches = repeat(job, repeats, seed, batch=100, label="Bootstrap", on="threading")
    found = {}
    for subject, parts in zip(subjects, zip(*batches, strict=True), strict=True):
        found[subject] = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        # What binning does to a measure is taken out again.
        for name, binned in subject.measure(subject.binned).items():
            found[subject][name] += 0 if name in (CURVE, CURVE_AT) else subject.measures[name] - binned
    return found
