"""Exact Shapley values of any model with few inputs, by trying every coalition of them."""

from collections.abc import Callable
from math import comb

import numpy as np

from glycue.models.protocol import Column, logit


def shapley(risk: Callable[[Column], Column], patient: Column, reference: Column) -> Column:
    """What each value of the patient adds to the reference's log-odds. `risk` takes a row for each input."""
    players = np.flatnonzero((patient != reference) & ~np.isnan(patient))
    coalitions = np.arange(2 ** len(players))
    joined = (coalitions >> np.arange(len(players))[:, None] & 1).astype(bool)
    mixed = np.repeat(reference[:, None], len(coalitions), axis=1)
    mixed[players] = np.where(joined, patient[players, None], mixed[players])
    log_odds, sizes = logit(risk(mixed)), joined.sum(axis=0)
    weights = np.array([1 / (len(players) * comb(len(players) - 1, size)) for size in range(len(players))])
    values = np.zeros(len(patient))
    for bit, player in enumerate(players):
        others = coalitions[~joined[bit]]
        values[player] = weights[sizes[others]] @ (log_odds[others | 1 << bit] - log_odds[others])
    return values
