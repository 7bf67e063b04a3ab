import html
import re

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import example, given
from hypothesis import strategies as st

from glycue.cards.detail import escape, printable
from tests.cards.rules import check_card
from tests.fake_ehr import FakeEhr, cards
from tests.records import (
    ago,
    assess,
    bmi,
    condition,
    fasting_glucose,
    full_panel,
    hba1c,
    meter_glucose,
    observation,
    prescription,
    two_hour_glucose,
)

EPIC_ORDER = {"system": "urn:com.epic.cdshooks.action.code.system.preference-list-item", "code": "LAB90"}


def render(markdown):
    """As a client that lets HTML through would."""
    return cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE)


def draft(card):
    return card["suggestions"][0]["actions"][0]["resource"]


@pytest.mark.parametrize(
    "chart",
    [
        full_panel(),
        [bmi(34)],
        [hba1c(7)],
        [hba1c(7), fasting_glucose(150)],
        [bmi(34), condition("D57.1"), two_hour_glucose(10.9, unit="mmol/L")],
        [bmi(34), condition("D57.1"), observation("41604-0", 13.25, "mmol/L")],
        [condition("D57.1"), fasting_glucose(13.25, unit="mmol/L")],
        [meter_glucose(300, None)],
    ],
)
def test_every_kind_of_card_follows_the_specification(chart):
    [card] = assess(*chart).cards
    check_card(card)


def test_the_summary_gives_the_risk_and_what_to_do():
    found = assess(*full_panel(), diabetes_model="none")
    assert (
        found.cards[0]["summary"] == f"{found.risk:.0%} risk of undiagnosed prediabetes or diabetes: consider an HbA1c"
    )


def test_the_detail_gives_the_dated_values_that_drove_it_and_no_statistics():
    detail = assess(*full_panel(), hba1c(5.4, "2019-01-15"), diabetes_model="none").cards[0]["detail"]
    assert detail.startswith("- Raised most by glucose 112 mg/dL (2024-05-01); age 60 years;")
    assert "Last HbA1c 5.4% on 2019-01-15." in detail
    assert not any(part in detail for part in ("routine-ehr", "0.828", "threshold", "Missing"))


def test_the_detail_says_what_was_unusable():
    assert "**Set aside as unusable:** 1 HbA1c result." in assess(bmi(34), hba1c(5.4, unit="g/dL")).cards[0]["detail"]


def test_values_are_shown_in_the_unit_reported():
    chart = [*full_panel(), observation("2345-7", 6.1, "mmol/L", ago(days=3))]
    assert "glucose 6.1 mmol/L" in assess(*chart).cards[0]["detail"]


def test_topic_codes_are_constant_and_differ_by_decision():
    def topic(*chart):
        return assess(*chart).cards[0]["source"]["topic"]["code"]

    assert topic(bmi(34)) == topic(condition("R73.03")) == "glycueRecommend"
    assert topic(hba1c(7)) == "glycueConfirm"


def test_the_draft_order():
    [card] = cards(FakeEhr(bmi(34)).open_chart())
    order = draft(card)
    assert order["code"]["coding"][0]["code"] == "4548-4"
    references = [order[field]["reference"] for field in ("subject", "requester", "encounter")]
    assert references == ["Patient/p1", "Practitioner/doc", "Encounter/visit"]
    assert card["selectionBehavior"] == "at-most-one"
    assert draft(assess(bmi(34), condition("D57.1")).cards[0])["code"]["coding"][0]["code"] == "1558-6"


def test_epic_3_epic_4_the_order_code_and_selection_behavior_are_the_sites():
    [card] = assess(bmi(34), ehr="epic", orders={"hba1c": EPIC_ORDER}).cards
    check_card(card)
    assert (draft(card)["code"]["coding"], card["selectionBehavior"]) == ([EPIC_ORDER], "any")


def test_an_order_for_epic_is_an_outpatient_proposal_as_in_its_tutorial():
    usual, for_epic = (draft(assess(bmi(34), ehr=ehr).cards[0]) for ehr in ("standard", "epic"))
    assert (usual["intent"], "category" in usual, for_epic["intent"]) == ("order", False, "proposal")
    [[category]] = [each["coding"] for each in for_epic["category"]]
    assert category["system"] == "http://terminology.hl7.org/CodeSystem/medicationrequest-category"
    assert category["code"] == "outpatient"


@pytest.mark.parametrize("settings", [{}, {"orders": {"hba1c": EPIC_ORDER}}])
def test_once_the_offered_order_is_placed_there_is_no_card(settings):
    placed = draft(assess(bmi(34), **settings).cards[0])
    assert assess(bmi(34), placed, **settings).decision == "up-to-date"


def test_text_from_the_record_stays_text():
    name = "semaglutide <img src=x> [click](https://example.org) **now**\n\n# www.example.org"
    page = render(assess(hba1c(9), prescription(name)).cards[0]["detail"])
    assert set(re.findall(r"<(\w+)", page)) == {"ul", "li"}
    assert "[click]" in page


@given(st.text() | st.lists(st.sampled_from([*"\\`*_[]()<>&~|#!@:/. \n", "www", "http", "a", "amp;"])).map("".join))
@example("a@example.org mailto:a@example.org WWW.example.org ftp://example.org &amp;")
def test_escaped_text_renders_as_itself(text):
    [inner] = re.fullmatch("<p>([^<>]*)</p>\n", render(f"Takes {escape(text)}.")).groups()
    assert html.unescape(inner).replace("\u2060", "") == f"Takes {printable(text)}."
