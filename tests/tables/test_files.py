"""A table as people save it gives the result of a clean one, or a message that names the cause."""

import csv
import io
import stat
import tracemalloc
from contextlib import closing
from datetime import datetime
from pathlib import Path
from unittest.mock import patch
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import glycue
from glycue import InputError
from glycue.tables import csv_files, formats, sheet_cells, table, xlsx_files
from tests.workbench.people import AGE_SEX_BMI as MODEL

CLEAN = "id,age,sex,bmi\n007,57,male,29.4\n012,43,female,31.25\n120,66,female,24.1\n"
ROWS = [("007", 57, "male", 29.4), ("012", 43, "female", 31.25), ("120", 66, "female", 24.1)]
RISKS = pytest.approx([glycue.load_model(MODEL).predict(age=a, sex=s, bmi=b).risk for _, a, s, b in ROWS])


@pytest.fixture
def saved(tmp_path):
    def save(content, name="in.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "in.xlsx")
        return tmp_path / "in.xlsx"

    return save


def written(path, **dialect):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, **dialect))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        CLEAN.upper(),
        CLEAN.replace("female", "F").replace("male", " m "),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Clinic export, by age\nAge,all\n\n,,,\n" + CLEAN,
        'The 5" report\n' + CLEAN,
        CLEAN.replace("\n", "\n\n ,,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n").replace("bmi,", "bmi"),
        CLEAN.replace("29.4", '"29,4"'),
        CLEAN.replace("29.4", "2.94E+01").replace("57", "57.9").replace("43", "\uff14\uff13"),
        CLEAN.replace("29.4", "29.4 kg/m2"),
        CLEAN.replace("id,age,sex,bmi", "id,Age (years),Gender (M/F),Body Mass Index [kg/m²]"),
        CLEAN.replace("id,", '"record\nnumber",'),
        CLEAN.replace("age,", '"age\n(years)",'),
        CLEAN.rstrip(),
    ],
)
def test_a_csv_however_it_was_saved(saved, text):
    scored = glycue.score(saved(text), MODEL)
    assert scored["risk"].to_pylist() == RISKS
    assert scored.column(0).to_pylist() == ["007", "012", "120"]


def test_the_output_is_in_the_inputs_dialect(saved, tmp_path):
    glycue.score(saved("\ufeff" + CLEAN.replace(",", ";").replace(".", ",")), MODEL, out=tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8").startswith("\ufeffid;age;sex;bmi;risk;note\n007;57;male;29,4;0,36")


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "in.csv", "is empty"),
        ("age,sex,bmi\n", "in.csv", "no rows"),
        ("007,57,male,29.4\n", "in.csv", "no header"),
        (CLEAN.encode() + b"\x81\xff", "in.csv", "not text that Glycue can read"),
        (CLEAN.replace("012", '"012'), "in.csv", "stray quote"),
        (CLEAN.replace(".", ","), "in.csv", "more cells than its header"),
        (CLEAN.replace("bmi", "bmi,BMI"), "in.csv", "bmi in more than one column"),
        (f"{CLEAN}id,bmi,sex,age\n3,30,M,60\n", "in.csv", 'second heading, "bmi"'),
        (CLEAN.replace("bmi", "x"), "in.csv", r"needs bmi \(or weight and height\)"),
        (CLEAN, "in.xlsx", "not a workbook"),
        (CLEAN, "in.parquet", "not a Parquet file"),
        (CLEAN, "in.xls", r"Save it as \.xlsx"),
        (CLEAN, "in.pdf", r"must end in \.csv"),
    ],
)
def test_what_cannot_be_read_is_named_and_nothing_is_written(saved, tmp_path, content, name, cause):
    with pytest.raises(InputError, match=cause):
        glycue.score(saved(content, name), MODEL, out=tmp_path / "out.csv")
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_row_with_a_cell_too_many_gets_no_risk_and_loses_nothing(saved):
    scored = glycue.score(saved(CLEAN.replace("31.25", "31,25")), MODEL)
    assert [column[1].as_py() for column in scored.columns] == [
        *("012", "43", "female", "31", "25"),
        *(None, "the row has more cells than the header"),
    ]
    assert scored["risk"].null_count == 1


