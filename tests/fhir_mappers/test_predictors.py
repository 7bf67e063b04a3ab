"""Predictors that are derived, or that need more than one resource."""

import pytest
from pytest import approx

from tests.records import (
    ADMISSION,
    IN_HOSPITAL,
    SNOMED,
    ago,
    answer,
    assess,
    bmi,
    cholesterol,
    coded,
    condition,
    creatinine,
    fasting_glucose,
    glucose,
    hdl,
    height,
    hip,
    meter_glucose,
    non_hdl,
    observation,
    order,
    patient,
    relative,
    smoking,
    values,
    waist,
    weight,
    why_ignored,
)

DIABETES, INFARCT = "44054006", "22298006"


def pressure(code, value):
    return {"code": coded(code), "valueQuantity": {"value": value, "code": "mm[Hg]"}}


def test_a_predictor_comes_with_its_unit_date_and_source():
    found = assess(glucose(5.5, "2024-02-11", "mmol/L", id="7")).to_dict()["predictors"]["glucose"]
    assert found == {
        "value": approx(99.088),
        "unit": "mg/dL",
        "date": "2024-02-11",
        "note": "not known to be fasting",
        "source": ["Observation/7"],
    }


def test_a_measurement_feeds_a_model_for_24_months():
    assert values(bmi(30, ago(months=24)))["bmi"] == 30
    stale = bmi(30, ago(months=24, days=1))
    assert "bmi" not in values(stale)
    assert why_ignored(stale) == "BMI on 2022-05-31 is not from the last 24 months"
    assert values(stale, look_back_months={"bmi": 36})["bmi"] == 30


@pytest.mark.parametrize("panel", ["85354-9", "55284-4"])
def test_bp_1_components_in_any_order(panel):
    found = values(observation(panel, component=[pressure("8462-4", 80), pressure("8480-6", 130)]))
    assert (found["sbp"], found["dbp"]) == (130, 80)


def test_bp_1_a_systolic_pressure_on_its_own():
    assert values(observation("8480-6", 130, "mm[Hg]"))["sbp"] == 130


def test_bp_2_a_panel_that_lists_its_components_codes():
    code = {"coding": [coding for code in ("8480-6", "8462-4", "85354-9") for coding in coded(code)["coding"]]}
    found = assess(observation(code, component=[pressure("8480-6", 130), pressure("8462-4", 80)]))
    assert (found.predictors["sbp"].value, found.predictors["dbp"].value, found.ignored) == (130, 80, [])


@pytest.mark.parametrize(("days", "kept"), [(0, False), (90, True)])
def test_lymphocytes_above_the_white_cells_of_the_same_draw_are_dropped(days, kept):
    cells, lymphocytes = observation("6690-2", 6, "10*3/uL", ago(days=10)), ("731-0", 7, "10*3/uL", ago(days=10 + days))
    assert ("lymphocytes" in values(cells, observation(*lymphocytes))) == kept


def test_a_diastolic_pressure_above_the_systolic_is_dropped():
    assert "dbp" not in values(observation("85354-9", component=[pressure("8480-6", 80), pressure("8462-4", 130)]))


def test_bmi_1_from_a_recent_weight_and_an_old_adult_height():
    found = assess(weight(81, id="w"), height(180, ago(years=20), id="h")).predictors["bmi"]
    assert (found.value, found.source) == (approx(25), ("Observation/w", "Observation/h"))


def test_bmi_1_never_from_a_childhood_height():
    record = [patient(25), weight(70), height(140, ago(years=14))]
    assert "bmi" not in values(*record)
    assert why_ignored(*record) == "measured in childhood"


def test_bmi_1_a_percentile_is_no_bmi():
    assert "bmi" not in values(observation("59576-9", 65, "%"))


def test_a_reported_bmi_gives_way_only_to_a_newer_weight():
    assert values(bmi(31), weight(81), height(180))["bmi"] == 31
    assert values(bmi(31, ago(years=1)), weight(81), height(180))["bmi"] == approx(25)


def test_waist_to_hip_ratio():
    assert values(waist(36, unit="[in_i]"), hip(101.6))["whr"] == approx(0.9)
    assert "whr" not in values(waist(90))


