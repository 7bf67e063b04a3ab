"""The value sets: a sample of each kind of code with its look-alikes, and the form of every row."""

import csv
from importlib.resources import files

import msgspec
import pytest

from glycue.chart.code_systems import ATC, ICD_9_CM, ICD_10, ICD_10_CM, RXNORM, CodeableConcept
from glycue.chart.drugs import DrugIdentity
from glycue.chart.terminology import Terminology
from tests.records import (
    LOINC,
    SNOMED,
    ago,
    answer,
    assess,
    coded,
    condition,
    full_panel,
    hba1c,
    observation,
    patient,
    prescription,
    values,
)

TABLES = {
    path.name: list(csv.reader(path.read_text(encoding="utf-8").splitlines()))[1:]
    for path in (files("glycue.chart") / "value_sets").iterdir()
}
SYSTEMS = {"cm": ICD_10_CM, "who": ICD_10, "icd9": ICD_9_CM, "sct": SNOMED}


def codes(**by_system):
    return [f"{system}:{code}" for system, listed in by_system.items() for code in listed.split()]


def concept(named):
    system, code = named.split(":")
    return coded(code, SYSTEMS[system])


def as_read(fhir):
    return msgspec.convert(fhir, CodeableConcept)


def diagnosis(named, **interval):
    return condition(concept(named), ago(**interval))


def with_a_high_hba1c(*resources, age=32):
    """The decision for a woman whose HbA1c was 8.1% last week."""
    return assess(patient(age), *resources, hba1c(8.1, ago(days=7))).decision


PREGNANT = codes(
    cm="O10.012 O99.213 O24.410 O20.0 O31.11X0 O00.01 O36.4XX2 O44.02 O60.03 O9A.211 O14.90 Z3A.20 Z36.0",
    who="O10.0 O20.0 O44.1 O60.0 O99.0 Z35.5",
    icd9="642.03 640.03 648.90 671.03 633.11 V28.3 V72.42",
    sct="54048003 15230009 14094001 398254007 424619006",
)
DELIVERED = codes(
    cm="O10.02 O99.214 O24.420 O70.1 O60.14X0 O15.1 Z37.1",
    who="O81.4 O70.1 O15.1",
    icd9="650 642.01 648.81 664.11 656.41",
    sct="48782003 10753491000119101 237364002",
)
POSTPARTUM = codes(
    cm="O10.03 O99.215 O24.430 O14.15 O85 O90.81 O98.13",
    who="O85 O15.2 O87.1",
    icd9="642.04 648.84 670.04",
    sct="40791000119105 86569001",
)
LOST = codes(
    cm="O03.9 O00.101 O01.9 O02.1 O08.0 O36.4XX0 Z33.2",
    who="O03.9 O05.9 O06.4 O36.4",
    icd9="630 632 633.10 634.92 635.90",
    sct="17369002 34801009 44782008 57797005 386639001",
)


@pytest.mark.parametrize("code", PREGNANT)
def test_a_code_of_pregnancy_shows_one(code):
    assert with_a_high_hba1c(diagnosis(code, months=1)) == "not-eligible"


@pytest.mark.parametrize("code", DELIVERED + POSTPARTUM + LOST)
def test_an_ending_is_no_sign_of_pregnancy_and_ends_the_one_before(code):
    assert with_a_high_hba1c(diagnosis(code, months=4)) == "confirm"
    assert with_a_high_hba1c(diagnosis("cm:Z34.90", months=6), diagnosis(code, months=4)) == "confirm"


@pytest.mark.parametrize("code", DELIVERED + POSTPARTUM)
def test_hba1c_misleads_just_after_a_delivery(code):
    assert assess(patient(32), *full_panel(), diagnosis(code, weeks=3)).test == "fasting-glucose"


@pytest.mark.parametrize("code", codes(cm="O94 Z32.02 Z31.5 Z87.59 N96", who="O94 Z32.0", icd9="677 V72.41 V25.09"))
def test_look_alikes_neither_start_nor_end_a_pregnancy(code):
    assert with_a_high_hba1c(diagnosis(code, months=1)) == "confirm"
    assert with_a_high_hba1c(diagnosis("cm:Z34.90", months=6), diagnosis(code, months=4)) == "not-eligible"


