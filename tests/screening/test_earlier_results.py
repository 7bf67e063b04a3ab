import pytest

import glycue
from glycue.predictors.catalogue import EARLIER_RESULTS
from tests.records import (
    ADMISSION,
    IN_HOSPITAL,
    TODAY,
    ago,
    bundle,
    condition,
    fasting_glucose,
    glucose,
    hba1c,
    meter_glucose,
    patient,
    procedure,
)

TRANSFUSION = "116859006"


def earlier(*resources, **settings):
    found = glycue.assess(bundle(patient(), *resources), as_of=TODAY, settings=glycue.Settings(**settings))
    return {name: known.value for name, known in found.predictors.items() if name in EARLIER_RESULTS}


def test_the_last_trusted_hba1c_and_its_age():
    results = [hba1c(5.0, ago(years=8)), hba1c(5.5, ago(years=6)), hba1c(4.4, ago(years=4))]
    assert earlier(*results) == {"earlier_hba1c": 4.4, "earlier_hba1c_years": 4}
    transfused = procedure(TRANSFUSION, ago(years=4, days=10))
    assert earlier(*results, transfused) == {"earlier_hba1c": 5.5, "earlier_hba1c_years": 6}


@pytest.mark.parametrize(
    "chart", [[hba1c(5.5, "2019")], [hba1c(5.5, None)], [hba1c(5.5), condition("D57.1")], [glucose(100)]]
)
def test_what_gives_no_earlier_result(chart):
    assert earlier(*chart) == {}


def test_the_mean_is_of_one_recent_outpatient_laboratory_glucose_a_day():
    counted = [glucose(90, ago(months=20)), fasting_glucose(96, ago(months=9)), glucose(120, ago(months=3))]
    others = [
        *(glucose(120, ago(months=3)), fasting_glucose(80, ago(months=3)), glucose(135, ago(months=25))),
        *(meter_glucose(130), ADMISSION, glucose(180, ago(months=5), **IN_HOSPITAL)),
    ]
    assert earlier(*counted, *others) == {"mean_glucose": 102}
    assert earlier(*counted, look_back_months={"mean_glucose": 12}) == {"mean_glucose": 108}
