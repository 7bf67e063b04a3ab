import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from fhir.resources.R4B.servicerequest import ServiceRequest

import glycue
from glycue.demo import DEMO_DAY, PATIENTS, demo_record
from tests.records import bundle, condition, glucose, hba1c
from tests.test_third_party_records import SYNTHEA_DAY, read
from tests.web.launching import site, text

ORDER = "POST /fhir/ServiceRequest"
ENTERED = {
    "waist": "37",
    "waist.unit": "in",
    "hip": "104",
    "hip.unit": "cm",
    "sleep_hours": "6,5",
    "vigorous_minutes": "0",
    "fruit_servings": "1",
    "fruit_servings.unit": "/day",
    "family_history": "yes",
}


@pytest.fixture
def here():
    with site() as running:
        yield running


def test_it_gives_the_reasons_that_assess_gives(here):
    for patient in PATIENTS:
        shown = text(here.launch(patient))
        assert all(reason in shown for reason in glycue.assess(bundle(*demo_record(patient)), as_of=DEMO_DAY).reasons)


def test_third_party_records(data):
    with site(as_of=SYNTHEA_DAY) as here:
        for record in map(read, sorted((data / "fhir" / "synthea").glob("*.gz"))[:12]):
            expected = glycue.assess(record, as_of=SYNTHEA_DAY)
            here.ehr.records.by_patient[expected.patient] = resources = [each["resource"] for each in record["entry"]]
            [person] = [each for each in resources if each["resourceType"] == "Patient"]
            shown = text(here.launch(expected.patient))
            assert all(part in shown for part in (*expected.reasons, person["name"][0]["family"]))


def test_each_input_has_its_date_and_source_and_what_was_ignored_its_reason(here):
    shown = text(here.launch())
    assert "Glucose Observation/at-risk-3 106 mg/dL 2026-02-11; not known to be fasting" in shown
    assert "Entered-in-error Glucose 310 mg/dL on 2026-03-02 Observation/at-risk-13" in shown
    assert "HbA1c 5.2% on 2018-05-22" in shown
    assert shown.count("310 mg/dL") == 1


def test_entered_values_bring_in_other_models_and_stay_in_their_own_tab(here):
    first, second = here.launch(), here.launch()
    assert not any(model in text(first) for model in ("(hong-kong-lr)", "(guangzhou-bn)"))
    shown = text(here.http.post(first.url, data=ENTERED))
    values = {"age": 57, "bmi": 84 / 1.6**2, "whr": 37 * 2.54 / 104, "smoking": "never", "sleep_hours": 6.5}
    risk = glycue.load_model("hong-kong-lr").predict(**values, vigorous_minutes=0, fruit_servings=30).risk
    assert f"Entered values Undiagnosed prediabetes or diabetes now (hong-kong-lr) {risk:.0%} 11%" in shown
    assert "Entered values Diabetes within about 4 years (guangzhou-bn)" in shown
    assert "Waist 37 in Entered" in shown
    assert "Waist-to-hip ratio 0.904 Entered from waist and hip" in shown
    assert "(hong-kong-lr)" not in text(here.http.get(second.url))
    assert "(hong-kong-lr)" not in text(here.http.post(first.url, data={}))


def test_a_wrong_entry_changes_nothing_and_is_kept_for_correction(here):
    opened = here.launch()
    answer = here.http.post(opened.url, data=ENTERED | {"waist": "940"})
    assert "Enter a value from" in text(answer, 422)
    assert 'value="940"' in answer.text
    assert "h/day Entered" not in text(here.http.get(opened.url))


def test_no_model_speaks_of_a_diabetic_or_of_a_chart_that_was_not_read(here):
    assert "Other models" not in text(here.launch("known-diabetes"))
    here.wire.instead["GET /fhir/Condition"] = httpx.Response(401)
    shown = text(opened := here.launch())
    assert "No decision" in shown
    assert "Could not read diagnoses in full" in shown
    assert not any(part in shown for part in ("Other models", "Order an", "Risk of"))
    assert "No new order" in text(here.order(opened), 409)
    assert "no page for this patient" in text(here.http.get(f"{opened.url}/handout"), 404)


