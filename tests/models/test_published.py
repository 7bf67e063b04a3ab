"""The published models give their papers' figures."""

import numpy as np
import pytest
from pytest import approx

import glycue
from glycue.models.logistic import spline_basis

HONG_KONG = glycue.load_model("hong-kong-lr")
GUANGZHOU = glycue.load_model("guangzhou-bn")


@pytest.mark.parametrize(
    ("inputs", "risk"),
    [
        ((39, 22.6, 0.84, "never", 7, 1, 30), 0.0706),
        ((55, 26, 0.91, "current", 6, 0, 12), 0.5102),
        ((70, 24, 0.90, "former", 8, 120, 60), 0.3287),
    ],
)
def test_hong_kong(inputs, risk):
    names = ("age", "bmi", "whr", "smoking", "sleep_hours", "vigorous_minutes", "fruit_servings")
    assert HONG_KONG.predict(**dict(zip(names, inputs, strict=True))).risk == approx(risk, abs=5e-5)


@pytest.mark.parametrize(
    ("hypertension", "ifg", "large_waist", "risk"),
    [
        (False, False, False, 0.021),
        (False, False, True, 0.043),
        (True, False, False, 0.059),
        (True, False, True, 0.102),
        (False, True, False, 0.121),
        (False, True, True, 0.168),
        (True, True, False, 0.157),
        (True, True, True, 0.275),
    ],
)
@pytest.mark.parametrize(("sex", "cut_off"), [("male", 90), ("female", 80)])
def test_guangzhou_cells(hypertension, ifg, large_waist, risk, sex, cut_off):
    waist = cut_off if large_waist else cut_off - 0.1
    assert GUANGZHOU.predict(hypertension=hypertension, ifg=ifg, waist=waist, sex=sex).risk == approx(risk)


def test_guangzhou_sums_out_an_unknown_parent_at_its_share_of_the_cohort():
    large_waist = 4962 / (4962 + 10925)
    expected = 0.275 * large_waist + 0.157 * (1 - large_waist)
    assert GUANGZHOU.predict(hypertension=True, ifg=True, sex="male").risk == approx(expected, abs=1e-4)
    assert GUANGZHOU.predict(hypertension=True, ifg=True, waist=85).risk == approx(expected, abs=1e-4)


def test_guangzhou_with_nothing_known_is_near_the_cohorts_incidence():
    assert GUANGZHOU.predict().risk == approx(0.0817, abs=0.005)


def test_a_restricted_spline_is_linear_beyond_its_knots():
    _, bend = spline_basis(np.array([-5.0, 0, 1, 4, 5, 6]), (0, 1, 4))
    assert bend[:3] == approx([0, 0, 1 / 16])
    assert np.diff(bend[3:], 2) == approx(0)


def test_guangzhou_gives_nobody_the_cohorts_incidence_as_their_own_risk():
    rows = [{"age": 60, "sex": sex, "waist": waist} for sex, waist in (("f", ""), ("", 95), ("f", 95))]
    assert [row["risk"] is None for row in glycue.score(rows, GUANGZHOU)] == [True, True, False]
    assert GUANGZHOU.lacks({"age": 60, "sex": "female"}) == ["ifg", "hypertension", "waist"]
    assert GUANGZHOU.lacks({"age": 60, "hypertension": False}) == []
