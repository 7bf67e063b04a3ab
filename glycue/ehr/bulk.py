"""A Bulk FHIR export, into a folder. One that is interrupted goes on from where it stopped."""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import closing, suppress
from hashlib import sha256
from itertools import count
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import NamedTuple

import httpx
import msgspec

from glycue.ehr.backend_services import Credentials, GaveUpError, Say, Session
from glycue.ehr.bulk_answers import backoff, json_of, refusal, retry_after
from glycue.ehr.bulk_folder import ExportFolder
from glycue.ehr.bulk_manifest import MANIFEST, File, Manifest, is_partial
from glycue.errors import ExportError
from glycue.files import replacing

_AT_ONCE = 4
_ADDRESS = re.compile(r"(.*?)(/Group/[^/$]+|/Patient)?(/(?:\$|%24)export)?/?")


class _LostError(ExportError):
    """The export has failed or expired on the server."""


class Address(NamedTuple):
    base: str
    kick_off: str

    @classmethod
    def of(cls, url: str) -> "Address":
        """From the server's base, which means all its patients; from a Group's address; or from that of an $export."""
        path, _, query = url.partition("?")
        if is_partial(query):
            raise ExportError("That export would hold only part of each record, and so miss old diagnoses.")
        base, scope, operation = _ADDRESS.fullmatch(path).groups()  # type: ignore[union-attr]
        return cls(base, f"{base}{scope or ('' if operation else '/Patient')}/$export" + f"?{query}" * bool(query))


def export(address: Address, types: Collection[str], credentials: Credentials | None, path: Path, say: Say) -> None:
    folder = ExportFolder(path)
    with closing(Session(address.base, credentials, say)) as session:
        if status := folder.status_of(address.kick_off):
            say(f"Going on with the export that was interrupted. For a new one, delete {path}.")
            try:
                _finish(session, status, folder)
            except _LostError as error:
                say(f"{error} Starting a new export.")
                _release(session, status)
            else:
                return
        status = _kick_off(session, address.kick_off, types)
        folder.start_afresh(address.kick_off, status)
        try:
            _finish(session, status, folder)
        except _LostError as error:
            raise ExportError(f"{error} Run the same command again: it starts a new export if need be.") from None


def _finish(session: Session, status: str, folder: ExportFolder) -> None:
    _download(session, _manifest(session, status), folder)
    folder.mark_finished()
    _release(session, status)


def _release(session: Session, status: str) -> None:
    """The server may then delete its files, and take another export."""
    with suppress(ExportError):
        session.request("DELETE", status, {}, tries=1)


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


def _manifest(session: Session, status: str) -> Manifest:
    """With all its pages."""
    whole = page = _page(session, status)
    seen = {status}
    while url := next((link.url for link in page.link or () if link.relation == "next"), None):
        if url in seen:
            raise _LostError("The pages of the server's manifest go round in a circle.")
        seen.add(url)
        page = _page(session, url)
        whole.output, whole.error = [*whole.output, *page.output], [*(whole.error or ()), *page.errors]
    return whole


def _page(session: Session, url: str) -> Manifest:
    for attempt in count():
        try:
            answer = session.request("GET", url, {"Accept": "application/json"})
        except GaveUpError as error:
            # A lasting 500 is how a server says that the export failed. The rest are outages.
            if error.answer is None or error.answer.status_code != httpx.codes.INTERNAL_SERVER_ERROR:
                raise
            answer = error.answer
        if answer.status_code != httpx.codes.ACCEPTED:
            break
        progress = answer.headers.get("x-progress", "")[:100]
        session.wait(retry_after(answer, backoff(attempt)), "The export is running" + f" ({progress})" * bool(progress))
    _check_given("to finish the export", answer)
    try:
        return msgspec.convert(json_of(answer), Manifest)
    except msgspec.ValidationError as error:
        raise _LostError(f"The server's manifest cannot be read: {error}.") from None


def _check_given(what: str, answer: httpx.Response) -> None:
    if answer.status_code != httpx.codes.OK:
        error = refusal(what, answer)
        raise error if answer.status_code == httpx.codes.UNAUTHORIZED else _LostError(str(error))


def _download(session: Session, manifest: Manifest, folder: ExportFolder) -> None:
    """The manifest that is kept names our own files, since the server's addresses can hold secrets."""

    def fetch(place: int) -> None:
        if not (path := folder.path / names[urls[place]]).exists():
            with replacing(path, private=True) as draft:
                accept, with_token = {"Accept": "application/fhir+ndjson"}, manifest.requires_access_token
                answer = session.request("GET", urls[place], accept, with_token=with_token, save_to=draft)
                _check_given(f"file {place + 1} of {len(urls)}", answer)

    def saved(files: list[File]) -> list[File]:
        return list({file.url: File(names[file.url], file.type, file.count) for file in files}.values())

    urls = list(names := _names([*manifest.output, *manifest.errors]))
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
    folder.write(MANIFEST, Manifest(saved(manifest.output), manifest.transaction_time, error=saved(manifest.errors)))


def _names(files: list[File]) -> dict[str, str]:
    """By address. The order and the signatures can differ each time that a manifest is read, so neither counts."""
    sharing = Counter(url.partition("?")[0] for url in {file.url for file in files})

    def name(file: File) -> str:
        known_by = path if sharing[path := file.url.partition("?")[0]] == 1 else file.url
        return (
            f"{re.sub('[^A-Za-z]', '', file.type)[:40] or 'file'}.{sha256(known_by.encode()).hexdigest()[:20]}.ndjson"
        )

    return {file.url: name(file) for file in files}
