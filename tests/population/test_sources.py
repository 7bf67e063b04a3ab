"""Exports as they really come."""

import bz2
import gzip
import json
from codecs import BOM_UTF8

import fsspec
import pytest

from glycue.errors import InputError
from glycue.population.fhir import files, linking, sifting
from tests.population.exports import at_risk, by_type, clinic, error, manifest, ndjson, of, refusal, screened, write
from tests.records import RXNORM, bundle, coded, condition, hba1c, outcome, prescription

CLINIC = clinic()
LINES = ndjson(CLINIC)
DECISIONS = {"due": "recommend", "diabetic": "not-eligible", "well": "below-threshold"}
NUMBER = {"system": "urn:hospital", "value": "42"}
FORMS = {
    "one file, backwards": {"dump": CLINIC[::-1]},
    "a file for each line": {f"{n % 3}/{n}.json": [each] for n, each in enumerate(CLINIC)},
    "gzipped under any name": {
        "a.ndjson": gzip.compress(ndjson(CLINIC[:5])),
        "b.gz": gzip.compress(ndjson(CLINIC[5:])),
    },
    "from Windows": {"all.txt": BOM_UTF8 + LINES.replace(b"\n", b"\r\n\r\n").rstrip()},
    "joined with their BOMs": {"all.ndjson": b"".join(BOM_UTF8 + ndjson([each]) for each in CLINIC)},
    "twice over": {"a.ndjson": LINES, "a (copy).ndjson": LINES},
    "one indented Bundle": {"all.json": BOM_UTF8 + json.dumps(bundle(*CLINIC), indent=2).encode()},
    "Bundles as lines": {"all.ndjson": [bundle(*CLINIC[:7]), bundle(*CLINIC[7:])]},
    "a lone entry outside a list": {"a.ndjson": [bundle(entry={"resource": each}) for each in CLINIC]},
    "among other files": {"a.ndjson": LINES, "README.md": b"# Notes", ".DS_Store": b"\0", "empty.ndjson": b""},
    "absolute references": {"a.ndjson": LINES.replace(b'"Patient/', b'"https://ehr.example.org/fhir/Patient/')},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_result(screen, form):
    results = screen(FORMS[form])
    assert results.patients == screen(CLINIC).patients
    assert results.decisions == DECISIONS
    assert results.rows("unreadable.csv") == []


@pytest.mark.parametrize("size", [97, 256, len(ndjson(CLINIC[:1])), 1000])
def test_a_file_cut_into_pieces_loses_and_doubles_no_line(screen, monkeypatch, size):
    lines = LINES.splitlines(keepends=True)
    export = {"all.ndjson": b"".join([*lines[:12], b"oops\n", *lines[12:]])}
    whole = screen(export)
    monkeypatch.setattr(files, "PIECE_BYTES", size)
    monkeypatch.setattr(linking, "SHARE_BYTES", 100)
    monkeypatch.setattr(sifting, "HELD_BYTES", 100)
    cut = screen(export)
    assert (cut.patients, cut.text("summary.html")) == (whole.patients, whole.text("summary.html"))
    assert cut.rows("unreadable.csv") == [{"file": "all.ndjson", "line": "13", "why": "it is not a JSON object"}]


def test_paths_go_through_fsspec(tmp_path):
    memory = fsspec.filesystem("memory")
    memory.pipe_file("/export/all.ndjson", LINES)
    assert screened("memory://export", tmp_path, work="memory://work").decisions == DECISIONS
    assert memory.find("/work") == []


def test_results_inside_the_export_are_not_read_as_part_of_it(tmp_path):
    write(tmp_path, by_type(CLINIC))
    first = screened(tmp_path, tmp_path / "out").text("summary.html")
    assert screened(tmp_path, tmp_path / "out").text("summary.html") == first


@pytest.mark.parametrize(
    "subject",
    [{"identifier": NUMBER}, *({"reference": f"Patient?identifier=urn:hospital{bar}42"} for bar in ("|", "%7C"))],
)
def test_a_diagnosis_that_names_its_patient_by_identifier(screen, subject):
    results = screen([*CLINIC, *at_risk("numbered", condition("E11.9", subject=subject), identifier=[NUMBER])])
    assert results.decisions["numbered"] == "not-eligible"


def test_a_medication_is_found_for_each_who_takes_it(screen):
    drug = {"resourceType": "Medication", "id": "m", "code": coded("314076", RXNORM)}
    takers = [
        each for name in "ab" for each in at_risk(name, prescription(medicationReference={"reference": "Medication/m"}))
    ]
    patients = screen([*CLINIC, drug, *takers]).patients
    assert [patients[name]["antihypertensive"] for name in ("a", "b", "due")] == [True, True, False]


def link(kind, other):
    return [{"type": kind, "other": {"reference": f"Patient/{other}"}}]


@pytest.mark.parametrize("holder", ["oldest", "old", "new"])
def test_merged_records_are_one_patient(screen, holder):
    oldest, new = at_risk("oldest", link=link("replaced-by", "old")), at_risk("new", link=link("replaces", "old"))
    results = screen([*CLINIC, *oldest, *at_risk("old"), *new, *of(holder, condition("E11.9"))])
    assert results.decisions == DECISIONS | {"new": "not-eligible"}
    assert "replaced them: 2." in results.said


def test_records_that_replace_each_other_are_both_undecided(screen):
    ring = [*at_risk("a", link=link("replaced-by", "b")), *at_risk("b", link=link("replaced-by", "a"))]
    assert screen([*CLINIC, *ring]).decisions == DECISIONS | dict.fromkeys("ab", "insufficient-data")


def test_a_diagnosis_that_was_corrected_no_longer_counts(screen):
    versions = [condition(code, id="c", meta={"versionId": n}) for code, n in (("E11.9", "1"), ("J06.9", "2"))]
    assert screen([*CLINIC, *of("due", *versions)]).decisions == DECISIONS


def test_all_the_pages_of_a_search(screen):
    def page(resources, **links):
        return bundle(*resources, total=len(CLINIC), link=[{"relation": k, "url": v} for k, v in links.items()])

    assert (
        screen({"1": [page(CLINIC[:7], self="a", next="b")], "2": [page(CLINIC[7:], self="b")]}).decisions == DECISIONS
    )


def test_a_warning_in_one_patient_s_bundle_is_about_that_patient(screen):
    results = screen({"a": CLINIC, "b": [bundle(*at_risk("cut"), outcome("warning", "incomplete"))]})
    assert results.decisions == DECISIONS | {"cut": "insufficient-data"}


def test_paths_that_cannot_be_used(tmp_path):
    export = write(tmp_path / "export", {"a/all.ndjson": LINES})
    with pytest.raises(InputError, match="Cannot work in"):
        screened(export, tmp_path / "out", work="nowhere://x")
    (export / "b").symlink_to(export / "a")
    with pytest.raises(InputError, match="link to a folder"):
        screened(export, tmp_path / "out")


@pytest.mark.parametrize("kind", ["Patient", "Condition", "Observation"])
def test_an_export_that_lacks_a_type_is_refused(screen, kind):
    export = [each for each in CLINIC if each["resourceType"] != kind]
    assert f"It has no {kind} resources" in refusal(screen, export, accept_errors=True)


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (manifest({"type": "Condition", "count": 2}), "counts 2 Condition resources, and 1 are there"),
        (manifest(*[{"type": "Condition"}] * 4), "lists 4 files, and 3 are there"),
        (manifest(request="https://ehr.example.org/$export?_since=2024"), "only changes"),
        (manifest(request="https://ehr.example.org/$export?_typeFilter=Condition%3Fcode=1"), "only part"),
        ({"more.ndjson": LINES[:-20]}, "stops in the middle"),
        ({"more.ndjson.gz": gzip.compress(LINES)[:-30]}, "cannot be read to its end"),
        ({"more.ndjson": LINES.decode().encode("utf-16")}, "UTF-16"),
        ({"more.zip": b"PK\x03\x04" + LINES}, "is an archive"),
        ({"more.ndjson.bz2": bz2.compress(LINES)}, "is an archive"),
        ({"more.json": json.dumps(CLINIC).encode()}, "is a JSON array"),
        ({"more.ndjson": LINES.replace(b"\n", b"\r")}, "carriage return"),
        ({"more.ndjson": b"oops\n" * 101}, "101 lines cannot be read"),
        ({"more.ndjson": [each for n in range(4) for each in of(f"n{n}", hba1c(5))]}, "name no Patient that is in it"),
    ],
)
def test_an_export_that_lost_something_is_refused(screen, damage, said):
    assert said in refusal(screen, by_type(CLINIC) | damage, accept_errors=True)


