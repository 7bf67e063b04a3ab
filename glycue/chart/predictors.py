"""A chart's predictors: the newest usable value of each, with its date and source.

Age is in completed years, and a partial birth date gives the youngest age that fits. Sex is the US Core birth sex, or
else the gender. A reported eGFR is used only if it is newer than the creatinine, and by CKD-EPI 2021. Non-HDL and
total cholesterol come from one sample. If one draw has a fasting and a plain glucose, `glucose` is the plain one.
`ifg` is from the latest fasting glucose outside a stay, and is unknown if that is in the diabetic range. The exercise
vital sign includes moderate activity, so it does not give `vigorous_minutes`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import isnan, nan

from glycue.chart.dates import UNDATED, first_date, is_later, months_before, on, same_draw
from glycue.chart.facts import ENTERED, Chart, Ignored, Known, Result
from glycue.chart.histories import history_flags, smoking
from glycue.chart.notes import Note, SetAside
from glycue.messages import Message
from glycue.predictors.catalogue import DERIVATIONS, MEASURES, PARTS, PREDICTORS, Measure, Predictor
from glycue.predictors.formulas import PARTS_OF_WHOLES, Derivation, Reads

_MOST_PER_DRAW = 10


class ChartPredictors:
    """The predictors that are known, and the values that were too old or too odd to use."""

    def __init__(self, chart: Chart, look_backs: Mapping[str, int]) -> None:
        self._chart, self._look_backs = chart, look_backs
        self._found = {known.name: known for known in _person(chart)}
        self.ignored: list[Ignored] = []
        self._take(_known(result) for name in MEASURES if name in chart.results and (result := _newest(chart, name)))
        self._take(smoking(chart, self.ignored))
        self._found |= {known.name: known for known in (*history_flags(chart), *_entered(chart))}
        reported = self._found.get("non_hdl")
        for name, derivation in DERIVATIONS.items():
            if (
                derivation.any_part_will_do
                or derivation.parts[0] in self._found
                or derivation.parts[0] in chart.results
            ):
                self._derive(name, derivation)
        if reported and self._found["non_hdl"] is reported:
            self._take(map(_known, _newest_sample(chart, ("total_cholesterol", "non_hdl"))))
        self._drop_contradictions()
        self.known = {name: self._found[name] for name in PREDICTORS if name in self._found}

    def _take(self, candidates: Iterable[Known]) -> None:
        for known in candidates:
            predictor = PREDICTORS[known.name]
            months = self._look_backs.get(known.name, predictor.look_back)
            if months is not None and known.when.day < months_before(self._chart.now.today, months):
                self._ignore(known, SetAside.TOO_OLD(label=predictor.label, when=on(known.when), months=months))
            elif isinstance(predictor, Measure) and not predictor.is_plausible(known.value):
                self._ignore(known, SetAside.GIVES_IMPLAUSIBLE(label=predictor.label, amount=known.show()))
            else:
                self._found[known.name] = known

    def _ignore(self, known: Known, reason: Message) -> None:
        self.ignored.append(Ignored(known.source[0], reason))

    def _derive(self, name: str, derivation: Derivation) -> None:
        if not (parts := self._parts(derivation)) or not _outranks(parts, self._found.get(name), derivation):
            return
        if derivation.reads is Reads.ONE_SAMPLE and len(parts) > 1:
            # A model that weighs the parts against what they give would misread a mix of two samples.
            self._take(parts)
        numbers = {part.name: _number(part, derivation) for part in parts}
        if not isnan(number := derivation.formula(*(numbers.get(part, nan) for part in derivation.parts))):
            self._take([_derived(PREDICTORS[name], number, parts, derivation)])

    def _parts(self, derivation: Derivation) -> list[Known]:
        """The values that a derivation reads, or none if one that it needs is unknown."""
        chart, first = self._chart, derivation.parts[0]
        if derivation.reads is Reads.ONE_SAMPLE:
            return list(map(_known, _newest_sample(chart, derivation.parts)))
        if derivation.reads is Reads.RANGE:
            latest = next((result for result in reversed(chart.results.get(first, ())) if not result.admitted), None)
            return [Known(first, latest.range.value, (latest.source,), latest.when)] if latest and latest.range else []
        parts = [self._found[part] for part in derivation.parts if part in self._found]
        return parts if derivation.any_part_will_do or len(parts) == len(derivation.parts) else []

    def _drop_contradictions(self) -> None:
        found = self._found
        for lower, upper in PARTS_OF_WHOLES:
            if lower not in found or upper not in found:
                continue
            part, whole = found[lower], found[upper]
            if not same_draw(part.when, whole.when):
                if lower == "non_hdl":
                    self._ignore(found.pop(min(part, whole, key=lambda each: each.when).name), SetAside.TWO_SAMPLES())
            elif float(part.value) >= float(whole.value):
                labels = {"part": PREDICTORS[lower].label, "whole": PREDICTORS[upper].label}
                self._ignore(found.pop(lower), SetAside.NOT_BELOW(**labels))


def _outranks(parts: list[Known], reported: Known | None, derivation: Derivation) -> bool:
    """Whether to derive a value in place of the reported one: the newer wins, and on one day the declared winner."""
    if not reported:
        return True
    if reported.is_entered or any(part.is_entered for part in parts):
        return not reported.is_entered
    return derivation.wins if same_draw(parts[0].when, reported.when) else parts[0].when > reported.when


def _number(part: Known, derivation: Derivation) -> float:
    return float(part.value) if derivation.reads is Reads.RANGE else PARTS[part.name].encode(part.value)


def _derived(predictor: Predictor, number: float, parts: list[Known], derivation: Derivation) -> Known:
    """A derived value. It is as old as its oldest part that can grow old, and keeps its first part's unit."""
    first, recorded = parts[0], [part for part in parts if PARTS[part.name].source != "patient"] or parts
    when = min((part.when for part in recorded if PARTS[part.name].look_back), default=first.when)
    is_alike = _units(predictor) == _units(PARTS[first.name])
    how = derivation.how and Note.DERIVED(how=derivation.how.format_map({part.name: part for part in parts}))
    note = (first.note if is_alike and len(parts) == 1 else None) or how or None
    sources = tuple(source for part in recorded for source in part.source)
    return Known(
        predictor.name, predictor.decode(number), sources, when, first.reported_unit if is_alike else None, note
    )