def test_non_hdl_and_its_parts_come_from_one_sample():
    found = values(cholesterol(200, ago(months=9)), hdl(50, ago(months=9)), cholesterol(260), hdl(70, ago(months=4)))
    assert (found["non_hdl"], found["total_cholesterol"], found["hdl"]) == (150, 200, 50)


def test_no_non_hdl_from_two_samples():
    assert "non_hdl" not in values(cholesterol(200), hdl(50, ago(months=4)))
    tubes = [{"specimen": {"reference": f"Specimen/{tube}"}} for tube in "ab"]
    assert "non_hdl" not in values(cholesterol(200, **tubes[0]), hdl(50, **tubes[1]))
    assert "non_hdl" not in values(cholesterol(200), non_hdl(120, ago(months=4)))


def test_one_sample_may_carry_times_minutes_apart_and_two_units():
    total, good = cholesterol(5.2, "2024-03-01T23:58:00Z", "mmol/L"), hdl(50, "2024-03-02T00:03:00Z")
    assert values(total, good)["non_hdl"] == approx(151.084)


def test_a_reported_non_hdl():
    assert values(non_hdl(140))["non_hdl"] == 140
    found = values(cholesterol(200, ago(months=9)), hdl(50, ago(months=9)), cholesterol(230), non_hdl(170))
    assert (found["total_cholesterol"], found["non_hdl"]) == (230, 170)


def test_an_hdl_above_the_total_gives_no_non_hdl():
    assert not values(cholesterol(100), hdl(150)).keys() & {"hdl", "non_hdl"}


def test_egfr_is_computed_in_preference_to_a_reported_one():
    reported = observation("98979-8", 30, "mL/min/1.73m2")
    assert values(creatinine(1.0), reported)["egfr"] == approx(64.50, abs=0.005)
    assert values(creatinine(1.0, ago(years=1)), reported)["egfr"] == 30


def test_an_egfr_by_another_equation_is_not_used():
    assert "other than CKD-EPI 2021" in why_ignored(observation("33914-3", 55, "mL/min/1.73m2"))


def test_glucose_is_the_latest_laboratory_value_fasting_or_not():
    assert values(fasting_glucose(95, ago(months=5)), glucose(120), meter_glucose(150, ago(days=2)))["glucose"] == 120
    assert values(fasting_glucose(95), glucose(120, ago(months=5)))["glucose"] == 95


@pytest.mark.parametrize(
    ("value", "unit", "ifg"),
    [(99, "mg/dL", False), (100, "mg/dL", True), (5.58, "mmol/L", False), (6.9, "mmol/L", True), (126, "mg/dL", None)],
)
def test_ifg(value, unit, ifg):
    assert values(fasting_glucose(value, unit=unit)).get("ifg") is ifg


def test_no_ifg_from_an_admission():
    assert "ifg" not in values(ADMISSION, fasting_glucose(115, **IN_HOSPITAL))


@pytest.mark.parametrize(
    "status",
    [
        {"valueCodeableConcept": coded("Y", "http://terminology.hl7.org/CodeSystem/v2-0136")},
        {"valueCodeableConcept": coded("F", "http://terminology.hl7.org/CodeSystem/v2-0916")},
        {"valueBoolean": True},
        {"valueString": "Yes"},
    ],
)
def test_a_fasting_status_at_the_draw_makes_a_glucose_fasting(status):
    fasted = observation("49541-6", when="2024-05-01T08:00:00Z", **status)
    assert values(fasted, glucose(110, "2024-05-01T08:05:00Z"))["ifg"] is True
    assert "ifg" not in values(fasted, glucose(110, "2024-05-01T14:00:00Z"))


def test_a_negative_fasting_status_does_not():
    assert "ifg" not in values(observation("49541-6", valueString="No"), glucose(110))


def test_a_glucose_that_answers_a_fasting_order_is_fasting():
    linked = glucose(110, basedOn=[{"reference": "ServiceRequest/o1"}])
    assert values(order("1558-6", ago(months=4), id="o1"), linked)["fasting_glucose"] == 110
    assert "fasting_glucose" not in values(order("24321-2", id="o1"), linked)


