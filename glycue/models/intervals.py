"""How sure an observed rate is."""

from math import sqrt


def wilson(rate: float, people: float) -> tuple[float, float]:
    """The 95% interval of a rate. Unlike the bootstrap's, it does not vanish at 0 or 1."""
    pull = 1.96**2 / max(people, 1)
    margin = sqrt(pull * max(rate * (1 - rate), 0) + pull**2 / 4)
    return float((rate + pull / 2 - margin) / (1 + pull)), float((rate + pull / 2 + margin) / (1 + pull))
