from copy import deepcopy

from hypothesis import given
from hypothesis import strategies as st

from tests.cards.rules import check_card
from tests.fake_ehr import FakeEhr, cards
from tests.records import (
    ADMISSION,
    IN_HOSPITAL,
    ago,
    assess,
    bmi,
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


@given(charts)
def test_the_hook_and_assess_agree(chart):
    EHR.resources = chart
    shown = cards(EHR.open_chart())
    assert [(card["summary"], card["detail"]) for card in shown] == outcome_of(chart)["cards"]
    for card in shown:
        check_card(card)


def paths(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from paths(child, (*path, key))


REQUEST = FakeEhr(
    *full_panel(),
    *(ADMISSION, glucose(210, ago(months=3), **IN_HOSPITAL), hba1c(5.9, ago(years=2)), condition("I10")),
    *(order("1558-6", status="completed"), relative("MTH", "44054006"), procedure("116863004", ago(years=1))),
    statement("lisinopril", effectivePeriod={"start": "2020", "end": "2030-01"}),
    prescription(medicationReference={"reference": "#m"}, contained=[{"id": "m", "code": coded("1")}]),
).request()
junk = st.sampled_from(
    [
        None,
        True,
        0,
        -1,
        1e308,
        10**30,
        "",
        "9999-12-31T23:59:59-12:00",
        "9999",
        "1880",
        "x" * 3000,
        [],
        [None],
        {},
        [{}],
    ]
) | st.text(max_size=5)


@given(st.lists(st.tuples(st.sampled_from(list(paths(REQUEST))), junk), min_size=1, max_size=6))
def test_no_mutation_of_a_request_crashes_the_service(mutations):
    request = deepcopy(REQUEST)
    for (*parents, key), value in sorted(dict(mutations).items(), key=lambda mutation: -len(mutation[0])):
        target = request
        for parent in parents:
            target = target[parent]
        target[key] = value
    response = EHR.post(request)
    assert response.status_code in {200, 400, 412}
    for card in response.json().get("cards", ()):
        check_card(card)
