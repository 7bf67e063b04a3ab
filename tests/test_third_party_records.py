"""Records and requests that other people wrote."""

import gzip
import json
from collections import Counter, defaultdict
from datetime import date

import pytest

import glycue
from tests.cards.rules import check_card
from tests.fake_ehr import FakeEhr, cards, listed
from tests.records import bundle, patient

SYNTHEA_DAY = date(2021, 4, 1)


def read(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def resources_of(document):
    if document["resourceType"] != "Bundle":
        return [document]
    return [entry["resource"] for entry in document.get("entry", ()) if "resource" in entry]


def checked(record, day):
    found = glycue.assess(record, as_of=day)
    json.dumps(found.to_dict(), allow_nan=False)
    for card in found.cards:
        check_card(card)
    return found


@pytest.fixture(scope="module")
def synthea(data):
    records = [read(path) for path in sorted((data / "fhir" / "synthea").glob("*.gz"))]
    return [(resources_of(record), checked(record, SYNTHEA_DAY)) for record in records]


def test_no_synthea_patient_who_is_diabetic_dead_or_a_child_gets_a_card(synthea):
    groups = defaultdict(list)
    for (person, *resources), found in synthea:
        codes = {each["code"]["coding"][0]["code"] for each in resources if each["resourceType"] == "Condition"}
        if "deceasedDateTime" in person:
            groups["dead"].append(found)
        elif person["birthDate"] > "2003-04-01":
            groups["children"].append(found)
        elif "44054006" in codes:
            groups["diabetic"].append(found)
    assert {name: len(group) for name, group in groups.items()} == {"diabetic": 20, "dead": 5, "children": 5}
    assert all(found.decision == "not-eligible" and not found.cards for group in groups.values() for found in group)


def test_synthea_decisions(synthea):
    assert Counter(found.decision for _, found in synthea) == {
        "not-eligible": 34,
        "up-to-date": 43,
        "recommend": 46,
        "no-model": 2,
        "below-threshold": 25,
    }


def test_the_hook_agrees_with_assess_on_every_synthea_patient(synthea, httpx_mock):
    ehr = listed(as_of=SYNTHEA_DAY, mock=httpx_mock)
    for resources, found in synthea:
        ehr.resources, ehr.patient_id = resources, found.patient
        shown = [(card["summary"], card["detail"]) for card in cards(ehr.open_chart())]
        assert shown == [(card["summary"], card["detail"]) for card in found.cards]


@pytest.mark.parametrize(
    ("folder", "day", "count"),
    [
        ("us-core-patients", "2021-04-01", 5),
        ("vendor-ccda", "2014-03-01", 28),
        ("converted-ccda", "2014-03-01", 10),
        ("converted-hl7v2", "2021-04-01", 7),
    ],
)
def test_converted_and_vendor_records(data, folder, day, count):
    found = [checked(path, day) for path in (data / "fhir" / folder).glob("*.gz")]
    assert len(found) == count
    assert not [ignored for each in found for ignored in each.ignored if "malformed" in ignored.why]
    assert "insufficient-data" not in {each.decision for each in found}


@pytest.mark.parametrize(
    ("folder", "day", "count"), [("bulk-synthea", "2019-09-01", 9), ("bulk-us-core", "2021-04-01", 3)]
)
def test_each_patient_of_a_bulk_export(data, folder, day, count):
    files = (data / "fhir" / folder).glob("*.gz")
    resources = [json.loads(line) for path in files for line in gzip.decompress(path.read_bytes()).splitlines() if line]
    people = [each for each in resources if each["resourceType"] == "Patient"]
    rest = [each for each in resources if each["resourceType"] != "Patient"]
    assert len(people) == count
    for person in people:
        own = [each for each in rest if f'"Patient/{person["id"]}"' in json.dumps(each)]
        alone, among_others = checked(bundle(person, *own), day), checked(bundle(person, *rest), day)
        assert among_others.decision == alone.decision
        assert all(alone.predictors[name] == known for name, known in among_others.predictors.items())


@pytest.mark.parametrize("folder", ["hl7-r4-examples", "us-core-examples"])
def test_every_example_of_the_specifications(data, folder):
    examples = [each for path in (data / "fhir" / folder).glob("*.gz") for each in resources_of(read(path))]
    assert len(examples) >= 70
    for example in examples:
        own = [example] if example["resourceType"] == "Patient" else [patient(), example | {"subject": None}]
        assert not [ignored for ignored in checked(bundle(*own), "2024-06-01").ignored if "malformed" in ignored.why]


def test_unit_6_the_lipid_example_in_si_units(data):
    lipids = resources_of(read(data / "fhir" / "hl7-r4-examples" / "Bundle-lipids.json.gz"))
    dated = [each | {"subject": None, "effectiveDateTime": "2024-01-01"} for each in lipids]
    assert checked(bundle(patient(), *dated), "2024-06-01").predictors["non_hdl"].value == pytest.approx(5 * 38.67)


def test_requests_written_for_other_services(data):
    ehr = FakeEhr(as_of=SYNTHEA_DAY)
    statuses = Counter()
    for path in (data / "fhir" / "cds-requests").glob("*/*.gz"):
        request = read(path)
        request.pop("fhirServer", None)
        response = ehr.post(request)
        statuses[response.status_code] += 1
        if response.status_code == 200:
            assert cards(response) == []
            assert request["hook"] != "patient-view" or checked(request, SYNTHEA_DAY).decision == "not-eligible"
    # Their prefetch keys are not ours, two order no blood test, one is of another hook, and one is feedback.
    assert statuses == {200: 3, 412: 10, 400: 2}
