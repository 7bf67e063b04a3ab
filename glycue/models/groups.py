"""The groups in which a model's fit is reported, and the interval of a rate in one."""

from math import sqrt

AGE_BANDS = {"under 35": 0, "35 to 49": 35, "50 to 64": 50, "65 and over": 65}
RISK_BANDS = {"under 10%": 0, "10 to 19%": 0.1, "20 to 29%": 0.2, "30 to 49%": 0.3, "50% and over": 0.5}


def wilson(rate: float, people: float) -> tuple[float, float]:
    """The 95% interval of a rate. Unlike the bootstrap's, it does not vanish at 0 or 1."""
    pull = 1.96**2 / max(people, 1)
    margin = sqrt(pull * max(rate * (1 - rate), 0) + pull**2 / 4)
    return float((rate + pull / 2 - margin) / (1 + pull)), float((rate + pull / 2 + margin) / (1 + pull))
