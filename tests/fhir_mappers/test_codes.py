import csv

import pytest

from glycue.chart.terminology import Terminology
from tests.records import (
    ICD10,
    LOINC,
    SNOMED,
    assess,
    coded,
    condition,
    glucose,
    observation,
    patient,
    values,
    why_ignored,
)


def codings(*pairs):
    return {"coding": [{"system": system, "code": code} for system, code in pairs]}


def test_code_1_a_local_coding_before_loinc():
    code = codings(("urn:oid:1.2.840.114350.1", "1534"), (LOINC, "8716-3"), (LOINC, "29463-7"))
    assert values(observation(code, 80, "kg"))["weight"] == 80


@pytest.mark.parametrize(
    ("codes", "read_as"),
    [
        (["2345-7", "1558-6"], {"glucose", "fasting_glucose"}),
        (["2339-0", "41653-7"], set()),
        (["2345-7", "1504-0"], set()),
        (["2093-3", "2085-9"], set()),
    ],
)
def test_code_1_the_most_specific_of_several_codes_wins(codes, read_as):
    found = values(observation(codings(*((LOINC, code) for code in codes)), 110, "mg/dL"))
    assert found.keys() & {"glucose", "fasting_glucose", "hdl", "total_cholesterol"} == read_as


@pytest.mark.parametrize(
    ("system", "code"),
    [
        ("urn:oid:2.16.840.1.113883.6.90", "E11.9"),
        ("2.16.840.1.113883.6.90", "e119"),
        ("urn:oid:2.16.840.1.113883.6.103", "250.00"),
        ("urn:oid:2.16.840.1.113883.6.96", "44054006"),
        ("urn:oid:SNOMED", "44054006"),
        (None, "44054006"),
        (None, "E11.9"),
        (SNOMED, 44054006),
    ],
)
def test_code_2_aliases_of_a_system(system, code):
    assert assess(condition(coded(code, system))).decision == "not-eligible"


def test_code_2_oids_are_compared_whole():
    finnish = condition(coded("44054006", "urn:oid:1.2.246.537.6.96"))
    assert why_ignored(finnish) == "unrecognised code urn:oid:1.2.246.537.6.96|44054006"
    assert values(observation(coded("2345-7", "urn:oid:2.16.840.1.113883.6.1"), 99, "mg/dL"))["glucose"] == 99


def test_the_system_decides_what_an_icd_code_means():
    assert values(condition(coded("R73.09", ICD10)))["prediabetes"] is False
    assert values(condition(coded("R73.0", "http://hl7.org/fhir/sid/icd-10")))["prediabetes"] is True


def test_code_3_an_unrecognised_code_is_reported_and_a_site_can_map_it():
    result = observation(coded("1554-5", "http://lab.example.org"), 182, "mg/dL")
    assert why_ignored(result) == "unrecognised code http://lab.example.org|1554-5"
    mapping = {"system": "http://lab.example.org", "code": "1554-5", "concept": "fasting_glucose"}
    assert assess(result, local_codes=[mapping]).decision == "confirm"


def test_code_3_local_diagnoses_and_units():
    local_codes = [
        {"system": "urn:site", "code": "DM2", "concept": "diabetes"},
        {"system": "urn:site", "code": "A1C", "concept": "hba1c", "unit": "%"},
    ]
    assert assess(condition(coded("DM2", "urn:site")), local_codes=local_codes).decision == "not-eligible"
    a1c = coded("A1C", "urn:site")
    assert values(observation(a1c, 6.1), local_codes=local_codes)["hba1c"] == 6.1
    assert values(observation(a1c, 48, "mmol/mol"), local_codes=local_codes)["hba1c"] == pytest.approx(6.543, abs=0.001)