def _units(predictor: Predictor) -> object:
    return (predictor.unit, predictor.other_units) if isinstance(predictor, Measure) else None


def _newest(chart: Chart, concept: str) -> Result | None:
    results = reversed(chart.results.get(concept, ()))
    return next((result for result in results if not result.comparator and result.when is not UNDATED), None)


def _known(result: Result) -> Known:
    note = Note.ADMITTED() if result.admitted else result.note
    if result.concept == "glucose":
        note = note or Note.NOT_KNOWN_FASTING()
    return Known(result.concept, result.value, (result.source,), result.when, result.unit, note)


def _person(chart: Chart) -> Iterator[Known]:
    person, source = chart.person, (f"Patient/{chart.patient_id}",)
    if person.age is not None:
        yield Known("age", person.age, source, note=Note.YOUNGEST_AGE() if person.birth.is_partial else None)
    if person.race:
        yield Known("race", person.race, source, recorded_as=person.races_recorded if person.race == "other" else "")
    stated = {"sex": person.sex, "ethnicity": person.ethnicity}
    yield from (Known(name, value, source) for name, value in stated.items() if value)


def _entered(chart: Chart) -> Iterator[Known]:
    for name, (value, unit) in chart.entered.items():
        yield Known(name, value, (ENTERED,), first_date(chart.now.today.isoformat()), unit)


def _newest_sample(chart: Chart, concepts: Sequence[str]) -> list[Result]:
    """The newest results of these concepts that all come from one sample, or none."""
    first, *others = (
        [each for each in chart.results.get(name, ()) if not each.comparator and each.when is not UNDATED]
        for name in concepts
    )
    for result in reversed(first if all(others) else ()):
        companions = [found for results in others if (found := _of_the_same_sample(result, results))]
        if len(companions) == len(others):
            return [result, *companions]
    return []


def _of_the_same_sample(result: Result, others: list[Result]) -> Result | None:
    """The nearest in time. Later ones are taken off the list, since the next result to be matched is older."""
    while others and is_later(others[-1].when, result.when):
        others.pop()
    matches = [
        other
        for other in reversed(others[-_MOST_PER_DRAW:])
        if same_draw(other.when, result.when)
        if other.specimen == result.specimen or not (other.specimen and result.specimen)
    ]
    return min(matches, key=lambda other: abs(other.when.instant - result.when.instant), default=None)
