"""The parts of a Bulk FHIR export that need no network: its address, its manifest and its folder."""

import json
import re
import shutil
from collections.abc import Collection
from pathlib import Path
from posixpath import basename, dirname
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote

import msgspec
from msgspec import Struct

from glycue.errors import ExportError
from glycue.files import replacing

_PARTS = re.compile(r"(.*?)(/Group/[^/$]+|/Patient)?(/(?:\$|%24)export)?/?")
_BARE_PERCENT = re.compile("%(?![0-9A-Fa-f]{2})")
MANIFEST = "manifest.json"
REQUIRED_TYPES = ("Patient", "Condition", "Observation")
"""No export can be screened without them."""
_UNDER_WAY, _OURS = ".export-under-way.json", ".downloaded-by-glycue"
_INCOMING = ".incoming"


class ExportAddress(NamedTuple):
    base: str
    kick_off: str
    """The address that starts it, with the user's query, as it was given."""

    @classmethod
    def of(cls, url: str) -> ExportAddress:
        """The export at a server's base, which means all its patients; at a Group's address; or at an $export."""
        if is_partial(url):
            raise ExportError("That export would hold only part of each record, and so miss old diagnoses.")
        path, _, query = url.partition("?")
        base, scope, operation = _PARTS.fullmatch(path).groups()  # type: ignore[union-attr]
        return cls(base, f"{base}{scope or ('' if operation else '/Patient')}/$export" + f"?{query}" * bool(query))

    def chosen(self, types: Collection[str]) -> set[str]:
        """Those of the types that the user's own `_type` names. Epic takes them in lower case too."""
        named = ",".join(value for name, value in _parameters(self.kick_off) if name == "_type").lower().split(",")
        return {kind for kind in types if kind.lower() in named}

    def to_send(self, types: Collection[str] = ()) -> str:
        """The percent-encoded address, narrowed to the types unless it has a `_type` of its own."""
        path, _, query = self.kick_off.partition("?")
        pairs = [pair for pair in query.split("&") if pair]
        if types and "_type" not in dict(_parameters(self.kick_off)):
            pairs.append(f"_type={','.join(sorted(types))}")
        return path + f"?{'&'.join(map(_encoded, pairs))}" * bool(pairs)


def is_partial(request: str) -> bool:
    """Whether that address asks for changes only, or for only part of each record."""
    return any(
        name in {"_since", "_until", "_elements"} or (name == "_typeFilter" and "condition" in value.lower())
        for name, value in _parameters(request)
    )


def _parameters(url: str) -> list[tuple[str, str]]:
    return parse_qsl(url.partition("?")[2], keep_blank_values=True)


def _encoded(pair: str) -> str:
    """One name=value. Escapes and commas stay, since in a `_typeFilter` a comma and a %2C mean different things."""
    return "=".join(quote(part, safe="%,+") for part in _BARE_PERCENT.sub("%25", pair).split("=", 1))


class ManifestFile(Struct, omit_defaults=True):
    url: str
    type: str = ""
    """Empty where the file holds several, as with `organizeOutputBy`."""
    count: int | None = None


class ManifestLink(Struct):
    relation: str = ""
    url: str = ""


class Manifest(Struct, rename="camel", omit_defaults=True):
    output: list[ManifestFile]
    transaction_time: str | float = ""
    request: str = ""
    requires_access_token: bool = False
    error: list[ManifestFile] = []
    outcome: list[ManifestFile] = []
    """What version 4 calls `error`."""
    deleted: list[ManifestFile] = []
    """What to remove from the copy of an earlier export. None of it is in `output`."""
    link: list[ManifestLink] = []

    @property
    def errors(self) -> list[ManifestFile]:
        return [*self.error, *self.outcome]


def read_manifest(document: Any) -> Manifest:
    """A manifest as servers write it: Epic's sandbox and Oracle Soarian give true as text. Raises ValidationError."""
    # Version 4 leaves out an empty `output`. Anything else without one is no manifest.
    if isinstance(document := _without_nulls(document), dict) and "transactionTime" in document:
        document.setdefault("output", [])
    return msgspec.convert(document, Manifest, strict=False)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nulls(each) for name, each in value.items() if each is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def is_unfinished(paths: Collection[str]) -> bool:
    """Whether these are the files of a download that was interrupted. A new one does not spoil the last."""
    return any(basename(path) == _UNDER_WAY and basename(dirname(path)) != _INCOMING for path in paths)


class ExportFolder:
    """The folder that an export is downloaded into, with the note that lets an interrupted one go on.

    While it holds an earlier export, a new one goes into a hidden subfolder until every file has arrived.
    """

    def __init__(self, path: Path) -> None:
        if path.exists() and any(path.iterdir()) and not (path / _OURS).exists():
            raise ExportError(f"{path} holds files that Glycue did not download. Move them, or choose another --out.")
        has_earlier = (path / MANIFEST).exists() and not (path / _UNDER_WAY).exists()
        self._final = path
        self.path = path / _INCOMING if has_earlier or (path / _INCOMING).exists() else path

    def status_of(self, kick_off: str) -> str | None:
        """The status address of that export, if it is the one under way here."""
        if not (note := self.path / _UNDER_WAY).is_file():
            return None
        started = json.loads(note.read_bytes())
        return str(started["status"]) if started["kick_off"] == kick_off else None

    def start_afresh(self, kick_off: str, status: str) -> None:
        self.path.mkdir(0o700, exist_ok=True)
        self.path.chmod(0o700)
        (self.path / _OURS).touch(0o600)
        # Half of the last export must pass neither for a whole one nor for part of this one.
        self.write(_UNDER_WAY, {"kick_off": None})
        self.keep_only(())
        self.write(_UNDER_WAY, {"kick_off": kick_off, "status": status})

    def mark_finished(self) -> None:
        if self.path != self._final:
            # The note keeps a mix of the two exports from being screened, should this be interrupted.
            shutil.copy(self.path / _UNDER_WAY, self._final / _UNDER_WAY)
            _keep_only(self._final, [_INCOMING])
            for name in {path.name for path in self.path.iterdir()} - {_UNDER_WAY}:
                (self.path / name).replace(self._final / name)
            shutil.rmtree(self.path)
        (self._final / _UNDER_WAY).unlink()

    def write(self, name: str, document: object) -> None:
        with replacing(self.path / name, None, private=True) as draft:
            draft.write_bytes(msgspec.json.encode(document))

    def keep_only(self, names: Collection[str]) -> None:
        _keep_only(self.path, names)


def _keep_only(folder: Path, names: Collection[str]) -> None:
    for name in {path.name for path in folder.iterdir()} - {*names, _OURS, _UNDER_WAY}:
        if (path := folder / name).is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
