import asyncio
import json
import re
from base64 import b64encode
from threading import Event

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import glycue
from glycue.cds.app import create_app
from glycue.cds.server import in_background
from glycue.models.registry import built_in_ids, fingerprint
from glycue.pages.rounding import rounded
from glycue.screening.coverage import DATA_KINDS
from glycue.store import totals
from glycue.store.database import Database, try_writing
from tests.fake_ehr import FakeEhr, cards, feedback
from tests.records import TODAY, ago, bmi, hba1c, order
from tests.web.browsing import MARKUP, check_is_usable
from tests.web.monitoring import PASSWORD, fill, monitor_text, people, text_of


@pytest.fixture
def shown(database_url):
    def page_text(*groups, **settings):
        fill(database_url, *groups)
        return monitor_text(FakeEhr(database_url=database_url, monitor_password=PASSWORD, **settings))

    return page_text


@pytest.mark.parametrize("with_hba1c", [0, 3, 60])
def test_it_says_when_a_kind_of_data_is_implausibly_rare(shown, with_hba1c):
    def calls(count, *names, age=60):
        known = {name: {"value": 1} for name in names} | {"age": {"value": age}}
        return people(count, explanation=json.dumps({"predictors": known}))

    others = [kind.predictors[0] for key, kind in DATA_KINDS.items() if key != "hba1c"]
    text = shown(calls(300 - with_hba1c, *others), calls(with_hba1c, "hba1c", *others), calls(50, age=9), people(40))
    assert "Among the 300 adults" in text
    assert ("Implausibly few adults have an HbA1c. " in text) is (with_hba1c < 60)
    assert ("An HbA1c 20%" if with_hba1c == 60 else "Implausibly low 12 or fewer") in text


def test_it_is_closed_until_it_has_a_password_and_then_asks_for_it():
    closed = FakeEhr().send("GET", "/monitor", auth=("", ""))
    assert (closed.status_code, "set monitor_password" in closed.text) == (403, True)
    ehr = FakeEhr(monitor_password=PASSWORD)
    wrong = [
        {},
        {"auth": (PASSWORD, "")},
        {"auth": ("a", PASSWORD[:-1])},
        {"headers": {"Authorization": b"Basic \xff="}},
    ]
    for options in wrong:
        refused = ehr.send("GET", "/monitor", **options)
        assert (refused.status_code, refused.headers["WWW-Authenticate"][:5]) == (401, "Basic")
    assert "Seen 12 or fewer" in monitor_text(ehr)


def test_a_slash_at_the_end_leads_to_the_page():
    answer = FakeEhr(monitor_password=PASSWORD).send("GET", "/monitor/", auth=("", PASSWORD), follow_redirects=True)
    assert (answer.status_code, answer.url.path, answer.history[0].headers["Location"]) == (
        200,
        "/monitor",
        "../monitor",
    )


def test_the_story_of_the_demo(database_url):
    ehr = FakeEhr(bmi(34), database_url=database_url)
    ehr.app = create_app(ehr.settings, open_monitor=True)
    _, [second], [third] = (cards(ehr.open_chart()) for _ in range(3))
    ehr.answer(feedback(second), feedback(third, "later"))
    for added in (order(when=ago()), hba1c(6.0, ago())):
        ehr.resources.append(added)
        ehr.open_chart(), ehr.open_chart()
    text = monitor_text(ehr)
    assert "Ordered 1 100% of due Tested 1 100% of due Found 1 100% of tested Diagnosed 0 0% of found" in text
    assert "For a test 1 100.0 per 100 seen For a diagnosis or a referral 1 100.0 per 100 seen" in text
    assert all(
        part in text for part in ("Accepted 1 50% of cards Overridden 0", "After a card 1 1", "nothing is hidden")
    )


def test_the_arms_are_never_added_up(shown):
    text = shown(
        people(100, 40, answer="accepted"),
        people(20, answer="later"),
        people(30, answer="patient-declined"),
        people(50, days_ago=800),
        people(300, 60, arm="silent", display="silent-mode"),
        people(60, 20, arm="population", display="listed"),
    )
    live, silent, listed = re.split("Silent mode|Worklists", text)
    assert all(part in live for part in ("Seen 150", "All cards 150", "All tests 100 40 12 or fewer 2.5"))
    assert "Patient declined 30 60% of overrides Will address at a later visit 20 40%" in live
    assert all(part in silent for part in ("Would have had a card 300 100.0 per 100 seen", "All tests 300 60"))
    assert all(part in listed for part in ("Listed 60", "All tests 60 20"))
    # Wilson's interval of 38 in 102 starts at 0.285, and that of 42 in 98 ends at 0.527.
    assert "Observed/expected is 1.00 (95% interval 0.71 to 1.32)" in live
    assert (text.count("has drifted"), text.count("--from-store silent --since 2022-07-01")) == (1, 1)


def test_a_recent_drift_is_not_lost_among_older_outcomes(shown):
    text = shown(people(1500, 600, days_ago=400), people(250, 60))
    assert "Since 2024-01-01, it has predicted more cases" in text
    assert "--from-store live --since 2024-01-01 --model routine-ehr" in text
    assert re.search(r"is 0.94 \(.*?\). Drifted since 2024-01-01 In that period alone, observed/expected is 0.60", text)


def test_drift_is_judged_on_counts_that_are_hidden(shown):
    text = shown(people(242, 10))
    assert "has drifted" in text
    assert "In 240 tests, 12 or fewer were cases, where it predicted 96. Observed/expected is 0.13 or less" in text