def test_a_split_cell_is_noticed_when_the_last_column_is_empty(saved):
    text = CLEAN.replace("\n", ",\n").replace("bmi,", "bmi,remark").replace("31.25", "31,25")
    assert glycue.score(saved(text), MODEL)["risk"].is_null().to_pylist() == [False, True, False]


def test_rows_above_a_second_and_longer_header_are_kept(saved):
    scored = glycue.score(saved(f"{CLEAN}id,age,sex,bmi,waist\n3,60,M,30,100\n"), MODEL)
    assert scored["risk"].to_pylist()[:3] == RISKS
    assert scored["risk"].to_pylist()[3:] == [None, None]


def test_formulas_that_were_never_computed_are_refused(workbook):
    with pytest.raises(InputError, match="never computed"):
        glycue.score(workbook(data=[("age", "sex", "bmi", "id"), (57, "M", 29.4, "=A2")]), MODEL)


def test_a_data_frames_cells_are_written_as_pandas_shows_them(tmp_path):
    frame = pd.DataFrame({"mrn": [12345678901, None], "age": 57, "sex": "m", "bmi": 29.4}).set_index("mrn")
    frame = frame.assign(month=pd.Period("2024-01"), mixed=pd.Categorical([1, "a"]), band=pd.cut([1, 1], [0, 55]))
    assert list(glycue.score(frame, MODEL, out=tmp_path / "out.csv")) == [*frame, "risk", "note"]
    first, second = written(tmp_path / "out.csv")[1:]
    assert (first[:7], second[0]) == (["12345678901", "57", "m", "29.4", "2024-01", "1", "(0, 55]"], "")


def test_columns_named_like_the_results_are_kept(saved):
    scored = glycue.score(saved("age,sex,bmi,Note,risk,input_risk\n57,m,29.4,seen,high,low\n"), MODEL).to_pylist()[0]
    assert [scored[name] for name in ("input_Note", "input_input_risk", "input_risk")] == ["seen", "high", "low"]
    assert 0 < scored["risk"] < 1


FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\t=A1", '=HYPERLINK("http://example.org")', "{=A1}"]
NUMBERS = ["-5", "+1.5", "-1e-3", "-"]


