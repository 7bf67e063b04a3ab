"""Downloading a Bulk FHIR export into a folder. A download that is interrupted goes on from where it stopped.

Some servers allow one export a day. So one is released only when all its files are saved, and is replaced only when
the server says that it has failed or is gone.
"""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import closing, suppress
from hashlib import sha256
from itertools import count
from multiprocessing.pool import ThreadPool
from pathlib import Path

import httpx
import msgspec
from msgspec import Struct

from glycue.ehr.bulk_export import (
    MANIFEST,
    REQUIRED_TYPES,
    ExportAddress,
    ExportFolder,
    Manifest,
    ManifestFile,
    read_manifest,
)
from glycue.ehr.bulk_session import (
    SMART_CONFIGURATION,
    BulkSession,
    Credentials,
    GaveUpError,
    Say,
    backoff,
    is_gone,
    refusal,
    retry_after,
    says_export_failed,
)
from glycue.ehr.client import json_of
from glycue.errors import ExportError
from glycue.files import replacing

_AT_ONCE = 4
_LOOKED_AT = 1024
_SYSTEM_SCOPE = re.compile(r"system/([A-Za-z]+)\.")


class _LostError(ExportError):
    """The export has failed or expired on the server."""


class _UnreadError(ExportError):
    """The export could not be read, but may be sound."""


def download_export(
    address: ExportAddress, types: Collection[str], credentials: Credentials | None, path: Path, say: Say
) -> None:
    with closing(BulkSession(address.base, credentials, say)) as session:
        try:
            _resume_or_start(session, address, types, folder := ExportFolder(path))
        except _LostError as error:
            raise ExportError(f"{error} Run the same command again: it starts a new export if need be.") from None
        except _UnreadError as error:
            raise ExportError(
                f"{error} The export was left on the server. Run the same command to try it again. "
                f"Deleting {folder.path} gives it up for a new one, and some servers allow only one a day."
            ) from None
    say(f"The download is done. To screen it again without a new export, give {path} as SOURCE.")


def _resume_or_start(
    session: BulkSession, address: ExportAddress, wanted: Collection[str], folder: ExportFolder
) -> None:
    types = _choose_types(session, address, wanted)
    if status := folder.status_of(address.kick_off):
        session.say("Going on with the export that was interrupted.")
        try:
            return _finish(session, address, status, folder)
        except _LostError as error:
            session.say(f"{error} Starting a new export.")
    # If the server refuses a new one, the folder still holds the last and can go on with it.
    status = _kick_off(session, address, types)
    folder.start_afresh(address.kick_off, status)
    return _finish(session, address, status, folder)


def _choose_types(session: BulkSession, address: ExportAddress, wanted: Collection[str]) -> set[str]:
    """The types to export. The session's token is then asked for those, and for the Group."""
    available = _offered(session, address.base, {*wanted, "Group"})
    if not (types := address.chosen(wanted)):
        types = available.intersection(wanted)
        if lacking := sorted(set(wanted) - types):
            session.say(f"The server does not offer {', '.join(lacking)}, so the export goes without.")
    session.types = types | (available & {"Group"})
    return types


def _finish(session: BulkSession, address: ExportAddress, status: str, folder: ExportFolder) -> None:
    _download(session, _manifest(session, status), address, folder)
    folder.mark_finished()
    # The server may now delete its files, and take another export.
    with suppress(ExportError):
        session.request("DELETE", status, {}, tries=1)


def _kick_off(session: BulkSession, address: ExportAddress, types: Collection[str]) -> str:
    headers = {"Accept": "application/fhir+json", "Prefer": "respond-async"}
    answer = session.request("GET", narrowed := address.to_send(types), headers)
    if answer.status_code in {400, 403, 422, 501} and narrowed != address.to_send():
        session.say("The server refused the list of resource types, so it is asked for all that it has.")
        answer = session.request("GET", address.to_send(), headers)
    if answer.status_code != httpx.codes.ACCEPTED or "content-location" not in answer.headers:
        raise ExportError(refusal("to start an export", answer))
    return str(answer.url.join(answer.headers["content-location"]))


def _manifest(session: BulkSession, status: str) -> Manifest:
    """The export's manifest, with all its pages."""
    whole = page = _page(session, status)
    seen = {status}
    while url := next((link.url for link in page.link if link.relation == "next"), None):
        if url in seen:
            raise _UnreadError("The pages of the server's manifest go round in a circle.")
        seen.add(url)
        page = _page(session, url)
        whole.output += page.output
        whole.error += page.errors
        whole.deleted += page.deleted
    return whole


