"""Feedback, and when a card is held back."""

from datetime import datetime, timedelta
from uuid import uuid4

import pytest
from sqlalchemy import select

from glycue.cards.card import OVERRIDE_REASONS
from glycue.screening.quiet import QUIET_DAYS
from glycue.store.schema import assessments
from tests.fake_ehr import BASE, HOOK_PATH, FakeEhr, cards, feedback, refusal
from tests.records import TODAY, ago, bmi, condition, encounter, fasting_glucose, glucose, hba1c, meter_glucose, patient
from tests.signing import PUBLIC_URL, Signer

HIGH = hba1c(7.1, ago(months=3))


@pytest.fixture
def on(database_url):
    """The same store, so many days from TODAY."""
    return lambda day, *chart, **settings: FakeEhr(
        bmi(34), *chart, as_of=TODAY + timedelta(day), database_url=database_url, **settings
    )


def shows(ehr, **changes):
    return [card["indicator"] for card in cards(ehr.post(ehr.request() | changes))]


def answered(ehr, reason=None, **fields):
    [card] = cards(ehr.open_chart())
    assert ehr.answer(feedback(card, reason, **fields)).status_code == 200
    return card


def stored(ehr, *names):
    query = select(*(assessments.c[name] for name in names)).order_by(assessments.c.at)
    return ehr.app.state.database.transact(lambda connection: list(map(tuple, connection.execute(query))))


def test_each_reason_on_a_card_has_a_period():
    assert QUIET_DAYS.keys() == {"accepted", *OVERRIDE_REASONS, "other"}


@pytest.mark.parametrize(("reason", "days"), [(None, 30), ("patient-declined", 180), ("later", 14), ("their-own", 30)])
def test_an_answer_keeps_it_quiet_for_a_period_that_depends_on_the_reason(on, reason, days):
    answered(on(0), reason)
    assert [shows(on(day)) for day in (0, days - 1, days)] == [[], [], ["info"]]


def test_a_site_can_set_the_periods_and_add_its_own_reasons(on):
    own = {"quiet_days": {"their-own": 3}}
    answered(on(0, **own), "their-own")
    assert [shows(on(day, **own)) for day in (2, 3)] == [[], ["info"]]


@pytest.mark.parametrize(
    ("override", "answer"),
    [
        ({"overrideReasons": {"reason": {"code": "later"}, "userComment": "Spoke to Mrs Roe"}}, "later"),
        ({"overrideReasons": [{"reason": {"code": "later"}}]}, "later"),
        ({"overrideReasons": {"extension": {"com.epic.example": "1"}}}, "other"),
        ({"overrideReason": {"reason": {"code": "later"}, "extension": [{"url": "urn:any"}]}}, "later"),
        ({"overrideReason": {"userComment": "Spoke to Mrs Roe"}}, "other"),
        ({"overrideReason": {"reason": {"code": "Mrs Roe"}}}, "other"),
        ({"overrideReason": {"reason": {"code": "accepted"}}}, "other"),
        ({"outcomeTimestamp": "2024-06-01T10:00:00.123456789Z"}, "other"),
        ({"outcomeTimestamp": None}, "other"),
    ],
)
def test_fb_4_epic_6_each_spelling_of_an_override(override, answer):
    [card] = cards((ehr := FakeEhr(bmi(34))).open_chart())
    assert ehr.answer({"card": card["uuid"].upper(), "outcome": "overridden"} | override).status_code == 200
    assert stored(ehr, "answer") == [(answer,)]


@pytest.mark.parametrize(("category", "answer"), [("45", "45"), (45, "45"), ("46", "other"), (["45"], "other")])
def test_a_reason_built_in_epic_arrives_in_an_extension(category, answer):
    [card] = cards((ehr := FakeEhr(bmi(34), quiet_days={"45": 365})).open_chart())
    extension = {
        "com.epic.cdshooks.feedback.overrideReason.reasonCategory": category,
        "com.epic.cdshooks.feedback.overrideReason.reasonTitle": "Does not meet criteria",
    }
    item = {"card": card["uuid"], "outcome": "overridden", "overrideReasons": {"extension": extension}}
    assert ehr.answer(item).status_code == 200
    assert stored(ehr, "answer") == [(answer,)]