@pytest.mark.parametrize(
    ("code", "weeks_after", "decision"),
    [
        ("cm:Z3A.09", 1, "confirm"),
        ("cm:Z34.90", 8, "not-eligible"),
        ("cm:O21.0", 8, "confirm"),
        ("cm:O10.012", 20, "not-eligible"),
        ("cm:O14.90", 20, "confirm"),
        ("who:O99.0", 20, "confirm"),
    ],
)
def test_a_code_soon_after_a_loss_speaks_of_the_lost_pregnancy(code, weeks_after, decision):
    assert with_a_high_hba1c(diagnosis("cm:O03.9", weeks=30), diagnosis(code, weeks=30 - weeks_after)) == decision


def test_the_puerperium_ends_a_second_pregnancy_within_the_year_but_lactation_does_not():
    earlier = [diagnosis("cm:O80", weeks=64), diagnosis("cm:Z34.90", weeks=40)]
    assert with_a_high_hba1c(*earlier, diagnosis("cm:O85", weeks=14)) == "confirm"
    assert with_a_high_hba1c(*earlier, diagnosis("cm:O92.5", weeks=14)) == "not-eligible"


def test_a_complication_at_60_is_history():
    assert with_a_high_hba1c(diagnosis("cm:O10.012", months=1), age=60) == "confirm"


@pytest.mark.parametrize("code", ["11779-6", "11780-4", "11781-2", "53692-0"])
def test_a_due_date_shows_a_pregnancy(code):
    assert with_a_high_hba1c(observation(code, valueDateTime=ago(months=-4))) == "not-eligible"


@pytest.mark.parametrize(("code", "decision"), [("59466002", "not-eligible"), ("86569001", "confirm")])
def test_answers_to_pregnancy_status(code, decision):
    assert with_a_high_hba1c(answer("11449-6", code)) == decision


@pytest.mark.parametrize(
    ("code", "test"),
    [(code, "fasting-glucose") for code in codes(sct="81000119104 40780007 111880001 397763006", who="O98.7")]
    + [(code, "hba1c") for code in codes(cm="Z20.6 Z11.4 Z71.7 R75", sct="408828008 703625002")],
)
def test_hiv_changes_the_test_but_exposure_and_screening_do_not(code, test):
    assert assess(*full_panel(), diagnosis(code, years=3)).test == test


@pytest.mark.parametrize(
    "code",
    codes(sct="300936002 162608008 305336008 395669003 526631000000108")  # The end of life.
    + codes(sct="314194001 170745003 24471000000103 190384004 190390000 443694000", who="E12.9 E14.90 E11.91"),
)
def test_terminal_illness_and_diabetes_exclude(code):
    assert with_a_high_hba1c(diagnosis(code, months=1), age=60) == "not-eligible"


@pytest.mark.parametrize("code", codes(sct="306237005 783841000000101 111395007 1303453005 1290118005", cm="Z66"))
def test_their_look_alikes_do_not(code):
    assert with_a_high_hba1c(diagnosis(code, months=1), age=60) == "confirm"


@pytest.mark.parametrize("code", codes(sct="700449008 858301000000107 849171000000106", who="E09.9 R73.08"))
def test_prediabetes(code):
    found = values(diagnosis(code, years=1))
    assert (found["prediabetes"], found["diabetes"]) == (True, False)


@pytest.mark.parametrize(
    ("table", "system", "code", "name", "belongs"),
    [
        ("conditions", ICD_10_CM, "E10.A1", "not_diabetes", True),
        ("conditions", ICD_10_CM, "E10.9", "not_diabetes", False),
        ("conditions", SNOMED, "721121000124104", "not_diabetes", True),
        ("conditions", SNOMED, "55607006", "generic_problem", True),
        ("conditions", LOINC, "75326-9", "generic_problem", True),
        ("observations", LOINC, "20436-2", "glucose_after_load", True),
        ("observations", LOINC, "6689-4", "glucose_after_load", True),
        ("observations", LOINC, "20436-2", "two_hour_glucose", False),
        ("observations", LOINC, "20438-8", "glucose_after_load", False),
        ("observations", LOINC, "72171-2", "two_hour_glucose_order", True),
        ("observations", SNOMED, "113076002", "two_hour_glucose_order", True),
        ("observations", LOINC, "1504-0", "two_hour_glucose_order", False),
    ],
)
def test_concepts_that_guide_the_readers(table, system, code, name, belongs):
    assert (name in getattr(Terminology(), table).lookup(system, code)) is belongs


