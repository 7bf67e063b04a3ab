import numpy as np
import pytest

from glycue.predictors.formulas import egfr
from tests.records import creatinine, patient, values

CHECK_VALUES = [
    ("male", 0.9, 50, 104.05),
    ("female", 0.7, 50, 105.30),
    ("male", 1.0, 60, 86.16),
    ("female", 1.0, 60, 64.50),
    ("female", 0.6, 30, 123.76),
    ("male", 0.7, 18, 136.97),
    ("male", 1.5, 70, 49.77),
    ("female", 2.0, 80, 24.79),
    ("male", 4.0, 45, 17.92),
]


@pytest.mark.parametrize(("sex", "serum", "age", "expected"), CHECK_VALUES)
def test_egfr_from_a_chart(sex, serum, age, expected):
    assert values(patient(age, sex), creatinine(serum))["egfr"] == pytest.approx(expected, abs=0.005)


def test_egfr_of_whole_columns():
    sex, serum, age, expected = map(np.array, zip(*CHECK_VALUES, strict=True))
    assert egfr(serum, age, sex == "female") == pytest.approx(expected, abs=0.005)
