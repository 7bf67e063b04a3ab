"""Scoring a table, in a browser."""

import csv
from io import StringIO

import pytest

import glycue
from tests.web.browsing import MARKUP, check_is_usable, press

pytestmark = pytest.mark.usefixtures("at_the_table_page")


@pytest.fixture
def at_the_table_page(page, base):
    page.goto(f"{base}/calculator/table")


def check(page, name, content):
    page.set_input_files("#table", {"name": name, "mimeType": "text/csv", "buffer": content})
    press(page, "Check the columns")


def download(page):
    with page.expect_download() as scored:
        page.get_by_role("button", name="Score and download").click()
    return list(csv.DictReader(StringIO(scored.value.path().read_bytes().decode("utf-8-sig", "replace"))))


def columns(page, group):
    """By heading, what the page says that each column of a group holds."""
    own = page.get_by_role("group").filter(has=page.locator(f"legend:text-matches('^{group} ')")).locator("select")
    return dict(own.evaluate_all("all => all.map(each => [each.labels[0].innerText, each.selectedOptions[0].text])"))


def test_a_blank_table_is_filled_in_uploaded_and_comes_back_scored(page):
    page.get_by_text("Choose another model").click()
    check_is_usable(page)
    page.get_by_role("link", name="(uspstf)").click()
    with page.expect_download() as blank:
        page.get_by_role("link", name="SI units").click()
    check(page, "list.csv", blank.value.path().read_bytes() + b"007,57,,80,163,no,no\r\n")
    with page.expect_download() as scored:
        page.get_by_role("button", name="Score and download").click()
    assert scored.value.suggested_filename == "list-uspstf.csv"
    assert scored.value.path().read_text("utf-8-sig").splitlines() == [
        "id,age (years),bmi (kg/m2),weight (kg),height (cm),diabetes (yes/no),pregnant (yes/no),score,note",
        "007,57,,80,163,no,no,1,",
    ]


def test_the_page_shows_what_was_read_and_takes_the_users_matches(page):
    check(page, "list.csv", b"MRN,Age,Wt (lbs),Ht (in),Sucre\n007,29,280,63,9.3\n008,15,120,60,4.5\n")
    assert columns(page, "Read") == {"Age": "Age (years)", "Wt (lbs)": "Weight (lb)", "Ht (in)": "Height (in)"}
    assert columns(page, "Not read") == {"MRN": "Not read", "Sucre": "Not read"}
    assert "1 of 2 rows will get a risk" in page.inner_text("#summary")
    assert "glucose" in page.inner_text("#missing")
    check_is_usable(page)
    page.get_by_label("Sucre").select_option("glucose (mmol/L)")
    press(page, "Check again")
    assert columns(page, "Read")["Sucre"] == "Glucose (mmol/L)"
    [row] = glycue.score([{"age": 29, "weight (lb)": 280, "height (in)": 63, "glucose (mmol/L)": 9.3}], "routine-ehr")
    assert float(download(page)[0]["risk"]) == pytest.approx(row["risk"], abs=1e-4)


def test_a_clinics_own_headings_give_the_risks_of_the_clean_ones(page):
    rows = "000127,29,F,280,63,140/90,49.6,240,300,30,Yes\n"
    headings = "MRN,Age,Patient Sex,Wt (lbs),Ht (in),Last BP,Last BMI,Last Glucose,Trig,HDL Chol,Hx HTN\n"
    check(page, "list.csv", (headings + rows).encode())
    assert (list(columns(page, "Not read")), list(columns(page, "Not needed"))) == (["MRN"], ["Wt (lbs)", "Ht (in)"])
    assert "1 row: glucose is in the diabetic range" in page.inner_text("#summary")
    clean = {"age": 29, "sex": "F", "sbp": 140, "dbp": 90, "bmi": 49.6, "glucose": 240, "triglycerides": 300, "hdl": 30}
    [row] = glycue.score([clean | {"hypertension": "yes"}], "routine-ehr")
    [got] = download(page)
    assert (got["MRN"], float(got["risk"])) == ("000127", pytest.approx(row["risk"], abs=1e-4))


def test_all_problems_come_at_once_and_are_settled_on_the_page_with_no_javascript(browser, page):
    rows = "".join(f"5{n},3{n},5.{n},{n + 1}.0,see note\n" for n in range(5))
    with browser.new_context(java_script_enabled=False) as context:
        (plain := context.new_page()).goto(page.url)
        check(plain, "list.csv", f"Age,BMI at intake clinic,Glucose,x,HDL\n{rows}".encode())
        problems = plain.locator("#problems li").all_inner_texts()
        assert (len(problems), "--" in "".join(problems)) == (3, False)
        assert plain.get_by_role("button", name="Score and download").count() == 0
        for heading, pick in {"BMI at intake clinic": "bmi", "Glucose": "glucose (mmol/L)", "HDL": "ignore"}.items():
            plain.get_by_label(heading, exact=True).select_option(pick)
        press(plain, "Check again")
        [row] = glycue.score([{"age": 50, "bmi": 30, "glucose (mmol/L)": 5.0}], "routine-ehr")
        assert float(download(plain)[0]["risk"]) == pytest.approx(row["risk"], abs=1e-4)


@pytest.mark.parametrize("javascript", [True, False])
def test_a_double_click_gives_the_file(browser, page, javascript):
    with browser.new_context(java_script_enabled=javascript) as context:
        (own := context.new_page()).goto(page.url)
        check(own, "list.csv", b"age,bmi\n57,30\n")
        with own.expect_download() as scored:
            own.get_by_role("button", name="Score and download").dblclick(delay=60)
        assert scored.value.path().read_text("utf-8-sig").startswith("age,bmi,risk,note")
        assert own.locator(".error").count() == 0


def test_neither_an_address_nor_the_history_holds_the_file(page):
    start = page.url
    check(page, "list.csv", b"age,bmi\n57,30\n")
    assert page.url == start
    page.get_by_role("link", name="One person").click()
    page.go_back()
    assert (page.input_value("#table"), page.locator("[name=content]").count()) == ("", 0)


def test_markup_stays_text_and_a_refusal_stands_beside_the_file_field(page):
    check(page, "<img src=x onerror=alert(1)>.csv", f"age,bmi ({MARKUP}),x\n57,30,<b>b</b>\n".encode())
    assert f'Column "bmi ({MARKUP})" of <img src=x onerror=alert(1)>.csv' in page.inner_text("#problems")
    assert "<b>b</b>" in page.inner_text("form")
    check_is_usable(page)
    page.get_by_role("link", name="Choose another file").click()
    check(page, "large.csv", bytes(6 * 2**20))
    assert "over the limit of 5 MB" in page.inner_text("#table-about")
    check_is_usable(page)
    page.set_input_files("#table", {"name": "list.csv", "mimeType": "text/csv", "buffer": b""})
    assert page.locator(".error").count() == 0
