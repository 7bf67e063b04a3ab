"""What the checks found, and the same as JUnit XML."""

import re
from collections import Counter
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Self
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from glycue.cards.detail import printable
from glycue.conformance.catalogue import CHECKS, Check
from glycue.files import FileKind, replacing, starts_with

JUNIT = FileKind("a JUnit report of glycue conformance", starts_with(rb'<\?xml.*<testsuite name="CDS Hooks"'))

_JWT = re.compile(r"eyJ[\w.-]{8,}")
_MOST_PROBLEMS = 5
_LONGEST_NOTE = 300


class CheckStatus(StrEnum):
    PASSED = "passed"
    FAILED = "FAILED"
    WARNING = "WARNING"
    SKIPPED = "skipped"


@dataclass
class CheckResult:
    check: Check
    binding: bool
    looked: bool = False
    problems: list[str] = field(default_factory=list)
    omissions: list[str] = field(default_factory=list)

    @property
    def outcome(self) -> CheckStatus:
        if self.problems:
            return CheckStatus.FAILED if self.binding else CheckStatus.WARNING
        return CheckStatus.PASSED if self.looked else CheckStatus.SKIPPED

    @property
    def notes(self) -> list[str]:
        if self.looked:
            return [*self.problems, *(f"skipped for {omission}" for omission in self.omissions)]
        return self.omissions or [self.check.if_unseen]


class Report:
    """The result of every check. Notes can quote the service, so each is made printable and free of tokens."""

    def __init__(self, *, strict: bool = False, secrets: Iterable[str] = ()) -> None:
        self.results = {name: CheckResult(check, strict or check.level == "MUST") for name, check in CHECKS.items()}
        self._secrets = list(secrets)
        self._subject = ""

    def about(self, subject: str) -> Self:
        """The same report, with the subject before each note."""
        view = copy(self)
        view._subject += f"{self._clean(subject)[:100]}: "
        return view

    def expect(self, check: str, holds: object, problem: str) -> bool:
        result = self.results[check]
        result.looked = True
        if not holds and len(result.problems) < _MOST_PROBLEMS:
            self._add(result.problems, problem)
        return bool(holds)

    def skip(self, prefixes: str | tuple[str, ...], reason: str) -> None:
        for name, result in self.results.items():
            if name.startswith(prefixes):
                self._add(result.omissions, reason)

    def skip_the_rest(self, reason: str) -> None:
        for result in self.results.values():
            if not result.looked:
                self._add(result.omissions, reason)

    def tally(self) -> Counter[CheckStatus]:
        return Counter(result.outcome for result in self.results.values())

    def _add(self, notes: list[str], text: str) -> None:
        if (note := self._subject + self._clean(text)[:_LONGEST_NOTE]) not in notes:
            notes.append(note)

    def _clean(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "(token)")
        return printable(_JWT.sub("(token)", text))


def write_junit(report: Report, path: Path) -> None:
    tally = report.tally()
    counts = {
        "tests": tally.total(),
        "failures": tally[CheckStatus.FAILED],
        "errors": 0,
        "skipped": tally[CheckStatus.SKIPPED],
    }
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", {"name": "CDS Hooks"} | {name: str(n) for name, n in counts.items()})
    for name, result in report.results.items():
        case = SubElement(suite, "testcase", classname=result.check.level, name=f"{name} {result.check.meaning}")
        notes = "\n".join(result.notes)
        if result.outcome is CheckStatus.FAILED:
            SubElement(case, "failure", message=result.notes[0]).text = notes
        elif result.outcome is CheckStatus.SKIPPED:
            SubElement(case, "skipped", message=result.notes[0]).text = notes
        elif notes:
            # JUnit has no warnings.
            SubElement(case, "system-out").text = f"{result.outcome}: {notes}"
    indent(root)
    with replacing(path, JUNIT) as draft:
        ElementTree(root).write(draft, "utf-8", xml_declaration=True)