@pytest.mark.parametrize(
    ("name", "value", "unit", "codes"),
    [
        ("glucose", 99, "mg/dL", ["2339-0", "2345-7", "6777-7", "15074-8"]),
        ("creatinine", 1, "mg/dL", ["38483-4", "2160-0"]),
        ("weight", 80, "kg", ["29463-7", "3141-9"]),
        ("ldl", 120, "mg/dL", ["18262-6", "13457-7", "2089-1"]),
        ("total_cholesterol", 200, "mg/dL", ["2093-3", "35200-5"]),
        ("triglycerides", 150, "mg/dL", ["2571-8", "35217-9"]),
        ("mch", 30, "pg", ["785-6", "28539-5"]),
        ("mchc", 34, "g/dL", ["786-4", "28540-3"]),
        ("mcv", 90, "fL", ["787-2", "30428-7"]),
        ("rdw", 13, "%", ["788-0", "30385-9"]),
        ("wbc", 6, "10*3/uL", ["6690-2", "26464-8"]),
        ("alt", 25, "U/L", ["1742-6", "1743-4"]),
        ("ast", 25, "U/L", ["1920-8", "30239-8"]),
    ],
)
def test_code_4_many_codes_for_one_analyte(name, value, unit, codes):
    assert [values(observation(code, value, unit)).get(name) for code in codes] == [value] * len(codes)


@pytest.mark.parametrize(
    ("code", "display", "value", "unit"),
    [("5792-7", "Glucose", 250, "mg/dL"), ("718-7", "Hemoglobin A1c", 9, "%"), ("35674-1", "Creatinine", 2, "mg/dL")],
)
def test_code_5_look_alikes_are_not_matched_by_text_or_unit(code, display, value, unit):
    found = assess(patient(25), observation(coded(code, display=display), value, unit))
    assert not found.predictors.keys() & {"glucose", "hba1c", "creatinine"}
    assert found.cards == []


def test_code_5_no_listed_look_alike_is_taken_for_the_real_thing(data):
    def look_alikes(table):
        with (data / "terminology" / f"{table}.csv").open() as file:
            rows = [row for row in csv.DictReader(file) if row["concept"].startswith("not_")]
        # A glucose some hours after a load is read as a random one.
        after_load = {code for _, code in Terminology().observations.codes(["glucose_after_load"])}
        return [coded(row["code"].removesuffix("*"), row["system"]) for row in rows if row["code"] not in after_load]

    results = [
        observation(code, *amount)
        for code in look_alikes("observations")
        for amount in [(210, "mg/dL"), (2, "mg/dL"), (30, "kg/m2")]
    ]
    found = assess(patient(25), *results, *map(condition, look_alikes("conditions")))
    assert len(results) > 100
    assert found.decision == "below-threshold"
    assert {name for name, known in found.predictors.items() if known.value} == {"age", "sex", "race", "ldl"}


def test_code_6_a_plain_glucose_is_not_known_to_be_fasting():
    found = assess(glucose(130))
    assert not found.predictors.keys() & {"ifg", "fasting_glucose"}
    assert str(found.predictors["glucose"].note) == "not known to be fasting"
    assert found.decision != "confirm"


def test_code_6_the_reasons_state_what_counts_as_ifg():
    assert "known to be fasting" in assess(observation("1558-6", 110, "mg/dL")).reasons[1]


def test_code_7_the_code_overrules_the_text():
    assert assess(condition(coded("195967001", SNOMED, "Type II DIabetes"))).decision != "not-eligible"


@pytest.mark.parametrize(
    ("text", "is_diabetes"),
    [
        ("Type 2 diabetes mellitus without complications", True),
        ("Diabetes", True),
        ("Type 2 diabetes mellitus (HCC)", True),
        ("Diabetes mellitus, type II, uncontrolled", True),
        ("T2DM", True),
        ("Diabetes (mother)", False),
        ("Prediabetes", False),
        ("Family history of diabetes", False),
        ("Diabetes insipidus", False),
        ("Diabetes screening", False),
    ],
)
def test_without_any_code_only_the_plain_name_is_diabetes(text, is_diabetes):
    assert (assess(condition({"text": text})).decision == "not-eligible") is is_diabetes
