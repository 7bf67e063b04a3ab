"""The share of adults in whom each kind of data was found, by which a site learns that Glycue is blind to one."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from glycue.models.groups import wilson
from glycue.predictors.catalogue import PREDICTORS, Value

ADULT_AGE = 18


class DataKind(NamedTuple):
    """A kind of data that any population of patients has."""

    label: str
    predictors: tuple[str, ...]
    """Any of these shows it. A flag must be true."""
    lowest_plausible: float
    """Glycue's own floor, set far below what a clinic that records it would have."""


DATA_KINDS = {
    "hba1c": DataKind("an HbA1c", ("hba1c",), 0.05),
    "glucose": DataKind("a recent glucose", ("glucose",), 0.1),
    "creatinine": DataKind("a recent creatinine or eGFR", ("creatinine", "egfr"), 0.1),
    "lipids": DataKind("a recent cholesterol", ("total_cholesterol", "hdl", "ldl"), 0.05),
    "blood_count": DataKind("a recent blood count", ("hemoglobin", "mcv", "mch", "wbc"), 0.1),
    "bmi": DataKind("a recent BMI", ("bmi",), 0.15),
    "blood_pressure": DataKind("a recent blood pressure", ("sbp",), 0.15),
    "diabetes": DataKind("a diagnosis of diabetes", ("diabetes",), 0.01),
    "hypertension": DataKind("a diagnosis of hypertension", ("hypertension",), 0.03),
    "drugs": DataKind("a blood pressure drug", ("antihypertensive",), 0.03),
}
ADULTS = "adults"
_SKIPPED = "skipped "


class Coverage(NamedTuple):
    """In how many adults one kind of data was found."""

    kind: DataKind
    found: int
    adults: int

    @property
    def share(self) -> float:
        return self.found / self.adults

    @property
    def is_implausible(self) -> bool:
        """Whether it is under the floor by more than chance."""
        return wilson(self.share, self.adults)[1] < self.kind.lowest_plausible


def kinds_found(values: Mapping[str, Value], skipped: Collection[str] = ()) -> list[str]:
    """The keys to count for one patient, given their predictors: `ADULTS` and each kind found, or none for a child.

    A kind whose source was `skipped` is counted apart, since it was not looked for.
    """
    if float(values.get("age", 0)) < ADULT_AGE:
        return []
    keys = [ADULTS]
    for key, kind in DATA_KINDS.items():
        if PREDICTORS[kind.predictors[0]].source in skipped:
            keys.append(_SKIPPED + key)
        elif any(values.get(name) for name in kind.predictors):
            keys.append(key)
    return keys


def coverage(counts: Mapping[str, int]) -> list[Coverage]:
    """Each kind's coverage, from the counts of `kinds_found`. It is of the adults in whom it was looked for."""
    adults = {key: counts.get(ADULTS, 0) - counts.get(_SKIPPED + key, 0) for key in DATA_KINDS}
    return [Coverage(kind, counts.get(key, 0), adults[key]) for key, kind in DATA_KINDS.items() if adults[key]]


def nothing_is_recent(found: list[Coverage]) -> bool:
    """Whether every kind that has a look-back is under its floor, as in records that were taken years ago."""
    recent = [each for each in found if PREDICTORS[each.kind.predictors[0]].look_back]
    return bool(recent) and all(each.share < each.kind.lowest_plausible for each in recent)


def blindness(found: list[Coverage]) -> str:
    """What to tell a site about the kinds that are implausibly rare, if any are."""
    if not (rare := [each.kind.label for each in found if each.is_implausible]):
        return ""
    return (
        f"Implausibly few adults have {', or '.join(rare)}. Glycue may be blind to these here, so that its advice is "
        "wrong. Check that they reach it, and run glycue map to find local codes."
    )
