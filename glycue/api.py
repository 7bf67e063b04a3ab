"""Assessing one patient from Python or the command line."""

import json
from collections.abc import Mapping
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from glycue.cards.orders import Visit
from glycue.errors import InputError
from glycue.fhir_mappers.decoding import TOO_DENSE, is_too_dense, without_half_characters
from glycue.fhir_mappers.patient import MOST_MERGED, earlier_ids
from glycue.fhir_mappers.prefetch import read_prefetch
from glycue.fhir_mappers.record import TOO_MANY, Record
from glycue.fhir_mappers.resources import Patient
from glycue.fhir_mappers.sources import SOURCES
from glycue.files import read_limited
from glycue.hook_request import parse_request
from glycue.pipeline import Pipeline
from glycue.screening.assessment import Assessment
from glycue.settings import Day, Settings, load_settings

MOST_FILE_BYTES = 256 * 2**20
_DAY: TypeAdapter[date] = TypeAdapter(Day)


def assess(
    record: Mapping[str, Any] | str | PathLike[str],
    *,
    as_of: date | str | None = None,
    model: str | PathLike[str] | None = None,
    settings: Settings | None = None,
) -> Assessment:
    """Screen one patient. Nothing is fetched.

    `record` is a FHIR Bundle or a CDS Hooks request: parsed JSON, or the path of a .json or .json.gz file.
    `model` is an id or a model file, and takes the place of the site's list.
    """
    pipeline = Pipeline(settings or load_settings(), model)
    document = _document(record)
    day = _day(as_of) if as_of else None
    try:
        body = without_half_characters(json.dumps(dict(document), allow_nan=False, default=str).encode())
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"The record is not valid JSON: {error}") from None
    if "hook" in document and "resourceType" not in document:
        request = parse_request(body)
        patient_id = request.context.patient_id
        resources, _ = read_prefetch(request.prefetch or {}, pipeline.templates, patient_id)
        visit = pipeline.visit(request, day)
    else:
        resources = _whole_record(body)
        patient_id, visit = _only_patient(resources), Visit()
    return pipeline.assess([pipeline.chart(resources, patient_id, pipeline.now(day))], visit)[0]


def _document(record: object) -> Mapping[str, Any]:
    if isinstance(record, Mapping):
        return record
    # JSON text is no path, and an error about that "file" would repeat the whole record.
    if isinstance(record, str | PathLike) and not str(record).lstrip().startswith("{"):
        return _read(Path(record))
    raise InputError("Give the record as parsed JSON (a dict), or as the path of a file.")


def _day(as_of: date | str) -> date:
    try:
        return _DAY.validate_python(as_of)
    except ValidationError as error:
        raise InputError(f"as_of: {error.errors()[0]['msg']}.") from None


def _read(path: Path) -> dict[str, Any]:
    try:
        if is_too_dense(content := read_limited(path, MOST_FILE_BYTES)):
            raise InputError(f"{path} is no record: {TOO_DENSE}.")
        document = json.loads(content, parse_constant=lambda _: None)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not one JSON document in UTF-8 or UTF-16: {error}") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} holds neither a FHIR Bundle nor a CDS Hooks request.")
    return document


def _whole_record(body: bytes) -> Record:
    """A Bundle is taken for the whole record, unless it says that it is not."""
    record = Record()
    if (page := record.add(body)).problem == TOO_MANY:
        raise InputError(f"The Bundle cannot be read: {TOO_MANY}.")
    if problem := page.problem or (page.next_url and "the Bundle has further pages"):
        record.unread = dict.fromkeys(SOURCES, problem)
    return record


def _only_patient(record: Record) -> str:
    """The id of the Bundle's patient. Records that were merged into theirs do not count."""
    ids = {"unknown" if patient.id is None else str(patient.id) for patient in record.resources(Patient)}
    if not ids:
        broken = "".join(f" {bad.source} is {bad.why}." for bad in record.malformed if bad.lost == "patient")
        raise InputError(f"Found no Patient. Give a FHIR Bundle that holds one, or a CDS Hooks request.{broken}")
    for one in sorted(ids) if len(ids) <= MOST_MERGED else ():
        if ids <= {one, *earlier_ids(record, one)}:
            return one
    raise InputError(f"The Bundle holds {len(ids)} patients; give it one.")