def test_many_clicks_in_two_tabs_place_one_order(database_url):
    with site(database_url=database_url) as here:
        tabs = [here.launch(), here.launch()]
        with ThreadPoolExecutor(6) as pool:
            answers = list(pool.map(here.order, tabs * 3))
        [order] = here.orders()
        assert any("The order was placed" in answer.text for answer in answers)
        for tab in tabs:
            shown = text(here.http.get(tab.url))
            assert all(part in shown for part in ("An HbA1c is on order", "62%", "Page for the patient"))
            assert "Order an HbA1c" not in shown
    ServiceRequest.model_validate(order)
    assert (order["status"], order["code"]["coding"][0]["code"]) == ("active", "4548-4")
    assert (order["subject"], order["requester"]) == (
        {"reference": "Patient/at-risk"},
        {"reference": "Practitioner/demo"},
    )


def test_without_the_scope_there_is_no_order(here):
    here.wire.grant = {"scope": "launch patient/*.rs"}
    assert "Order an HbA1c" not in text(opened := here.launch())
    assert "does not let Glycue order" in text(here.order(opened), 403)
    assert here.orders() == []


@pytest.mark.parametrize("failure", [httpx.Response(422), httpx.ConnectError("")])
def test_an_order_that_was_surely_not_placed_can_be_tried_again(here, failure):
    here.wire.instead[ORDER] = failure
    assert "The order was not placed" in text(here.order(opened := here.launch()), 502)
    del here.wire.instead[ORDER]
    assert "The order was placed" in text(here.order(opened))
    assert len(here.orders()) == 1


@pytest.mark.parametrize("failure", [httpx.Response(504), httpx.Response(202), httpx.ReadError("")])
def test_an_order_in_doubt_is_not_sent_again(here, failure):
    here.wire.instead[ORDER] = failure
    assert "did not confirm the order" in text(here.order(here.launch()), 502)
    del here.wire.instead[ORDER]
    assert "was sent from Glycue" in text(here.order(here.launch()))
    assert here.orders() == []


def test_no_order_once_the_chart_has_changed_or_for_another_test(here):
    opened = here.launch()
    assert "No new order" in text(here.order(opened, "fasting-glucose"), 409)
    here.add(hba1c(5.4, DEMO_DAY.isoformat()))
    assert "No new order" in text(here.order(opened), 409)
    assert here.orders() == []


def test_a_long_history_is_cut_short_and_says_so(here):
    here.add(*(glucose(5.2, f"20{10 + n % 12}-01-{1 + n % 25:02}", "mmol/L") for n in range(250)))
    assert "53 older results are left out" in text(here.launch())


def test_one_order_placed_says_nothing_of_the_next(here):
    opened = here.launch()
    assert "The order was placed" in text(here.order(opened))
    here.add(condition("D57.1"))
    assert "was placed" not in text(here.http.get(opened.url))
    here.wire.instead[ORDER] = httpx.Response(500)
    failed = here.order(opened, "fasting-glucose")
    assert "did not confirm" in text(failed, 502)
    assert "a fasting glucose was sent" in text(here.http.get(failed.url))


def test_it_says_when_open_orders_could_not_be_read(here):
    here.wire.instead["GET /fhir/ServiceRequest"] = httpx.Response(403)
    assert "Open orders could not be read" in text(here.launch())


def test_a_patient_who_is_due_by_guideline_is_not_told_a_low_chance(here):
    here.add(hba1c(6.2, "2024-01-01"), patient="low-risk")
    opened = here.launch("low-risk")
    assert "due whatever this risk" in text(opened)
    handout = text(here.http.get(f"{opened.url}/handout"))
    assert "raised blood sugar in the past" in handout
    assert "100 people" not in handout


def test_entered_values_never_take_the_cards_advice_away():
    with site(profile="china") as here:
        shown = text(here.http.post(here.launch().url, data={"waist": "100"}))
    assert all(part in shown for part in ("62% risk", "Order an HbA1c", "from the chart alone", "(guangzhou-bn) 8%"))


