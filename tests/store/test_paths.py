"""One patient's path, through the hook, on SQLite and on PostgreSQL."""

from datetime import date

import pytest

from glycue.store import paths
from glycue.store.records import Awaits
from tests.fake_ehr import cards, feedback
from tests.records import ago, condition, encounter, fasting_glucose, glucose, hba1c, order, outcome, two_hour_glucose
from tests.store.test_outcomes import Clinic

DRAWN = ago(days=20)


@pytest.fixture
def clinic(database_url):
    return Clinic(database_url)


def test_any_diagnostic_test_counts_until_it_is_corrected_or_taken_back(clinic):
    clinic.visit(30)
    for results, steps in [
        ([glucose(130, DRAWN)], ""),
        ([fasting_glucose(110, DRAWN)], "tested found"),
        ([two_hour_glucose(120, DRAWN)], "tested"),
        ([hba1c(6.0, DRAWN)], "tested found"),
        ([hba1c(6.0, DRAWN), hba1c(5.0, DRAWN, status="corrected")], "tested"),
        ([hba1c(6.0, DRAWN, status="entered-in-error")], ""),
    ]:
        clinic.visit(0, *results)
        assert clinic.steps() == {"live": steps}


def test_what_was_on_the_chart_already_is_no_step(clinic):
    chart = hba1c(7.0, ago()), order(when=ago(days=3), status="completed"), condition("R73.03", None)
    clinic.visit(0, *chart), clinic.visit(0, *chart)
    assert clinic.steps() == {"live": ""}


def test_a_chart_that_could_not_be_read_undoes_nothing(clinic):
    clinic.visit(30), clinic.visit(10, hba1c(6.0, DRAWN), condition("R73.03", None))
    assert clinic.ehr(0).open_chart(conditions=outcome(), hba1c=outcome()).status_code == 412
    assert clinic.steps() == {"live": "tested found diagnosed"}


def test_an_accepted_card_is_an_order_before_the_chart_is_opened_again(clinic):
    [card] = clinic.visit(30)
    clinic.ehr(30).answer(feedback(card))
    assert clinic.steps() == {"live": "ordered"}


def test_silent_mode_keeps_what_came_before_the_first_card_and_no_more(clinic):
    clinic.visit(30, silent=True)
    result = hba1c(6.0, DRAWN)
    assert clinic.visit(10, result)
    clinic.visit(0, result, condition("R73.03", ago(days=10)))
    assert (clinic.steps(), clinic.steps(Awaits.FOLLOW_UP)) == ({"silent": "tested found"}, {"live": "diagnosed"})


def test_silent_mode_counts_the_cards_that_would_have_been_shown(clinic):
    for silent in (True, False):
        assert cards(clinic.ehr(9, encounter("visit", "IMP"), silent=silent).open_chart()) == []
        for days_ago in (8, 8, 7, 6, 5, 4):
            clinic.visit(days_ago, silent=silent)
    counted = clinic.read(lambda connection: paths.cards(connection, date.min))
    assert {each.arm: each.cards for each in counted} == {"silent": 3, "live": 3}
