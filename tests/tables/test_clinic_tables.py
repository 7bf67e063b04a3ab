"""Tables as clinics head, fill and save them. The expected values are model-labelled."""

from datetime import date
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import glycue
from glycue import InputError, workbench
from glycue.tables import answers
from glycue.tables.formats import from_bytes, read_table
from glycue.tables.headings import recognise
from glycue.tables.predictors import TablePredictors
from glycue.tables.problems import ColumnsError, Fault
from tests.workbench.people import AGE_SEX_BMI, people

CASES, SAVED = Path(__file__).parent / "cases", Path(__file__).parent / "saved"
MODEL = "routine-ehr"


def case(name):
    return glycue.score(CASES / f"{name}.csv", MODEL).to_pydict()


def risks(rows, **options):
    return [row["risk"] for row in glycue.score(rows, MODEL, **options)]


def read(name, columns):
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    return TablePredictors(read_table(rows))[name].values.tolist()


def test_a_clinics_own_headings_give_the_risks_of_clean_ones():
    assert case("own-headings")["risk"] == case("own-headings-clean")["risk"]
    assert case("own-headings")["risk"][-1] == approx(0.97, abs=0.005)


def test_ordinary_answers_give_a_risk_in_every_row():
    scored = case("ordinary-answers")
    assert None not in scored["risk"]
    assert [row for row, note in enumerate(scored["note"]) if "race" in note] == [1, 3]
    assert [row for row, note in enumerate(scored["note"]) if "smoking" in note] == [6, 7, 9]


@pytest.mark.parametrize(
    ("name", "unread"),
    [
        ("diagnoses-as-cells", ["MRN", "Dx 1", "Dx 2", "Dx 3", "Dx 4"]),
        ("phone-called-alt", ["MRN", "Phone #", "Alt #"]),
    ],
)
def test_other_columns_are_named_as_not_read(name, unread):
    assert None not in case(name)["risk"]
    assert glycue.match_columns(CASES / f"{name}.csv", MODEL).unread == unread


@pytest.mark.parametrize("everyone", [False, True])
def test_diagnosed_diabetes_gets_no_risk_and_a_diabetic_result_is_named(everyone):
    scored = glycue.score(CASES / "already-diabetic.csv", MODEL, everyone=everyone).to_pydict()
    assert [risk is None for risk in scored["risk"]] == [True, False, False]
    assert [note.partition(";")[0] for note in scored["note"]] == [
        "routine-ehr does not cover diagnosed diabetes",
        "hba1c is in the diabetic range",
        "fasting_glucose is in the diabetic range",
    ]


@pytest.mark.parametrize(
    ("heading", "cell", "is_scored"),
    [
        ("DM", "Type 2", False),
        ("Diabetes", "Gestational", True),
        ("Pregnant?", "Y", False),
        ("Problem List", "Asthma; Type 2 diabetes mellitus", False),
        ("Dx 2", "I10, E11.9", False),
        ("Diagnoses", "I10 E11.9", False),
        ("Problem List", "HTN/DM", False),
        ("Problem List", "HTN; r/o DM", True),
        ("Diabetes Dx Date", "2019-01-02", False),
        ("Problem List", "Family history of diabetes; Prediabetes; Diabetes insipidus", True),
        ("Dx 1", "Diabetes, gestational", True),
    ],
)
def test_who_is_left_out(heading, cell, is_scored):
    assert (risks([{"age": 40, heading: cell}]) != [None]) == is_scored


def test_a_high_hba1c_is_noted_though_its_unit_is_not_given():
    rows = glycue.score([{"age": 50, "HbA1c": 75}, {"age": 50, "HbA1c": 38}], "routine-ehr")
    assert ["diabetic range" in row["note"] for row in rows] == [True, False]


def test_birth_dates_and_heights_are_read():
    today = date.today()
    ages = TablePredictors(read_table(CASES / "birth-date.csv"))["age"].values
    assert set(ages) == {today.year - 1969 - ((today.month, today.day) < (3, 14))}
    heights = TablePredictors(read_table(CASES / "feet-and-inches.csv"))["height"].values
    assert heights / 2.54 == approx([64, 70, 68, 64, 63])


def test_accented_text_comes_out_unchanged_and_marked_for_excel(tmp_path):
    glycue.score(CASES / "windows-1252.csv", MODEL, out=tmp_path / "out.csv")
    text = (tmp_path / "out.csv").read_text("utf-8")
    assert (text[0], "José Muñoz" in text, "O\u2019Brien" in text) == ("\ufeff", True, True)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["Zoë", "Søren Ærø", "João", "Weiß", "Åsa", "É", "ÁÉÍÓÚ ÑÜ", "€5", "Þór"])
