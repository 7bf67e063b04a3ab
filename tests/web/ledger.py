"""A clinic's patients, each with a script for two days, and the ledger of what truly happens to them.

The ledger comes from the script alone. Of Glycue it takes only the model's risk.
"""

from dataclasses import dataclass, field
from functools import cached_property
from random import Random

from tests.records import (
    ASIAN,
    SNOMED,
    WHITE,
    ago,
    assess,
    bmi,
    coded,
    condition,
    encounter,
    fasting_glucose,
    hba1c,
    order,
    patient,
    race,
)

BETWEEN = 20
"""Days from the first visit to the second."""
_KINDS = {
    "at risk": 46,
    "young": 14,
    "guideline": 6,
    "admitted": 4,
    "high": 8,
    "urgent": 2,
    "prediabetic": 14,
    "known": 6,
}
_FIRST_CARD = {
    "at risk": ("test", "normal"),
    "high": ("test", "high"),
    "urgent": ("test", "urgent"),
    "prediabetic": ("follow-up", "normal"),
}
_REFERRAL = coded("459991000124105", SNOMED)


@dataclass
class Call:
    day: int
    """0 or 1."""
    chart: list
    card: tuple | None
    """What it is for, and its priority."""
    answer: str | None = None


@dataclass
class Person:
    name: str
    kind: str
    who: dict
    calls: list = field(default_factory=list)
    steps: set = field(default_factory=set)
    outcome: float | None = None
    """The HbA1c that followed the first visit, and stood."""

    def visit(self, day, *added, card=None, answer=None):
        self.calls.append(Call(day, [*(self.calls[-1].chart if self.calls else ()), *added], card, answer))

    @property
    def cards(self):
        """The answer to each, where one that comes again on a day is the same card."""
        return {(call.day, *call.card): call.answer for call in self.calls if call.card}

    @cached_property
    def risk(self):
        return None if self.kind == "high" else assess(*self.calls[0].chart).risk


def patients(count, first_days_ago, *, silent):
    draw = Random(silent)
    kinds = draw.choices(list(_KINDS), _KINDS.values(), k=count)
    return [_script(f"{silent}-{place}", kind, first_days_ago, draw, silent) for place, kind in enumerate(kinds)]


def _script(name, kind, first, draw, silent):
    def on(day):
        return ago(days=first - day)

    age, size = {"young": (25, 21), "guideline": (36, 25.5)}.get(kind, (draw.choice([56, 66]), 31))
    is_rare = kind == "at risk" and draw.random() < 0.05
    sex = draw.choice(["female", "male"]) if age > 50 else "female"
    person = Person(name, kind, {"age": age, "sex": sex, "race": "asian" if is_rare else "white"})
    born = {"birthDate": ago(years=age, days=200), "extension": [race(ASIAN if is_rare else WHITE)]}
    history = {
        "admitted": [encounter("visit", "IMP")],
        "high": [hba1c(7.0, on(-30))],
        "urgent": [hba1c(13.0, on(-1))],
        "prediabetic": [hba1c(6.0, on(-90))],
        "known": [condition("E11.9")],
    }
    card = _FIRST_CARD.get(kind)
    person.steps |= set() if kind in {"young", "prediabetic", "known"} else {"due"}
    person.visit(0, patient(gender=sex, **born), bmi(size, on(-40)), *history.get(kind, ()), card=card)

    if kind == "at risk":
        _at_risk(person, on, draw, silent)
    elif kind == "high" and draw.random() < 0.7:
        person.outcome, person.steps = 7.1, {"due", "ordered", "tested", "found", "follow-up"}
        person.visit(1, hba1c(7.1, on(5)), card=("follow-up", "high"))
        if draw.random() < 0.7:
            person.visit(1, condition("E11.9", on(BETWEEN)))
            person.steps.add("diagnosed")
    elif kind == "prediabetic":
        _follow_up(person, on, draw)
    elif kind == "young" and draw.random() < 0.8:
        person.visit(1, result := hba1c(5.2, on(5)))
        if draw.random() < 0.35:
            person.calls.append(Call(1, [*person.calls[0].chart, result | {"status": "entered-in-error"}], None))
        else:
            person.outcome = 5.2
    return person


def _at_risk(person, on, draw, silent):
    card, choice = ("test", "normal"), draw.random()
    if choice > 0.72:
        answer = None if silent else "patient-declined" if choice > 0.86 else "data-wrong" if choice > 0.84 else None
        person.visit(0, card=card, answer=answer)
        return person.visit(1, card=None if answer else card)
    person.calls[0].answer = "accepted" if choice > 0.2 and not silent else None
    person.steps.add("ordered")
    if draw.random() < 0.12:
        return person.visit(1, order(when=on(0)))
    person.steps.add("tested")
    value = draw.choices([5.2, 6.0, 7.0], [40, 50, 10])[0]
    if value == 6.0 and draw.random() < 0.2:
        # Where HbA1c misleads, the card offers a fasting glucose.
        person.calls[0].chart.append(condition("D57.1"))
        result = fasting_glucose(112, on(5))
    else:
        result, person.outcome = hba1c(value, on(5)), value
    person.steps |= {"found"} if value > 5.2 else set()
    person.visit(1, result, card={6.0: ("follow-up", "normal"), 7.0: ("test", "high")}.get(value))
    return _follow_up(person, on, draw) if value == 6.0 else None


def _follow_up(person, on, draw):
    person.steps.add("follow-up")
    entries = {"diagnosed": condition("R73.03", on(BETWEEN)), "referred": order(when=on(BETWEEN)) | {"code": _REFERRAL}}
    taken = draw.choice([(), ("diagnosed",), tuple(entries), tuple(entries)])
    person.steps |= set(taken)
    person.visit(1, *map(entries.get, taken), card=None if len(taken) == 2 else ("follow-up", "normal"))