def test_a_line_over_the_limit_is_refused(screen, monkeypatch):
    monkeypatch.setattr(files, "MOST_DOCUMENT_BYTES", 2**20)
    assert "over the limit of 1 MB" in refusal(screen, {"a.ndjson": LINES + b'{"a":"%b"}\n' % (b"x" * 3 * 2**20)})


def test_a_folder_with_nothing_in_it(tmp_path):
    with pytest.raises(InputError, match="no files"):
        screened(tmp_path / "none", tmp_path / "out")


def test_a_broken_diagnosis_is_never_taken_for_none(screen):
    broken = ndjson(of("due", condition("E11.9"))).replace(b'"code": {', b'"code": ')
    results = screen(by_type(CLINIC) | {"more.ndjson": broken})
    assert (results.decisions["due"], results.listed) == ("insufficient-data", [])
    assert "Unreadable lines" in results.said


def test_each_diagnosis_with_a_misspelt_type_counts_as_lost(screen):
    misspelt = condition("E11.9", resourceType="condition")
    results = screen([*CLINIC, *at_risk("a", misspelt), *at_risk("b", misspelt)])
    assert results.decisions == DECISIONS | {"a": "insufficient-data", "b": "insufficient-data"}


def test_an_error_about_one_patient_costs_only_that_patient(screen):
    results = screen(by_type([*CLINIC, *at_risk("other")]) | error("Could not read Patient/due."))
    assert (results.decisions["due"], results.listed) == ("insufficient-data", ["other"])