def test_fb_5_feedback_sent_again_changes_nothing(on):
    card = answered(on(0), "later")
    before = stored(on(0), "answer", "answered_on")
    assert on(10).answer(feedback(card, "later"), feedback(card, "later", "2024-06-11T09:00:00Z")).status_code == 200
    assert stored(on(0), "answer", "answered_on") == before
    assert shows(on(14)) == ["info"]


def test_fb_5_the_latest_answer_holds_in_whatever_order_they_come(on):
    card = answered(ehr := on(0), "later", at="2024-06-01T12:00:00+02:00")
    ehr.answer(feedback(card, at="2024-06-01T11:00:00Z"), feedback(card, "data-wrong", "2024-06-01T10:30:00Z"))
    ehr.answer(feedback(card, "later", "2024-06-01T12:00:00+02:00"))
    assert stored(ehr, "answer") == [("accepted",)]


@pytest.mark.parametrize("step", [1, -1])
def test_fb_5_undated_or_tied_answers_give_the_same_in_either_order(on, step):
    [card] = cards((ehr := on(0)).open_chart())
    for item in [feedback(card, "data-wrong", None), feedback(card, "later"), feedback(card, "known-diabetes")][::step]:
        ehr.answer(item)
    assert stored(ehr, "answer") == [("known-diabetes",)]


def test_one_bad_item_or_unknown_card_does_not_cost_the_others(on):
    [card] = cards((ehr := on(0)).open_chart())
    unknown = [{"card": text, "outcome": "accepted"} for text in (str(uuid4()), "\0", "")]
    assert ehr.answer(*unknown).status_code == ehr.answer().status_code == 200
    said = refusal(ehr.answer(*unknown, {"card": card["uuid"], "outcome": "SECRET"}, feedback(card)), 400)
    assert ("feedback[3]" in said, "SECRET" in said, shows(ehr)) == (True, False, [])


@pytest.mark.parametrize("body", [b"", b"[]", b'{"feedback": {}}', b'{"feedback": [' + b"{}," * 5000 + b"{}]}"])
def test_what_is_not_feedback(body):
    assert "5,000 items" in refusal(FakeEhr().send("POST", f"{HOOK_PATH}/feedback", content=body), 400)


def test_a_new_result_in_the_diabetic_range_breaks_the_quiet(on):
    answered(on(0), "not-appropriate")
    assert shows(on(1, HIGH)) == ["warning"]
    answered(on(1, HIGH), "patient-declined")
    assert shows(on(2, HIGH)) == []
    assert shows(on(2, HIGH, hba1c(7.1, ago(days=1)))) == ["warning"]


def test_an_unanswered_card_rests_after_three_separate_days(on):
    days = [0, 0, 0, 0, 5, 9, 9, 10, 39, 40, 41, 42, 43, 73]
    assert [day for day in days if not shows(on(day))] == [10, 39, 43]


def test_the_three_days_are_counted_afresh_after_an_answer(on):
    shows(on(0))
    answered(on(1), "later")
    assert [day for day in (15, 16, 17, 18) if not shows(on(day))] == [18]


def test_a_warning_never_rests(on):
    assert [shows(on(day, HIGH)) for day in range(5)] == [["warning"]] * 5