@pytest.mark.parametrize("rows_before", [0, 30_000])
def test_one_accented_name_is_enough_wherever_it_is(name, encoding, rows_before):
    text = "name;age\r\n" + "Ann;57\r\n" * rows_before + f"{name};57\r\n"
    assert from_bytes("in.csv", text.encode(encoding)).data["name"][-1].as_py() == name


@pytest.mark.parametrize("path", sorted(SAVED.iterdir()), ids=lambda path: path.name)
def test_a_file_that_libreoffice_saved(path):
    """LibreOffice Calc 7.4 saved these in the locales en-US and de-DE. Each workbook has a cover and a hidden sheet."""
    names = ("age", "sex", "weight", "height (in)", "sbp", "dbp", "glucose (mmol/L)", "creatinine (umol/L)")
    clean = [(56, "m", 95.5, 70, 152, 94, 6.55, 88.4, 1310, 1), (44, "f", 61, 64, 110, 70, 4.9, 61.5, 70, 0)]
    expected = risks([dict(zip((*names, "triglycerides", "hypertension"), row, strict=True)) for row in clean])
    scored = glycue.score(path, MODEL).to_pydict()
    assert scored["risk"] == approx(expected)
    assert (scored["MRN"], scored["Patient Name"]) == (["000123", "000124"], ["Muñoz, José", "O\u2019Brien; Zoë"])


def test_a_workbook_keeps_its_column_widths(tmp_path):
    glycue.score(SAVED / "us.xlsx", MODEL, out=tmp_path / "out.xlsx")
    before, after = (openpyxl.load_workbook(x).worksheets[0] for x in (SAVED / "us.xlsx", tmp_path / "out.xlsx"))
    assert after.column_dimensions["B"].width == approx(before.column_dimensions["B"].width, abs=0.2)
    assert after.column_dimensions["N"].width > 50


@pytest.mark.parametrize(
    ("heading", "meaning"),
    [
        ("Age (y)", ("age", "years")),
        ("Most Recent BMI", ("bmi", None)),
        ("WeightKg", ("weight", "kg")),
        ("Glucose (Fasting)", ("fasting_glucose", None)),
        ("Cholesterol, HDL", ("hdl", None)),
        ("ALT (SGPT) U/L", ("alt", "U/L")),
        ("Hgb A1c", ("hba1c", None)),
        ("H/O Hypertension", ("hypertension", None)),
        ("Family Hx DM", ("family_history", None)),
        ("On BP meds?", ("antihypertensive", None)),
        *((text, None) for text in ("Family Hx HTN", "Urine Glucose", "2h Glucose", "Chol/HDL Ratio", "Birth Weight")),
        *((text, None) for text in ("Alt Phone", "BMI Date", "Hx Smoking", "Hx Pregnancy", "Last Visit Date")),
    ],
)
def test_a_heading(heading, meaning):
    assert recognise(heading) == meaning


@pytest.mark.parametrize(
    ("name", "columns", "values"),
    [
        ("age", {"Age": ["57 y.o.", "57 yrs", "57y 3m", "6 m.o."]}, [57, 57, 57, 0]),
        ("age", {"DOB": ["14/03/1969", "01/07/1969"], "Visit Date": ["2025-06-30"] * 2}, [56, 55]),
        ("age", {"DOB": ["3/14/69", "7/1/69", "25276"], "Visit Date": ["2025-06-30"] * 3}, [56, 55, 56]),
        ("age", {"DOB": ["1/7/1969", "2/3/1969", "May 1969"], "Visit Date": ["2025-06-30"] * 3}, [None, 56, None]),
        ("height", {"Ht": ["5\u2019 4\u201d", "5 ft 4 in", "1.626 m (5' 4\")", "5'13"]}, [162.56, 162.56, 162.6, None]),
        ("height", {"Height (ft)": ["5", "6"], "Height (in)": ["4", "0"]}, [162.56, 182.88]),
        ("weight", {"Wt": ["180 lb 4 oz", "12 st 4", "81.6 kg (180 lb)"]}, [81.76, 78.02, 81.6]),
        ("dbp", {"BP": ["152/94", "(!) 160 / 100 mmHg", "152"]}, [94, 100, None]),
        ("triglycerides", {"TG": ["310 H", "310*", "1 310", "310 (fasting)"]}, [310, 310, 1310, None]),
        ("sex", {"Gender": ["M"], "Legal Sex": ["M"], "Sex Assigned at Birth": ["F"]}, [1]),
    ],
)
def test_cells(name, columns, values):
    assert read(name, columns) == approx([float("nan") if x is None else x for x in values], abs=0.01, nan_ok=True)


