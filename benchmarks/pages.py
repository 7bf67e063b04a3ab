"""The pages of a running service. The stand-in EHR runs in this process, and so its work is not counted as CPU."""

import json
import os
import random
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks import inputs, measuring, servers
from glycue.demo import DEMO_DAY
from glycue.demo.clinic import stand_in_ehr
from glycue.store.schema import STEPS
from tests.records import TODAY
from tests.web.launching import Site
from tests.web.monitoring import PASSWORD, fill, people

_EXPLANATION = json.dumps({"predictors": {"age": {"value": 60}}, "reasons": ["x" * 2000]})
_CALLS_EACH, _PATIENTS_AT_ONCE = 5, 1000
_TYPED = {"calculate": "1", "age": "57", "sex": "female", "bmi": "29", "glucose": "104", "smoking": "never"}


@contextmanager
def _serving(store=None, today=TODAY, **variables):
    with patch.dict(os.environ, variables), servers.glycue(store or _sqlite("pages"), today) as server:
        yield server


def _sqlite(name):
    return f"sqlite:///{Path.cwd() / name}.sqlite3"


def app(page, observations):
    with (
        stand_in_ehr() as ehr,
        _serving(today=DEMO_DAY, GLYCUE_SMART=f"[{ehr.registration.model_dump_json()}]") as server,
    ):
        ehr.server.glycue = str(server.http.base_url).rstrip("/")
        site = Site(ehr, None, server.http)
        site.add(*inputs.observations(observations, DEMO_DAY))
        opened = server.http.get(site.launch_url(), follow_redirects=True).raise_for_status()
        return measuring.of_request(server.process, partial(server.http.get, f"{opened.url}{page}"), 10)


def form():
    with _serving() as server:
        return measuring.of_request(server.process, partial(server.http.post, "/calculator", data=_TYPED), 100)


def upload(path):
    with _serving() as server:
        send = partial(server.http.post, "/calculator/table", files={"table": (path.name, path.read_bytes())})
        return measuring.of_request(server.process, send, 2)


def monitor(assessments, empty_store=None):
    store, patients, draw = (
        empty_store or _sqlite(f"monitor-{assessments}"),
        assessments // _CALLS_EACH,
        random.Random(0),
    )
    for first in range(0, patients, _PATIENTS_AT_ONCE):
        fill(store, *(_calls(number, draw) for number in range(first, min(first + _PATIENTS_AT_ONCE, patients))))
    with _serving(store, GLYCUE_MONITOR_PASSWORD=PASSWORD) as server:
        return measuring.of_request(server.process, partial(server.http.get, "/monitor", auth=("", PASSWORD)), 5)


def _calls(number, draw):
    """Half the calls have a card and one in five has an outcome, which is many more than at any site."""
    arm, flagged = draw.choice([("live", "shown")] * 4 + [("silent", "silent-mode"), ("population", "listed")])
    who = {"patient": f"{draw.getrandbits(64):x}-{number}", "age": draw.randint(18, 80), "risk": draw.random()}
    who |= {"sex": draw.choice(["male", "female"]), "race": draw.choice(["asian", "black", "hispanic", "white"])}
    who |= {"ehr": "https://ehr.example.org/fhir/r4", "arm": arm, "explanation": _EXPLANATION}
    needs = draw.choice(["test"] * 3 + ["follow-up"])
    for call in range(_CALLS_EACH):
        cases = None if call else int(draw.random() < who["risk"])
        who |= {step: TODAY - timedelta(draw.randrange(700)) for step in STEPS}
        display, awaits = draw.choice([(flagged, needs), ("no-card", None)])
        yield from people(1, cases, draw.randrange(700), display=display, awaits=awaits, **who)
