"""The signs, in the data itself, that a source has lost diagnoses or results. They count unless it is proved whole."""

from collections import Counter
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from glycue.errors import ExportError
from glycue.messages import Kind, Message
from glycue.models.groups import wilson
from glycue.screening.assessment import Assessment, Topic
from glycue.screening.reasons import Reason

_ON_A_DRUG = {Reason.ON_A_DIABETES_DRUG, Reason.UNTESTED_ON_DRUG, Reason.NO_MODEL_ON_DRUG, Reason.ON_A_LOWERING_DRUG}
_FEWEST_TO_REFUSE = 10


class Wholeness(NamedTuple):
    """What a source knows of its own losses."""

    cautions: list[str]
    """What a reader of the worklist should know."""
    unproved: Message | None
    """Why it cannot be proved whole, if it cannot."""
    has_errors: bool = False
    """Whether it has errors that were accepted."""


class Unproved(Kind):
    """Why a lost file, or the lost end of one, could go unseen."""

    NO_MANIFEST = "it has no manifest.json. Keep the server's in its folder"
    NO_COUNTS = "its manifest does not count all its patients, diagnoses and results"
    EXTRACT = "tables do not say how many rows they should have. Check the summary's counts against the warehouse"


class Sign(Enum):
    """A group of patients, what some of them may lack, and the share that may lack it in a whole source.

    The shares are Glycue's own, and set high.
    """

    NO_DIAGNOSES = ("diabetes, or its results or drugs", "diagnosis", 0.1)
    NO_RESULTS = ("a diagnosis of diabetes", "result", 0.5)


def signs_in(found: Assessment, *, has_diagnoses: bool, has_results: bool) -> Iterator[tuple[Sign, bool]]:
    """The signs for which a patient counts, each with whether they show it."""
    if (diagnosis := found.predictors.get("diabetes")) and diagnosis.value:
        yield Sign.NO_DIAGNOSES, False
        yield Sign.NO_RESULTS, not has_results
    elif (found.advice and found.advice.topic in (Topic.CONFIRM, Topic.DIAGNOSE)) or any(
        ground.kind in _ON_A_DRUG for ground in found.grounds
    ):
        yield Sign.NO_DIAGNOSES, not has_diagnoses


def check_for_lost_data(
    source: Wholeness, signs: Counter[tuple[Sign, bool]], *, accept_errors: bool
) -> tuple[list[str], bool]:
    """Refuses a source that looks to have lost data. Returns what to say, and whether errors were accepted."""
    seen, too_many = [], []
    for sign in Sign if source.unproved else ():
        having, lacking, most = sign.value
        people = (count := signs[sign, True]) + signs[sign, False]
        if count:
            seen.append(f"Of {people:,} patients with {having}, those with no {lacking} of any kind: {count:,}.")
        if count >= _FEWEST_TO_REFUSE and wilson(count / people, people)[0] > most:
            too_many.append(seen[-1])
    if too_many and not accept_errors:
        headline = "The source looks to have lost diagnoses or results, so its worklist would be wrong."
        remedy = "Look for a file that is missing or cut short. If you are sure that none is, add --accept-errors."
        raise ExportError("\n  ".join([headline, *too_many, remedy]))
    has_errors = source.has_errors or bool(too_many)
    said = ["INCOMPLETE: errors in the source were accepted, so known diabetics may be listed."] if has_errors else []
    said += [f"It is unproved that the source is whole: {source.unproved}."] if source.unproved else []
    return [*said, *seen, *source.cautions], has_errors
