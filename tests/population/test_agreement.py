"""`screen`, `assess` and the hook give one answer."""

import gzip
import json
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import glycue
from tests.fake_ehr import FakeEhr, cards
from tests.population.exports import clinic, of, screened
from tests.records import ADMISSION, IN_HOSPITAL, TODAY, ago, bundle, glucose, relative
from tests.test_properties import charts
from tests.test_third_party_records import SYNTHEA_DAY, read, resources_of

EHR = FakeEhr()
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
    results, ehr = screened(data / "fhir" / "synthea", tmp_path, as_of=SYNTHEA_DAY), FakeEhr(as_of=SYNTHEA_DAY)
    assert (len(results.patients), len(results.listed)) == (150, 31)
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
        check_all_agree(results, FakeEhr(as_of=day), [person, *own], day)
