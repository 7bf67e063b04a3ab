"""`screen` and `map` on long tables, OMOP and a site's own queries."""

import gzip
import re
import shutil
import tomllib
from datetime import date
from pathlib import Path
from tempfile import mkdtemp

import duckdb
import pandas as pd
import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import glycue
from glycue.errors import InputError
from glycue.population.job import Choices, map_export
from tests.cli.test_commands import output
from tests.population.exports import clinic, of, screened
from tests.population.long_tables import flattened, save
from tests.records import TODAY, bundle
from tests.test_properties import charts
from tests.test_third_party_records import SYNTHEA_DAY, read, resources_of

OMOP_DAY, MIMIC_DAY = date(2022, 10, 15), date(2026, 6, 1)
CLEAN = {
    "patients.csv": """patient,birth_date,sex,race,payer,record_number
001,1960-03-25,female,white,Médicaid,0042
002,1975-11-02,male,asian,Private,0043
003,1950-01-30,male,black,Private,0044
""",
    "results.csv": """patient,date,value,unit,system,code
001,2024-02-15,34.125,kg/m2,LOINC,39156-5
001,2024-02-15,152/94,,LOINC,85354-9
001,2024-02-15,Former smoker,,LOINC,72166-2
002,2024-03-04,7.1,%,LOINC,4548-4
003,2024-03-04,8.5,%,LOINC,4548-4
""",
    "diagnoses.csv": """patient,date,system,code
003,2015-06-20,ICD10CM,E11.9
001,2016-01-02,ICD9CM,401.9
""",
}


