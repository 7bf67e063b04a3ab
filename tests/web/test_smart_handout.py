"""The patient's page."""

import pytest

from tests.records import condition, glucose, hba1c
from tests.web.launching import site, text

NO_DIAGNOSIS = "This page is not a diagnosis."


@pytest.fixture
def here():
    with site() as running:
        yield running


def test_it_describes_the_patients_own_test(here):
    usual, fasting = here.handout(), here.handout("sickle-cell")
    assert "About 62 of them would be found to have undiagnosed prediabetes or diabetes." in usual
    assert ("eat and drink as usual" in usual, "nothing but water" in usual) == (True, False)
    assert ("eat and drink as usual" in fasting, "nothing but water" in fasting) == (False, True)


def test_the_instructions_stay_once_the_test_is_ordered(here):
    here.add(glucose(230, "2026-04-02"), patient="sickle-cell")
    for patient, how in {"sickle-cell": "nothing but water", "missed-result": "A1c", "at-risk": "as usual"}.items():
        assert "has ordered it" not in here.handout(patient)
        here.answer(patient, accept="Order")
        assert how in here.handout(patient).partition("Your care team has ordered it.")[2]


def test_past_gestational_diabetes_is_given_as_the_reason(here):
    assert "pregnancy" not in here.handout("no-labs")
    here.add(condition("Z86.32"))
    assert "diabetes in a past pregnancy (gestational diabetes)" in here.handout()


def test_prediabetes_is_named_as_the_patients_only_once_it_is_in_the_chart(here):
    here.add(hba1c(44, "2026-05-20", "mmol/mol"), condition("R73.03", "2012-01-01", "resolved"))
    before = here.handout()
    here.answer(accept="Add prediabetes")
    here.answer(accept="Refer")
    after = here.handout()
    for always in ("HbA1c 44 mmol/mol on 20 May 2026", "starts at 39 mmol/mol, and the diabetes range at 48 mmol/mol"):
        assert always in before
        assert always in after
    for words in ("will tell you whether you have prediabetes", "Ask your care team about a diabetes", NO_DIAGNOSIS):
        assert (words in before, words in after) == (True, False)
    for words in ("has noted prediabetes", "shows a referral"):
        assert (words in before, words in after) == (False, True)


def test_diabetes_is_named_as_the_patients_only_once_it_is_confirmed(here):
    here.add(hba1c(7.0, "2026-04-01"))
    assert "one result is usually not enough to tell" in here.handout()
    here.add(hba1c(7.1, "2026-05-01"))
    here.answer(accept="Add diabetes")
    assert all(part in here.handout() for part in ("More than one test", "tell you whether it does", NO_DIAGNOSIS))
    here.http.post(f"{here.ehr.address}/chart/at-risk/diagnosis", data={"code": "44054006"})
    assert "Your record shows a diagnosis of diabetes" in (page := here.handout())
    assert NO_DIAGNOSIS not in page
    assert "no page" in text(here.http.get(f"{here.launch('known-diabetes').url}/handout"), 404)


def test_an_urgent_result_says_today_and_gives_no_advice_on_walks_or_weight(here):
    page = here.handout("very-high")
    assert all(part in page for part in ("care team today", "emergency care", NO_DIAGNOSIS))
    assert not any(part in page for part in ("brisk walk", "extra weight"))
