"""Records as hospitals hold them: each kind of untidiness, beside its look-alikes."""

import csv
from datetime import date, timedelta

import pytest

import glycue
from glycue.chart.code_systems import CodeableConcept, Coding
from glycue.chart.findings import diagnoses_in
from glycue.chart.terminology import Terminology
from tests.conftest import need
from tests.records import (
    ICD10,
    IN_HOSPITAL,
    LOINC,
    RECENTLY,
    SNOMED,
    ago,
    assess,
    bmi,
    bundle,
    coded,
    condition,
    encounter,
    fasting_glucose,
    glucose,
    hba1c,
    observation,
    patient,
    prescription,
    procedure,
    resource,
    values,
    why_ignored,
)

OWN = "urn:example:site"
GERMAN = "http://fhir.de/CodeSystem/bfarm/icd-10-gm"
YOUNG = patient(25)


def decision(*resources, **settings):
    return assess(bmi(34), *resources, **settings).decision


def named(text, value, unit="%", **fields):
    return observation({"text": text, "coding": [{"system": OWN, "code": "28"}]}, value, unit, **fields)


def test_every_shared_case_holds(data):
    need((folder := data.parent / "cases" / "records").is_dir(), "no cases beside the test data")
    with (folder / "expected.tsv").open() as file:
        cases = list(csv.DictReader(file, delimiter="\t"))
    found = {case["file"]: glycue.assess(folder / case["file"], as_of=case["as_of"]).decision for case in cases}
    assert len(cases) >= 31
    assert [case["file"] for case in cases if found[case["file"]] not in case["decision"].split("|")] == []


@pytest.mark.parametrize(
    "name",
    [
        *("Hemoglobin A1c", "HGBA1C", "% Hemoglobin A1c", "HbA1c (IFCC)", "POCT HGB A1C", "A1C", "Hb A1C w/ eAG"),
        *("Glycated haemoglobin", "GLYCOHEMOGLOBIN", "Hémoglobine glyquée", "Hemoglobina glicada", "糖化血红蛋白"),
        *("HbA1c w/ estimated average glucose", "HbA1c with est. avg glucose", "Estimated average glucose and HbA1c"),
        *("Hemoglobin A1c, external, updated", "HbA1c (validated)", "HbA1c, priority", "HbA1c, ion exchange HPLC"),
    ],
)
def test_an_hba1c_is_read_by_its_name_and_marked(name):
    found = assess(YOUNG, named(name, 8.2))
    assert (found.decision, found.to_dict()["predictors"]["hba1c"]["note"]) == ("confirm", "read by name")
    assert "(read by name)" in found.cards[0]["detail"]


@pytest.mark.parametrize(
    "result",
    [
        named("HbA1c goal", 7),
        named("Estimated A1c (GMI)", 7.2),
        named("Estimated HbA1c with average glucose", 7.2),
        named("HbA1c calculated from mean glucose", 7.2),
        named("HbA1c due date", 7),
        named("HbA1c eAG", 7.8, None),
        observation(coded("4548-4", display="HbA1c eAG"), 108),
        named("Hemoglobin A2", 7),
        named("Hemoglobin", 14, "g/dL"),
        named("Hemoglobin A1c with eAG", 189, "mg/dL"),
        named("Absolute A1c", 7),
        named("Glucose", 400, "mg/dL"),
        named("HbA1c", 82),
        observation(coded("4576-5", display="Hemoglobin F") | {"text": "HbA1c"}, 9, "%"),
    ],
)
def test_nothing_else_is_read_by_name(result):
    assert "hba1c" not in values(YOUNG, result)
    assert assess(YOUNG, result).decision != "confirm"


@pytest.mark.parametrize("name", ["HbA1c eAG", "HbA1c mean plasma glucose", "A1c (MPG)", "HbA1c avg blood sugar"])
def test_only_a_unit_tells_an_hba1c_from_its_average_glucose(name):
    found = assess(bmi(34), named("HbA1c", 5.4), named(name, 108, None))
    assert (found.decision, found.predictors["hba1c"].value) == ("up-to-date", 5.4)
    assert "diabetic" not in str(found.to_dict()["reasons"])
    assert values(named(name, 48, "mmol/mol"))["hba1c"] == pytest.approx(6.54, abs=0.01)


