import re
from html import unescape

import openpyxl
import pytest

import glycue
from glycue.errors import InputError
from glycue.population import summary, worklist_files
from glycue.screening.quiet import Shown
from glycue.settings import load_settings
from tests.population.exports import at_risk, clinic, of
from tests.population.test_outputs import MR
from tests.records import TODAY, ago, bmi, condition, hba1c, meter_glucose, order, patient


def speaking(language):
    return [{"language": {"text": "Latin"}}, {"language": {"text": language}, "preferred": True}]


ADULTS = [
    each
    for n in range(60)
    for each in of(f"n{n}", patient(24 + n, communication=speaking("<i>es" if n % 3 else "en")), bmi(21 + n * 7 % 19))
]
SITE = [
    *ADULTS,
    *clinic(),
    *at_risk("high", hba1c(7.1, ago(months=5)), communication=speaking("Tok Pisin")),
    *at_risk("urgent", meter_glucose(310, ago(days=2))),
    *at_risk("ordered", hba1c(9, ago(months=5)), order(when=ago(days=2))),
    *of("prediabetic", patient(40), condition("R73.03")),
    *of("to-refer", patient(40), hba1c(6.0), bmi(30)),
    *of("child", patient(9)),
    *of("dead", patient(70, deceasedBoolean=True)),
]


def table_after(heading, page):
    """Its rows by label, each as the first text of its cells."""
    body = page.partition(heading)[2].partition("<tbody>")[2].partition("</tbody>")[0]
    rows = [re.findall(r"<t[hd]\b[^>]*>(?:<(?:strong|span)[^>]*>)?([^<]*)", row) for row in body.split("</tr>")[:-1]]
    return {unescape(label): cells for label, *cells in rows}


@pytest.fixture(scope="module")
def site(screen):
    return screen(SITE, by=("language", "sex"), validation_table=True)


def test_it_opens_with_whom_to_call_first_and_links_to_files_that_exist(site):
    page = site.text("summary.html")
    high = [row["priority"] for row in site.rows("worklist.csv")].index("normal")
    assert "Call first the one patient at urgent priority" in page
    assert re.findall(r"<strong>(Rank.*?):", page)[:2] == ["Rank 1, urgent", f"Ranks 2 to {high}, high"]
    assert (site.listed[:2], site.listed[-1]) == (["urgent", "high"], "ordered")
    assert "The rest have a test on order" in page
    links = set(re.findall(r'href="(.*?)"', page))
    assert "worklist.xlsx" in links <= {path.name for path in site.out.iterdir()}


def test_cards_are_counted_per_100_living_adults(site):
    adults = [row for name, row in site.patients.items() if name not in ("child", "dead")]
    shown = table_after("How many cards", site.text("summary.html"))
    for priority in ("urgent", "high", "normal", "low"):
        count = sum(row["priority"] == priority for row in adults)
        assert count
        assert shown[priority.title()][:2] == [str(count), f"{100 * count / len(adults):.1f}"]


def test_a_groups_counts_are_rounded_and_a_small_one_is_not_named(site):
    page = site.text("summary.html")
    shown = table_after("by language", page)
    cards = sum(row["priority"] in ("normal", "high") for row in site.patients.values() if row["language"] == "<i>es")
    assert list(shown) == ["<i>es", "en", "Smaller groups"]
    assert shown["<i>es"][:2] == ["40", f"{100 * 5 * round(cards / 5) / 40:.0f}"]
    assert shown["Smaller groups"][:2] == ["12 or fewer", "12 or fewer cards"]
    assert ("Pisin" in page, "<i>" in page) == (False, False)


def test_the_validation_table_carries_the_groups(site):
    assert {row["patient"]: row["language"] for row in site.rows("validation.csv")}["high"] == "Tok Pisin"


def test_an_unknown_column_is_refused_with_the_possible_ones(screen):
    with pytest.raises(InputError, match="Choose from: age, sex, race, language"):
        screen(clinic(), by=("payer",))


@pytest.mark.parametrize("threshold", [0.1, 0.5])
def test_each_thresholds_tests_are_those_of_a_run_at_it(screen, site, threshold):
    rule, risk, guideline, total, cases, *_ = table_after("How many tests", site.text("summary.html"))[
        f"{threshold:.0%}"
    ]
    again = screen(SITE, settings=glycue.Settings(thresholds={"routine-ehr": threshold}))
    listed = [again.patients[name] for name in again.listed]
    assert [int(rule), int(risk), int(guideline)] == [
        sum(row["due_by"] == why for row in listed) for why in ("rule", "risk", "guideline")
    ]
    assert (int(total), int(cases)) == (len(listed), round(sum(row["risk"] or 0 for row in listed)))


@pytest.mark.parametrize("room", [-25, -1, 4])
def test_the_setting_for_a_capacity_fills_it_and_no_more(screen, site, tmp_path, room):
    capacity, answers = len(site.listed) + room, {"due": [Shown(TODAY, None, "patient-declined", TODAY)]}
    capacity -= len(answers)
    first = screen(SITE, capacity=capacity, answers=answers)
    setting = unescape(re.search(r"<pre>(.*)</pre>", first.text("summary.html"), re.DOTALL)[1])
    (tmp_path / "site.toml").write_text(setting)
    settings = load_settings(tmp_path / "site.toml")
    tests = len(screen(SITE, settings=settings, answers=answers).listed)
    assert f"set {' and '.join(setting.splitlines())}, which gives {tests} tests" in first.said
    lower = settings.model_copy(update={"thresholds": {"routine-ehr": settings.thresholds["routine-ehr"] - 0.001}})
    assert tests <= capacity < len(screen(SITE, settings=lower, answers=answers).listed)


def test_no_setting_is_given_where_none_would_help_or_is_needed(screen):
    too_small, ample = (screen(SITE, capacity=capacity) for capacity in (2, 500))
    assert "No threshold fits a capacity of 2" in too_small.said
    assert "Today's settings fit a capacity of 500.\n" in ample.said
    assert "<pre>" not in too_small.text("summary.html") + ample.text("summary.html")


def sheet_of(results):
    return list(openpyxl.load_workbook(results.out / "worklist.xlsx").active.iter_rows())


def test_the_workbook_keeps_record_numbers_as_text(screen):
    numbers = {"a": "000123", "b": "4567", "c": "=1+1", "d": "12345678901234567890"}
    results = screen(
        [*clinic(), *(x for n, own in numbers.items() for x in at_risk(n, identifier=[{"type": MR, "value": own}]))]
    )
    header, *rows = sheet_of(results)
    assert [cell.value for cell in header] == list(first := results.rows("worklist.csv")[0])
    assert {row[1].value: (row[2].value, row[2].data_type) for row in rows[:4]} == {
        n: (x, "s") for n, x in numbers.items()
    }
    assert [rows[0][n].value for n in (0, 8, 10)] == [1, float(first["risk"]), first["reason"]]


def test_a_long_list_is_whole_in_the_csv_and_the_workbook_says_where_it_stops(screen, site, monkeypatch):
    monkeypatch.setattr(worklist_files, "_ROWS_AT_ONCE", 7)
    for module in (worklist_files, summary):
        monkeypatch.setattr(module, "MOST_IN_WORKBOOK", 10)
    results = screen(SITE)
    assert results.text("worklist.csv") == site.text("worklist.csv")
    _, *rows, _, note = sheet_of(results)
    assert [row[1].value for row in rows] == site.listed[:10]
    assert note[0].value == f"The other {len(site.listed) - 10} are in worklist.csv."
    assert "worklist.xlsx has the first 10," in results.said