def test_an_error_about_a_lesser_type_makes_it_unknown(screen):
    assert screen(by_type(CLINIC) | error("MedicationRequest failed")).patients["due"]["antihypertensive"] is None


@pytest.mark.parametrize(
    "damage",
    [
        error("Timed out"),
        {"errors.ndjson": [outcome("warning", "incomplete")]},
        {"more.ndjson": b'{"resourceType":"Condition","co\n'},
        {"more.ndjson": b'{"id":"c","code":{"te\n'},
        {"more.ndjson": b'{"resourceType":"Condition","encounter":{"reference":"urn:uuid:12"},"su\n'},
        *(
            {"more": [condition("E11.9", subject=subject)]}
            for subject in (None, "Patient/due", {"identifier": NUMBER}, {"reference": "urn:uuid:12"})
        ),
        {"more": [bundle(condition("I10"), total=50)]},
        {"more": [bundle(condition("I10"), link=[{"relation": "next", "url": "page2"}])]},
    ],
)
def test_an_error_that_could_hide_anyone_s_diagnosis_is_refused_or_marked_on_each_row(screen, damage):
    assert "--accept-errors" in refusal(screen, by_type(CLINIC) | damage)
    results = screen(by_type(CLINIC) | damage, accept_errors=True)
    assert "INCOMPLETE" in results.said
    assert "INCOMPLETE" in results.text("summary.html")
    assert "check the chart" in results.rows("worklist.csv")[0]["caution"]
