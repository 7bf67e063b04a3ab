"""A Bulk FHIR export, into a folder. One that is interrupted goes on from where it stopped."""

import json
import re
import shutil
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import msgspec
from msgspec import Struct

from glycue.ehr.backend_services import Credentials, Say, Session, backoff, json_of, refusal, retry_after
from glycue.errors import ExportError
from glycue.files import replacing

MANIFEST, _UNDER_WAY, _OURS = "manifest.json", ".export-under-way.json", ".downloaded-by-glycue"
_AT_ONCE = 4
_ADDRESS = re.compile(r"(.*?)(/Group/[^/$]+|/Patient)?(/(?:\$|%24)export)?/?")
_GONE = (httpx.codes.NOT_FOUND, httpx.codes.GONE)


class File(Struct, omit_defaults=True):
    url: str
    type: str = ""
    count: int | None = None


class Manifest(Struct, rename="camel", omit_defaults=True):
    output: list[File]
    transaction_time: str = ""
    request: str = ""
    requires_access_token: bool = False
    error: list[File] | None = None
    outcome: list[File] | None = None
    """What version 4 calls `error`."""

    @property
    def errors(self) -> list[File]:
        return [*(self.error or ()), *(self.outcome or ())]


class Address(NamedTuple):
    base: str
    kick_off: str

    @classmethod
    def of(cls, url: str) -> "Address":
        """From the server's base, which means all its patients; from a Group's address; or from that of an $export."""
        path, _, query = url.partition("?")
        if re.search(r"_(since|until|elements)=", query):
            raise ExportError("That export would hold only part of each record, and so miss old diagnoses.")
        base, scope, operation = _ADDRESS.fullmatch(path).groups()  # type: ignore[union-attr]
        return cls(base, f"{base}{scope or ('' if operation else '/Patient')}/$export" + f"?{query}" * bool(query))


def export(address: Address, types: Collection[str], credentials: Credentials | None, folder: Path, say: Say) -> None:
    _check_folder(folder)
    with closing(Session(address.base, credentials, say)) as session:
        status = _under_way(folder, address)
        if status and (manifest := _manifest(session, status)):
            say("Going on with the export that was interrupted.")
        else:
            status = _kick_off(session, address.kick_off, types)
            _start_afresh(folder, {"kick_off": address.kick_off, "status": status})
            if not (manifest := _manifest(session, status)):
                raise ExportError("The server has lost the export that it started.")
        _download(session, manifest, folder)
        (folder / _UNDER_WAY).unlink()
        # It only tells the server that it may delete its files.
        with suppress(ExportError):
            session.request("DELETE", status, {}, tries=1)


def is_unfinished(names: Collection[str]) -> bool:
    return _UNDER_WAY in names


def _under_way(folder: Path, address: Address) -> str | None:
    if not (note := folder / _UNDER_WAY).is_file():
        return None
    started = json.loads(note.read_bytes())
    return str(started["status"]) if started["kick_off"] == address.kick_off else None


def _check_folder(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()) and not (folder / _OURS).exists():
        raise ExportError(f"{folder} holds files that Glycue did not download. Move them, or choose another --out.")


def _start_afresh(folder: Path, note: dict[str, Any]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(0o700)
    (folder / _OURS).touch(0o600)
    with replacing(folder / _UNDER_WAY, private=True) as draft:
        draft.write_text(json.dumps(note))


def _kick_off(session: Session, url: str, types: Collection[str]) -> str:
    headers = {"Accept": "application/fhir+json", "Prefer": "respond-async"}
    narrowed = url if "_type=" in url else f"{url}{'&' if '?' in url else '?'}_type={','.join(sorted(types))}"
    answer = session.request("GET", narrowed, headers)
    if answer.status_code in {400, 403, 422, 501} and narrowed != url:
        session.say("The server refused the list of resource types, so it is asked for all that it has.")
        answer = session.request("GET", url, headers)
    if answer.status_code != httpx.codes.ACCEPTED or "content-location" not in answer.headers:
        raise refusal("to start an export", answer)
    return str(answer.url.join(answer.headers["content-location"]))


def _manifest(session: Session, status: str) -> Manifest | None:
    """None if the server no longer knows the export."""
    for attempt in count():
        answer = session.request("GET", status, {"Accept": "application/json"})
        if answer.status_code != httpx.codes.ACCEPTED:
            break
        progress = answer.headers.get("x-progress", "")[:100]
        session.wait(retry_after(answer, backoff(attempt)), "The export is running" + f" ({progress})" * bool(progress))
    if answer.status_code in _GONE:
        return None
    if answer.status_code != httpx.codes.OK:
        raise refusal("to finish the export", answer)
    try:
        return msgspec.convert(json_of(answer), Manifest)
    except msgspec.ValidationError as error:
        raise ExportError(f"The server's manifest cannot be read: {error}.") from None


def _download(session: Session, manifest: Manifest, folder: Path) -> None:
    """The manifest that is kept names our own files, since the server's addresses can hold secrets."""

    def fetch(place: int, file: File) -> File:
        # A signed address can differ each time that the manifest is read, but a file keeps its place in it.
        if not (path := folder / f"{place:06}.{re.sub('[^A-Za-z]', '', file.type)[:40]}.ndjson").exists():
            with replacing(path, private=True) as draft:
                accept, with_token = {"Accept": "application/fhir+ndjson"}, manifest.requires_access_token
                answer = session.request("GET", file.url, accept, with_token=with_token, save_to=draft)
                if answer.status_code != httpx.codes.OK:
                    raise refusal(f"file {place + 1} of {len(files)}", answer)
        return File(path.name, file.type, file.count)

    # Sorted, as a server may list them in another order each time; a signature is in the query.
    files = sorted(manifest.output, key=_without_query) + sorted(manifest.errors, key=_without_query)
    session.say(f"Downloading {len(files):,} files.")
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        saved = list(pool.map(fetch, range(len(files)), files))
    finally:
        pool.shutdown(cancel_futures=True)
    kept = Manifest(saved[: len(manifest.output)], manifest.transaction_time, error=saved[len(manifest.output) :])
    with replacing(folder / MANIFEST, private=True) as draft:
        draft.write_bytes(msgspec.json.encode(kept))


def _without_query(file: File) -> tuple[str, str]:
    return file.type, file.url.partition("?")[0]