def test_each_drift_has_a_file_of_its_own_and_keeps_the_threshold_of_the_site(shown):
    other = fingerprint(glycue.load_model("wells-refit"))
    groups = people(300, 30), people(300, 30, arm="silent"), people(300, 30, model_sha256=other)
    text = shown(*groups, models=["wells-refit", "routine-ehr"], thresholds={"routine-ehr": 0.4})
    assert len(set(re.findall(r"--out (\S+)", text))) == 3
    assert text.count("keeps your threshold of 40%") == text.count("take routine-ehr out of thresholds") == 2


def test_only_the_version_in_use_is_judged_and_only_if_it_predicts_hba1c(shown):
    assert "drifted" not in shown(people(300, 30, model_sha256="0" * 64))
    assert "has drifted" in shown(people(300, 30))
    assert "Observed/expected" not in (text := shown(models=["guangzhou-bn"]))
    assert "guangzhou-bn is not set against the tests" in text
    judged = [name for name in built_in_ids() if totals.predicts_the_outcome(glycue.load_model(name))]
    assert judged == ["routine-ehr", "wells-lasso-refit", "wells-refit"]


def test_race_is_left_out_where_it_is_not_used(shown):
    assert "By race" in shown(people(50, 20))
    assert "By race" not in shown(use_race=False)


def test_small_groups_stay_in_the_totals_and_hide_nothing_else(shown):
    text = shown(
        people(81, 47, answer="accepted"),
        people(18, 18, model_sha256=None, risk=None, answer="accepted"),
        people(22, 21, model_sha256=None, risk=None),
        people(1, 1, race="asian", answer="later"),
    )
    assert "All tests 120 85 12 or fewer 1.4" in text
    assert "Accepted 100 83% of cards Overridden 12 or fewer \N{EN DASH} Not answered 20 17%" in text
    assert "White 45 of 80" in text
    assert not any(part in text for part in ("Asian", "later visit"))


def test_stores_that_differ_within_the_rounding_give_the_same_page(tmp_path):
    """So no rate, interval or plot tells more than the counts do."""

    def page_with(usual, cases, rare, rare_cases):
        groups = people(usual, cases, answer="accepted"), people(rare, rare_cases, race="asian", answer="later")
        fill(url := f"sqlite:///{tmp_path}/{usual}.sqlite3", *groups)
        answer = FakeEhr(database_url=url, monitor_password=PASSWORD).send("GET", "/monitor", auth=("", PASSWORD))
        assert "In 100 tests, 40 were cases" in text_of(answer)
        return answer.text

    assert page_with(98, 38, 4, 4) == page_with(101, 41, 1, 0) == page_with(99, 40, 0, 0)


@given(st.lists(st.integers(0, 30), min_size=1, max_size=6))
@example([1, 17])
@example([11, 17, 17, 17])
@example([11, 12])
def test_no_small_count_can_be_had_by_subtraction_even_from_the_exact_total(counts):
    shown = list(map(rounded, counts))
    for place, count in enumerate(counts):
        own, others = shown[place], shown[:place] + shown[place + 1 :]
        assert own.least <= count <= own.most
        assert own.value is None if count <= 12 else abs(own.value - count) <= 2 and own.value % 5 == 0
        if others and 1 <= count <= 11:
            least = max(own.least, sum(counts) - sum(each.most for each in others))
            assert least < min(own.most, sum(counts) - sum(each.least for each in others))


def test_a_slow_page_does_not_hold_up_the_hook(database_url):
    database, hook_is_done = Database(database_url), Event()

    async def both():
        await database.run(try_writing)
        reading = asyncio.create_task(database.read_at_length(lambda _: hook_is_done.wait(20)))
        await asyncio.sleep(0.1)
        await database.run(try_writing)
        hook_is_done.set()
        return await reading

    assert asyncio.run(both())


def _a_full_store(cases):
    yield people(30, answer=MARKUP)
    yield people(60, answer="patient-declined")
    yield people(90, 30, arm="population", display="listed")
    for place, race in enumerate(("asian", "black", "hispanic", "white")):
        who = {"race": race, "age": 30 + 15 * place, "sex": ("male", "female")[place % 2], "days_ago": 90 * place}
        yield people(100, cases + 10 * place, risk=0.25 + place / 10, answer="accepted", **who)


@pytest.mark.parametrize(
    ("groups", "password", "status", "said"),
    [
        ((), None, 403, "The monitor is closed"),
        ((), PASSWORD, 200, "12 or fewer"),
        (_a_full_store(25), PASSWORD, 200, MARKUP),
        (_a_full_store(14), PASSWORD, 200, "glycue recalibrate --from-store live"),
    ],
    ids=["closed", "empty", "full", "drifted"],
)
def test_in_chromium(page, tmp_path, groups, password, status, said):
    fill(url := f"sqlite:///{tmp_path}/store.sqlite3", *groups)
    settings = glycue.Settings(database_url=url, as_of=TODAY, monitor_password=password)
    with in_background(create_app(settings)) as address:
        page.set_extra_http_headers({"Authorization": f"Basic {b64encode(f'anyone:{PASSWORD}'.encode()).decode()}"})
        assert page.goto(f"{address}/monitor").status == status
        assert said in page.inner_text("main")
        assert page.locator("main img, main b").count() == 0
        check_is_usable(page)
