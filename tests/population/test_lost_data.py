"""Exports and extracts that have lost a part, or hold two sites' patients."""

import gzip

import pytest

from glycue.errors import ExportError
from tests.population.exports import at_risk, by_type, clinic, error, manifest, ndjson, of, refusal, screened
from tests.population.long_tables import flattened, save
from tests.records import bmi, condition, hba1c, patient

CLINIC = clinic()
UNPROVED = "unproved that the source is whole"


def diagnosis(name):
    return of(name, condition("E11.9", id=f"of-{name}"))


def diabetic(name):
    return [*of(name, patient(), hba1c(9.4, id=f"of-{name}")), *diagnosis(name)]


def site(count):
    return [each for n in range(count) for each in diabetic(f"d{n}")]


def number(value):
    return [{"system": "urn:hospital", "value": value}]


FILES = by_type(site(4))
CONDITIONS = FILES.pop("Condition.ndjson")
FILES |= {"Condition.1.ndjson": CONDITIONS[:2], "Condition.2.ndjson": CONDITIONS[2:]}
LOST = {name: content for name, content in FILES.items() if name != "Condition.2.ndjson"}


def listing(*, named=True, counted=True):
    return manifest(
        *(
            {"url": f"https://ehr.example.org/{name if named else n}?key=1", "type": name.partition(".")[0]}
            | ({"count": len(resources)} if counted else {})
            for n, (name, resources) in enumerate(FILES.items())
        )
    )


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (patient(50), patient(51)),
        (patient(gender="female"), patient(gender="male")),
        (patient(identifier=number("1")), patient(identifier=number("2"))),
        (patient(name=[{"family": "A"}]), patient(name=[{"family": "B"}])),
    ],
)
def test_one_id_for_two_people_is_refused(screen, one, other):
    export = {"a/all.ndjson": [*CLINIC, one], "b/all.ndjson": [other, hba1c(9.4)]}
    assert "stand for two people" in refusal(screen, export, accept_errors=True)


def test_one_person_under_a_new_name_is_not(screen):
    twice = [patient(identifier=number("1"), name=[{"family": family}]) for family in "AB"]
    assert "p1" in screen([*CLINIC, *twice]).patients


@pytest.mark.parametrize("counted", [True, False])
@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    "stand_in",
    [
        {"Condition.1 (1).ndjson": CONDITIONS[:2]},
        {"Condition.1.ndjson.gz": gzip.compress(ndjson(CONDITIONS[:2]))},
        {"Condition.2.ndjson": CONDITIONS[:2]},
        {"Patient (1).ndjson": FILES["Patient.ndjson"]},
        {"Basic.ndjson": [{"resourceType": "Basic"}]},
    ],
)
def test_no_file_stands_in_for_a_lost_one(screen, stand_in, named, counted):
    said = refusal(screen, LOST | stand_in | listing(named=named, counted=counted), accept_errors=True)
    assert "Condition" in said.splitlines()[1]


def test_resources_count_by_their_distinct_ids(screen):
    joined = LOST | {"Condition.1.ndjson": CONDITIONS[:2] * 2}
    assert "counts 4 Condition resources, and 2 are" in refusal(screen, joined | listing(), accept_errors=True)


def test_repeats_in_files_that_are_all_there_may_be_the_server_s_own(screen):
    export = FILES | {"Condition.2.ndjson": CONDITIONS[1:3]} | listing()
    assert "more than once" in refusal(screen, export)
    assert "INCOMPLETE" in screen(export, accept_errors=True).said


def test_a_manifest_one_folder_down_counts(screen):
    assert "Condition.2.ndjson" in refusal(screen, {f"down/{name}": x for name, x in (LOST | listing()).items()})


@pytest.mark.parametrize(
    ("more", "is_proved"),
    [
        (listing(), True),
        (listing(named=False), True),
        (listing() | {"copy.ndjson": CONDITIONS[:2]}, True),
        ({}, False),
        (listing(counted=False), False),
        (listing() | {"other site.ndjson": diabetic("other")}, False),
    ],
)
def test_only_a_manifest_s_counts_prove_an_export_whole(screen, more, is_proved):
    results = screen(FILES | more)
    assert results.listed == []
    assert (UNPROVED in results.said) == (UNPROVED in results.text("summary.html")) == (not is_proved)


@pytest.fixture(params=["export", "extract"])
def screen_either(request, screen, tmp_path):
    def as_an_extract(resources, **choices):
        return screened(save(flattened(resources), tmp_path / "extract"), tmp_path / "out", **choices)

    return screen if request.param == "export" else as_an_extract


def cut(kind, keeping):
    return [each for name, rows in by_type(site(30)).items() for each in (rows[:keeping] if kind in name else rows)]


@pytest.mark.parametrize(
    ("kind", "said"), [("Condition", "no diagnosis of any kind: 25"), ("Observation", "no result of any kind: 25")]
)
def test_the_data_shows_a_file_that_was_cut_at_a_line_s_end(screen_either, kind, said):
    with pytest.raises(ExportError, match=said):
        screen_either(cut(kind, 5))
    assert "INCOMPLETE" in screen_either(cut(kind, 5), accept_errors=True).said


def test_a_few_with_no_diagnosis_are_counted_and_listed(screen_either):
    results = screen_either(cut("Condition", 27))
    assert len(results.listed) == 3
    assert UNPROVED in results.said
    assert "no diagnosis of any kind: 3." in results.said


def test_a_diagnosis_of_no_use_to_glycue_shows_that_none_was_lost(screen_either):
    colds = [each for n in range(30) for each in of(f"d{n}", condition("J00"))]
    results = screen_either([*cut("Condition", 5), *colds])
    assert (len(results.listed), "of any kind" in results.said) == (25, False)


def test_the_summary_does_not_quote_the_server(screen):
    export = by_type([*CLINIC, *at_risk("a", bmi(30))]) | error("Patient/a, record number 90210, is locked")
    summary = screen(export).text("summary.html")
    assert ("90210" in summary, "Patient/a" in summary) == (False, False)
    assert "Errors and messages from the server: 1." in summary