def test_an_hba1c_that_misleads_is_listed_as_ignored(here):
    assert re.search(r"this was drawn HbA1c \S+ % on \S+ Observation/sickle-cell-3", text(here.launch("sickle-cell")))


def test_a_hip_that_does_not_fit_the_waist_is_refused(here):
    assert "does not fit the waist" in text(here.http.post(here.launch().url, data=ENTERED | {"hip": "60"}), 422)


def test_a_diagnosis_is_named_with_its_date(here):
    assert "Type 2 diabetes mellitus without complications on 2019-03-05" in text(here.launch("known-diabetes"))


def test_nothing_is_quoted_of_an_entry_about_someone_else(here):
    theirs = glucose(177, "2026-01-05", subject={"reference": "Patient/other"})
    here.ehr.records.by_patient["at-risk"].append(theirs)
    here.add(glucose(178, "2026-01-05", focus=[{"reference": "Patient/baby"}]))
    shown = text(here.launch())
    assert all(why in shown for why in ("Names another patient", "Its focus is not the patient"))
    assert "2026-01-05" not in shown


def test_the_form_says_what_a_model_still_lacks(here):
    lacking = here.http.post((opened := here.launch()).url, data=ENTERED | {"hip": ""})
    assert "Hong Kong non-laboratory logistic model still needs: hip." in text(lacking)
    assert "still needs" not in text(here.http.post(opened.url, data=ENTERED))


def test_a_repeat_that_was_ordered_from_the_card_is_not_offered_again(here):
    here.answer(accept="Order")
    here.report(7.0)
    here.answer(accept="Order")
    shown = text(opened := here.launch())
    assert ("a test is on order" in shown, "Order an HbA1c" in shown) == (True, False)
    assert "No new order" in text(here.order(opened), 409)
    assert len(here.orders()) == 2


def test_the_app_orders_the_repeat_on_the_day_of_its_first_order_and_only_once(here):
    old_form = dict(re.findall(r'name="(test|key)" value="(\w+)"', (opened := here.launch()).text))
    here.order(opened)
    here.report(7.0)
    assert "No new order" in text(here.http.post(f"{opened.url}/order", data=old_form), 409)
    assert "Order an HbA1c" in text(here.http.get(opened.url))
    here.wire.instead["GET /fhir/ServiceRequest"] = httpx.Response(403)
    here.order(opened)
    assert "was sent from Glycue" in text(here.order(here.launch()))
    assert [each["status"] for each in here.orders()] == ["completed", "active"]


def test_a_card_accepted_in_the_ehr_holds_the_order_back_while_the_chart_lags(here):
    opened = here.launch()
    here.answer(accept="Order")
    here.ehr.records.by_patient["at-risk"].pop()
    shown = text(here.http.post(f"{opened.url}/order", data={"test": "hba1c", "anyway": "yes"}), 409)
    assert "The card was accepted on 2026-06-01. The chart does not show the order" in shown
    assert "Order " not in shown
    assert here.orders() == []


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_refusal_is_shown_and_must_be_set_aside_on_purpose(is_listed):
    with site(is_listed=is_listed) as here:
        opened = here.launch()
        here.answer(reason="patient-declined")
        shown = text(here.order(opened), 409)
        assert "The card was overridden on 2026-06-01: Patient declined." in shown
        assert ("Order an HbA1c" in shown, here.orders()) == (False, [])
        assert "overridden" not in text(here.launch("no-labs"))
        assert "was placed" in text(here.http.post(f"{opened.url}/order", data={"test": "hba1c", "anyway": "yes"}))
        here.report(7.0)
        assert "overridden" not in text(here.launch())


def test_it_shows_what_is_left_to_do_after_a_result(here):
    here.add(hba1c(6.2, "2026-05-20"))
    assert text(here.launch()).count("To do") == 2
    here.answer(accept="Add prediabetes")
    assert "Diagnosis Prediabetes on 2026-06-01" in (shown := text(here.launch()))
    assert "Referral To do" in shown
    here.answer(accept="Refer")
    shown = text(here.launch())
    assert all(part in shown for part in ("Prediabetes is on record", "prevention program on 2026-06-01"))
    assert "To do" not in shown
