from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from glycue.predictors.units import SPELLINGS
from tests.cards.rules import check_card
from tests.fake_ehr import HOOK_PATH, FakeEhr, cards, feedback
from tests.mutations import JUNK, mutated, paths
from tests.records import (
    ADMISSION,
    IN_HOSPITAL,
    ago,
    assess,
    bmi,
    bundle,
    cholesterol,
    coded,
    condition,
    creatinine,
    fasting_glucose,
    full_panel,
    glucose,
    hba1c,
    hdl,
    height,
    meter_glucose,
    observation,
    order,
    patient,
    prescription,
    procedure,
    relative,
    smoking,
    statement,
    weight,
)
from tests.test_third_party_records import read, resources_of

# Few dates, so that ties are common.
days = st.sampled_from([None, *(ago(days=days) for days in (-5, 0, 30, 31, 200, 500, 900, 2000))])
statuses = st.sampled_from(["final", "final", "corrected", "entered-in-error"])
RANGES = {
    hba1c: (5, 7),
    glucose: (80, 220),
    fasting_glucose: (90, 140),
    meter_glucose: (150, 250),
    bmi: (20, 40),
    weight: (60, 120),
    height: (150, 190),
    cholesterol: (150, 260),
    hdl: (30, 80),
    creatinine: (1, 3),
}
facts = st.one_of(
    *(st.builds(measure, st.integers(*span), days, status=statuses) for measure, span in RANGES.items()),
    st.builds(smoking, st.sampled_from(["266919005", "8517006", "449868002", "8392000"]), days),
    st.builds(condition, st.sampled_from(["R73.03", "I10", "D57.1", "72892002", "O24.410"]), days),
    st.builds(procedure, st.sampled_from(["66348005", "116863004"]), days),
    st.builds(prescription, st.sampled_from(["metformin", "Wegovy", "aspirin"]), days),
    st.builds(order, st.sampled_from(["4548-4", "1558-6"]), days, status=st.sampled_from(["active", "completed"])),
)
charts = st.builds(lambda age, rest: [patient(age), *rest], st.integers(17, 85), st.lists(facts, max_size=12))
EHR = FakeEhr()


def outcome_of(resources):
    found = assess(*resources)
    return found.to_dict() | {"cards": [(card["summary"], card["detail"]) for card in found.cards]}


@given(charts, st.data())
def test_order_duplicates_and_irrelevant_resources_change_nothing(chart, data):
    noise = [observation("8867-4", 70, "/min"), condition("J45.909"), {"resourceType": "Immunization", "id": "1"}]
    shuffled = data.draw(st.permutations([*chart, *chart[::2], *noise]))
    assert outcome_of(shuffled) == outcome_of(chart)


def as_if_all_was_searched(detail):
    """This EHR sends only prefetch, so the card claims less."""
    return detail.replace(", of those under the codes searched", "").replace(
        "was found under the codes searched", "is on record"
    )


@given(charts)
def test_the_hook_and_assess_agree(chart):
    EHR.resources = chart
    shown = cards(EHR.open_chart())
    assert [(card["summary"], as_if_all_was_searched(card["detail"])) for card in shown] == outcome_of(chart)["cards"]
    for card in shown:
        check_card(card)


@given(charts, st.data())
def test_the_spelling_of_a_unit_changes_nothing(chart, data):
    def respelt(quantity):
        spellings = [spelling for spelling, unit in SPELLINGS.items() if unit == quantity["unit"]]
        style = data.draw(st.sampled_from([str, str.upper, str.lower, " {} ".format, "{}{{calc}}".format]))
        field = data.draw(st.sampled_from(["unit", "code"]))
        return {"value": quantity["value"], field: style(data.draw(st.sampled_from(spellings)))}

    other = [
        each | {"valueQuantity": respelt(each["valueQuantity"])} if "valueQuantity" in each else each for each in chart
    ]
    assert outcome_of(other) == outcome_of(chart)


REQUEST = FakeEhr(
    *full_panel(),
    *(ADMISSION, glucose(210, ago(months=3), **IN_HOSPITAL), hba1c(5.9, ago(years=2)), condition("I10")),
    *(order("1558-6", status="completed"), relative("MTH", "44054006"), procedure("116863004", ago(years=1))),
    statement("lisinopril", effectivePeriod={"start": "2020", "end": "2030-01"}),
    prescription(medicationReference={"reference": "#m"}, contained=[{"id": "m", "code": coded("1")}]),
).request()
DRAFTS = {"draftOrders": bundle(order("2093-3", id="draft", status="draft")), "selections": ["ServiceRequest/draft"]}
REQUESTS = [REQUEST, REQUEST | {"hook": "order-select", "context": REQUEST["context"] | DRAFTS}]
junk = st.sampled_from(JUNK) | st.text(max_size=5)


def mutations_of(*documents):
    def of(document):
        changes = st.dictionaries(st.sampled_from(list(paths(document))), junk, min_size=1, max_size=6)
        return changes.map(partial(mutated, document))

    return st.one_of(*map(of, documents))


def check_hook(ehr, body):
    response = ehr.send("POST", HOOK_PATH, content=body)
    assert response.status_code in {200, 400, 412}
    for card in response.json().get("cards", ()):
        check_card(card)


@settings(max_examples=300)
@given(mutations_of(*REQUESTS))
def test_no_mutation_of_a_request_crashes_the_service(body):
    check_hook(EHR, body)


@pytest.fixture(scope="module", params=["cds-requests", "synthea"])
def third_party_mutations(request, data):
    files = sorted((data / "fhir" / request.param).rglob("*.gz"))
    if request.param == "cds-requests":
        return mutations_of(*map(read, files))
    records = [resources_of(read(path)) for path in files[::30]]
    return mutations_of(*(FakeEhr(*record, patient_id=record[0]["id"]).request() for record in records))


@given(drawn=st.data())
def test_no_mutation_of_a_third_party_request_crashes_the_service(third_party_mutations, drawn):
    check_hook(EHR, drawn.draw(third_party_mutations))


@pytest.fixture(scope="module")
def shown_card():
    ehr = FakeEhr(*full_panel())
    return ehr, *cards(ehr.open_chart())


@given(data=st.data())
def test_no_mutation_of_feedback_crashes_the_service(shown_card, data):
    ehr, card = shown_card
    epic = {"overrideReasons": [{"reason": {"code": "later"}, "userComment": "Next time"}]}
    body = data.draw(mutations_of({"feedback": [feedback(card), feedback(card, "later", **epic)]}))
    assert ehr.send("POST", f"{HOOK_PATH}/feedback", content=body).status_code in {200, 400}
