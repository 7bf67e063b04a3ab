"""Hook requests: about made-up patients, or the user's own."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from uuid import uuid4

from glycue import demo
from glycue.conformance.shapes import Json, is_text, parse_object
from glycue.demo.records import search
from glycue.errors import InputError

HOOKS = ("patient-view", "order-select", "order-sign")
TOKEN = re.compile(r"\{\{([^{}]*)\}\}")
NewRequest = Callable[[], Json]

_DATE = re.compile(r'(?<=")\d{4}-\d\d-\d\d')
_PANEL = {"system": "http://loinc.org", "code": "51990-0", "display": "Basic metabolic panel - Blood"}


def read_request(path: Path) -> Json:
    request = parse_object(path.read_bytes().removeprefix(BOM_UTF8)) or {}
    if not (is_text(request.get("hook")) and isinstance(request.get("context"), dict)):
        raise InputError(f"{path} is not a CDS Hooks request: a JSON object with a hook and a context.")
    return request


def own_requests(hook: str, requests: Sequence[Json]) -> list[NewRequest]:
    return [partial(_renewed, request) for request in requests if request["hook"] == hook]


def made_up_requests(hook: str, templates: Mapping[str, str], today: date) -> list[NewRequest]:
    """A request for each demo patient, under a new id every time, so that nothing a service remembers can match."""
    files = map(demo.demo_file, sorted(demo.PATIENTS)) if hook in HOOKS else []
    return [partial(_request, hook, templates, file, today) for file in files]


def _renewed(request: Json) -> Json:
    return request | {"hookInstance": str(uuid4())}


def _request(hook: str, templates: Mapping[str, str], file: Path, today: date) -> Json:
    patient, user, order = (str(uuid4()) for _ in range(3))
    record = [*_record(file, patient, today), {"resourceType": "Practitioner", "id": user}]
    context: Json = {"userId": f"Practitioner/{user}", "patientId": patient}
    tokens = {f"context.{key}": value for key, value in context.items()} | {"userPractitionerId": user}
    if hook != "patient-view":
        draft = {"resourceType": "ServiceRequest", "id": order, "status": "draft", "intent": "order"} | {
            "code": {"coding": [_PANEL], "text": "Basic metabolic panel"},
            "subject": {"reference": f"Patient/{patient}"},
            "authoredOn": today.isoformat(),
        }
        context["draftOrders"] = {"resourceType": "Bundle", "type": "collection", "entry": [{"resource": draft}]}
    if hook == "order-select":
        context["selections"] = [f"ServiceRequest/{order}"]
    prefetch = {key: _fill(template, tokens, record) for key, template in templates.items()}
    return _renewed({"hook": hook, "context": context} | ({"prefetch": prefetch} if prefetch else {}))


def _record(file: Path, patient: str, today: date) -> list[Json]:
    # Each id in a demo file starts with the file's name.
    text = file.read_text("utf-8").replace(file.stem, patient)
    text = _DATE.sub(lambda day: str(date.fromisoformat(day[0]) + (today - demo.DEMO_DAY)), text)
    record = [entry["resource"] for entry in json.loads(text)["entry"]]
    # Many services greet the patient by the parts of the name.
    [name] = record[0]["name"]
    *name["given"], name["family"] = name["text"].split()
    return record


def _fill(template: str, tokens: Mapping[str, str], record: list[Json]) -> Json | None:
    try:
        return search(record, TOKEN.sub(lambda token: tokens[token[1].strip()], template))
    except KeyError:
        return None
