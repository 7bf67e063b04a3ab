from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import glycue
from tests import records


@given(
    # At 18, last month's weight may be a child's, which a chart sets aside.
    age=st.integers(19, 80),
    sex=st.sampled_from(["male", "female"]),
    pounds=st.integers(100, 300),
    inches=st.integers(58, 78),
    glucose=st.integers(40, 100).map(lambda tenths: tenths / 10),
    total=st.integers(130, 320),
    hdl=st.integers(25, 100),
    creatinine=st.integers(40, 300),
)
def test_a_row_and_a_chart_with_the_same_values_get_the_same_risk(
    age, sex, pounds, inches, glucose, total, hdl, creatinine
):
    chart = (
        records.patient(age, sex, extension=[records.race("2028-9")]),
        records.weight(pounds, unit="[lb_av]"),
        records.height(inches, unit="[in_i]"),
        records.glucose(glucose, unit="mmol/L"),
        records.cholesterol(total),
        records.hdl(hdl),
        records.creatinine(creatinine, unit="umol/L"),
        records.smoking(),
    )
    row = {"Age": age, "Sex": sex[0], "Race": "Asian", "Weight (lb)": pounds, "Height (in)": inches, "Smoking": "never"}
    row |= {"Glucose (mmol/L)": glucose, "Total cholesterol": total, "HDL": hdl, "Creatinine (umol/L)": creatinine}
    from_the_chart = records.assess(*chart, model="wells-refit").risk
    assert from_the_chart
    assert glycue.score([row], "wells-refit")[0]["risk"] == approx(from_the_chart, abs=1e-12)