@pytest.mark.parametrize("system", [LOINC, SNOMED])
def test_a_code_without_its_systems_shape_is_a_local_code(system):
    result = observation(coded("389x", system, "Sodium"), 99, "mg/dL")
    assert why_ignored(result) == f"unrecognised code {system}|389x"
    assert values(result, local_codes=[{"system": system, "code": "389x", "concept": "glucose"}])["glucose"] == 99


@pytest.mark.parametrize(
    ("text", "expected"), [("5.2", 5.2), ("12", 12), ("66", 8.19), ("35", 5.35), ("17", None), ("2", None)]
)
def test_an_hba1c_with_no_unit_is_read_if_only_one_fits(text, expected):
    assert values(observation("4548-4", valueString=text)).get("hba1c") == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("bound", [">14", "> 15.5", ">=130", "GT 14"])
def test_a_high_bound_needs_no_unit(bound):
    assert assess(YOUNG, observation("4548-4", valueString=bound)).decision == "confirm"


def test_mchc_in_percent():
    assert values(observation("786-4", 33.4, "%"))["mchc"] == 33.4


@pytest.mark.parametrize("kind", ["DiagnosticReport", "Observation"])
def test_a_contained_result_takes_the_date_of_its_report(kind):
    report = resource(kind, status="final", effectiveDateTime=RECENTLY, code=coded("24323-8"))
    report["contained"] = [{"resourceType": "Specimen"}, hba1c(8.2, None, subject=None)]
    assert assess(YOUNG, report).predictors["hba1c"].when.text == RECENTLY
    assert "hba1c" not in values(report | {"status": "entered-in-error"})
    assert "hba1c" not in values(report | {"contained": [hba1c(8.2, subject={"reference": "Patient/other"})]})


@pytest.mark.parametrize("when", ["20240501", "202405010830", "2024/5/1", "2024-05-01T25:00:00", "2024-05-01 8:30 AM"])
def test_a_date_with_the_year_first_is_read_however_it_is_written(when):
    assert assess(hba1c(5.2, when)).predictors["hba1c"].when.text == "2024-05-01"


@pytest.mark.parametrize("when", [None, "05/01/2024", "0001-01-01", "yesterday"])
def test_a_high_result_with_no_usable_date_is_never_passed_over(when):
    assert assess(YOUNG, hba1c(9, when)).decision == "confirm"
    assert assess(YOUNG, hba1c(9, when), hba1c(5.2, ago(years=2))).decision == "recommend"
    lately_tested = assess(YOUNG, hba1c(9, when), hba1c(5.2))
    assert lately_tested.decision == "up-to-date"
    assert "HbA1c 9.0% (undated) is in the diabetic range" in lately_tested.reasons[-1]


@pytest.mark.parametrize("days", [3, 30, 400])
def test_today_a_high_result_from_the_future_has_a_wrong_date(days):
    def found(value):
        return glycue.assess(bundle(YOUNG, hba1c(value, str(date.today() + timedelta(days)))))

    assert found(9).decision == "confirm"
    assert "in the record" in found(9).cards[0]["detail"]
    assert "hba1c" not in found(5.2).predictors


def test_as_of_a_past_day_a_high_result_of_the_next_is_left_out_but_counted():
    assert "1 HbA1c result" in assess(bmi(34), hba1c(9, ago(days=-2))).cards[0]["detail"]


