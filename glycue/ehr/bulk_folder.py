"""The folder that an export is downloaded into, and the note that lets an interrupted one go on."""

import json
import shutil
from collections.abc import Collection
from pathlib import Path

import msgspec

from glycue.errors import ExportError
from glycue.files import replacing

_UNDER_WAY, _OURS = ".export-under-way.json", ".downloaded-by-glycue"


def is_unfinished(names: Collection[str]) -> bool:
    return _UNDER_WAY in names


class ExportFolder:
    def __init__(self, path: Path) -> None:
        if path.exists() and any(path.iterdir()) and not (path / _OURS).exists():
            raise ExportError(f"{path} holds files that Glycue did not download. Move them, or choose another --out.")
        self.path = path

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
        (self.path / _UNDER_WAY).unlink()

    def write(self, name: str, document: object) -> None:
        with replacing(self.path / name, private=True) as draft:
            draft.write_bytes(msgspec.json.encode(document))

    def keep_only(self, names: Collection[str]) -> None:
        for name in {path.name for path in self.path.iterdir()} - {*names, _OURS, _UNDER_WAY}:
            if (path := self.path / name).is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
