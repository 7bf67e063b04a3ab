"""Simulated patients whose true risk is known."""

from pathlib import Path

import numpy as np
import pandas as pd
from msgspec.structs import replace

import glycue
from glycue.models.logistic import Linear, Logistic


def linear_model(model_id, intercept, threshold=0.3, **coefficients):
    terms = tuple(Linear(name, coefficient) for name, coefficient in coefficients.items())
    parameters = Logistic(intercept, terms, dict.fromkeys(coefficients, 50.0))
    return replace(glycue.load_model("wells-refit"), id=model_id, threshold=threshold, parameters=parameters)


AGE_SEX_BMI = str(Path(__file__).parents[1] / "models" / "age-sex-bmi-refit.json")
"""A small model file, with three required inputs."""
TRUTH = linear_model("truth", -10.5, age=0.05, bmi=0.08, glucose=0.05)


def people(count=4000, seed=0, shift=0.0, slope=1.0):
    """Their log-odds are `shift` + `slope` × those of TRUTH. Only age, BMI and glucose matter."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 81, count),
            "sex": rng.choice(["male", "female"], count),
            "race": rng.choice(["asian", "black", "hispanic", "white", "other"], count, p=[0.1, 0.2, 0.2, 0.4, 0.1]),
            "bmi": rng.lognormal(3.33, 0.18, count).round(1),
            "glucose": rng.lognormal(4.55, 0.13, count).round(),
            "sbp": rng.normal(125, 14, count).round(),
            "smoking": rng.choice(["current", "former", "never"], count),
            "hypertension": rng.random(count) < 0.3,
        }
    )
    log_odds = shift + slope * (-10.5 + 0.05 * table["age"] + 0.08 * table["bmi"] + 0.05 * table["glucose"])
    return table.assign(outcome=rng.random(count) < 1 / (1 + np.exp(-log_odds)))