@pytest.mark.parametrize(
    ("system", "code", "display", "is_diabetes"),
    [
        ("http://fhir.de/CodeSystem/bfarm/icd-10-gm", "E14.90", None, True),
        ("https://example.org/cim-10", "E119", None, True),
        ("http://hl7.org/fhir/sid/icd-10", "E08.9", None, True),
        ("urn:example:icd10", "E11.40†", None, True),
        ("ICD9", "25000", None, True),
        ("urn:oid:2.16.840.1.113883.6.2", "25000", None, True),
        ("urn:oid:2.16.840.1.113883.6.42", "250", None, True),
        *((GERMAN, code, None, True) for code in ("E11.90 G", "E11.90G", "E11.50 G R", "E11.50 LG", "E11.50 B")),
        *((GERMAN, f"E11.90{mark}", "Diabetes mellitus", False) for mark in (" V", "V", " A", "A", " A L", " Z")),
        ("urn:oid:1.2.3", "E11.90 G", None, True),
        ("urn:oid:1.2.3", "E11.90V", None, False),
        ("https://example.org/icd-10-se", "E11.6A", None, True),
        ("urn:oid:1.2.3", "250.02", None, True),
        ("urn:oid:1.2.3", "E11.9", "2型糖尿病", True),
        ("urn:oid:1.2.3", "E119", None, True),
        (None, "E11", "Diabète de type 2", True),
        (SNOMED, "44054006 |Type 2 diabetes| : 246112005 = 24484000", None, True),
        (f"{SNOMED}/83821000000107/version/20240101", "44054006", None, True),
        (SNOMED, "999999999101", "Ulcer of toe due to type 2 diabetes mellitus", True),
        (SNOMED, "64572001", "Type 2 diabetes", True),
        (SNOMED, "44054006:408729009=410516002", None, False),
        (SNOMED, "999999999101", "Diabetic diet education", False),
        ("http://read.info/readv2", "E1100", "Single manic episode", False),
        ("urn:oid:1.2.3", "25000", "Knee pain", False),
        ("urn:oid:1.2.3", "250.1", "Knee pain", False),
        ("https://example.org/icd-10-am", "E09.9", None, False),
        (ICD10, "E10.A1", "Type 1 diabetes mellitus, presymptomatic, Stage 1", False),
        (ICD10, "E23.2", "Diabetes", False),
        (ICD10, "Z13.1", "Diabetes mellitus", False),
    ],
)
def test_a_diagnosis_by_its_code(system, code, display, is_diabetes):
    assert (decision(condition(coded(code, system, display))) == "not-eligible") is is_diabetes


def test_an_unknown_edition_is_not_read_as_the_whos_where_icd_10_cm_differs():
    found = [values(condition(coded(code, "urn:example:icd10")))["prediabetes"] for code in ("R730", "R7303", "R7309")]
    assert found == [True, True, False]


def test_a_procedure_in_icd_9_is_no_diagnosis():
    assert decision(procedure("1") | {"code": coded("25.01", "http://hl7.org/fhir/sid/icd-9-cm")}) == "recommend"


NAMES = {
    "diabetes": (
        "Type 2 diabetes mellitus with no evidence of retinopathy; DM2; NIDDM; T1DM on pump; Type II DM; "
        "Diabetic peripheral neuropathy; Background diabetic retinopathy; Diabetic foot ulcer; Polyneuropathy in "
        "diabetes; CKD stage 2 due to type 2 diabetes mellitus; Steroid-induced diabetes; History of diabetes; "
        "Poorly controlled diabetes mellitus (CMS/HCC); Pre-existing type 2 diabetes in pregnancy; Diabète de type 2; "
        "Prediabetes progressed to type 2 diabetes; Type 2 diabetes mellitus, not at goal; Type 2 diabetes (E11.9); "
        "E11.9 Type 2 diabetes mellitus; Type 1 diabetes mellitus with chronic kidney disease stage 2; "
        "Type 2 diabetes mellitus with hyperglycemia, without long-term current use of insulin (HCC); "
        "Gestational diabetes, now type 2 diabetes; Pregestational diabetes; Type 1 diabetes in pregnancy"
    ),
    "prediabetes": "Prediabetes; Pre-diabetes; Borderline diabetes; Impaired fasting glucose; IGT",
    "gestational_diabetes": "History of gestational diabetes; GDM; Gestational diabetes mellitus, diet controlled",
    "family_history": (
        "Family history of diabetes; FHx: type 2 diabetes; Diabetes (mother); Father has diabetes; "
        "Diabetes on mom's side; Diabetes type 2 in dad"
    ),
    "hypertension": "Essential hypertension",
    None: (
        "No diabetes; Diabetes ruled out; Diabetes: no; Denies diabetes; Type 2 diabetes, suspected; Diabetes?; "
        "R/O diabetes; Screening for diabetes; At risk for diabetes; Diabetes prevention; Diabetes insipidus; "
        "Nephrogenic diabetes insipidus; Diabetes in husband; Caregiver of diabetic child; Diabetic diet; DM; "
        "Diabetic foot exam; Infant of diabetic mother; Non-diabetic hypoglycemia; Diabetes education; "
        "Diabetes with wife; Type 1 diabetes, stage 2; Worried about diabetes; Neuropathy not due to diabetes; "
        "Diabetes mellitus (-); Diabetic retinopathy without diabetes; Diabetes mellitus in pregnancy; "
        "Type 2 diabetes risk after pregnancy"
    ),
}


