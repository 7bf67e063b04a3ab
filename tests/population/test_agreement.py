"""`screen`, `assess` and the hook give one answer."""

import gzip
import json
from datetime import date

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import glycue
from glycue.cds.app import create_app
from tests.fake_ehr import cards, listed
from tests.population.exports import at_risk, clinic, of, screened
from tests.records import (
    ADMISSION,
    ICD10,
    IN_HOSPITAL,
    TODAY,
    ago,
    bundle,
    coded,
    condition,
    glucose,
    hba1c,
    observation,
    procedure,
    relative,
    resource,
)
from tests.test_properties import charts
from tests.test_third_party_records import SYNTHEA_DAY, read, resources_of


def searchable(**settings):
    """An EHR that answers the hook's further searches, without which a card claims less."""
    ehr = listed(**settings)
    ehr.app = create_app(ehr.settings, httpx.MockTransport(ehr._serve))
    return ehr


EHR = searchable()
extras = st.sampled_from([[], [relative("MTH", "44054006")], [ADMISSION, glucose(230, ago(months=3), **IN_HOSPITAL)]])


def check_all_agree(results, ehr, resources, day):
    found = glycue.assess(bundle(*resources), as_of=day)
    results.check_against(found)
    ehr.resources, ehr.patient_id = resources, found.patient
    shown = [(card["summary"], card["detail"]) for card in cards(ehr.open_chart())]
    assert shown == [(card["summary"], card["detail"]) for card in found.cards]


@settings(max_examples=40)
@given(
    st.lists(st.tuples(charts, extras), min_size=1, max_size=6), st.randoms(use_true_random=False), st.integers(1, 5)
)
def test_generated_patients_in_any_order_and_any_files(screen, people, random, files):
    records = [of(f"n{number}", *chart, *extra) for number, (chart, extra) in enumerate(people)]
    lines = [*clinic(), *(each for record in records for each in record)]
    random.shuffle(lines)
    results = screen({f"part{number}": lines[number::files] for number in range(files)})
    assert len(results.patients) == len(records) + 3
    for record in records:
        check_all_agree(results, EHR, record, TODAY)


def test_the_synthea_bundles(data, tmp_path):
    results, ehr = screened(data / "fhir" / "synthea", tmp_path, as_of=SYNTHEA_DAY), searchable(as_of=SYNTHEA_DAY)
    assert (len(results.patients), len(results.listed)) == (150, 46)
    for path in (data / "fhir" / "synthea").glob("*.gz"):
        check_all_agree(results, ehr, resources_of(read(path)), SYNTHEA_DAY)


@pytest.mark.parametrize(
    ("name", "day", "count"), [("bulk-synthea", date(2019, 9, 1), 9), ("bulk-us-core", SYNTHEA_DAY, 3)]
)
def test_the_ndjson_exports(data, tmp_path, name, day, count):
    results, files = screened(data / "fhir" / name, tmp_path, as_of=day), (data / "fhir" / name).glob("*.gz")
    resources = [json.loads(line) for path in files for line in gzip.decompress(path.read_bytes()).splitlines() if line]
    assert len(results.patients) == count
    for person in (each for each in resources if each["resourceType"] == "Patient"):
        others = (each for each in resources if each["resourceType"] != "Patient")
        own = [x for x in others if x["resourceType"] == "Medication" or f'"Patient/{person["id"]}"' in json.dumps(x)]
        check_all_agree(results, searchable(as_of=day), [person, *own], day)


HIGH, BY_NAME = hba1c(8.2), coded("77", "urn:lab", "Hemoglobin A1c")
EMERGENCY = {"class": {"code": "3"}, "type": [{"text": "Emergency"}], "id": "stay"}
AMBULATORY = {"class": {"code": "AMB"}, "period": {"start": ago(months=2)}}
UNTIDY = {
    "an HbA1c by name": ("confirm", [observation(BY_NAME, 8.2, "%")]),
    "as a component": (
        "confirm",
        [observation("24323-8", component=[{"code": BY_NAME, "valueQuantity": HIGH["valueQuantity"]}])],
    ),
    "in a panel": ("confirm", [observation("24323-8", contained=[HIGH])]),
    "in a report": ("confirm", [resource("DiagnosticReport", status="final", contained=[HIGH])]),
    "a visit's reason": ("not-eligible", [resource("Encounter", reasonCode=[coded("E11.9", ICD10)], **AMBULATORY)]),
    "a vendor's emergency": ("recommend", [resource("Encounter", **EMERGENCY), glucose(240, **IN_HOSPITAL)]),
    "a procedure like a diagnosis": (
        "recommend",
        [procedure("") | {"code": coded("25.01", "http://hl7.org/fhir/sid/icd-9-cm")}],
    ),
}


@pytest.mark.parametrize("case", UNTIDY)
def test_untidy_records(screen, case):
    decision, resources = UNTIDY[case]
    record = at_risk("a", *resources)
    (results := screen([*clinic(), *record])).check_against(glycue.assess(bundle(*record), as_of=TODAY))
    assert results.decisions["a"] == decision
    assert "DiagnosticReport" not in results.said


def test_a_record_whose_successor_is_not_in_the_export(screen):
    record = at_risk("old", link=[{"type": "replaced-by", "other": {"reference": "Patient/new"}}])
    (results := screen([*clinic(), *record])).check_against(glycue.assess(bundle(*record), as_of=TODAY))
    assert results.decisions["old"] == "insufficient-data"


def test_records_of_one_bundle_that_link_by_address(screen):
    new = at_risk("new", link=[{"type": "replaces", "other": {"reference": "urn:uuid:1"}}])
    record = bundle(*at_risk("old", condition("E11.9")), *new)
    record["entry"][0]["fullUrl"] = "urn:uuid:1"
    (results := screen({"a": clinic(), "b": [record]})).check_against(glycue.assess(record, as_of=TODAY))
    assert (results.decisions["new"], "old" in results.decisions) == ("not-eligible", False)
