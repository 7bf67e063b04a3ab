"""The body of a card: what a clinician needs in order to judge the advice for themselves."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from glycue.chart.facts import SOURCE_LABELS, Known
from glycue.predictors.catalogue import PREDICTORS
from glycue.predictors.glycemia import ASSAYS
from glycue.screening.assessment import Assessment, sentence_case

_LOST = {
    **{name: (f"{assay.label} result", f"{assay.label} results") for name, assay in ASSAYS.items()},
    "conditions": ("diagnosis", "diagnoses"),
    "medicationRequests": ("prescription", "prescriptions"),
    "medicationStatements": ("reported medication", "reported medications"),
    "results": ("result", "results"),
    "orders": ("order", "orders"),
}
_OTHER = ("other entry", "other entries")
_WORD_JOINER = "\u2060"
_LITERALS = {
    **{mark: f"\\{mark}" for mark in "\\`*_[]~|#$"},
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    # GitHub Flavored Markdown links bare addresses, and no backslash stops it linking an email address.
    "@": f"@{_WORD_JOINER}",
    "://": f":{_WORD_JOINER}//",
    ".": f"{_WORD_JOINER}.",
}
_MARKUP = re.compile("|".join(r"\.(?<=[wW]{3}\.)" if mark == "." else re.escape(mark) for mark in _LITERALS))


def detail(assessment: Assessment) -> str:
    # Lists, not tables: they stay readable in an EHR that shows Markdown as plain text.
    blocks = ["**Why**", "\n".join(f"- {escape(reason)}" for reason in assessment.reasons)]
    if estimate := assessment.estimate:
        used = [assessment.predictors[name] for name in estimate.contributions if name in assessment.predictors]
        if used:
            blocks += ["**Values used**", "\n".join(f"- {escape(line)}" for line in value_lines(used))]
    blocks += [f"**{heading}:** {escape(text)}." for heading, text in gaps(assessment)]
    if estimate:
        card = estimate.model.card
        about = f"{card.name} ({estimate.model.id}). Outcome: {card.outcome} {card.validation}"
        blocks.append(f"**Model:** {escape(about)}")
    return "\n\n".join(blocks)


def value_lines(values: list[Known]) -> Iterator[str]:
    """One line for who the patient is, then one for each dated value. Those of one factor and one day share a line."""
    lines: defaultdict[tuple[str, str], list[Known]] = defaultdict(list)
    for known in sorted(values, key=lambda known: PREDICTORS[known.name].source != "patient"):
        predictor = PREDICTORS[known.name]
        lines["" if predictor.source == "patient" else predictor.factor or known.name, known.when.text].append(known)
    for *others, last in lines.values():
        yield " · ".join([*(_value(known, "") for known in others), _value(last, last.when.text)])


def _value(known: Known, day: str) -> str:
    label = sentence_case(PREDICTORS[known.name].label)
    remarks = "; ".join(filter(None, (day, str(known.note or ""))))
    return f"{label}: {known.show()}" + (f" ({remarks})" if remarks else "")


def gaps(assessment: Assessment) -> Iterator[tuple[str, str]]:
    """What the decision was made without, under headings."""
    if assessment.missing:
        yield "Missing or too old", ", ".join(PREDICTORS[name].label for name in assessment.missing)
    if assessment.unread:
        yield "Not read in full", ", ".join(SOURCE_LABELS[key] for key in assessment.unread)
    lost = Counter(_LOST.get(ignored.lost, _OTHER) for ignored in assessment.ignored if ignored.lost)
    if lost:
        yield (
            "Set aside as unusable",
            ", ".join(f"{count} {nouns[count > 1]}" for nouns, count in lost.items()),
        )


def printable(text: str) -> str:
    """The text on one line, without control characters."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def escape(text: str) -> str:
    """The text as Markdown, for use within a line after text of our own."""
    return _MARKUP.sub(lambda mark: _LITERALS[mark[0]], printable(text))
