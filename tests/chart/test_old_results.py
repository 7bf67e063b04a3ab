"""The hook passes over results from before every look-back, and says the same without them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import glycue
from glycue.cards.orders import Visit
from glycue.pipeline import Pipeline
from tests.chart.test_chart import PIPELINE, record_of
from tests.records import TODAY, ago, bmi, cholesterol, glucose, height, with_patient
from tests.test_properties import RANGES, charts
from tests.test_third_party_records import SYNTHEA_DAY, read, resources_of

AROUND_THE_LOOK_BACK = st.sampled_from([ago(months=24, days=days) for days in range(-1, 5)])
borderline = st.one_of(st.builds(each, st.integers(*span), AROUND_THE_LOOK_BACK) for each, span in RANGES.items())


def said_of_each_chart(record, patient="p1", pipeline=PIPELINE):
    """What is said of the whole chart and of the recent one, but for what was set aside."""
    both = pipeline.chart(record, patient), pipeline.recent_chart(record, patient)
    return [
        found.to_dict() | {"ignored": None, "cards": [(card["summary"], card["detail"]) for card in found.cards]}
        for found in pipeline.assess(both, Visit(None, None))
    ]


@pytest.mark.parametrize(("months", "kept"), [(24, set()), (120, {"bmi", "total_cholesterol"})])
def test_an_old_result_is_kept_if_it_lasts_or_the_site_looks_back_that_far(months, kept):
    pipeline = Pipeline(glycue.Settings(as_of=TODAY, look_back_months={"bmi": months}))
    old = ago(years=5)
    record = record_of(with_patient([bmi(30, old), cholesterol(200, old), glucose(99, old), height(170, old)]))
    assert set(pipeline.recent_chart(record, "p1").results) == {"glucose", "height", *kept}


@given(charts, st.lists(borderline, max_size=6))
def test_generated_patients_get_the_same_without_them(chart, more):
    whole, recent = said_of_each_chart(record_of([*chart, *more]))
    assert recent == whole


def test_the_synthea_patients_get_the_same_without_them(data):
    pipeline = Pipeline(glycue.Settings(as_of=SYNTHEA_DAY))
    paths = sorted((data / "fhir" / "synthea").glob("*.gz"))
    assert len(paths) == 150
    for resources in map(resources_of, map(read, paths)):
        whole, recent = said_of_each_chart(record_of(resources), resources[0]["id"], pipeline)
        assert recent == whole
