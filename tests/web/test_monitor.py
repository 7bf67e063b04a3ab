import asyncio
import json
from base64 import b64encode
from threading import Event

import pytest
from hypothesis import given
from hypothesis import strategies as st

import glycue
from glycue.cds.app import create_app
from glycue.cds.server import in_background
from glycue.models.registry import built_in_ids
from glycue.screening.coverage import DATA_KINDS
from glycue.store import totals
from glycue.store.database import Database, try_writing
from glycue.web.monitor import SmallCells
from tests.fake_ehr import FakeEhr, cards, feedback
from tests.records import TODAY, ago, bmi, hba1c, order
from tests.web.browsing import MARKUP, check_is_usable
from tests.web.monitoring import PASSWORD, fill, monitor_text, people


@pytest.fixture
def shown(database_url):
    def text_of(*groups, **settings):
        fill(database_url, *groups)
        return monitor_text(FakeEhr(database_url=database_url, monitor_password=PASSWORD, **settings))

    return text_of


@pytest.mark.parametrize("with_hba1c", [0, 3, 60])
def test_it_says_when_a_kind_of_data_is_implausibly_rare(shown, with_hba1c):
    def calls(count, *names, age=60):
        known = {name: {"value": 1} for name in names} | {"age": {"value": age}}
        return people(count, explanation=json.dumps({"predictors": known}))

    others = [kind.predictors[0] for key, kind in DATA_KINDS.items() if key != "hba1c"]
    text = shown(calls(300 - with_hba1c, *others), calls(with_hba1c, "hba1c", *others), calls(50, age=9), people(40))
    assert "Among the 300 adults" in text
    assert ("Implausibly few adults have an HbA1c. " in text) is (with_hba1c < 60)
    assert {0: "Implausibly low 0%", 3: "Implausibly low 10 or fewer", 60: "An HbA1c 20%"}[with_hba1c] in text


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
    assert "Cards shown 0 Tests done 0" in monitor_text(ehr)


def test_the_story_of_the_demo(database_url):
    ehr = FakeEhr(bmi(34), database_url=database_url)
    ehr.app = create_app(ehr.settings, open_monitor=True)
    _, [second], [third] = (cards(ehr.open_chart()) for _ in range(3))
    ehr.answer(feedback(second), feedback(third, "later"))
    for added in (order(when=ago()), hba1c(6.0, ago())):
        ehr.resources.append(added)
        ehr.open_chart(), ehr.open_chart()
    text = monitor_text(ehr)
    assert "Cards shown 1 Tests done 1 Cases found 1 Tests per case 1.0" in text
    assert all(part in text for part in ("Accepted 1 100% Overridden 0", "After a card 1 1", "nothing is hidden"))


def test_the_arms_are_never_added_up(shown):
    text = shown(
        people(100, 40, answer="accepted"),
        people(20, answer="later"),
        people(30, answer="patient-declined"),
        people(50, days_ago=800),
        people(300, 60, arm="silent", display="silent-mode"),
        people(60, 20, arm="population", display="listed"),
    )
    assert "Cards shown 150 Tests done 100 Cases found 40 Tests per case 2.5" in text
    assert "Patient declined 30 60% Will address at a later visit 20 40%" in text
    assert "would have had a card 300 Tests done 300 Cases found 60" in text
    assert "Patients listed 60 Tests done 60 Cases found 20" in text
    # Wilson's interval of 40 in 100 is 0.309 to 0.498.
    assert "Observed/expected is 1.00 (95% interval 0.77 to 1.24)" in text
    assert (text.count("has drifted"), text.count("--from-store silent --since 2022-07-01")) == (1, 1)


def test_a_recent_drift_is_not_lost_among_older_outcomes(shown):
    text = shown(people(1500, 600, days_ago=400), people(250, 60))
    assert "Since 2024-01-01, it has predicted more cases" in text
    assert "--from-store live --since 2024-01-01 --model routine-ehr" in text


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


def test_small_counts_are_hidden_with_all_that_would_give_them_away(shown):
    assert "Cards shown Hidden Tests done Hidden Cases found Hidden" in (text := shown(people(7, 3, race="asian")))
    assert not any(part in text for part in ("Observed/expected", "Not answered"))
    text = shown(
        people(200, 80, answer="accepted"),
        people(40, 20, race="black", answer="later"),
        people(3, 1, model_sha256=None, risk=None, answer="data-wrong"),
        people(30, answer="patient-declined"),
    )
    assert "Cards shown 280 Tests done 247 Cases found 103" in text
    assert "Some tests are left out" in text
    assert "White 80 of 200" in text
    assert "Pooled, to hide small counts 23 of 47" in text
    assert "Accepted 200 71% Pooled, to hide small counts 80" in text
    assert not any(part in text for part in ("Asian", "Black", "Overridden", "Patient declined"))


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=1, max_size=6))
def test_no_row_and_no_remainder_of_a_table_is_small(counts):
    rows = {str(place): own for place, own in enumerate(counts)}
    pooled = SmallCells(hides=True).to_pool(rows)
    visible = [rows[name] for name in rows.keys() - pooled]
    for side in (0, 1):
        total, kept = sum(own[side] for own in counts), [own[side] for own in visible]
        assert 1 <= total <= 10 or not any(1 <= count <= 10 for count in (*kept, total - sum(kept)))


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
        ((), PASSWORD, 200, "No HbA1c has followed"),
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