@pytest.mark.parametrize(
    ("code", "value", "unit", "name", "expected"),
    [
        ("999791000000106", 66, "mmol/mol", "hba1c", 8.19),
        ("1019431000000105", 5.4, "%", "hba1c", 5.4),
        ("1003141000000105", 5.0, "mmol/L", "fasting_glucose", 90.1),
        ("1010671000000102", 6.0, "mmol/L", "glucose", 108.1),
        ("1000731000000107", 88.4, "umol/L", "creatinine", 1.0),
        ("1005681000000107", 1.0, "mmol/L", "hdl", 38.7),
        ("1022431000000105", 135, "g/L", "hemoglobin", 13.5),
        ("60621009", 31, "kg/m2", "bmi", 31),
        ("271649006", 138, "mm[Hg]", "sbp", 138),
        ("17865-7", 95, "mg/dL", "fasting_glucose", 95),
        ("1552-9", 95, "mg/dL", "fasting_glucose", 95),
    ],
)
def test_results(code, value, unit, name, expected):
    result = observation(coded(code, SNOMED if code.isdigit() else LOINC), value, unit)
    assert values(result)[name] == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize("code", ["10449-7", "20438-8", "1514-9", "63382-6"])
def test_an_early_sample_a_larger_load_or_urine_raises_no_warning(code):
    assert assess(hba1c(5.2, ago(months=6)), observation(code, 260, "mg/dL")).decision == "up-to-date"


@pytest.mark.parametrize(
    ("drug", "decision"),
    [
        *[(name, "not-eligible") for name in ("glargine 20 units", "Lispro", "NPH 10 units", "Rezvoglar", "Awiqli")],
        *[(name, "not-eligible") for name in ("Merilog", "Zituvimet 50/500", "gliquidone", "Eucreas")],
        *[(name, "recommend") for name in ("2669706", "2553603", "Mounjaro", "ipragliflozin")],
        *[(name, "recommend") for name in ("magnesium aspartate", "protamine", "teduglutide")],
    ],
)
def test_drugs(drug, decision):
    assert assess(*full_panel(), prescription(drug)).decision == decision


@pytest.mark.parametrize(
    ("name", "members", "look_alikes"),
    [
        (
            "cystic_fibrosis",
            codes(cm="E84.9 E84.11", who="E84.0", icd9="277.02", sct="190905008 86555001"),
            codes(cm="Z14.1 Z13.228 J84.10", icd9="V83.81 V77.6"),
        ),
        (
            "pancreatitis_acute",
            codes(cm="K85.90 K85.21", who="K85.1", icd9="577.0", sct="197456007"),
            codes(cm="K86.1", icd9="577.1", sct="235494005"),
        ),
        (
            "pancreatitis_chronic",
            codes(cm="K86.0 K86.1", who="K86.1", icd9="577.1", sct="235494005"),
            codes(cm="K85.90 K86.2", icd9="577.2", sct="197456007"),
        ),
        (
            "transplant",
            codes(cm="Z94.0 Z94.83 Z48.23 T86.11", who="Z94.4", icd9="V42.0 996.83", sct="161665007 70536003"),
            codes(cm="Z94.5 Z94.6 Z94.7 Z94.81 Z52.4 Z76.82", who="Z94.8", icd9="V42.2 V42.5", sct="698306007"),
        ),
        (
            "diabetes_remission",
            codes(cm="E11.A", who="E11.A", sct="703138006 703136005"),
            codes(cm="E11.9 E10.A1", sct="44054006"),
        ),
        (
            "advanced_illness",
            codes(cm="F03.C0 F02.C11 C78.7 C79.51 C80.0 I50.84 R40.3", who="C79.3 C80.0", icd9="197.7 199.0 780.03")
            + codes(sct="428351000124105 94381002 67431000119105 24473007"),
            # The sites of C79.89 can be regional.
            codes(cm="Z66 F03.90 F03.B0 G30.9 C77.3 C79.89 C50.911 C80.1 I50.9", who="C77.0", icd9="196.3")
            + codes(sct="26929004 67441000119101"),
        ),
    ],
)
def test_conditions_that_change_who_is_screened(name, members, look_alikes):
    conditions = Terminology().conditions
    assert [code for code in members + look_alikes if name in conditions.match(as_read(concept(code)))] == members