@pytest.fixture
def run(tmp_path):
    def screen(files=CLEAN, **choices):
        folder = Path(mkdtemp(dir=tmp_path))
        for name, content in files.items():
            if content is not None:
                (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return screened(folder, folder / "out", **choices)

    return screen


def each_file(change):
    return {name: change(text) for name, text in CLEAN.items()}


def with_dates(form):
    return each_file(
        lambda text: re.sub(r"\d{4}-\d\d-\d\d", lambda day: date.fromisoformat(day[0]).strftime(form), text)
    )


def check_agree(results, resources, day):
    found = glycue.assess(bundle(*resources), as_of=day)
    row = results.patients[found.patient]
    ours = row["decision"], row["topic"], row["priority"], row["risk"], row["diabetes_risk"]
    advice = (found.advice.topic, found.advice.priority) if found.advice else (None, None)
    assert ours == pytest.approx((found.decision, *advice, found.risk, found.diabetes_risk), abs=1e-12), found.patient


def test_a_folder_of_long_tables(run):
    results = run(by=("payer",))
    assert results.decisions == {"001": "recommend", "002": "confirm", "003": "not-eligible"}
    first = results.patients["001"]
    assert [first[name] for name in ("bmi", "sbp", "dbp", "smoking", "hypertension")] == [
        34.125,
        152,
        94,
        "former",
        True,
    ]
    assert (first["record_number"], first["payer"], first["race"]) == ("0042", "Médicaid", "white")
    assert "no medications, procedures, orders" in results.said


@pytest.mark.parametrize(
    "files",
    [
        each_file(
            lambda text: text.replace(",", ";").replace("34.125", "34,125").replace("7.1", "7,1").replace("8.5", "8,5")
        ),
        each_file(lambda text: text.replace(",", "\t").replace("\n", "\r\n").encode("utf-16")),
        each_file(lambda text: text.encode("cp1252")),
        each_file(lambda text: "\ufeffExtract of 1 June,,,\n,,,\n" + text + "  \n"),
        each_file(lambda text: text.replace("patient,", "Patient ID,").replace("birth_date,sex", "DOB,Gender")),
        each_file(lambda text: text.replace("ICD10CM", "ICD-10-CM").replace("LOINC", "http://loinc.org")),
        each_file(lambda text: text.replace("\n", "\n---,---,---\n", 1) + "\n(3 rows affected)\n"),
        {f"{name.upper()}.gz": gzip.compress(text.encode()) for name, text in CLEAN.items()},
        *map(
            with_dates,
            (
                "%m/%d/%Y",
                "%d.%m.%Y",
                "%d-%b-%Y",
                "%Y%m%d",
                "%m/%d/%Y 12:00 AM",
                "%b %d %Y 12:00AM",
                "%m/%d/%Y 00:00:00.000",
            ),
        ),
    ],
)
def test_files_as_they_are_really_saved_give_the_same_results(run, files):
    assert run(files, by=("payer",)).patients == run(by=("payer",)).patients


@pytest.mark.parametrize("kind", ["xlsx", "parquet"])
def test_typed_files_give_the_same_results(run, kind, tmp_path):
    (folder := tmp_path / "typed").mkdir()
    for name, text in CLEAN.items():
        (path := tmp_path / name).write_text(text)
        dated = [column for column in text.split("\n")[0].split(",") if column.endswith("date")]
        table = pd.read_csv(path, dtype={"patient": str, "record_number": str}, parse_dates=dated)
        getattr(table, "to_excel" if kind == "xlsx" else "to_parquet")(folder / f"{path.stem}.{kind}", index=False)
    assert screened(folder, tmp_path / "out").patients == run().patients


def changed(name, old, new):
    return CLEAN | {f"{name}.csv": CLEAN[f"{name}.csv"].replace(old, new)}


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (CLEAN | {"diagnoses.csv": None}, "no table diagnoses"),
        (CLEAN | {"diagnoses.csv": "patient,date,code\n"}, "diagnoses has no rows"),
        (CLEAN | {"results.csv": ""}, "results.csv is empty"),
        (CLEAN | {"results.parquet": b""}, "Both results.csv and results.parquet"),
        (CLEAN | {"results.csv": None, "results.xls": b"old"}, "Save it as .xlsx"),
        (
            CLEAN | {"results.csv": None, "results.csv.gz": gzip.compress(CLEAN["results.csv"].encode())[:-20]},
            "to its end",
        ),
        (changed("results", ",8.5,%,LOINC,4548-4\n", ",8"), "Row 6 of results"),
        (changed("results", "value", "amount"), "results has no value"),
        (changed("diagnoses", "003", "3"), "diagnoses has the patient '3', where patients has '003'"),
        (changed("diagnoses", "00", "mrn"), "Hardly any patient of diagnoses"),
        (changed("diagnoses", "003,2015", ",2015"), "diagnoses with no patient"),
        (changed("diagnoses", "003", "3e+00"), "Export ids as text"),
        (changed("patients", "payer", "Deceased"), "no death_date"),
        (CLEAN | {"diagnoses_2.csv": CLEAN["diagnoses.csv"]}, "may be part of a table"),
        (
            CLEAN | {"diagnoses.csv": 'patient,date,name\n001,2015-06-20,"a\n003,2015-06-20,T2DM\n1,2015,2"\n'},
            "several rows",
        ),
        (changed("results", "2024-03-04", "1710460800000"), "cannot be read as dates"),
        (changed("patients", "002", "001"), "two birth dates or sexes"),
        (changed("patients", ",male", ",1"), "sex is not male or female for 2 people"),
        (changed("results", "2024-03-04", "03/04/2024"), "whether the day or the month is first"),
        (changed("results", "2024-03-04", "45355"), "cannot be read as dates, such as '45355'"),
        (with_dates("%m/%d/%y"), "with the whole year"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_cause(run, files, said):
    with pytest.raises(InputError, match=re.escape(said)):
        run(files)


@pytest.mark.parametrize(
    "cells", ['ICD10CM,"I10, E11.9",', "ICD10CM,I10;E119,", ",I10 E11.9,", ",E11.9,E11.9", ",250.00,250.00"]
)
def test_diabetes_is_found_however_its_code_is_written(run, cells):
    results = run(CLEAN | {"diagnoses.csv": f"patient,date,system,code,name\n003,2015-06-20,{cells}\n"})
    assert results.decisions["003"] == "not-eligible"


def test_a_placeholder_is_no_date_and_another_file_is_named(run):
    files = {
        "patients.csv": CLEAN["patients.csv"]
        .replace("record_number", "dod")
        .replace("0042", "1900-01-01")
        .replace("0043", "")
        .replace("0044", ""),
        "medications.csv": "patient,start,end,name\n002,2024-01-05,1900-01-01,insulin glargine\n",
        "meds.csv": "patient\n",
    }
    results = run(CLEAN | files)
    assert (results.decisions["001"], results.decisions["002"]) == ("recommend", "not-eligible")
    assert "has that name: meds." in results.said


def test_an_unknown_column_for_by_is_refused_with_those_there_are(run):
    with pytest.raises(InputError, match=r"no 'clinic'.*payer"):
        run(by=("clinic",))


def test_results_by_name_are_mapped_and_then_read(tmp_path):
    people = [{"patient": n, "birth_date": "1960-01-01", "sex": "F"} for n in range(30)]
    results = [
        {"patient": n, "date": TODAY, "name": "Body mass index", "value": 22 + n / 2, "unit": "kg/m2"}
        for n in range(30)
    ]
    diagnoses = [{"patient": 0, "date": "2020-01-01", "name": "Type 2 diabetes mellitus"}]
    folder = save({"patients": people, "results": results, "diagnoses": diagnoses}, tmp_path / "in")
    output("map", folder, "--out", codes := tmp_path / "codes.toml")
    found = screened(folder, tmp_path / "out", glycue.load_settings(codes))
    assert (found.patients["4"]["bmi"], found.decisions["0"]) == (24, "not-eligible")


@settings(max_examples=12)
@given(st.lists(charts, min_size=10, max_size=10))
def test_generated_patients_agree_with_fhir(tmp_path_factory, people):
    def fits_a_table(each):
        return each["resourceType"] != "ServiceRequest" and each.get("status") not in ("corrected", "entered-in-error")

    records = [of(f"n{number}", *filter(fits_a_table, chart)) for number, chart in enumerate(people)]
    folder = save(
        flattened([*clinic(), *(each for record in records for each in record)]), tmp_path_factory.mktemp("in")
    )
    results = screened(folder, folder / "out")
    for record in records:
        check_agree(results, record, TODAY)


def test_the_synthea_patients_agree_with_fhir(data, tmp_path):
    records = [resources_of(read(path)) for path in (data / "fhir" / "synthea").glob("*.gz")]
    folder = save(flattened(each for record in records for each in record), tmp_path / "in")
    results = screened(folder, tmp_path / "out", as_of=SYNTHEA_DAY)
    assert len(records) == len(results.patients) == 150
    for record in records:
        check_agree(results, record, SYNTHEA_DAY)


@pytest.fixture(scope="module")
def omop(data):
    return data / "hospital" / "omop-synthea"


@pytest.fixture(scope="module")
def from_files(omop, tmp_path_factory):
    return screened(omop, tmp_path_factory.mktemp("omop"), as_of=OMOP_DAY)


@pytest.fixture(scope="module")
def warehouse(omop, postgres):
    """The address of the same tables in a schema of their own, with OMOP's types."""
    url, kinds = (
        postgres.new_database(),
        {"_id": "bigint", "_date": "date", "_datetime": "timestamp", "_number": "numeric", "_birth": "int"},
    )
    with psycopg.connect(url) as connection:
        connection.execute("create schema cdm")
        for path in omop.glob("*.gz"):
            text, name = gzip.decompress(path.read_bytes()).decode(), path.name.partition(".")[0].lower()
            header = text.split("\n")[0].strip().split(",")
            kinds |= dict.fromkeys(("domain_id", "vocabulary_id", "concept_class_id"), "text")
            columns = (f"{each} {kinds.get(each) or kinds.get(each[each.rfind('_') :], 'text')}" for each in header)
            connection.execute(f"create table cdm.{name} ({', '.join(columns)})")
            with connection.cursor().copy(f"copy cdm.{name} from stdin (format csv, header)") as copy:
                copy.write(text)
    return url


def test_omop_needs_no_set_up(from_files, omop):
    def people(table, where):
        return {
            str(row[0]) for row in duckdb.sql(f"select person_id from '{omop / table}.csv.gz' where {where}").fetchall()
        }

    closed = people("DEATH", "true") | people("CONDITION_OCCURRENCE", "condition_source_value = 44054006")
    assert len(from_files.patients) == 28
    assert {from_files.decisions[each] for each in closed} == {"not-eligible"}
    tested = {name for name, row in from_files.patients.items() if row["hba1c"]}
    assert len(tested) > 5
    assert tested <= people("MEASUREMENT", "measurement_source_value = '4548-4'")
    assert from_files.listed


def test_omop_in_postgresql_gives_the_same(warehouse, from_files, tmp_path):
    assert screened(warehouse, tmp_path, as_of=OMOP_DAY).patients == from_files.patients


def test_omop_as_parquet_with_only_source_concepts_and_the_fewest_tables(omop, from_files, tmp_path):
    for name in ("PERSON", "CONCEPT", "MEASUREMENT", "CONDITION_OCCURRENCE", "DEATH"):
        unmapped = f"replace (0 as {name.partition('_')[0]}_concept_id)" * name.startswith(("MEAS", "COND"))
        duckdb.sql(f"copy (select * {unmapped} from '{omop / name}.csv.gz') to '{tmp_path / name}.parquet'")
    found = screened(tmp_path, tmp_path / "out", as_of=OMOP_DAY)
    for name in ("hba1c", "bmi", "diabetes", "hypertension"):
        assert [row[name] for row in found.patients.values()] == [row[name] for row in from_files.patients.values()]
    (tmp_path / "CONDITION_OCCURRENCE.parquet").unlink()
    with pytest.raises(InputError, match="no table condition_occurrence"):
        screened(tmp_path, tmp_path / "out")


def test_omop_as_sites_fill_it(omop, from_files, tmp_path):
    tables = {path.name.partition(".")[0]: pd.read_csv(path, dtype=str) for path in omop.glob("*.gz")}
    unmapped, historic, high, *_ = from_files.listed

    def add(table, person, **cells):
        row = tables[table].iloc[0].to_dict() | {"person_id": person} | cells
        tables[table] = pd.concat([tables[table], pd.DataFrame([row])])

    add(
        "CONDITION_OCCURRENCE",
        unmapped,
        condition_concept_id="0",
        condition_source_concept_id="0",
        condition_source_value="E11.9",
    )
    add("CONDITION_OCCURRENCE", high, condition_concept_id="999999999")
    add("OBSERVATION", historic, observation_concept_id="1340204", value_as_concept_id="201826")
    hba1c = {"measurement_concept_id": "3004410", "measurement_source_concept_id": "0", "unit_concept_id": "8554"}
    add(
        "MEASUREMENT",
        high,
        **hba1c,
        measurement_datetime="2022-10-14",
        value_as_number=None,
        value_source_value="9.1",
        value_as_concept_id="201826",
    )
    tables["DRUG_EXPOSURE"]["drug_exposure_end_date"] = tables["DRUG_EXPOSURE"]["drug_exposure_end_date"].str.replace(
        "-", ""
    )
    vocabulary = tables.pop("CONCEPT").fillna("")
    vocabulary.iloc[1, 1] = '"Big" needle'
    (tmp_path / "CONCEPT.csv").write_text("\n".join(map("\t".join, [vocabulary.columns, *vocabulary.to_numpy()])))
    for name, table in tables.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    found = screened(tmp_path, tmp_path / "out", as_of=OMOP_DAY)
    assert [found.decisions[each] for each in (unmapped, historic, high)] == ["not-eligible", "not-eligible", "confirm"]
    assert "not in the concept table" in found.said


@pytest.mark.parametrize(
    "query",
    [
        "delete from cdm.death returning person_id",
        "select cdm.forget() as patient",
        "select 1) x; commit; delete from cdm.death; select * from (select 1",
    ],
)
def test_a_database_is_only_ever_read(warehouse, query, tmp_path):
    with psycopg.connect(warehouse, autocommit=True) as connection:
        connection.execute(
            "create or replace function cdm.forget() returns int as 'delete from cdm.death; select 1' language sql"
        )
        (queries := tmp_path / "queries.toml").write_text(
            "".join(f'{name} = "{query}"\n' for name in ("patients", "results", "diagnoses"))
        )
        with pytest.raises(InputError, match="cannot be read"):
            screened(warehouse, tmp_path / "out", queries=queries)
        assert connection.execute("select count(*) from cdm.death").fetchone()[0] > 0


def test_mimic_with_the_queries_in_the_manual(data, tmp_path):
    [text] = re.findall(
        r'title="mimic.toml"\n(.*?)```', (Path(__file__).parents[2] / "docs/extracts.md").read_text(), re.S
    )
    (queries := tmp_path / "mimic.toml").write_text(text)
    assert len(text.splitlines()) < 20
    folder = shutil.copytree(data / "hospital" / "mimic-iii-csv", tmp_path / "in")
    map_export(str(folder), codes := tmp_path / "codes.toml", glycue.Settings(), Choices(queries=queries))
    mapped = {each["code"]: each["concept"] for each in tomllib.loads(codes.read_text())["local_codes"]}
    assert [mapped.get(code) for code in ("50852", "50931", "50912", "51478")] == [
        "hba1c",
        "glucose",
        "creatinine",
        None,
    ]
    found = screened(
        folder, tmp_path / "out", glycue.load_settings(codes), queries=queries, as_of=MIMIC_DAY, by=("insurance",)
    )
    coded = pd.read_csv(folder / "diagnoses_icd.csv.gz", dtype=str)
    diabetics = set(coded[coded["icd9_code"].str.startswith("250")]["subject_id"])
    assert (len(found.patients), len(diabetics) > 20, len(found.listed) > 3) == (100, True, True)
    assert {found.decisions[each] for each in diabetics} == {"not-eligible"}
