from datetime import date, timedelta
from itertools import permutations

import pytest

import glycue
from tests.records import TODAY, ago, assess, bmi, bundle, condition, glucose, hba1c, patient, values, why_ignored


@pytest.mark.parametrize(
    "when",
    [
        "2024-03-10",
        "2024-03-10T22:00:00Z",
        "2024-03-10T22:00:00-05:00",
        "2024-03-10T22:00:00.123+08:00",
        "2024-03-10T22:00:00.123456Z",
        "2024-03-10T22:00:00.1234567Z",
        "2024-03-10T22:00:00.000-0500",
        "2024-03-10T22:00:00",
    ],
)
def test_date_1_forms(when):
    assert assess(glucose(104, when)).to_dict()["predictors"]["glucose"]["date"] == "2024-03-10"


def test_date_1_instants_are_compared_and_not_their_text():
    assert values(glucose(90, "2024-03-11T01:00:00+08:00"), glucose(110, "2024-03-10T20:00:00-05:00"))["glucose"] == 110


def test_the_newest_result_is_used_in_any_order():
    results = [glucose(90, ago(months=20)), glucose(100, ago(months=2)), glucose(110, ago(months=9))]
    assert {values(*order)["glucose"] for order in permutations(results)} == {100}


@pytest.mark.parametrize(
    "form",
    [
        {"effectivePeriod": {"start": "2024-03-10"}},
        {"effectivePeriod": {"start": "2024-03-10", "end": "2024-03-12"}},
        {"effectivePeriod": {"start": "2024-03-10", "stop": "2024-03-12"}},
        {"effectivePeriod": {"end": "2024-03-10"}},
        {"effectiveInstant": "2024-03-10T08:00:00Z", "issued": "2024-04-01T08:00:00Z"},
        {"issued": "2024-03-10T08:00:00Z"},
    ],
)
def test_date_2_every_form_of_the_effective_time(form):
    assert assess(glucose(104, None, **form)).predictors["glucose"].when.text == "2024-03-10"


@pytest.mark.parametrize("when", [None, "yesterday", "2024-02-30", "0001-01-01T00:00:00Z", 20240310])
def test_date_3_an_undated_value_is_neither_newest_nor_recent(when):
    assert values(glucose(104, ago(months=20)), glucose(150, when))["glucose"] == 104
    assert assess(bmi(34), hba1c(5.2, when)).decision == "recommend"
    assert why_ignored(bmi(34, when)) == "no valid date"


def test_date_3_an_undated_diabetic_result_stands_until_a_dated_test():
    assert "(undated)" in assess(hba1c(9, None)).cards[0]["summary"]
    assert assess(hba1c(9, None), hba1c(5.2)).decision == "up-to-date"


@pytest.mark.parametrize(("born", "age"), [("1970", 53), ("1970-05", 54), ("1970-06", 53), ("2006", 17), ("2024", 0)])
def test_date_4_a_partial_birth_date_gives_the_youngest_age_that_fits(born, age):
    assert values(patient(birthDate=born))["age"] == age


@pytest.mark.parametrize("born", [None, "unknown", "1890-01-01", "2030-01-01"])
def test_date_4_without_an_age_there_is_no_score(born):
    found = assess(patient(birthDate=born), bmi(34))
    assert (found.decision, found.risk) == ("insufficient-data", None)


def test_date_4_a_partial_date_is_shown_as_given_and_is_never_too_recent():
    assert assess(glucose(104, "2023")).to_dict()["predictors"]["glucose"]["date"] == "2023"
    assert assess(bmi(34), hba1c(5.2, "2021")).decision == "recommend"


def test_a_birthday_tomorrow_has_not_come():
    assert assess(patient(birthDate="2006-06-02"), bmi(34)).decision == "not-eligible"
    assert values(patient(birthDate="2006-06-02"))["age"] == 17
    assert values(patient(birthDate="2006-06-01"))["age"] == 18


def test_date_5_ties_do_not_depend_on_entry_order():
    twins = [hba1c(5.4), hba1c(5.9)]
    assert values(*twins)["hba1c"] == values(*reversed(twins))["hba1c"] == 5.9


def test_date_6_what_is_later_than_now_has_not_happened():
    tomorrow = ago(days=-1)
    assert why_ignored(hba1c(9, tomorrow)) == f"dated after {TODAY}"
    later = [patient(deceasedDateTime=tomorrow), hba1c(9, tomorrow), condition("E11.9", tomorrow)]
    assert assess(*later, bmi(34)).decision == "recommend"
    assert (
        assess(condition("72892002", ago(months=5), "resolved", abatementDateTime=tomorrow)).decision == "not-eligible"
    )


def test_a_result_from_a_time_zone_ahead_of_the_server_counts_today():
    record = bundle(patient(), hba1c(9, f"{date.today() + timedelta(days=1)}T01:00:00+08:00"))
    assert glycue.assess(record).decision == "confirm"
