"""Scoring a table, over HTTP."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import httpx
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from msgspec.structs import replace

import glycue
from glycue.cds.app import create_app
from glycue.cds.server import in_background
from glycue.models.registry import built_in_ids, load_model
from glycue.tables.headings import recognise
from glycue.tables.problems import Remedy
from glycue.web.calculator import uploads
from glycue.web.calculator.column_review import REMEDIES
from glycue.web.calculator.uploads import Job, Review
from glycue.web.calculator.worker import answer
from tests.web.test_calculator import errors, visit

ROWS = [
    {"id": "007", "age": 57, "sex": "M", "race": "Black", "weight (lb)": 200.5, "height (in)": 69},
    {"id": "008", "age": 15, "sex": "F", "race": "White", "weight (lb)": 120.0, "height (in)": 60},
]
CSV = "\ufeffid;age;race;BMI\r\nZoë;57;black;31,5\r\n=1+1;15;white;22\r\n".encode()


def upload(client, name, content, model="routine-ehr"):
    return client.post("/calculator/table", params={"model": model}, files={"table": (name, content)})


def workbook(*sheets):
    book = openpyxl.Workbook(write_only=True)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in (rows[0], *(row.values() for row in rows)):
            sheet.append(list(row))
    book.save(content := BytesIO())
    return content.getvalue()


def parquet(table, **options):
    pq.write_table(table, content := BytesIO(), **options)
    return content.getvalue()


def cells(content):
    return [
        [(cell.value, cell.number_format) for cell in row] for row in openpyxl.load_workbook(BytesIO(content)).active
    ]


def answered(name, content, model="routine-ehr", fields=None, **limits):
    """Without the cost of a process."""
    request = httpx.Request("POST", "/", files={"table": (name, content)}, data=fields)
    limits = replace(uploads.LIMITS, **limits)
    return answer(Job(request.headers["content-type"], request.read(), load_model(model), frozenset(), limits))


def refusal(*upload, **limits):
    got = answered(*upload, **limits)
    return " ".join(got.problems) if isinstance(got, Review) else got.message


@pytest.mark.parametrize(
    ("suffix", "content", "meaning"),
    [(".csv", CSV, bytes), (".parquet", parquet(pa.Table.from_pylist(ROWS)), bytes), (".xlsx", workbook(ROWS), cells)],
    ids=["csv", "parquet", "xlsx"],
)
def test_the_download_is_what_score_writes(tmp_path, suffix, content, meaning):
    """A workbook holds the time of its writing, so it is compared by its cells."""
    (source := tmp_path / f"in{suffix}").write_bytes(content)
    glycue.score(source, "routine-ehr", out=(out := tmp_path / f"out{suffix}"), without=["race"])
    got = upload(visit(use_race=False), f"clínica{suffix}", content)
    assert meaning(got.content) == meaning(out.read_bytes())
    assert got.headers["content-disposition"] == f"attachment; filename*=UTF-8''cl%C3%ADnica-routine-ehr{suffix}"
    assert got.headers["cache-control"] == "no-store"


def test_every_heading_of_every_blank_table_is_understood():
    client = visit()
    for model in built_in_ids():
        for units in ("us", "si"):
            text = client.get("/calculator/template", params={"model": model, "units": units}).text
            headings = list(map(recognise, text.strip().split(",")[1:]))
            assert all(heading and heading.is_understood for heading in headings)
            assert {heading.name for heading in headings} >= set(load_model(model).estimator.inputs)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("", b"", "Choose a file."),
        ("C:\\Users\\me\\list.csv", b"", "list.csv is empty."),
        ("../../list.pdf", b"%PDF", "list.pdf: a table's name must end in"),
        ("list.csv", b"age,bmi\r\n", "There are no rows in list.csv."),
        ("list.xlsx", CSV, "list.xlsx is not a workbook"),
        ("list.parquet", CSV, "list.parquet is not a Parquet file"),
        ("list.xlsx", workbook(ROWS, ROWS), "list.xlsx has a table on more than one sheet. Keep only one of these:"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read_is_refused_by_its_own_name(name, content, message):
    assert refusal(name, content).startswith(message)


def test_advice_names_no_option_of_the_command():
    assert refusal("list.csv", CSV, "ada-test").endswith("add a column gestational_diabetes that holds no.")
    assert refusal(
        "list.csv", b"age,sex,bmi,race,family_history\n50,m,30,white,no\n", "kuwait-lr-in-hypertension-refit"
    ).endswith("add a column hypertension that holds yes.")


def test_the_blank_table_lists_the_answers():
    text = visit().get("/calculator/template").text
    assert {"smoking (current/former/never)", "diabetes (yes/no)", "weight (lb)"} <= set(text.split(","))


def test_every_match_on_offer_is_understood():
    for model in built_in_ids():
        _, *options = answered("list.csv", CSV, model, {"check": "1"}).options
        assert all(heading and heading.is_understood for heading in map(recognise, options))
        assert {recognise(option).name for option in options} >= set(load_model(model).estimator.inputs)


@pytest.mark.parametrize("pick", ["nonsense", "weight (mmol/L)", "<b>"])
def test_a_match_that_is_not_on_offer_is_a_problem(pick):
    assert f'Cannot read "BMI" as "{pick}"' in refusal("list.csv", CSV, "routine-ehr", {"match.3": pick})


def test_each_remedy_has_words_for_the_page():
    assert REMEDIES.keys() == set(Remedy)


def test_too_many_rows_or_unpacked_bytes_are_refused():
    table = pa.Table.from_pylist(ROWS)
    for name, content in (("a.csv", CSV), ("a.xlsx", workbook(ROWS)), ("a.parquet", parquet(table))):
        assert "limit of 1 rows" in refusal(name, content, rows=1)
        assert "over 2 columns" in refusal(name, content, columns=2)
        assert "limit of 0 MB unpacked" in refusal(name, content, unpacked_megabytes=0)


def test_too_many_bytes_are_refused():
    got = upload(visit(), "list.csv", bytes(6 * 2**20))
    assert got.status_code == 413
    assert 'class="error">The table is over the limit of 5 MB.' in got.text


def test_a_file_that_unpacks_to_more_than_it_says_costs_only_its_own_process(monkeypatch):
    monkeypatch.setattr(uploads, "LIMITS", replace(uploads.LIMITS, memory_megabytes=400))
    remarks = pa.DictionaryArray.from_arrays([0] * 10_000, ["x" * 60_000])
    content = parquet(pa.table({"age": [57] * 10_000, "remark": remarks}), store_schema=False)
    got = upload(visit(), "list.parquet", content)
    assert got.status_code == 422
    assert "too large once unpacked" in errors(got.text)["table"]


def test_work_that_takes_too_long_is_stopped(monkeypatch):
    monkeypatch.setattr(uploads, "LIMITS", replace(uploads.LIMITS, seconds=0.05))
    assert "0.05 seconds of work" in upload(visit(), "list.csv", CSV).text


def test_two_uploads_at_once_both_get_their_file():
    with in_background(create_app()) as base, httpx.Client(base_url=base, timeout=60) as client:
        answers = list(ThreadPoolExecutor().map(lambda name: upload(client, name, CSV), ("a.csv", "b.csv")))
    assert [each.status_code for each in answers] == [200, 200]


def test_a_full_line_is_told_at_once_that_it_is_busy_and_a_stalled_upload_loses_its_place(monkeypatch):
    monkeypatch.setattr(uploads, "LIMITS", replace(uploads.LIMITS, seconds=2, in_line=1))
    with in_background(create_app()) as base, httpx.Client(base_url=base) as client:
        with socket.create_connection(("127.0.0.1", httpx.URL(base).port), timeout=20) as stalled:
            stalled.sendall(b"POST /calculator/table HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 100\r\n\r\n")
            time.sleep(0.3)
            busy = upload(client, "list.csv", CSV)
            assert (busy.status_code, "busy with other tables" in busy.text) == (503, True)
            assert stalled.recv(12) == b"HTTP/1.1 408"
        assert upload(client, "list.csv", bytes(8 * 2**20)).status_code == 413