@pytest.mark.parametrize(("setting", "info"), [("IMP", []), ("EMER", []), ("AMB", ["info"]), (None, ["info"])])
@pytest.mark.parametrize("prefetched", [True, False])
def test_in_hospital_there_are_only_warnings(setting, info, prefetched, httpx_mock):
    def shown(*chart):
        httpx_mock.reset()
        ehr = FakeEhr(
            bmi(34), *chart, *([encounter("visit", setting)] if setting else []), fhir_servers=[BASE], mock=httpx_mock
        )
        return [card["indicator"] for card in cards(ehr.open_chart(without=() if prefetched else ["encounter"]))]

    assert (shown(), shown(HIGH)) == (info, ["warning"])


def test_the_prefetched_encounter_counts_under_any_id():
    assert cards(FakeEhr(bmi(34)).open_chart(encounter=encounter("another-id", "EMER"))) == []


def test_an_earlier_admission_does_not_make_this_visit_one():
    assert shows(FakeEhr(bmi(34), encounter("earlier", "IMP"))) == ["info"]


def test_silent_mode_records_all_shows_nothing_and_uses_up_no_days(on):
    assert [shows(on(day, silent=True)) for day in range(3)] + [shows(on(3, HIGH, silent=True))] == [[]] * 4
    assert shows(ehr := on(3)) == ["info"]
    expected = [("recommend", "silent-mode")] * 3 + [("confirm", "silent-mode"), ("recommend", "shown")]
    assert stored(ehr, "decision", "display") == expected


def test_patients_of_different_ehrs_never_share_a_key(on):
    north, south = Signer("urn:north"), Signer("urn:south")
    site = {"issuers": [north.issuer(fhir_servers=[BASE, f"{BASE}2"]), south.issuer()], "public_url": PUBLIC_URL}
    answered(on(0, signer=north, **site), "later")
    assert shows(on(0, signer=north, **site), fhirServer=f"{BASE}/") == []
    assert shows(on(0, signer=north, **site), fhirServer=f"{BASE}2") == ["info"]
    # South names north's server, which is not listed for it.
    assert shows(on(0, signer=south, **site)) == ["info"]
    ehr = on(0, signer=north, **site)
    assert cards(ehr.send("POST", HOOK_PATH, json=ehr.request(), headers=north.headers(HOOK_PATH, tenant="annex")))
    assert shows(on(0, patient(id="p2"), patient_id="p2", signer=north, **site)) == ["info"]


def test_with_no_issuer_each_fhir_server_is_an_ehr(on):
    answered(on(0), "later")
    assert [shows(on(0), fhirServer=server) for server in (BASE, f"{BASE}2", None)] == [[], ["info"], ["info"]]


def test_one_ehr_cannot_answer_anothers_card(on):
    north, south = Signer("urn:north"), Signer("urn:south")
    site = {"issuers": [north.issuer(), south.issuer()], "public_url": PUBLIC_URL}
    [card] = cards(on(0, signer=north, **site).open_chart())
    on(0, signer=south, **site).answer(feedback(card, "known-diabetes"))
    assert shows(on(0, signer=north, **site)) == ["info"]


VERY_HIGH = hba1c(12.8, ago(days=1))


def test_no_answer_quiets_an_urgent_card_beyond_the_day(on):
    answered(on(0, VERY_HIGH), "not-appropriate")
    assert [shows(on(day, VERY_HIGH)) for day in (0, 1, 2)] == [[], ["critical"], ["critical"]]


def test_an_answer_to_a_routine_card_does_not_quiet_a_raised_glucose(on):
    answered(on(0), "patient-declined")
    assert (shows(on(1)), shows(on(1, glucose(170)))) == ([], ["warning"])


def test_an_urgent_card_is_shown_in_hospital_and_a_screening_one_is_not():
    def shown(result):
        return [card["indicator"] for card in cards(FakeEhr(result, encounter("visit", "IMP")).open_chart())]

    assert (shown(meter_glucose(320, ago(days=1))), shown(glucose(170))) == (["critical"], [])


RESULT = hba1c(6.2, TODAY.isoformat())


