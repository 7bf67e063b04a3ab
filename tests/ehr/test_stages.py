"""Fetching in stages, with joined searches: the EHR is asked for less, and the answer is the same."""

import asyncio
import json
import sqlite3
from collections import Counter
from contextlib import closing

import httpx
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from glycue.cds.service import Service
from glycue.screening.coverage import coverage, kinds_found
from tests.fake_ehr import BASE, address_of, cards, listed, refusal
from tests.records import (
    ADMISSION,
    IN_HOSPITAL,
    RECENTLY,
    ago,
    assess,
    bmi,
    condition,
    full_panel,
    glucose,
    hba1c,
    height,
    meter_glucose,
    observation,
    order,
    patient,
    prescription,
    procedure,
    relative,
    weight,
    with_patient,
)
from tests.test_properties import days, facts

pytestmark = pytest.mark.httpx_mock(can_send_already_matched_responses=True)


def served(*resources, refuses=lambda _: False, **options):
    """An EHR that answers 400 to what it `refuses`, and keeps the address of each request in `asked`."""

    def serve(request):
        ehr.asked.append(request.url)
        found = None if refuses(request.url) else ehr.get(str(request.url).removeprefix(f"{BASE}/"))
        return httpx.Response(200, json=found) if found else httpx.Response(400)

    ehr = listed(*resources, transport=httpx.MockTransport(serve), **options)
    ehr.asked = []
    return ehr


def open_chart(ehr):
    request = ehr.request(without=ehr.templates())
    del request["context"]["encounterId"]
    return ehr.post(request)


def types_asked(ehr):
    return Counter(url.path.split("/")[2] for url in ehr.asked)


def words(shown):
    return [(card["summary"], card["detail"]) for card in shown]


def low_counts(when):
    return [observation("718-7", 10, "g/dL", when), observation("787-2", 70, "fL", when)]


more_facts = st.one_of(
    st.builds(condition, st.sampled_from(["E11.9", "E11.A", "Z51.5"]), days),
    st.builds(prescription, st.sampled_from(["glipizide", "prednisone", "lisinopril", "epoetin alfa"]), days),
    st.builds(glucose, st.integers(90, 320), days, encounter=st.just(IN_HOSPITAL["encounter"])),
    st.builds(observation, st.just("98979-8"), st.integers(20, 90), st.just("mL/min/{1.73_m2}"), days),
    st.builds(bmi, st.integers(20, 40), st.none(), issued=days),
    st.builds(relative, st.just("MTH"), st.just("44054006")),
)
charts = st.builds(
    lambda age, some, more, counts: [patient(age), ADMISSION, *some, *more, *counts],
    st.sampled_from([12, 30, 50, 65, 85]),
    st.lists(facts, max_size=10),
    st.lists(more_facts, max_size=3),
    st.just([]) | days.map(low_counts),
)
EHR = served()
PARTS = ("decision", "test", "advice", "risk", "reasons", "on_record", "trusted_hba1c", "unread")


@settings(max_examples=100)
@example([condition("E11.9"), hba1c(7), procedure("116863004", ago(months=2))], set())
@example([condition("E11.9"), *low_counts(RECENTLY), order("1558-6"), glucose(130)], set())
@given(charts, st.sets(st.sampled_from(sorted(EHR.templates())), max_size=3))
def test_fetching_in_stages_gives_the_card_and_the_steps_of_care_of_assess(chart, prefetched):
    EHR.resources, kept = with_patient(chart), []
    keep = Service._keep
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Service, "_keep", lambda *given, **named: kept.append(given[1]) or keep(*given, **named))
        shown = cards(EHR.post(EHR.request(without=EHR.templates().keys() - prefetched)))
    [staged], whole = kept, assess(*chart)
    assert words(shown) == words(whole.cards)
    # Someone who is not eligible has no test, so the one that they would have had can differ.
    parts = [name for name in PARTS if name != "test" or whole.decision != "not-eligible"]
    assert {name: getattr(staged, name) for name in parts} == {name: getattr(whole, name) for name in parts}


def test_a_child_with_no_test_costs_four_requests():
    ehr = served(patient(10), bmi(20))
    assert cards(open_chart(ehr)) == []
    assert types_asked(ehr) == {"Patient": 1, "Condition": 1, "Observation": 1, "ServiceRequest": 1}