@pytest.mark.parametrize(
    ("reader", "meanings"),
    [
        (answers.race, {"Asian Indian": "asian", "American Indian": "other", "White, Black": "other"}),
        (answers.race, {"White (Not Hispanic)": "white", "White Hispanic": "hispanic", "Unable to Obtain": None}),
        (answers.is_hispanic, {"No, not of Hispanic origin": False, "Yes, Mexican": True, "Not asked": None}),
        (answers.smoking, {"Former smoker, quit 2010": "former", "Passive Smoke Exposure - Never Smoker": "never"}),
        (answers.smoking, {"Smokes tobacco daily": "current", "Never assessed": None}),
        (answers.sex, {"F - Female": "female", "Nonbinary": None}),
    ],
)
def test_answers(reader, meanings):
    assert {text: reader(text) for text in meanings} == meanings


@pytest.mark.parametrize(
    ("heading", "cells", "name"),
    [
        ("POC Glucose", ["240", "90"], "glucose"),
        ("Triglicerides", ["310", "70"], "triglycerides"),
        ("BMI2024", ["49.6", "22"], "bmi"),
        ("M/F", ["M", "F"], "sex"),
        ("Triage", ["152/94", "110/70"], "blood_pressure"),
        ("Diabetes Registry", ["Y", "N"], "diabetes"),
    ],
)
def test_a_column_that_looks_like_a_missing_input_is_asked_about(heading, cells, name):
    rows = [{"age": 50, heading: cell} for cell in cells]
    with pytest.raises(ColumnsError, match=f'--column "{heading}={name}"') as asked:
        risks(rows)
    assert asked.value.columns.doubts == [(heading, name, None)]
    assert risks(rows, columns={heading: name}) == risks([{"age": 50, name: cell} for cell in cells])
    assert risks(rows, columns={heading: None}) == risks([{"age": 50}] * 2)


def test_no_question_is_asked_about_an_input_that_has_its_column_or_cannot_be_there():
    row = {"age": 50, "glucose": 90, "POC Glucose": 240, "BMI Date": "2024-01-05", "Weight Program": "Yes"}
    assert risks([row]) == risks([{"age": 50, "glucose": 90}])


def test_a_match_keeps_the_headings_unit_and_works_where_no_heading_is_known(tmp_path):
    (tmp_path / "in.csv").write_text("Liste\nJahre;Zucker (mmol/L)\n50;6,1\n")
    scored = glycue.score(tmp_path / "in.csv", MODEL, columns={"Jahre": "age", "Zucker (mmol/L)": "glucose"})
    assert scored["risk"].to_pylist() == risks([{"age": 50, "glucose (mmol/L)": 6.1}])


def test_all_problems_come_at_once():
    with pytest.raises(ColumnsError, match="5 problems") as found:
        risks([{"Sex": 1, "Weight": 190, "Height": 66, "Glucse": 99}] * 4)
    kinds = [Fault.UNREADABLE, Fault.OTHER_UNIT, Fault.OTHER_UNIT, Fault.LOOKS_LIKE, Fault.NO_COLUMN]
    assert [error.fault.kind for error in found.value.errors] == kinds
    assert all(error.remedy for error in found.value.errors)


@pytest.mark.parametrize(
    "text",
    [
        "patient,date,code,system,value,unit\n1,2024-01-05,2345-7,LOINC,99,mg/dL\n",
        "MRN,Age,Sex,Component Name,Result\n1,50,F,Glucose,99\n1,50,F,BMI,31\n",
        "person_id,measurement_concept_id,measurement_date,value_as_number\n1,3004501,2024-01-05,99\n",
        "patient,date,name,value\n1,2024-01-05,Glucose,99\n",
        "patient,date,code,system\n1,2024-01-05,I10,ICD10CM\n",
    ],
)
def test_a_long_table_is_sent_to_the_right_command(tmp_path, text):
    (tmp_path / "in.csv").write_text(text)
    for use in (lambda path: glycue.score(path, MODEL), workbench.read_dataset):
        with pytest.raises(InputError, match=r"is a long table.*glycue screen FOLDER --validation-table"):
            use(tmp_path / "in.csv")


def test_validate_leaves_out_the_diagnosed_and_keeps_diabetic_outcomes():
    table = people(600)
    table = table.assign(A1c=5.2 + 2 * table.pop("outcome"), DM=table.index < 50, glucose=95 + 150 * (table.index < 70))
    found = workbench.validate(workbench.read_dataset(table), AGE_SEX_BMI, repeats=10)
    assert found.data.left_out[f"{found.models[0].id} does not cover diagnosed diabetes"] == 50
    assert (found.data.people, found.data.cases) == (550, (table["A1c"][50:] > 7).sum())
    assert sum("In 20 rows, glucose is in the diabetic range" in finding for finding in found.findings) == 1


@given(st.text(max_size=30), st.text(st.characters(codec="utf-8"), max_size=12))
def test_any_heading_gives_a_result_or_a_plain_error(heading, cell):
    try:
        [row] = glycue.score([{"age": 50, "DOB": cell, "BP": cell, "Height": cell, f"x {heading}": cell}], MODEL)
    except ColumnsError:
        return
    assert row["risk"] or row["note"]
