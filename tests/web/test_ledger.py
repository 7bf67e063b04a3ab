"""Every figure on the monitor against a clinic's ledger: on PostgreSQL, behind TLS, with signed calls.

The clinic runs in silent mode and then with cards on, with one store.
"""

import re
from collections import Counter
from html import unescape

import pytest
from scipy.stats import binomtest

from glycue.models.groups import AGE_BANDS, RISK_BANDS
from tests.fake_ehr import HOOK_PATH, FakeEhr, cards, feedback
from tests.population.exports import of
from tests.proxies.nginx import nginx
from tests.records import ago
from tests.servers import free_port, serving
from tests.signing import Signer
from tests.web.ledger import BETWEEN, patients
from tests.web.monitoring import PASSWORD

PATIENTS, HIDDEN, DASH = 350, "12 or fewer", "\N{EN DASH}"
FIRST_DAY = {"silent": 50, "live": BETWEEN}
PRIORITIES = {"urgent": "critical", "high": "warning", "normal": "info", "low": "info"}
WORDS = {"live": "Shown a card", "silent": "Would have had a card"}


@pytest.fixture(scope="module")
def clinic(postgres, tool, tmp_path_factory):
    """The patients of each arm, and the monitor's page at the end."""
    signer, port, ehr = Signer(), free_port(), FakeEhr()
    site = {"database_url": postgres.new_database(), "monitor_password": PASSWORD, **signer.settings()}
    # So that the script alone sets each priority.
    site["diabetes_model"] = "none"
    templates = ehr.templates()
    ehr.templates = lambda: templates
    arms = {arm: patients(PATIENTS, first, silent=arm == "silent") for arm, first in FIRST_DAY.items()}

    def send(path, body):
        return http.post(path, json=body, headers=signer.headers(path))

    def open_chart(person, call, silent):
        ehr.patient_id, ehr.resources = person.name, of(person.name, *call.chart)
        shown = cards(send(HOOK_PATH, ehr.request()))
        expected = [PRIORITIES[call.card[1]]] if call.card and not silent else []
        assert [card["indicator"] for card in shown] == expected, (person.kind, call, shown)
        if call.answer:
            item = feedback(shown[0], None if call.answer == "accepted" else call.answer)
            assert send(f"{HOOK_PATH}/feedback", {"feedback": [item]}).is_success

    with nginx(tool, tmp_path_factory.mktemp("nginx"), port) as http:
        for arm, day in ((arm, day) for arm in arms for day in (0, 1)):
            today, silent = ago(days=FIRST_DAY[arm] - day * BETWEEN), arm == "silent"
            with serving("--as-of", today, port=port, silent=silent, **site):
                for person, call in ((each, call) for each in arms[arm] for call in each.calls if call.day == day):
                    open_chart(person, call, silent)
                page = http.get("/monitor/", auth=("", PASSWORD), follow_redirects=True)
    assert (page.status_code, page.url.scheme) == (200, "https")
    return arms, page.text


def plain(html):
    return " ".join(unescape(re.sub("<[^>]*>", " ", html)).split())


def tables(html):
    """By its first heading, each table as rows of text."""
    found = {}
    for table in re.findall("<table.*?</table>", html, re.DOTALL):
        rows = re.findall("<tr.*?</tr>", table, re.DOTALL)
        head, *body = (list(map(plain, re.findall(r"<t[hd]\b.*?</t[hd]>", row, re.DOTALL))) for row in rows)
        found[head[0]] = body
    return found


def section(page, arm):
    return re.search(f'<section id="{arm}".*?</section>', page, re.DOTALL)[0]


def near(count):
    return (count + 2) // 5 * 5 if count > 12 else None


def said(count):
    return f"{near(count):,}" if near(count) else HIDDEN


def row(name, count, whole, of):
    if not (near(count) and near(whole)):
        return [name, said(count), DASH]
    share = near(count) / near(whole)
    return [name, said(count), f"{100 * share:.1f} per 100 seen" if of == "seen" else f"{share:.0%} of {of}"]


@pytest.mark.parametrize("arm", FIRST_DAY)
def test_the_path_and_the_cards(clinic, arm):
    everyone, shown = clinic[0][arm], tables(section(clinic[1], arm))

    def count(*steps):
        return sum(each.steps >= set(steps) for each in everyone)

    def by_priority(counts):
        return [row(f"{name.title()} priority", counts[name], PATIENTS, "seen") for name in PRIORITIES]

    for_a_test = ({priority for _, need, priority in each.cards if need == "test"} for each in everyone)
    highest = Counter(min(own, key=list(PRIORITIES).index) for own in for_a_test if own)
    due, found, waiting = count("due"), count("found"), count("follow-up")
    assert shown["The path"] == [
        ["Seen", said(PATIENTS), ""],
        row("Due for a test", due, PATIENTS, "seen"),
        row(WORDS[arm], highest.total(), PATIENTS, "seen"),
        *by_priority(highest),
        row("Ordered", count("ordered"), due, "due"),
        row("Tested", count("tested"), due, "due"),
        row("Found", found, count("tested"), "tested"),
        row("Diagnosed", count("found", "diagnosed"), found, "found"),
        row("Referred", count("found", "referred"), found, "found"),
    ]
    assert [name for name, figure, _ in shown["The path"] if figure == HIDDEN] == ["Urgent priority", "Low priority"]
    assert shown["After a result, new or old"] == [
        row("Needed a diagnosis or a referral", waiting, PATIENTS, "seen"),
        row(WORDS[arm], waiting, waiting, "those"),
        row("Diagnosed since", count("diagnosed"), waiting, "those"),
        row("Referred since", count("referred"), waiting, "those"),
    ]
    _, needs, priorities = map(Counter, zip(*(card for each in everyone for card in each.cards), strict=True))
    assert shown["Cards shown" if arm == "live" else "Cards that would have been shown"] == [
        row("All cards", needs.total(), PATIENTS, "seen"),
        *by_priority(priorities),
        row("For a test", needs["test"], PATIENTS, "seen"),
        row("For a diagnosis or a referral", needs["follow-up"], PATIENTS, "seen"),
    ]