def test_diabetes_in_remission_is_still_diabetes():
    conditions = Terminology().conditions
    in_remission = conditions.codes(["diabetes_remission"])
    assert in_remission
    assert all("diabetes" in conditions.lookup(system, code.removesuffix("*")) for system, code in in_remission)


@pytest.mark.parametrize(
    ("name", "members", "look_alikes"),
    [
        (
            "antipsychotic_second_generation",
            ["314154", "312743", "403969", "61381", "N05AH03", "N05AX12", "Seroquel XR 300 mg", "LURASIDONE HCL"],
            ["310672", "2049275", "N05AH01", "N05AN01", "haloperidol 5 mg", "prochlorperazine"],
        ),
        (
            "corticosteroid_systemic",
            ["198145", "312615", "312617", "H02AB07", "predniSONE 20 mg", "Medrol Dosepak", "SOLU-MEDROL"],
            ["1085728", "313979", "D07AA02", "prednisolone 1% drops", "hydrocortisone", "dexamethasone", "budesonide"],
        ),
    ],
)
def test_drugs_that_raise_glucose(name, members, look_alikes):
    def classes(drug):
        system = RXNORM if drug.isdigit() else ATC if drug[1].isdigit() else None
        found = as_read(coded(drug, system) if system else {"text": drug})
        return DrugIdentity.of(found, medications).classes

    medications = Terminology().medications
    assert [drug for drug in members + look_alikes if name in classes(drug)] == members


@pytest.mark.parametrize(("codes_given", "decision"), [(["72171-2"], "up-to-date"), (["72171-2", "1518-0"], "confirm")])
def test_the_code_of_a_tolerance_test_does_not_say_which_sample_a_result_is(codes_given, decision):
    code = {"coding": [{"system": LOINC, "code": each} for each in codes_given]}
    result = observation(code, 230, "mg/dL", ago(days=7))
    assert assess(hba1c(5.2, ago(months=6)), result).decision == decision


def is_verhoeff(code):
    """Whether it passes SNOMED CT's check, which multiplies permuted digits in the dihedral group of order 10."""
    product = 0
    for place, digit in enumerate(map(int, reversed(code))):
        permuted = digit
        for _ in range(place % 8):
            permuted = (1, 5, 7, 6, 2, 8, 3, 0, 9, 4)[permuted]
        rotation = (product + permuted if product < 5 else product - permuted) % 5
        product = rotation + 5 * ((product < 5) != (permuted < 5))
    return product == 0


def is_luhn(code):
    """Whether it passes LOINC's check, in which a letter counts as its distance from 0 in ASCII."""
    body, check = code.split("-")
    digits = [ord(character) - ord("0") for character in reversed(body)]
    total = sum(2 * digit - 9 * (digit // 5) for digit in digits[::2]) + sum(digits[1::2])
    return -total % 10 == int(check)


@pytest.mark.parametrize(
    ("system", "is_valid", "mistyped"), [(SNOMED, is_verhoeff, "44045006"), (LOINC, is_luhn, "4584-4")]
)
def test_check_digits(system, is_valid, mistyped):
    listed = {row[2] for rows in TABLES.values() for row in rows if row[1] == system}
    assert listed
    assert not is_valid(mistyped)
    assert [code for code in listed if not is_valid(code)] == []


@pytest.mark.parametrize("table", sorted(TABLES))
def test_rows_are_sorted_distinct_and_say_what_they_were_checked_against(table):
    keys = [tuple(row[:3]) for row in TABLES[table]]
    assert keys == sorted(set(keys))
    assert [row for row in TABLES[table] if not row[4].startswith(("checked against ", "unchecked"))] == []