def _page(session: BulkSession, url: str) -> Manifest:
    for attempt in count():
        try:
            answer = session.request("GET", url, {"Accept": "application/json"})
        except GaveUpError as error:
            if error.answer is None or not says_export_failed(error.answer):
                raise
            answer = error.answer
        if answer.status_code != httpx.codes.ACCEPTED:
            break
        progress = answer.headers.get("x-progress", "")[:100]
        session.wait(retry_after(answer, backoff(attempt)), "The export is running" + f" ({progress})" * bool(progress))
    if answer.status_code != httpx.codes.OK:
        is_lost = is_gone(answer) or (answer.is_error and says_export_failed(answer))
        raise (_LostError if is_lost else _UnreadError)(refusal("to finish the export", answer))
    try:
        return read_manifest(json_of(answer))
    except (msgspec.ValidationError, RecursionError) as error:
        raise _UnreadError(f"The server's manifest cannot be read: {error}.") from None


def _download(session: BulkSession, manifest: Manifest, address: ExportAddress, folder: ExportFolder) -> None:
    """Saves the files, and a manifest that names our own, since the server's addresses can hold secrets."""

    def fetch(place: int) -> None:
        url, which = urls[place], f"file {place + 1} of {len(urls)}"
        if not (path := folder.path / names[url]).exists():
            with replacing(path, None, private=True) as draft:
                accept, with_token = {"Accept": "application/fhir+ndjson"}, manifest.requires_access_token
                answer = session.request("GET", url, accept, with_token=with_token, save_to=draft)
                if answer.status_code != httpx.codes.OK:
                    raise (_LostError if is_gone(answer) else _UnreadError)(refusal(which, answer))
                _check_is_data(draft, which, may_be_empty=url not in counted)

    def saved(files: list[ManifestFile]) -> list[ManifestFile]:
        return list({file.url: ManifestFile(names[file.url], file.type, file.count) for file in files}.values())

    urls = list(names := _names([*manifest.output, *manifest.errors]))
    counted = {file.url for file in manifest.output if file.count}
    folder.keep_only(names.values())
    session.say(f"Downloading {len(urls):,} files.")
    # Unlike an executor's, its threads do not hold up Ctrl-C while they wait, which can be for hours.
    with ThreadPool(_AT_ONCE) as pool:
        try:
            list(pool.imap_unordered(fetch, range(len(urls))))
        except Exception:
            pool.terminate()
            pool.join()
            raise
    # Nothing of an earlier export is kept, so there is nothing to delete: the list is only reported.
    deleted = [ManifestFile("", file.type, file.count) for file in manifest.deleted]
    output, errors = saved(manifest.output), saved(manifest.errors)
    folder.write(MANIFEST, Manifest(output, manifest.transaction_time, address.kick_off, error=errors, deleted=deleted))


def _check_is_data(path: Path, which: str, *, may_be_empty: bool) -> None:
    """Refuses what a gateway can send with a 200, while the file can still be fetched again."""
    with path.open("rb") as file:
        start = file.read(_LOOKED_AT)
    if start.lstrip().startswith(b"<") or not (start or may_be_empty):
        raise _UnreadError(f"For {which}, the server sent {'a web page' if start else 'nothing'}.")


def _names(files: list[ManifestFile]) -> dict[str, str]:
    """Each file's name, by address. Order and signatures do not count, as they can differ with each reading."""
    sharing = Counter(url.partition("?")[0] for url in {file.url for file in files})

    def name(file: ManifestFile) -> str:
        known_by = path if sharing[path := file.url.partition("?")[0]] == 1 else file.url
        return (
            f"{re.sub('[^A-Za-z]', '', file.type)[:40] or 'file'}.{sha256(known_by.encode()).hexdigest()[:20]}.ndjson"
        )

    return {file.url: name(file) for file in files}


class _Resource(Struct):
    type: str = ""


class _Rest(Struct):
    resource: tuple[_Resource, ...] = ()


class _Offer(Struct):
    """The part of a SMART configuration, or of a CapabilityStatement, that names types."""

    scopes_supported: tuple[str, ...] = ()
    rest: tuple[_Rest, ...] = ()

    @property
    def types(self) -> set[str]:
        in_scopes = _SYSTEM_SCOPE.findall(" ".join(self.scopes_supported))
        return {*in_scopes, *(resource.type for rest in self.rest for resource in rest.resource)}


def _offered(session: BulkSession, base: str, wanted: Collection[str]) -> set[str]:
    """Those of the wanted types that the server has; all of them, if it does not say."""
    # The scopes come first, since they are what the token endpoint goes by.
    for path, form in ((SMART_CONFIGURATION, "application/json"), ("metadata", "application/fhir+json")):
        with suppress(ExportError, msgspec.ValidationError):
            answer = session.request("GET", f"{base}/{path}", {"Accept": form}, with_token=False, tries=3)
            # A list without these gives only examples, or only what can be searched.
            if (types := msgspec.convert(json_of(answer), _Offer).types).issuperset(REQUIRED_TYPES):
                return types.intersection(wanted)
    return set(wanted)