def test_the_answers(clinic):
    answers = Counter(answer for each in clinic[0]["live"] for answer in each.cards.values())
    overridden = answers["patient-declined"] + answers["data-wrong"]
    assert tables(section(clinic[1], "live"))["Answer"] == [
        row("Accepted", answers["accepted"], answers.total(), "cards"),
        row("Overridden", overridden, answers.total(), "cards"),
        row("Patient declined", answers["patient-declined"], overridden, "overrides"),
        row("Not answered", answers[None], answers.total(), "cards"),
    ]
    assert "Answer" not in tables(section(clinic[1], "silent"))


def cases_in(group, least=5.7):
    return sum(each.outcome >= least for each in group)


@pytest.mark.parametrize("arm", FIRST_DAY)
def test_the_outcomes(clinic, arm):
    tested = [each for each in clinic[0][arm] if each.outcome]
    groups = {"All tests": tested}
    if arm == "live":
        groups["After a card"] = [each for each in tested if each.calls[0].card]
        groups["With no card"] = [each for each in tested if not each.calls[0].card]

    def expected(name, group):
        per_case = f"{near(len(group)) / near(cases_in(group)):.1f}" if near(cases_in(group)) else DASH
        return [name, said(len(group)), said(cases_in(group)), said(cases_in(group, 6.5)), per_case]

    assert tables(section(clinic[1], arm))["HbA1c outcomes"] == [expected(*each) for each in groups.items()]


@pytest.mark.parametrize("arm", FIRST_DAY)
def test_observed_against_predicted(clinic, arm):
    html = section(clinic[1], arm)
    tested = [each for each in clinic[0][arm] if each.outcome and each.risk]

    def check(group, text):
        """The true ratio and its interval are within what is shown, and that is no wider than the rounding makes it."""
        ratio, low, high = map(float, re.findall(r"\d+\.\d\d", text))
        tests, cases, expected = len(group), cases_in(group), sum(each.risk for each in group)
        true = binomtest(cases, tests).proportion_ci(method="wilson")
        # Half a case of the predicted count, and the last digit.
        slack = 0.6 / expected * high + 0.005
        assert low - slack <= true.low * tests / expected <= true.high * tests / expected <= high + slack
        if near(cases):
            assert ratio == pytest.approx(near(cases) / near(tests) * tests / expected, abs=slack)
            assert high - low < (true.high - true.low + 10 / (tests - 2)) * tests / expected + slack
        else:
            assert "or less" in text
            assert cases / expected <= ratio + slack

    tests, cases, predicted, rest = re.search(
        r"In (\d+) tests, (\d+) .*? predicted (\d+)\.(.*?\))", plain(html)
    ).groups()
    assert (tests, cases) == (said(len(tested)), said(cases_in(tested)))
    assert int(predicted) == pytest.approx(sum(each.risk for each in tested) * int(tests) / len(tested), abs=0.51)
    check(tested, rest)

    def band(bands, value):
        return [name for name, start in bands.items() if value >= start][-1]

    for heading, name_of in {
        "Over time": lambda _: "2024 Q2",
        "By risk": lambda each: band(RISK_BANDS, each.risk),
        "By age": lambda each: band(AGE_BANDS, each.who["age"]),
        "By sex": lambda each: each.who["sex"],
        "By race": lambda each: each.who["race"],
    }.items():
        groups = {name: [each for each in tested if name_of(each) == name] for name in map(name_of, tested)}
        labels = {f"{name} {said(cases_in(own))} of {said(len(own))}".lower(): own for name, own in groups.items()}
        rows = {label.lower(): text for label, _, text in tables(html)[heading]}
        assert rows.keys() == {label for label, own in labels.items() if near(len(own))}
        for label, text in rows.items():
            check(labels[label], text)


def test_the_data_found(clinic):
    everyone = [each for own in clinic[0].values() for each in own]
    assert sum(len(each.calls) for each in everyone) < 2000
    assert f"Among the {said(len(everyone))} adults" in plain(clinic[1])
    with_hba1c = sum(bool(each.outcome) or each.kind in {"high", "urgent", "prediabetic"} for each in everyone)
    diabetic = sum("E11.9" in str(each.calls[-1].chart) for each in everyone)
    fasting = sum("1558-6" in str(each.calls[-1].chart) for each in everyone)
    true = {"An HbA1c": with_hba1c, "A recent BMI": len(everyone), "A diagnosis of diabetes": diabetic}
    for label, figure in tables(clinic[1])["Has"]:
        count = (true | {"A recent glucose": fasting}).get(label.removesuffix(" Implausibly low"), 0)
        assert figure == (f"{near(count) / near(len(everyone)):.0%}" if near(count) else HIDDEN), label
