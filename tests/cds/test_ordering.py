"""order-select and order-sign."""

import pytest

import glycue
from tests.cards.rules import check_card
from tests.fake_ehr import FakeEhr, cards, feedback, refusal
from tests.records import TODAY, bmi, bundle, coded, condition, fasting_glucose, hba1c, order, patient, prescription


def draft(code, **fields):
    """By its LOINC code, or by an EHR's own name for it."""
    concept = coded(code) if code[0].isdigit() else coded("LAB1", "urn:site", code)
    return order() | {"status": "draft", "code": concept} | fields


PANEL = draft("24323-8")


def ordering(ehr, *drafts, hook="order-sign", **context):
    request = ehr.request()
    return request | {"hook": hook, "context": request["context"] | {"draftOrders": bundle(*drafts)} | context}


def offered(*drafts, chart=(), ehr=None, **request):
    ehr = ehr or FakeEhr(bmi(34), *chart)
    found = cards(ehr.post(ordering(ehr, *drafts, **request)))
    for card in found:
        check_card(card)
    return [card["suggestions"][0]["label"] for card in found]


def test_ctx_3_the_test_is_added_to_the_draw():
    ehr = FakeEhr(bmi(34))
    [card] = cards(ehr.post(request := ordering(ehr, draft("24323-8", occurrenceDateTime="2024-06-10T08:00:00Z"))))
    [action] = card["suggestions"][0]["actions"]
    assert card["summary"].endswith("diabetes: add an HbA1c to this draw")
    assert (action["resource"]["code"]["coding"][0]["code"], action["resource"]["occurrenceDateTime"]) == (
        "4548-4",
        "2024-06-10",
    )
    assert glycue.assess(request, as_of=TODAY).cards[0]["summary"] == card["summary"]


@pytest.mark.parametrize(
    "code",
    [
        "2093-3",
        "718-7",
        "58410-2",
        "CBC with differential",
        "Lipid Panel",
        "TSH",
        "Sodium in Serum or Plasma",
        "PROTIME-INR",
        "GLUCOSE, RANDOM",
        "LEAD, BLOOD",
    ],
)
def test_what_draws_blood(code):
    assert offered(draft(code)) == ["Add an HbA1c to this draw"]


@pytest.mark.parametrize(
    "other",
    [
        *map(draft, ["Chest X-ray", "Creatinine, urine", "Fecal occult blood test", "Blood pressure monitoring"]),
        *map(draft, ["POCT glucose in Blood", "Transfuse plasma", "41653-7", "39156-5"]),
        *map(
            draft, ["MICROALBUMIN / CREATININE RATIO", "Fresh frozen plasma", "Notify physician if serum sodium < 130"]
        ),
        draft("24323-8", status="completed"),
        draft("24323-8", occurrenceDateTime="2024-07-02"),
        draft("24323-8", status="revoked"),
        draft("24323-8", doNotPerform=True),
        prescription("Ferritin"),
    ],
)
def test_what_does_not(other):
    assert offered(other) == []


def test_with_no_draw_the_chart_is_not_needed():
    ehr = FakeEhr()
    assert cards(ehr.post(ordering(ehr, prescription("aspirin")) | {"prefetch": None})) == []
    refusal(ehr.post(ordering(ehr, PANEL) | {"prefetch": None}), 412)


def test_a_site_can_name_its_own_blood_tests():
    ehr = FakeEhr(bmi(34), local_codes=[{"system": "urn:site", "code": "LAB1", "concept": "blood_draw"}])
    assert offered(draft("Annual bloods"), ehr=ehr)


@pytest.mark.parametrize(
    "code", ["4548-4", "17856-6", "Hemoglobin A1C", "HbA1c (POC)", "HEMOGLOBIN GLYCOSYLATED", "GLYCO HGB"]
)
@pytest.mark.parametrize("hook", ["order-select", "order-sign"])
def test_ctx_4_nothing_is_said_if_it_is_among_the_drafts(code, hook):
    assert offered(PANEL, draft(code), hook=hook, selections=[f"ServiceRequest/{PANEL['id']}"]) == []


def test_the_sites_own_order_is_known_among_the_drafts():
    ehr = FakeEhr(bmi(34), orders={"hba1c": {"system": "urn:site", "code": "LAB1"}})
    assert offered(PANEL, draft("Diabetes screen"), ehr=ehr) == []


def test_ctx_2_only_what_was_just_picked_is_advised_on():
    x_ray = draft("Chest X-ray")
    picks = ([f"ServiceRequest/{each['id']}"] for each in (PANEL, x_ray))
    assert [len(offered(PANEL, x_ray, hook="order-select", selections=own)) for own in picks] == [1, 0]


@pytest.mark.parametrize(
    "chart", [[patient(22), bmi(20)], [hba1c(5.2)], [condition("E11.9")], [hba1c(7), fasting_glucose(140)]]
)
def test_nothing_is_said_where_no_test_is_due(chart):
    assert offered(PANEL, ehr=FakeEhr(*chart)) == []


def test_where_hba1c_misleads_a_fasting_glucose_is_offered_instead():
    sickle = [condition("D57.1")]
    assert offered(draft("4548-4"), chart=sickle) == ["Add a fasting glucose to this draw"]
    assert offered(PANEL, draft("GLUCOSE, NON-FASTING"), chart=sickle)
    assert offered(PANEL, draft("Glucose, fasting"), chart=sickle) == []
    assert offered(PANEL, chart=[*sickle, fasting_glucose(133.25)])


def test_a_patient_who_declined_is_not_asked_again_at_the_draw():
    [card] = cards((ehr := FakeEhr(bmi(34))).open_chart())
    ehr.answer(feedback(card, "patient-declined"))
    assert offered(PANEL, ehr=ehr) == []


@pytest.mark.parametrize("drafts", [None, "x", {"entry": []}])
def test_drafts_that_cannot_be_read(drafts):
    ehr = FakeEhr(bmi(34))
    assert "draftOrders" in refusal(ehr.post(ordering(ehr, draftOrders=drafts)), 400)


def test_one_due_only_by_the_guideline_is_offered_the_test_only_at_a_draw():
    ehr = FakeEhr(patient(40), bmi(26))
    assert (cards(ehr.open_chart()), offered(PANEL, ehr=ehr)) == ([], ["Add an HbA1c to this draw"])


@pytest.mark.parametrize("drafts", [[PANEL], [draft("Chest X-ray")]])
def test_an_urgent_card_is_shown_whatever_is_being_ordered(drafts):
    ehr = FakeEhr(hba1c(12.8, str(TODAY)))
    assert [card["indicator"] for card in cards(ehr.post(ordering(ehr, *drafts)))] == ["critical"]


def test_a_tolerance_test_cannot_be_added_to_a_draw():
    assert offered(PANEL, chart=[condition("E84.9")]) == []
