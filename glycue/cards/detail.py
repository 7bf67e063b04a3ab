"""The body of a card: why, the few values that drove it, and any caution."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from glycue.chart.facts import SOURCE_LABELS, Known
from glycue.predictors.catalogue import PREDICTORS
from glycue.predictors.glycemia import ASSAYS
from glycue.screening.assessment import Assessment, sentence_case
from glycue.screening.reasons import Reason
from glycue.screening.risk import main_factors, phrase

MOST_WORDS, _MOST_VALUES = 70, 4
_BASICS = ("age", "bmi", "glucose")
_FOR_THE_APP = {
    *(Reason.RISK, Reason.RISK_IN_WORDS, Reason.RELATIVE_RISK, Reason.GRADE, Reason.BAND, Reason.MAIN_FACTORS),
    *(Reason.LIKELY_DIABETES, Reason.WHAT_IFG_IS, Reason.LOWERED_BY_RED_CELLS, Reason.NO_MODEL, Reason.MODEL_NEEDS),
    *(Reason.TOO_OLD_FOR_MODELS, Reason.OUTSIDE_POPULATION, Reason.RECENT),
}
"""Statistics, and what the summary says already."""
_CAUTIONS = {
    *(Reason.HBA1C_MISLEADS, Reason.ON_A_STEROID, Reason.ON_A_LOWERING_DRUG, Reason.HEMOGLOBIN_TRAIT, Reason.ANEMIA),
    *(Reason.IRON_DEFICIENCY, Reason.LOW_MCH, Reason.LOW_EGFR, Reason.UNCONFIRMED, Reason.CODED_ONCE),
    *(Reason.DRUG_USE_CODED, Reason.DISAGREES, Reason.ON_ORDER, Reason.THEN_ON_A_STEROID, Reason.UNDATED_HIGH),
    *(Reason.ONCE_HIGHER, Reason.MAY_BE_CONTROLLED),
}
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
    """The few lines of a card. Where they would pass the limit, cautions are kept before the other reasons."""
    grounds = [each for each in assessment.grounds if each.kind not in _FOR_THE_APP]
    why = [escape(str(each)) for each in grounds if each.kind not in _CAUTIONS]
    cautions = [escape(str(each)) for each in grounds if each.kind in _CAUTIONS]
    cautions += [f"**{heading}:** {text}." for heading, text in _lapses(assessment)]
    values, race = _drivers(assessment)
    kept, words = set(), 0
    in_order = (*values, *why) if values else why
    for line in (*in_order[:1], *race, *cautions, *values, *why):
        if line not in kept and words + (length := 1 + len(line.split())) <= MOST_WORDS:
            kept.add(line)
            words += length
    # A list stays readable in an EHR that shows Markdown as plain text.
    return "\n".join(f"- {line}" for line in (*in_order, *cautions, *race) if line in kept)


def _drivers(assessment: Assessment) -> tuple[list[str], list[str]]:
    """The values that raised the risk, with their dates, and a line to say so if race was used. Either may be none."""
    advice, known = assessment.advice, assessment.predictors
    estimate = (advice and advice.estimate) or (assessment.estimate if assessment.by_model else None)
    if not estimate:
        return [], []
    raising = (each for own in main_factors(estimate, known).values() for each in own)
    shown = [each for each in raising if estimate.contributions[each.name] > 0 and each.value is not False]
    opening = "Raised most by" if shown else "Based on"
    shown = shown or [known[name] for name in _BASICS if name in known and name in estimate.contributions]
    dated = [phrase(each) + (f" ({each.when.text})" if each.when.text else "") for each in shown[:_MOST_VALUES]]
    uses_race = "race" in estimate.contributions and "race" in known
    return [escape(f"{opening} {'; '.join(dated)}.")] * bool(dated), ["The estimate uses race."] * uses_race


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
    yield from _lapses(assessment, len(SOURCE_LABELS))


def _lapses(assessment: Assessment, most: int = 3) -> Iterator[tuple[str, str]]:
    """What of the record could not be read or used, under headings."""
    if labels := [SOURCE_LABELS[key] for key in assessment.unread]:
        yield "Not read in full", ", ".join(labels[:most]) + f" and {len(labels) - most} more" * (len(labels) > most)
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
