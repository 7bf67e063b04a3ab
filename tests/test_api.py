import gzip
import json

import pytest

import glycue
from glycue import api
from tests.records import TODAY, bmi, bundle, patient

RECORD = json.dumps(bundle(patient(name=[{"text": "Zoë"}]), bmi(34)), ensure_ascii=False, indent=1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_editors_and_powershell_save_it(tmp_path, encoding):
    (tmp_path / "record.json").write_text(RECORD, encoding, newline="\r\n")
    assert glycue.assess(tmp_path / "record.json", as_of="2024-06-01").decision == glycue.Decision.RECOMMEND


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", b"", "not one JSON document"),
        ("a.json", b'{"a": 1}\n{"a": 2}', "line 2"),
        ("a.json", RECORD.encode("cp1252"), "UTF-8"),
        ("a.json", b"[]", "neither a FHIR Bundle"),
        ("a.json", b"[%b{}]" % (b"{}," * 10**6), "far shorter"),
        ("a.json", b'{"resourceType":"Bundle","entry":[%b{}]}' % (b"{}," * 200_000), "over 200,000 entries"),
        ("a.json", b"[" * 200_000, "not one JSON document"),
        ("a.json", json.dumps(bundle(bmi(34))).encode(), "no Patient"),
        ("a.json", json.dumps(bundle(patient(deceasedBoolean="no"))).encode(), "deceasedBoolean"),
        ("a.json", json.dumps(bundle(patient(), patient(id="p2"))).encode(), "2 patients"),
        ("a.json.gz", RECORD.encode(), "Not a gzipped file"),
        ("a.json.gz", gzip.compress(RECORD.encode())[:50], "ended before"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_names_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(glycue.InputError, match=message):
        glycue.assess(tmp_path / name, as_of=TODAY)


@pytest.mark.parametrize("record", [RECORD, RECORD.encode(), []], ids=["text", "bytes", "list"])
def test_json_text_is_refused_and_not_repeated(record):
    with pytest.raises(glycue.InputError, match=r"^Give the record as parsed JSON"):
        glycue.assess(record)


def test_the_size_limit_holds_after_unzipping(tmp_path, monkeypatch):
    monkeypatch.setattr(api, "MOST_FILE_BYTES", 2**20)
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(b" " * 2**21))
    with pytest.raises(glycue.InputError, match="limit of 1 MB"):
        glycue.assess(tmp_path / "a.json.gz")


@pytest.mark.parametrize("as_of", ["June", "0001-01-01"])
def test_a_day_that_makes_no_sense(as_of):
    with pytest.raises(glycue.InputError, match="as_of"):
        glycue.assess(json.loads(RECORD), as_of=as_of)
