"""What is counted along the way. Each task has its own, and they are added up."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import NamedTuple, Self

MOST_LISTED = 1000
RISK_BANDS = 20


class BadLine(NamedTuple):
    file: str
    line: int
    why: str


@dataclass
class Tally:
    resources: Counter[str] = field(default_factory=Counter)
    """By type, of all that were read."""
    unknown_codes: Counter[str] = field(default_factory=Counter)
    set_aside: Counter[str] = field(default_factory=Counter)
    server_messages: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By severity and text."""
    withheld: dict[str, str] = field(default_factory=dict)
    """By source, why the server left it out for everyone. The loss of diagnoses or labs is an error instead."""
    decisions: Counter[str] = field(default_factory=Counter)
    risks: Counter[tuple[str, int]] = field(default_factory=Counter)
    """By what is predicted, and band."""
    missing: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)
    bad_lines: list[BadLine] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """Each shows that the export is not whole."""
    lost_files: list[str] = field(default_factory=list)
    """Each tells of a file of Conditions that holds none."""
    pages: list[str] = field(default_factory=list)
    """The addresses of Bundles: of all, of those named as next, and of those short of their total with no next."""
    next_pages: list[str] = field(default_factory=list)
    last_pages: list[str] = field(default_factory=list)
    replaced: list[tuple[str, str]] = field(default_factory=list)
    """A retired patient id, and the one that took its place."""
    skipped: list[str] = field(default_factory=list)

    def add(self, other: Self) -> None:
        for name in (each.name for each in fields(self)):
            mine, theirs = getattr(self, name), getattr(other, name)
            if isinstance(mine, list):
                mine += theirs
            else:
                mine.update(theirs)
        # Texts from a record can each be different.
        for texts in (self.unknown_codes, self.set_aside):
            if len(texts) > 20 * MOST_LISTED:
                for text, _ in texts.most_common()[10 * MOST_LISTED :]:
                    del texts[text]


def in_words(counts: Mapping[str, int]) -> list[str]:
    return [f"{what}: {count:,}." for what, count in counts.items() if count]