def test_without_a_link_the_first_glucose_soon_after_answers_the_order_only_where_it_is_the_test():
    ordered = [condition("D57.1"), order("1558-6", f"{ago(days=60)}T08:00:00Z")]
    first = glucose(105, ago(days=60))
    assert values(*ordered, first, glucose(150, ago(days=50)))["fasting_glucose"] == 105
    assert values(*ordered, first, fasting_glucose(92, ago(days=55)))["fasting_glucose"] == 92
    assert "fasting_glucose" not in values(*ordered, glucose(150, ago(days=10)))
    assert "fasting_glucose" not in values(*ordered, first, observation("49541-6", when=ago(days=60), valueString="No"))
    assert "fasting_glucose" not in values(ordered[1], first)


@pytest.mark.parametrize(
    ("status", "codes"),
    [
        ("never", ["266919005"]),
        ("former", ["8517006"]),
        ("current", ["449868002", "428041000124106", "77176002", "428071000124103", "428061000124105", "65568007"]),
        (None, ["266927001", "unknown", "8392000"]),
    ],
)
def test_smoke_1_unknown_is_not_never(status, codes):
    assert {values(smoking(code)).get("smoking") for code in codes} == {status}


def test_smoke_1_the_latest_real_answer_counts():
    assert values(smoking("449868002", ago(years=1)), smoking("266927001"))["smoking"] == "current"
    assert values(smoking("449868002", ago(years=1)), smoking("8392000"))["smoking"] == "former"


def test_smoke_2_an_assertion_and_a_parent_with_members():
    assert values(answer(coded("ASSERTION", "urn:oid:2.16.840.1.113883.5.4"), "8517006"))["smoking"] == "former"
    parent = observation("11367-0", hasMember=[{"reference": "Observation/question"}])
    assert values(smoking("8517006", ago(months=2)), parent)["smoking"] == "former"


def test_exercise_and_fruit_come_through_local_codes():
    names = {"vigorous_minutes": (20, "min/d", 140), "fruit_servings": (2, "/d", 60)}
    local_codes = [{"system": "urn:site", "code": name, "concept": name} for name in names]
    answers = [observation(coded(name, "urn:site"), value, unit) for name, (value, unit, _) in names.items()]
    found = values(*answers, local_codes=local_codes)
    assert (found["vigorous_minutes"], found["fruit_servings"]) == (140, 60)


def test_the_exercise_vital_sign_is_not_vigorous_exercise():
    assert "vigorous_minutes" not in values(observation("89555-7", 3, "d/wk"), observation("68516-4", 30, "min/d"))


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ([], None),
        ([relative("MTH", DIABETES)], True),
        ([relative("SIS", INFARCT, DIABETES)], True),
        ([condition("Z83.3")], True),
        ([relative("FTH", INFARCT)], None),
        ([relative("FTH", INFARCT), relative("MTH")], False),
        ([relative("FTH"), relative("MTH", dataAbsentReason=coded("withheld"))], None),
        ([relative("FTH"), relative("MTH", status="health-unknown")], None),
        ([relative("FTH"), relative("MTH"), relative("FAMMEMB", DIABETES)], None),
        ([relative("FTH"), relative("MTH"), relative("MGRMTH", DIABETES)], False),
        ([relative("MTH", DIABETES, status="entered-in-error")], None),
        ([relative("MTH", DIABETES, patient={"reference": "Patient/other"})], None),
    ],
)
def test_family_history(record, expected):
    found = assess(*record)
    assert getattr(found.predictors.get("family_history"), "value", None) is expected
    assert found.decision != "not-eligible"


def test_which_relative():
    found = values(relative("BRO", DIABETES), relative("PAUNT", DIABETES))
    assert (found["sibling_diabetes"], found["second_degree_diabetes"], found.get("parent_diabetes")) == (
        True,
        True,
        None,
    )


def test_a_condition_that_oracle_marks_negative_is_not_the_relatives():
    denied = {
        "code": coded(DIABETES, SNOMED),
        "modifierExtension": [{"valueCodeableConcept": coded("260385009", SNOMED)}],
    }
    assert values(relative("MTH", condition=[denied]), relative("FTH"))["family_history"] is False
