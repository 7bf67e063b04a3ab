"""The demo and the app, in Chromium."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from glycue.demo import DEMO_DAY, PATIENTS
from glycue.demo.clinic import stand_in_ehr
from tests.records import condition, hba1c, prescription
from tests.servers import serving
from tests.web.browsing import MARKUP, check_is_usable, violations
from tests.web.launching import site

expect.set_options(timeout=20_000)


@pytest.fixture
def demo():
    command = [sys.executable, "-u", "-m", "glycue", "demo", "--stay"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(line.split()[1] for line in process.stdout if line.startswith("Open http"))
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    assert not Path(os.environ["GLYCUE_DATABASE_URL"].removeprefix("sqlite:///")).exists()


@pytest.fixture
def here():
    with site() as running:
        yield running


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def press(page, name):
    page.get_by_role("button", name=name).click()


def heading(page, words):
    expect(page.get_by_role("heading", name=words)).to_be_visible()


def counted(page, demo):
    page.goto(demo)
    follow(page, "Monitor")
    check_is_usable(page)
    return " ".join(page.inner_text("main").split())


def test_the_whole_story(page, demo):
    assert "Patient declined" not in counted(page, demo)
    page.goto(demo)
    check_is_usable(page)
    follow(page, "Rosa Demo")
    heading(page, "62% risk of undiagnosed prediabetes or diabetes: consider an HbA1c")
    check_is_usable(page)

    follow(page, "Explain this advice")
    app = page.frame_locator("iframe")
    heading(app, "What raises and lowers it")
    app.get_by_label("Waist", exact=True).fill("37")
    app.get_by_label("Waist", exact=True).press("Enter")
    expect(app.get_by_text("(guangzhou-bn)")).to_be_visible()
    press(app, "Order an HbA1c")
    expect(app.get_by_role("status")).to_have_text("The order was placed.")
    assert violations(page.frames[1]) == []
    follow(app, "Page for the patient")
    expect(app.get_by_role("button", name="Print")).to_be_visible()
    follow(page, "Back to the chart")
    heading(page, "No card")
    press(page, "Report the result")
    heading(page, "HbA1c 6.0% on 2026-06-01 is in the prediabetic range")
    check_is_usable(page)
    press(page, "Add prediabetes to the problem list")
    expect(page.get_by_role("listitem").filter(has_text=re.compile("^Prediabetes$"))).to_be_visible()
    press(page, "Refer to a diabetes prevention program")
    heading(page, "No card")
    follow(page, "Open the app")
    heading(app, "Prediabetes is on record")
    follow(app, "Page for the patient")
    for words in ("HbA1c 6.0% on 1 June 2026", "has noted prediabetes", "shows a referral"):
        expect(app.get_by_text(words)).to_be_visible()
    assert violations(page.frames[1]) == []

    page.goto(f"{demo}chart/missed-result")
    press(page, "Order an HbA1c")
    page.get_by_label("Result, in %").fill("7.0")
    press(page, "Report the result")
    press(page, "Add diabetes")
    page.get_by_label("Type of diabetes").select_option(label="Type 2 diabetes mellitus")
    check_is_usable(page)
    press(page, "Confirm the diagnosis")
    follow(page, "Open the app")
    expect(app.get_by_text("Type 2 diabetes mellitus on 2026-06-01").first).to_be_visible()

    page.goto(f"{demo}chart/sickle-cell")
    press(page, "Order a fasting glucose")
    heading(page, "Open order: fasting glucose")
    page.goto(f"{demo}chart/no-labs")
    expect(page.get_by_label("Reason to override")).to_have_value("")
    page.get_by_label("Reason to override").select_option("patient-declined")
    press(page, "Override")
    heading(page, "No card")

    assert "Patient declined 1" in counted(page, demo)
    steps = {"Seen": 4, "Due for a test": 4, "Shown a card": 4, "Ordered": 3, "Tested": 2, "Found": 2}
    for step, patients in (steps | {"Diagnosed": 2, "Referred": 1}).items():
        row = page.locator("#path tr").filter(has=page.get_by_role("rowheader", name=step, exact=True))
        expect(row.get_by_role("cell").first).to_have_text(str(patients))


def test_every_page_of_the_app_is_usable(page, here):
    for patient in reversed(PATIENTS):
        page.goto(here.launch_url(patient))
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        check_is_usable(page)
    page.get_by_label("Hip", exact=True).fill("wide")
    press(page, "Update")
    expect(page.get_by_label("Hip", exact=True)).to_have_attribute("aria-invalid", "true")
    check_is_usable(page)
    follow(page, "Page for the patient")
    check_is_usable(page)


def test_the_patients_page_prints_on_one_sheet(page, here):
    here.add(hba1c(6.2, "2026-05-20"), patient="recently-tested")
    here.add(hba1c(7.0, "2026-04-01"), hba1c(7.1, "2026-05-01"), patient="no-labs")
    here.add(condition("Z86.32"), patient="sickle-cell")
    here.answer(accept="Order")
    margins = dict.fromkeys(("top", "right", "bottom", "left"), "1in")
    for patient in ("at-risk", "sickle-cell", "recently-tested", "missed-result", "no-labs", "very-high"):
        page.goto(here.launch_url(patient))
        follow(page, "Page for the patient")
        heading(page, "About your blood sugar")
        for paper in ("Letter", "A4"):
            assert page.pdf(format=paper, margin=margins).count(b"/Type /Page\n") == 1
    check_is_usable(page)


def test_a_standalone_launch_and_an_order_by_keyboard(page, here):
    page.goto(f"{here.glycue}/smart/launch")
    check_is_usable(page)
    steps = {"/fhir": "Choose a patient", "Rosa Demo": "62% risk", "Order an HbA1c": "An HbA1c is on order"}
    for control, reached in steps.items():
        tabbed = (page.keyboard.press("Tab") or page.evaluate("document.activeElement.innerText") for _ in range(5))
        assert any(label.endswith(control) for label in tabbed)
        page.keyboard.press("Enter")
        heading(page, reached)
    assert len(here.orders()) == 1


def test_two_patients_in_frames_of_another_site_with_two_workers(page, database_url):
    with stand_in_ehr() as ehr:
        # To a browser, localhost and 127.0.0.1 are two sites.
        desk = ehr.address.replace("127.0.0.1", "localhost")
        smart = [{"iss": f"{desk}/fhir", "client_id": "glycue-demo"}]
        with serving("--as-of", DEMO_DAY, workers=2, smart=smart, database_url=database_url) as server:
            ehr.server.glycue = str(server.http.base_url).rstrip("/")
            tabs = {"at-risk": page, "sickle-cell": page.context.new_page()}
            for patient, tab in tabs.items():
                tab.goto(f"{desk}/chart/{patient}/app")
            for patient, tab in tabs.items():
                press(app := tab.frame_locator("iframe"), "Order a")
                expect(app.get_by_role("status")).to_have_text("The order was placed.")
                expect(app.get_by_role("banner")).to_contain_text(ehr.records.name(patient))
            # Each of these is a new connection, which either worker may take.
            cookies = {each["name"]: each["value"] for each in page.context.cookies()}
            sent = {"Cookie": "; ".join(map("=".join, cookies.items()))}
            assert all("Rosa Demo" in server.http.get(page.frames[1].url, headers=sent).text for _ in range(12))
            assert all(each.get("partitionKey") for each in page.context.cookies())
    ordered = {patient: [each["code"]["text"] for each in ehr.records.open_orders(patient)] for patient in tabs}
    assert ordered == {"at-risk": ["HbA1c"], "sickle-cell": ["fasting glucose"]}


def _sent_back(page, here):
    """Starts a launch in the browser, and gives the callback without following it."""
    onward = page.request.get(here.launch_url(), max_redirects=0).headers["location"]
    return httpx.URL(page.request.get(onward, max_redirects=0).headers["location"])


def test_what_goes_wrong_has_a_clear_page(page, here):
    def shows(url, words):
        assert page.goto(str(url)).status in {400, 403}
        heading(page, words)
        check_is_usable(page)

    first = _sent_back(page, here)
    shows(first.copy_set_param("state", "wrong"), "This sign-in is not valid")
    page.goto(str(first))
    heading(page, "62% risk")
    opened = page.url
    shows(first, "This sign-in is not valid")
    shows(_sent_back(page, here).copy_set_param("code", first.params["code"]), "The EHR refused the sign-in code")
    shows(f"{here.glycue}/smart/launch?iss={here.ehr.address}/unlisted&launch=1", "This EHR is not registered")
    here.ehr.server.tokens.clear()
    shows(opened, "This session has expired")


def test_html_in_a_name_or_a_drug_stays_text(page, here):
    here.ehr.records.by_patient["no-labs"][0]["name"] = [{"text": MARKUP}]
    here.add(prescription(f"metformin {MARKUP}", "2026-03-01"), patient="missed-result")
    here.add(prescription(f"metformin {MARKUP}", "2026-03-01"), patient="sickle-cell")
    charts = [f"{here.ehr.address}/chart/{patient}" for patient in ("no-labs", "missed-result")]
    for url in (*charts, *map(here.launch_url, ("no-labs", "missed-result", "sickle-cell"))):
        page.goto(url)
        expect(page.locator("body")).to_contain_text(MARKUP)
        assert page.locator("img, b").count() == 0
