"""The stand-in EHR's pages, when they are out of date or asked for wrongly."""

import pytest

from tests.web.launching import site, text


@pytest.fixture
def here():
    with site() as running:
        yield running


def test_a_card_left_open_in_another_tab_places_no_second_order(here):
    first, second = (here.ehr.workstation.cards("at-risk")[0] for _ in range(2))
    assert "Nothing was done" not in text(here.answer(accept="Order", card=first))
    assert "Nothing was done" in text(here.answer(accept="Order", card=second))
    [card] = here.ehr.workstation.cards("no-labs")
    here.order(here.launch("no-labs"))
    assert "Nothing was done" in text(here.answer("no-labs", accept="Order", card=card))
    assert len(here.orders()) == len(here.orders("no-labs")) == 1


def test_a_result_sent_twice_does_not_answer_the_repeat(here):
    here.answer(accept="Order")
    url, form = f"{here.ehr.address}/chart/at-risk/result", {"order": here.orders()[0]["id"], "value": 7}
    here.http.post(url, data=form)
    here.answer(accept="Order")
    assert "Nothing was done" in text(here.http.post(url, data=form))
    assert [each["status"] for each in here.orders()] == ["completed", "active"]


def test_an_override_with_no_reason_orders_nothing(here):
    assert "Choose a suggestion, or a reason" in text(here.answer(), 400)
    assert here.orders() == []


def test_what_goes_wrong_is_a_page_but_in_the_fhir_api(here):
    for path in ("chart/nobody", "chart/nobody/app", "nothing"):
        assert "no such chart or page" in text(here.http.get(f"{here.ehr.address}/{path}"), 404)
    assert "not valid" in text(here.http.post(f"{here.ehr.address}/chart/at-risk/result", data={"value": "x"}), 400)
    assert here.http.get(f"{here.ehr.address}/fhir/Patient/at-risk").json() == {"detail": "Unauthorized"}