@pytest.mark.parametrize(
    ("flag", "text"), [(flag, text) for flag, texts in NAMES.items() for text in texts.split("; ")]
)
def test_a_diagnosis_by_its_name(flag, text):
    found = values(condition({"text": text}))
    assert [name for name in NAMES if found.get(name)] == ([flag] if flag else [])


@pytest.mark.parametrize(
    "text",
    [
        *("Neuropathy, not secondary to diabetes", "Polyneuropathy not associated with diabetes"),
        *("Diabetes type 2 risk", "Diabetes type 2 denied", "Diabetes type 2 in niece", "Diabetes type 2: none"),
        *("Diabetic retinopathy not found", "Fear of neuropathy due to diabetes", "Diabetes type 2 education"),
        *("Pre-existing diabetes in pregnancy denied", "Type 2 diabetes in pregnancy, doubtful"),
        *("Prediabetes or type 2 diabetes", "Prediabetes progressing to diabetes", "Type 2 diabetes, prior GDM"),
        *("Type 2 diabetes with family history of stroke", "Type 2 diabetes, mother also diabetic"),
        *("Type 2 diabetes or steroid-induced hyperglycemia", "Neuropathy due to diabetes or alcohol"),
        *("Diabetes type 2, due for eye screening", f"Diabetes type 2{' ' * 200}denied"),
    ],
)
def test_an_unclear_name_is_set_aside_and_the_card_says_so(text):
    found = assess(bmi(34), condition({"text": text}))
    assert found.decision == "recommend"
    assert "1 diagnosis" in found.cards[0]["detail"]


def test_an_unclear_name_overrules_a_plain_one_and_an_unlisted_code():
    assert why_ignored(condition(coded("1", OWN, "Diabetes") | {"text": "Diabetes type 2 denied"}))
    assert why_ignored(condition(coded("999999999101", SNOMED, "Type 2 diabetes with rubeosis")))


def concepts(text=None, system=None, code=None):
    return diagnoses_in(CodeableConcept(Coding(system, code) if code else None, text), Terminology())


def test_the_certainty_after_a_german_code():
    found = [concepts("Diabetes mellitus", GERMAN, f"E11.90 {mark}") for mark in "GVAZ"]
    assert found == [{"diabetes"}, {"diabetes_unconfirmed"}, set(), None]


def test_diabetes_after_gestational_diabetes_is_both():
    found = concepts("Type 2 diabetes with history of gestational diabetes")
    assert found == {"diabetes", "gestational_diabetes_history"}


@pytest.mark.parametrize(
    ("text", "code"),
    [
        *((text, "77386006") for text in ("Pregnant", "Currently pregnant", "20 weeks pregnant")),
        *((text, "703136005") for text in ("Diabetes mellitus in remission", "T2DM, in remission")),
    ],
)
def test_a_name_gives_the_findings_of_its_code(text, code):
    assert concepts(text) == concepts(system=SNOMED, code=code)


@pytest.mark.parametrize("text", ["Not pregnant", "Pregnant?", "Wife pregnant", "Trying to get pregnant"])
def test_what_is_no_pregnancy(text):
    assert not concepts(text)


def test_a_name_that_denies_overrules_one_that_states():
    assert decision(condition(coded("1", OWN, "Diabetes") | {"text": "Family history of diabetes"})) == "recommend"


@pytest.mark.parametrize("given", [encounter("v", "AMB"), prescription("metformin", status="stopped")])
def test_the_reason_for_a_visit_or_a_drug(given):
    def for_reason(code, **fields):
        return decision(given | {"reasonCode": [coded(code, ICD10)]} | fields)

    assert [for_reason("E11.9"), for_reason("Z13.1"), for_reason("Z34.90")] == ["not-eligible", *["recommend"] * 2]
    assert for_reason("E11.9", status="entered-in-error") == for_reason("E11.9", status="cancelled") == "recommend"