def test_text_never_becomes_a_formula(tmp_path):
    rows = [{"age": 57, "sex": "m", "bmi": 29, "=heading": text} for text in FORMULAS + NUMBERS]
    glycue.score(rows, MODEL, out=tmp_path / "out.csv")
    defused = [f"'{text}" for text in ("=heading", *FORMULAS[:-1])]
    assert [row[3] for row in written(tmp_path / "out.csv")] == [*defused, FORMULAS[-1], *NUMBERS]
    glycue.score(rows, MODEL, out=tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["D"]
    assert [(cell.value, cell.data_type) for cell in cells] == [
        (text, "s") for text in ("=heading", *FORMULAS, *NUMBERS)
    ]


@given(
    st.lists(st.text(st.characters(codec="utf-8"), max_size=12).map("x{}".format), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
)
def test_any_text_passes_through_a_csv(tmp_path_factory, texts, delimiter):
    folder, text = tmp_path_factory.mktemp("through"), io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([["age", "sex", "bmi", "x"], *([57, "m", 29, x] for x in texts)])
    (folder / "in.csv").write_bytes(text.getvalue().encode())
    glycue.score(folder / "in.csv", MODEL, out=folder / "out.csv")
    assert [row[3] for row in written(folder / "out.csv", delimiter=delimiter)[1:]] == texts


def test_a_workbook_with_a_title_and_a_sheet_of_notes(workbook):
    rows = [["Patients"], [], [None, "id", "Age", "Sex", "BMI"], *([None, *row] for row in ROWS)]
    path = workbook(notes=[["age", "in years"], ["bmi", "measured"]], data=rows)
    assert glycue.score(path, MODEL)["risk"].to_pylist() == RISKS


def test_a_workbook_with_two_tables_needs_a_choice(workbook):
    header = ("id", "age", "sex", "bmi")
    path = workbook(north=[header, ROWS[0]], south=[header, *ROWS])
    with pytest.raises(InputError, match="--sheet: north, south"):
        glycue.score(path, MODEL)
    assert glycue.score(path, MODEL, sheet="South")["risk"].to_pylist() == RISKS


def test_a_workbooks_cells_keep_their_types_and_formats(workbook, tmp_path):
    path = workbook(data=[("mrn", "age", "sex", "bmi", "seen", "id"), (42, 57, "M", 29.4, datetime(2024, 1, 5), "007")])
    book = openpyxl.load_workbook(path)
    book.active["A2"].number_format = "000000"
    book.save(path)
    glycue.score(path, MODEL, out=tmp_path / "out.xlsx")
    before, after = (
        [(cell.value, cell.number_format) for cell in openpyxl.load_workbook(file).active[2]]
        for file in (path, tmp_path / "out.xlsx")
    )
    assert after[:6] == before
    assert after[6][0] == pytest.approx(RISKS.expected[0])
    glycue.score(path, MODEL, out=tmp_path / "out.csv")
    assert written(tmp_path / "out.csv")[1][:6] == ["000042", "57", "M", "29.4", "2024-01-05", "007"]


def test_from_csv_to_a_workbook_numbers_are_numbers_and_identifiers_are_not(saved, tmp_path):
    glycue.score(
        saved("id,long,icd,age,sex,bmi\n007,1234567890123456789,250.10,57,m,29.4\n"), MODEL, out=tmp_path / "o.xlsx"
    )
    cells = openpyxl.load_workbook(tmp_path / "o.xlsx").active[2]
    assert [cell.value for cell in cells[:4]] == ["007", "1234567890123456789", 250.1, 57]
    assert cells[2].number_format == "0.00"


def test_parquet_keeps_its_types(tmp_path):
    _, ages, sexes, bmis = zip(*ROWS, strict=True)
    columns = {"age": pa.array(ages, pa.int8()), "sex": pa.array(sexes).dictionary_encode(), "codes": [[1], [], None]}
    original = pa.table(columns | {"bmi": pa.array(bmis, pa.float32())})
    pq.write_table(original, tmp_path / "in.parquet")
    for name in ("out.csv", "out.xlsx", "out.parquet"):
        glycue.score(tmp_path / "in.parquet", MODEL, out=tmp_path / name)
        assert glycue.score(tmp_path / name, MODEL)["risk"].to_pylist() == RISKS
    assert pq.read_table(tmp_path / "out.parquet").select(original.column_names).equals(original)


def test_the_output_is_private_and_never_the_input(saved, tmp_path):
    glycue.score(path := saved(CLEAN), MODEL, out=tmp_path / "out.csv")
    assert stat.S_IMODE((tmp_path / "out.csv").stat().st_mode) == 0o600
    with pytest.raises(InputError, match="also an input"):
        glycue.score(path, MODEL, out=path)
    assert path.read_text() == CLEAN


def test_a_write_that_fails_leaves_the_old_file(tmp_path):
    glycue.score([{"age": 57, "sex": "m", "bmi": 29}], MODEL, out=(old := tmp_path / "out.xlsx"))
    before = old.read_bytes()
    with pytest.raises(InputError, match="at most 32,767 characters"):
        glycue.score([{"age": 57, "sex": "m", "bmi": 29, "letter": "x" * 40_000}], MODEL, out=old)
    assert (list(tmp_path.iterdir()), old.read_bytes()) == ([old], before)


def test_limits(saved, tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(formats.MOST_BYTES + 1)
    monkeypatch.setattr(xlsx_files, "MOST_UNZIPPED_BYTES", 10_000)
    with ZipFile(tmp_path / "packed.xlsx", "w", ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 10_001)
    monkeypatch.setattr(table, "MOST_CELLS", 11)
    pq.write_table(pa.table({"age": [57] * 12}), tmp_path / "long.parquet")
    for path in (tmp_path / "huge.csv", tmp_path / "packed.xlsx", tmp_path / "long.parquet", saved(CLEAN)):
        with pytest.raises(InputError, match="over the limit"):
            glycue.score(path, MODEL)


@pytest.mark.parametrize("filler", [",", "x"])
def test_an_endless_line_is_refused_before_it_is_in_memory(saved, filler):
    path = saved(CLEAN + filler * (size := 10 * csv_files.LONGEST_LINE))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="a line over the limit"):
            formats.read_table(path)
        assert tracemalloc.get_traced_memory()[1] < size / 2
    finally:
        tracemalloc.stop()


def test_the_cells_that_short_rows_lack_take_no_memory_of_their_own(saved):
    data = formats.read_table(saved("age" + ",x" * 1000 + "\n" + "57\n" * 5000)).data
    assert data.shape == (5000, 1001)
    assert data.get_total_buffer_size() < 100_000


def test_a_workbook_is_read_no_further_than_its_limit(workbook, monkeypatch):
    monkeypatch.setattr(table, "MOST_CELLS", 11)
    monkeypatch.setattr(xlsx_files, "text_columns", None)
    with pytest.raises(InputError, match="over the limit"):
        formats.read_table(workbook(data=[("id", "age", "sex", "bmi"), *ROWS]))


@given(st.lists(st.lists(st.text("ab", max_size=2), min_size=1, max_size=6), min_size=1, max_size=12))
def test_ragged_rows_keep_each_cell_in_its_place(rows):
    with patch.object(table, "_CELLS_AT_ONCE", 7):
        columns = table.text_columns("", ["x", "y", "z"], rows).columns
    width = max(3, *map(len, rows))
    assert [list(row) for row in zip(*(each.to_pylist() for each in columns), strict=True)] == [
        row + [""] * (width - len(row)) for row in rows
    ]


ODD_ROWS = """<row><c t="inlineStr"><is><r><t>ri</t></r><r><t>ch</t></r><rPh sb="0" eb="1"><t>no</t></rPh></is></c>
<c><v>1</v></c><c t="b"><v>1</v></c><c t="str"><f>A1</f><v>1</v></c><c t="s"><v>1</v></c><c s="1"><v>1</v></c></row>
<row><c t="e"><v>#N/A</v></c><c r="D2" t="inlineStr"/><c t="inlineStr"><is><t/></is></c><c><v>1.0</v></c></row>"""


@pytest.mark.parametrize("name", ["us", "german", "odd"])
def test_a_sheets_cells_are_those_that_openpyxl_reads(name, tmp_path, monkeypatch):
    path = Path(__file__).parent / "saved" / f"{name.replace('odd', 'us')}.xlsx"
    if name == "odd":
        sheet = f'<worksheet xmlns="{sheet_cells.SHEET_MAIN_NS}"><sheetData>{ODD_ROWS}</sheetData></worksheet>'
        with ZipFile(path) as source, ZipFile(path := tmp_path / "odd.xlsx", "w") as odd:
            for member in source.namelist():
                odd.writestr(member, sheet if member.startswith("xl/worksheets/sheet") else source.read(member))
    monkeypatch.setattr(sheet_cells, "_BYTES_AT_ONCE", 50)
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        for sheet in book:
            sheet.reset_dimensions()
            rows = [
                [sheet_cells.EMPTY if cell.value is None else (cell.value, cell.number_format) for cell in row]
                for row in sheet.iter_rows()
            ]
            assert repr(list(filter(None, sheet_cells.formatted_rows(sheet)))) == repr(list(filter(None, rows)))
