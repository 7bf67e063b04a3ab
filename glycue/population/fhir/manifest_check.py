"""An export's files against its manifest: by name where they keep the server's, and by their distinct resources."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from posixpath import basename
from urllib.parse import unquote

from glycue.ehr.bulk_export import REQUIRED_TYPES, Manifest, ManifestFile, is_partial
from glycue.messages import Message
from glycue.population.fhir.files import ExportFiles
from glycue.population.fhir.flaws import OPTIONAL_TYPES, ExportTally, Flaw
from glycue.population.lost_data import Unproved


def _name(path: str) -> str:
    return basename(path).removesuffix(".gz")


def _listed_name(file: ManifestFile) -> str:
    return _name(unquote(file.url.partition("?")[0]))


def empty_files(export: ExportFiles, tally: ExportTally, kind: str) -> list[str]:
    """The paths that are named for a type and hold no resource, though no manifest says that they should."""
    meant = {_listed_name(file) for file in (export.manifest.output if export.manifest else ()) if file.count == 0}
    filled = {path for path, _ in tally.in_files}
    named = (path for path in export.sizes if kind.lower() in basename(path).lower())
    return [path for path in named if path not in filled and _name(path) not in meant]


def why_unproved(export: ExportFiles, tally: ExportTally) -> Message | None:
    """Why an export that has passed every check could still have lost diagnoses or results, if it could."""
    if not export.manifest:
        return Unproved.NO_MANIFEST()
    listed = export.manifest.output
    if any(file.count is None for file in listed if file.type in (*REQUIRED_TYPES, "")):
        return Unproved.NO_COUNTS()
    promised = _promised(export.manifest)
    # What is there beyond the counts came without a manifest.
    is_covered = all(tally.distinct(kind) <= promised[kind] + promised[""] for kind in REQUIRED_TYPES)
    return None if is_covered else Unproved.NO_COUNTS()


def _promised(manifest: Manifest) -> Counter[str]:
    promised = Counter[str]()
    for file in manifest.output:
        promised[file.type] += file.count or 0
    return promised


class ManifestCheck:
    """What an export lacks of all that its manifest lists. A second copy of a file makes up for nothing."""

    def __init__(self, export: ExportFiles, manifest: Manifest, tally: ExportTally) -> None:
        self._export, self._manifest, self._tally, self._bad = export, manifest, tally, len(tally.bad_lines)
        names = set(map(_listed_name, manifest.output))
        # Only patients' own data: a server may well write the same errors or drugs twice.
        of_patients = {path for path, kind in tally.in_files if kind in {*REQUIRED_TYPES, *OPTIONAL_TYPES}}
        in_order = sorted(of_patients, key=lambda path: (_name(path) not in names, path), reverse=True)
        originals = {tally.openings.get(path, path): path for path in in_order}
        self._copies = of_patients - set(originals.values())
        self._files = len(export.sizes) - len(tally.skipped) - tally.counts["deletion files"] - len(self._copies)
        self._by_name = dict.fromkeys(map(_name, export.sizes.keys() - self._copies), 0)
        self._in_copies, self._files_of = Counter[str](), Counter[str]()
        for (path, kind), count in tally.in_files.items():
            if path in self._copies:
                self._in_copies[kind] += count
            else:
                self._by_name[_name(path)] += count
                self._files_of[kind] += 1

    def faults(self) -> Iterator[Message]:
        manifest, tally = self._manifest, self._tally
        if is_partial(manifest.request):
            yield Flaw.PARTIAL()
        by_type, listed = defaultdict[str, list[ManifestFile]](list), [*manifest.output, *manifest.errors]
        for file in manifest.output:
            by_type[file.type].append(file)
        for kind, files in by_type.items():
            yield from self._short_of_type(kind, files)
        # The counts of these files are no guide: the reference server gives that of the file that failed.
        expected = sum(file.count != 0 for file in manifest.errors)
        if expected > tally.resources["OperationOutcome"] + self._bad:
            yield Flaw.SHORT_OF_ERRORS(promised=expected)
        # Files may have been joined, which only the counts can vouch for.
        if self._files < len(listed) and any(file.count is None for file in listed):
            yield Flaw.SHORT_OF_FILES(promised=len(listed), found=self._files)

    def doubts(self) -> Iterator[Message]:
        """With every file there and of the right length, repeats may be the server's own."""
        for kind, count in _promised(self._manifest).items():
            if kind and self._found(kind) + self._bad < count:
                yield Flaw.REPEATS(type=kind, count=count - self._found(kind))

    def _found(self, kind: str) -> int:
        return min(self._tally.distinct(kind), self._tally.resources[kind] - self._in_copies[kind])

    def _short_of_type(self, kind: str, files: list[ManifestFile]) -> Iterator[Message]:
        promised, is_counted = sum(file.count or 0 for file in files), all(file.count is not None for file in files)
        short = [*self._short_in_all()] if not kind else []
        if kind and self._found(kind) + self._bad < promised:
            short = [Flaw.SHORT_OF_A_TYPE(type=kind, promised=promised, found=self._found(kind))]
        if is_counted and not short:
            return
        # A client may have renamed the files.
        if any(_listed_name(file) in self._by_name for file in files):
            by_name = list(self._short_by_name(files))
            only_repeats = not by_name and self._tally.resources[kind] + self._bad >= promised
            yield from () if only_repeats else (*short, *by_name)
        elif short:
            yield from short
        elif kind in REQUIRED_TYPES:
            found = self._files_of[kind] + len(empty_files(self._export, self._tally, kind))
            if found < (expected := sum(file.count != 0 for file in files)):
                yield Flaw.SHORT_OF_TYPED_FILES(type=kind, promised=expected, found=found)

    def _short_by_name(self, files: list[ManifestFile]) -> Iterator[Message]:
        promised = Counter[str]()
        for file in files:
            if file.count != 0:
                promised[_listed_name(file)] += file.count or 0
        for name, count in promised.items():
            if name not in self._by_name:
                yield Flaw.MISSING_FILE(file=name)
            elif self._by_name[name] + self._bad < count:
                yield Flaw.SHORT_FILE(file=name, promised=count, found=self._by_name[name])

    def _short_in_all(self) -> Iterator[Message]:
        """The check for files of mixed types, in which a Parameters resource heads each patient's block."""
        manifest, tally, promised = self._manifest, self._tally, _promised(self._manifest).total()
        headers = self._found("Parameters")
        found = sum(map(self._found, tally.resources.keys() - {"Parameters", "OperationOutcome"}))
        found -= tally.counts["deletion bundles"]
        # The reference server leaves the headers out of its counts. Another may not, but then the sum must be exact.
        has_all_files = self._files >= len(manifest.output) + len(manifest.errors)
        if found + self._bad < promised and not (has_all_files and 0 <= promised - found - headers <= self._bad):
            yield Flaw.SHORT_IN_ALL(promised=promised, found=found)
