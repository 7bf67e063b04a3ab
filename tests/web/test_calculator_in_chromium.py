import re

import pytest

import glycue
from tests.web.browsing import MARKUP, check_is_usable, press


def test_the_keyboard_alone_gives_a_result(page, base):
    page.goto(f"{base}/calculator")
    check_is_usable(page)
    for name, keys in {"age": "57", "sex": "F", "weight": "171", "height": "64"}.items():
        for _ in range(10):
            if page.evaluate("document.activeElement.id") != name:
                page.keyboard.press("Tab")
        page.keyboard.type(keys)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    [row] = glycue.score([{"age": 57, "sex": "female", "weight (lb)": 171, "height (in)": 64}], "routine-ehr")
    assert page.inner_text("data") == f"{row['risk']:.1%}"
    assert page.url == f"{base}/calculator?model=routine-ehr&units=us"
    page.wait_for_selector("#verdict:focus")
    check_is_usable(page)
    assert page.is_hidden("#changed")
    page.fill("#age", "58")
    assert page.is_visible("#changed")


def test_an_error_leads_to_its_field_and_markup_stays_text(page, base):
    page.goto(f"{base}/calculator?model=wells-refit")
    page.eval_on_selector("#weight", "(input, text) => input.value = text", f'">{MARKUP}')
    press(page, "Calculate")
    page.click("#outcome a")
    assert page.input_value("#weight:focus[aria-invalid]") == f'">{MARKUP}'
    assert "Enter a number only" in page.inner_text("#weight-about")
    check_is_usable(page)


def test_someone_outside_the_population_is_told_so(page, base):
    page.goto(f"{base}/calculator")
    page.fill("#age", "15")
    press(page, "Calculate")
    assert "does not cover this age" in page.inner_text("#outcome")
    check_is_usable(page)


def test_switching_units_or_model_keeps_each_number_and_its_unit_with_no_javascript(browser, base):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(f"{base}/calculator")
        for name, text in {"age": "57", "weight": "171", "glucose": "104"}.items():
            page.fill(f"#{name}", text)
        press(page, "SI units")
        page.fill("#height", "163")
        page.select_option("#model", "uspstf")
        press(page, "Switch")
        press(page, "Calculate")
        assert (page.inner_text("data"), page.locator("#glucose").count()) == ("1", 0)
        page.select_option("#model", "routine-ehr")
        press(page, "Switch")
        names = ("weight", "height", "glucose", "hdl")
        kept = [page.input_value(f"#{name}") + " " + page.input_value(f"#{name} + select") for name in names]
        assert kept == ["171 lb", "163 cm", "104 mg/dL", " mmol/L"]


def test_clearing_and_the_way_through_the_table_page_keep_the_units(page, base):
    page.goto(f"{base}/calculator")
    page.fill("#weight", "171")
    press(page, "SI units")
    page.select_option("#glucose + select", "mg/dL")
    for name, text in {"age": "57", "glucose": "104"}.items():
        page.fill(f"#{name}", text)
    press(page, "Calculate")
    press(page, "Clear for another person")
    assert [page.input_value(f"#{name}") for name in ("age", "weight", "glucose")] == ["", "", ""]
    assert [page.input_value(f"#{name} + select") for name in ("weight", "glucose")] == ["kg", "mg/dL"]
    assert page.locator("#outcome").count() == 0
    page.get_by_role("link", name="A table").click()
    page.get_by_role("link", name="One person").click()
    assert page.input_value("#weight + select") == "kg"


def test_back_and_reload_give_the_blank_form_and_send_nothing_again(page, base):
    page.goto(f"{base}/calculator?model=uspstf")
    press(page, "SI units")
    for age in ("57", "58"):
        page.fill("#age", age)
        press(page, "Calculate")
    methods = set()
    page.on("request", lambda request: methods.add(request.method))
    for move in (page.go_back, page.go_forward, page.reload):
        move()
        assert [page.input_value(each) for each in ("#model", "#age", "#weight + select")] == ["uspstf", "", "kg"]
    assert methods == {"GET"}


def test_a_rule_that_is_not_met_says_so_and_names_the_next_step(page, base):
    page.goto(f"{base}/calculator?model=uspstf")
    for age, verdict, step in (("25", "not met", "Keep to routine screening"), ("45", "met", "Offer an HbA1c")):
        page.fill("#age", age)
        page.fill("#bmi", "31")
        press(page, "Calculate")
        assert re.findall("rule is (.*?met)", page.inner_text("main")) == [verdict]
        assert step in page.inner_text("#next-step")
    check_is_usable(page)


def test_lymphocytes_above_the_white_cells_are_an_error(page, base):
    page.goto(f"{base}/calculator")
    for name, text in {"age": "57", "wbc": "6", "lymphocytes": "30"}.items():
        page.fill(f"#{name}", text)
    press(page, "Calculate")
    assert page.locator("data").count() == 0
    assert "not below white cells" in page.inner_text("#lymphocytes-about")


@pytest.mark.parametrize("model", ["guangzhou-bn", "guangzhou-bn-refit"])
def test_an_empty_form_is_not_given_a_cohorts_average(page, base, model):
    page.goto(f"{base}/calculator?model={model}")
    press(page, "Calculate")
    assert (page.locator("data").count(), "Too little is known" in page.inner_text("#outcome")) == (0, True)