@pytest.mark.parametrize("code", [coded("ASSERTION", OWN), coded("82810-3"), coded("404684003", SNOMED)])
def test_pregnancy_as_a_value(code):
    found = [
        decision(
            patient(30),
            observation(code, valueCodeableConcept=coded(value, SNOMED)),
            fasting_glucose(104, ago(years=2)),
        )
        for value in ("77386006", "72892002", "60001007")
    ]
    assert found == ["not-eligible", "not-eligible", "recommend"]


@pytest.mark.parametrize(
    ("text", "is_insulin"),
    [
        ("Glargine 100 units/mL", True),
        ("insulin regular prefilled syringe", True),
        ("Lantus with pen needles", True),
        ("BD INSULIN SYRINGE 1 ML", False),
        ("pen needle, diabetic, for insulin", False),
        ("Insulin sensitizer", False),
        ("insulin-like growth factor", False),
    ],
)
def test_what_is_insulin(text, is_insulin):
    assert (decision(prescription(text)) == "not-eligible") is is_insulin


def test_a_drug_named_only_by_its_code_or_identifier():
    assert decision(prescription(medicationCodeableConcept=coded("Glipizide", OWN))) == "not-eligible"
    medication = {"resourceType": "Medication", "id": "m", "identifier": [{"value": "123"}, {"value": "Glipizide"}]}
    assert decision(medication, prescription(medicationReference={"reference": "Medication/m"})) == "not-eligible"


@pytest.mark.parametrize(
    ("supply", "runs"),
    [
        ({"validityPeriod": {"end": ago(days=-1)}}, True),
        ({"validityPeriod": {"end": ago(days=1)}}, False),
        ({"expectedSupplyDuration": {"value": 90, "unit": "days"}}, True),
        ({"expectedSupplyDuration": {"value": 4, "code": "wk"}}, False),
        ({"expectedSupplyDuration": {"value": 4, "code": "wk"}, "numberOfRepeatsAllowed": 2}, True),
        (None, False),
    ],
)
def test_a_completed_prescription_counts_while_its_supply_runs(supply, runs):
    assert (decision(prescription("glipizide", status="completed", dispenseRequest=supply)) == "not-eligible") is runs


@pytest.mark.parametrize(
    ("visit", "is_acute"),
    [
        ({"class": {"code": "EMER"}}, True),
        ({"class": {"system": "urn:oid:1.2.840.114350", "code": "3", "display": "Emergency"}}, True),
        ({"class": {"code": "inpatient"}}, True),
        ({"class": {"code": "13"}, "type": [{"text": "Inpatient"}]}, True),
        ({"class": {"code": "13", "display": "Hospital Outpatient Visit"}}, False),
        ({"class": {"code": "AMB"}, "type": [{"text": "Observation"}]}, False),
    ],
)
def test_a_glucose_from_a_stay_or_an_emergency_is_not_diagnostic(visit, is_acute):
    expected = "recommend" if is_acute else "confirm"
    stay = resource("Encounter", id="stay", period={"start": ago(days=33), "end": ago(days=28)}, **visit)
    inside = {"contained": [stay], "encounter": {"reference": "#stay"}}
    assert assess(YOUNG, stay, glucose(240, **IN_HOSPITAL), ehr="epic").decision == expected
    assert assess(YOUNG, stay, glucose(240)).decision == assess(YOUNG, glucose(240, **inside)).decision == expected
    assert assess(YOUNG, stay, glucose(240, ago(days=20))).decision == "confirm"


def test_a_results_category_can_show_a_stay():
    assert assess(YOUNG, glucose(240, category=[coded("laboratory"), {"text": "Inpatient"}])).decision == "recommend"


def link(kind, other):
    return [{"type": kind, "other": {"reference": f"Patient/{other}"}}]


def test_a_bundle_can_hold_the_records_that_were_merged():
    old, oldest = (
        patient(id="old", link=link("replaced-by", "p1") + link("replaces", "oldest")),
        {"reference": "Patient/oldest"},
    )
    found = assess(old, patient(), condition("E11.9", subject=oldest))
    assert (found.patient, found.decision, found.ignored) == ("p1", "not-eligible", [])


def test_a_link_of_another_type_brings_nothing():
    stray = condition("E11.9", subject={"reference": "Patient/other"})
    assert decision(patient(link=link("seealso", "other")), stray) == "recommend"


def test_a_retired_record_decides_nothing():
    assert decision(patient(link=link("replaced-by", "new")), hba1c(9)) == "insufficient-data"
