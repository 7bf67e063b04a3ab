"""`glycue screen` on long tables in Parquet: made-up patients with 100 results each.

    python -m benchmarks.extracts [PATIENTS ...]
    python -m benchmarks.extracts --beside-fhir TEST_DATA_FOLDER [--records short] [PATIENTS ...]

Each patient has a visit in each of five years, with 20 results. Glycue reads 14 of them, and at one visit in five an
HbA1c too. Rows are in order of date, as a warehouse holds them, so no patient's are together. The memory is the most
that all the processes held at once.

`--beside-fhir` instead screens the exports of `benchmarks.population`, as NDJSON and flattened into Parquet.
"""

from argparse import ArgumentParser
from contextlib import chdir
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from benchmarks.inputs import EXPORTED_ON, RECORDS, FromTestData
from benchmarks.measuring import of_command

DAY = "2026-06-01"
# Code, unit, lowest value and spread.
RESULTS = """
('39156-5', 'kg/m2', 19, 18), ('29463-7', 'kg', 55, 55), ('8302-2', 'cm', 152, 36), ('8480-6', 'mm[Hg]', 104, 50),
('8462-4', 'mm[Hg]', 62, 30), ('2345-7', 'mg/dL', 76, 44), ('2160-0', 'mg/dL', 0.6, 0.6), ('2093-3', 'mg/dL', 150, 100),
('2085-9', 'mg/dL', 35, 40), ('2571-8', 'mg/dL', 60, 180), ('1742-6', 'U/L', 10, 40), ('718-7', 'g/dL', 12, 4),
('787-2', 'fL', 82, 14), ('6690-2', '10*3/uL', 4.5, 6), ('8867-4', '/min', 58, 36), ('9279-1', '/min', 12, 8),
('2951-2', 'mmol/L', 135, 10), ('2823-3', 'mmol/L', 3.5, 1.5), ('2075-0', 'mmol/L', 98, 9),
('17861-6', 'mg/dL', 8.6, 1.6)
"""
TABLES = {
    "patients": """select patient, date '1945-01-01' + cast(draw(patient, 1) * 22000 as int) as birth_date,
        if(draw(patient, 2) < 0.5, 'F', 'M') as sex, ['White', 'Black', 'Asian', 'Hispanic'][1 + n % 4] as race,
        lpad(cast(n as text), 9, '0') as record_number from people""",
    "results": f"""select patient, date '{DAY}' - cast(365 * (visit + draw(patient, visit)) as int) as date,
        'LOINC' as system, if(is_hba1c, '4548-4', code) as code, if(is_hba1c, '%', unit) as unit,
        round(if(is_hba1c, 4.8 + 1.4 * share, low + spread * share), 1) as value
        from (select *, code = '17861-6' and (n + visit) % 5 = 0 as is_hba1c,
            0.8 * draw(patient, code) + 0.2 * draw(patient || code, visit) as share
            from range(5) visits(visit), people, (values {RESULTS}) kinds(code, unit, low, spread)) order by date""",
    "diagnoses": f"""select patient, date '{DAY}' - cast(3000 * draw(patient, code) as int) as date,
        'ICD10CM' as system, code from people, (values ('E11.9', 0.1), ('I10', 0.3), ('R73.03', 0.04),
        ('M54.50', 0.9), ('J06.9', 0.9), ('Z00.00', 1)) kinds(code, share) where draw(code, patient) < share""",
    "medications": f"""select patient, date '{DAY}' - 200 as start, 'RxNorm' as system, code
        from people, (values ('314076', 0.25), ('312961', 0.25), ('308182', 0.5)) kinds(code, share)
        where draw(code, patient) < share""",
}


def write_extract(folder, patients):
    with duckdb.connect(config={"temp_directory": str(folder / "spill"), "memory_limit": "8GB"}) as db:
        db.execute("set enable_progress_bar = false")
        db.execute("create macro draw(a, b) as hash(concat(a, '/', b)) % 1000000 / 1e6")
        db.execute(f"create table people as select n, 'P' || n as patient from range({patients}) numbers(n)")
        for name, query in TABLES.items():
            db.sql(query).write_parquet(str(folder / f"{name}.parquet"))


def print_table(sizes):
    print("| patients | seconds | CPU seconds | MB |\n|--:|--:|--:|--:|")
    for patients in sizes:
        with TemporaryDirectory() as scratch:
            write_extract(folder := Path(scratch), patients)
            cost = of_command("screen", folder, "--out", folder / "out", "--as-of", DAY, "--workers", 2)
        print(f"| {patients:,} | {cost.seconds:,.0f} | {cost.cpu:,.0f} | {cost.megabytes:,.0f} |", flush=True)


def print_beside_fhir(data, records, sizes):
    print("| records | patients | CPU seconds, NDJSON | CPU seconds, Parquet | share |\n|---|--:|--:|--:|--:|")
    for name, patients in product(records, sizes):
        with TemporaryDirectory() as scratch, chdir(scratch):
            fhir, tables = (
                of_command("screen", make(patients, RECORDS[name]), "--out", "out", "--as-of", EXPORTED_ON).cpu
                for make in (data.export, data.long_tables)
            )
        print(f"| {name} | {patients:,} | {fhir:.1f} | {tables:.1f} | {tables / fhir:.0%} |", flush=True)


def main():
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patients", nargs="*", type=int)
    parser.add_argument("--beside-fhir", type=Path, metavar="TEST_DATA_FOLDER")
    parser.add_argument("--records", action="append", choices=RECORDS, help="with --beside-fhir")
    given = parser.parse_args()
    if data := given.beside_fhir:
        print_beside_fhir(FromTestData(data.resolve()), given.records or RECORDS, given.patients or [10_000])
    else:
        print_table(given.patients or [10_000, 100_000, 1_000_000])


if __name__ == "__main__":
    main()