@pytest.mark.parametrize("reason", [None, "patient-declined", "not-appropriate", "tested-elsewhere"])
def test_an_answer_about_the_test_does_not_hide_its_result(on, reason):
    answered(on(-1), reason)
    answered(on(0, RESULT), "patient-declined")
    assert [shows(on(day, RESULT)) for day in (0, 179, 180)] == [[], [], ["info"]]


def test_one_who_is_said_to_have_diabetes_is_not_then_said_to_have_prediabetes(on):
    answered(on(-1), "known-diabetes")
    assert shows(on(0, RESULT)) == []


def test_declining_the_program_does_not_hide_next_years_test(on):
    answered(on(300, RESULT, condition("R73.03")), "in-a-program")
    assert [shows(on(day, RESULT)) for day in (360, 370)] == [[], ["info"]]


def test_accepting_the_diagnosis_leaves_the_referral_on_offer(on):
    answered(on(0, RESULT))
    assert [shows(on(0, RESULT)), shows(on(0, RESULT, condition("R73.03")))] == [[], ["info"]]


def test_ignored_screening_cards_do_not_rest_a_result(on):
    assert [shows(on(day)) for day in (-4, -3, -2, -1)] == [["info"]] * 3 + [[]]
    assert shows(on(0, RESULT)) == ["info"]


def test_declining_the_repeat_does_not_hide_that_criteria_are_met(on):
    answered(on(0, high := hba1c(7.1, "2024-05-01T10:00:00Z")), "patient-declined")
    assert shows(on(1, high, fasting_glucose(140, "2024-05-01T09:00:00Z"))) == ["warning"]


def test_an_accepted_referral_that_is_not_yet_in_the_chart_is_not_offered_again(on):
    [card] = cards((ehr := on(0, RESULT)).open_chart())
    for suggestion in card["suggestions"]:
        ehr.answer(feedback(card, acceptedSuggestions=[{"id": suggestion["uuid"]}]))
    assert [shows(on(day, RESULT, condition("R73.03"))) for day in (1, 30)] == [[], ["info"]]


def test_declining_an_hba1c_does_not_hide_the_fasting_glucose_that_called_for_it(on):
    answered(on(0, fasting_glucose(118)), "patient-declined")
    card = answered(on(1, fasting_glucose(118)), "later")
    assert (card["source"]["topic"]["code"], shows(on(2, fasting_glucose(118)))) == ("glycuePrediabetes", [])


def test_an_answer_dated_in_the_future_can_be_corrected(on):
    card = answered(ehr := on(0), "known-diabetes", at="2099-01-01T00:00:00Z")
    assert shows(ehr) == []
    ehr.answer(feedback(card, "later"))
    ehr.answer(feedback(card, "known-diabetes", "2099-01-01T00:00:00Z"))
    assert stored(ehr, "answer")[0] == ("later",)


def test_a_future_date_that_is_already_stored_can_be_corrected(on):
    card = answered(ehr := on(0), "known-diabetes")
    ehr.app.state.database.transact(lambda own: own.execute(assessments.update().values(answered_at=datetime.max)))
    ehr.answer(feedback(card, "later"))
    assert stored(ehr, "answer") == [("later",)]


@pytest.mark.parametrize("other", [{"birthDate": "1966-02-03"}, {"name": [{"family": "Roe"}]}])
def test_two_people_with_one_id_share_no_quiet_where_no_server_is_named(on, other):
    [card] = cards((ehr := on(0)).post(ehr.request() | {"fhirServer": None}))
    ehr.answer(feedback(card, "patient-declined"))
    assert [shows(each, fhirServer=None) for each in (on(1), on(1, patient() | other))] == [[], ["info"]]


def test_calling_one_result_wrong_does_not_hide_the_next(on):
    answered(on(0, RESULT), "data-wrong")
    assert [shows(on(7, RESULT)), shows(on(7, RESULT, hba1c(6.3, ago(days=-6))))] == [[], ["info"]]
