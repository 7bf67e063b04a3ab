"""Predictors that come from a patient's history: diagnoses, drugs, relatives and smoking.

A flag is false only where its sources were read in full. Otherwise it is unknown, and left out.
"""

from collections.abc import Iterator, Sequence

from glycue.chart.facts import ANYTHING, Chart, Drug, Finding, Ignored, Known
from glycue.chart.notes import Note, SetAside
from glycue.predictors.catalogue import FLAGS

_PARENTS = {"mother", "father", "parent"}
_RELATIVES = {
    "family_history": _PARENTS | {"sibling", "child"},
    "parent_diabetes": _PARENTS,
    "sibling_diabetes": {"sibling"},
    "second_degree_diabetes": {"second_degree"},
}
_FROM_CODES = {name: flag for name, flag in FLAGS.items() if flag.concepts}
_SMOKING = ("never", "not_current", "former", "current")


def history_flags(chart: Chart) -> Iterator[Known]:
    lost = {ignored.lost for ignored in chart.ignored} | chart.skipped

    def read_in_full(*keys: str) -> bool:
        return ANYTHING not in lost and not any(key in chart.unread or key in lost for key in keys)

    diagnoses_read = read_in_full("conditions")
    drugs_read = read_in_full("medicationRequests", "medicationStatements") and not chart.has_uncoded_drugs
    evidence: Sequence[Finding | Drug]
    for name, flag in _FROM_CODES.items():
        if flag.source == "conditions":
            evidence, absent = chart.found(*flag.concepts), diagnoses_read
        else:
            evidence, absent = [drug for drug in chart.drugs if drug.classes.intersection(flag.concepts)], drugs_read
        if evidence:
            when, source = max((each.start, each.source) for each in evidence)
            yield Known(name, True, (source,), when)
        elif absent:
            yield Known(name, False)
    yield from _family(chart, read_in_full("familyHistory"))


def _family(chart: Chart, read_in_full: bool) -> Iterator[Known]:
    """Diabetes in relatives. An empty history was not taken, and "no" needs a completed one of both parents."""
    if not (chart.relatives or chart.found("family_history_diabetes")):
        return
    recorded = {relation for relative in chart.relatives for relation in relative.relationship}
    unplaced = any(relative.diabetes and not relative.relationship for relative in chart.relatives)
    parents_known = read_in_full and {"mother", "father"} <= recorded and not unplaced
    # This diagnosis code does not say which relative it is.
    coded = chart.found("family_history_diabetes")
    for name, relations in _RELATIVES.items():
        relatives = [relative for relative in chart.relatives if relative.relationship & relations]
        if affected := [relative for relative in relatives if relative.diabetes]:
            yield Known(name, True, tuple(relative.source for relative in affected), affected[-1].when)
        elif coded:
            if name == "family_history":
                yield Known(name, True, (coded[-1].source,), coded[-1].start, note=Note.UNNAMED_RELATIVE())
        elif parents_known and relations >= _PARENTS:
            yield Known(name, False, tuple(relative.source for relative in relatives), relatives[-1].when)


def smoking(chart: Chart, ignored: list[Ignored]) -> Iterator[Known]:
    """The latest answer, leaving aside "unknown". "Non-smoker" is former after any smoking, and else unknown."""
    answers = [
        (findings[-1].start, rank, status, findings[-1].source)
        for rank, status in enumerate(_SMOKING)
        if (findings := chart.found(f"smoking_{status}"))
    ]
    if not answers:
        return
    when, _, status, source = max(answers)
    if status != "not_current":
        yield Known("smoking", status, (source,), when)
    elif chart.found("smoking_current", "smoking_former"):
        yield Known("smoking", "former", (source,), when)
    elif never := chart.found("smoking_never"):
        yield Known("smoking", "never", (never[-1].source,), never[-1].start)
    else:
        ignored.append(Ignored(source, SetAside.NON_SMOKER()))