def test_what_is_skipped_has_not_failed_and_is_not_empty(tmp_path, caplog):
    ehr = served(patient(10), prescription("lisinopril"), database_url=f"sqlite:///{tmp_path}/store.sqlite3")
    open_chart(ehr)
    with closing(sqlite3.connect(tmp_path / "store.sqlite3")) as store:
        [[text]] = store.execute("select explanation from assessments")
    stored = json.loads(text)
    assert (stored["unread"], "antihypertensive" in stored["predictors"]) == ({}, False)
    assert {"medicationRequests", "chemistry"} <= set(stored["skipped"])
    assert "not read in full" not in caplog.text


def test_coverage_is_of_those_in_whom_the_data_was_looked_for():
    counts = Counter([*kinds_found({"age": 50, "bmi": 30}), *kinds_found({"age": 50}, ["bodySize"])])
    shares = {each.kind.label: (each.found, each.adults) for each in coverage(counts)}
    assert (shares["a recent BMI"], shares["an HbA1c"]) == ((1, 1), (0, 2))


def test_a_diabetic_is_not_searched_for_what_only_a_model_reads():
    ehr = served(*full_panel(), condition("E11.9"), hba1c(7), procedure("116863004"))
    assert cards(open_chart(ehr)) == []
    assert (types_asked(ehr)["Observation"], types_asked(ehr)["Procedure"]) == (1, 1)


@pytest.mark.parametrize(("site", "searches"), [({}, 0), ({"guideline": "ada"}, 1)])
def test_family_history_is_fetched_where_something_reads_it(site, searches):
    ehr = served(bmi(34), **site)
    open_chart(ehr)
    assert types_asked(ehr)["FamilyMemberHistory"] == searches


@pytest.mark.parametrize(
    ("measures", "site"),
    [
        ([weight(100), height(160, ago(years=15))], {}),
        ([bmi(39.1, None, issued=RECENTLY)], {}),
        ([bmi(39.1, None, issued=RECENTLY)], {"ehr": "oracle"}),
        ([bmi(39.1, ago(years=4))], {"look_back_months": {"bmi": 60}}),
    ],
)
def test_a_bound_by_date_hides_nothing_that_is_read(measures, site):
    assert "39.1" in cards(open_chart(served(*measures, **site)))[0]["detail"]


def test_old_weights_are_not_fetched():
    ehr = served(old := weight(100, ago(years=5)), recent := weight(90))
    open_chart(ehr)
    sent = [entry["resource"] for url in ehr.asked for entry in ehr.get(str(url)[len(BASE) + 1 :]).get("entry", [])]
    assert (old in sent, recent in sent) == (False, True)


@pytest.mark.parametrize(
    "refuses", [lambda url: len(url.query) > 1500, lambda url: "date:missing" in url.params], ids=["long", "undated"]
)
def test_a_server_that_refuses_a_joined_search_gives_the_same_card(refuses):
    chart = [*full_panel(), hba1c(5.3, ago(years=5))]
    ehr = served(*chart, refuses=refuses)
    assert words(cards(open_chart(ehr))) == words(assess(*chart).cards) != []
    assert any(map(refuses, ehr.asked))


def test_a_joined_search_that_fails_is_no_answer():
    assert "HbA1c results" in refusal(open_chart(served(bmi(34), refuses=lambda url: "4548-4" in str(url))), 412)


def test_searches_are_not_joined_past_tomcats_limit():
    own = [
        {"system": "urn:example:site", "code": f"{concept}{number}", "concept": concept}
        for concept in ("hba1c", "glucose")
        for number in range(90)
    ]
    ehr = served(bmi(34), local_codes=own)
    assert cards(open_chart(ehr))
    assert max(len(url.raw_path) for url in ehr.asked) < 6100


def test_endless_meter_readings_do_not_cost_the_hba1c():
    ehr = served(*(meter_glucose(100) for _ in range(101)), hba1c(7.2), page_size=1)
    assert "**Not read in full:** meter glucose." in cards(open_chart(ehr))[0]["detail"]


def test_a_slow_first_stage_does_not_hold_up_the_second(httpx_mock):
    async def never(_):
        await asyncio.Event().wait()

    ehr = listed(bmi(34), fetch_timeout=1, mock=httpx_mock, but="ServiceRequest")
    httpx_mock.add_callback(never, url=address_of("ServiceRequest"))
    assert "**Not read in full:** orders." in cards(open_chart(ehr))[0]["detail"]
