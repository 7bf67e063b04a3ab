"""Chart -> predictors: the newest usable value of each, with its date and source."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from glycue.fhir_mappers.chart import Chart, Result, on
from glycue.fhir_mappers.dates import UNDATED, When, first_date, is_later, months_before, same_draw
from glycue.fhir_mappers.histories import history_flags, smoking
from glycue.fhir_mappers.known import ENTERED, Known
from glycue.predictors import formulas
from glycue.predictors.catalogue import MEASURES, PREDICTORS
from glycue.predictors.glycemia import Range

_IFG_POLICY = "from a glucose known to be fasting: 100-125 mg/dL, 5.6-6.9 mmol/L"
_MOST_PER_DRAW = 10


def derive_predictors(chart: Chart, look_backs: Mapping[str, int]) -> dict[str, Known]:
    """A predictor that is not known is left out. A value too old to use is added to `chart.ignored`."""

    def usable(candidates: Iterable[Known]) -> dict[str, Known]:
        return {known.name: known for known in candidates if _is_usable(known, chart, look_backs)}

    found = usable(_demographics(chart))
    measured = (name for name in MEASURES if name in chart.results and name != "glucose")
    found |= usable(_known(result) for name in measured if (result := _newest(chart, name)))
    found |= usable(_glucose(chart))
    found |= usable(_cholesterol(chart, found))
    found |= usable(smoking(chart))
    found |= {known.name: known for known in (*history_flags(chart), *_entered(chart))}
    found |= usable(_body_size(chart, found))
    found |= usable(_egfr(found))
    _drop_contradictions(chart, found)
    return {name: found[name] for name in PREDICTORS if name in found}


def _is_usable(known: Known, chart: Chart, look_backs: Mapping[str, int]) -> bool:
    predictor = PREDICTORS[known.name]
    months = look_backs.get(known.name, predictor.look_back)
    if months is not None and known.when.day < months_before(chart.now.today, months):
        chart.ignore(known.source[0], f"{predictor.label} {on(known.when)} is not from the last {months} months")
        return False
    if known.name in MEASURES and not MEASURES[known.name].is_plausible(float(known.value)):
        chart.ignore(known.source[0], f"it gives an implausible {predictor.label} of {known.show()}")
        return False
    return True


def _newest(chart: Chart, concept: str) -> Result | None:
    results = reversed(chart.results.get(concept, ()))
    return next((result for result in results if not result.comparator and result.when is not UNDATED), None)


def _known(result: Result, usual_note: str = "") -> Known:
    note = "during an admission" if result.admitted else result.note or usual_note
    return Known(result.concept, result.value, (result.source,), result.when, result.unit, note)


def _demographics(chart: Chart) -> Iterator[Known]:
    source = (f"Patient/{chart.patient_id}",)
    if chart.age is not None:
        note = "the youngest that a partial birth date allows" if chart.birth.is_partial else ""
        yield Known("age", chart.age, source, note=note)
    if chart.sex:
        yield Known("sex", chart.sex, source)
    if chart.race:
        yield Known("race", chart.race, source)


def _entered(chart: Chart) -> Iterator[Known]:
    for name, (value, unit) in chart.entered.items():
        yield Known(name, value, (ENTERED,), first_date(chart.now.today.isoformat()), unit)


def _glucose(chart: Chart) -> Iterator[Known]:
    random, fasting = _newest(chart, "glucose"), _newest(chart, "fasting_glucose")
    if fasting and not (random and random.when.instant > fasting.when.instant):
        yield replace(_known(fasting, "fasting"), name="glucose")
    elif random:
        yield _known(random, "not known to be fasting")
    outpatient = (result for result in reversed(chart.results.get("fasting_glucose", ())) if not result.admitted)
    # A result in the diabetic range is neither IFG nor its absence.
    if (latest := next(outpatient, None)) and latest.range in {Range.NORMAL, Range.PREDIABETIC}:
        yield Known("ifg", latest.range is Range.PREDIABETIC, (latest.source,), latest.when, note=_IFG_POLICY)


def _cholesterol(chart: Chart, found: Mapping[str, Known]) -> Iterator[Known]:
    """From one sample: a model that weighs total against non-HDL would read a mix of two as a false HDL."""
    pair = _newest_pair(chart, "total_cholesterol", "hdl")
    if not pair or _is_later(found.get("non_hdl"), pair[0].when):
        yield from map(_known, _newest_pair(chart, "total_cholesterol", "non_hdl") or ())
        return
    total, hdl = pair
    yield from map(_known, pair)
    if (value := formulas.non_hdl(total.value, hdl.value)) > 0:
        yield Known("non_hdl", value, (total.source, hdl.source), total.when, total.unit, "total minus HDL")


def _drop_contradictions(chart: Chart, found: dict[str, Known]) -> None:
    for lower, upper in formulas.PARTS_OF_WHOLES:
        if lower not in found or upper not in found:
            continue
        part, whole = found[lower], found[upper]
        if not same_draw(part.when, whole.when):
            if lower == "non_hdl":
                older = min(part, whole, key=lambda known: known.when)
                chart.ignore(found.pop(older.name).source[0], "total and non-HDL cholesterol are of two samples")
        elif float(part.value) >= float(whole.value):
            why = f"the {PREDICTORS[lower].label} is not below the {PREDICTORS[upper].label}"
            chart.ignore(found.pop(lower).source[0], why)


def _body_size(chart: Chart, found: Mapping[str, Known]) -> Iterator[Known]:
    """A reported BMI or ratio gives way only to newer measurements."""
    weight, height = found.get("weight"), found.get("height")
    if weight and height and ("bmi" not in found or _is_later(weight, found["bmi"].when)):
        value = formulas.bmi(weight.value, height.value)
        yield Known("bmi", value, weight.source + height.source, weight.when, note="from weight and height")
    waist, hip = found.get("waist"), found.get("hip")
    if (
        waist
        and hip
        and ("whr" not in found or waist.is_entered or hip.is_entered or _is_later(waist, found["whr"].when))
    ):
        value = formulas.whr(waist.value, hip.value)
        yield Known("whr", value, waist.source + hip.source, min(waist.when, hip.when), note="from waist and hip")


def _egfr(found: Mapping[str, Known]) -> Iterator[Known]:
    """A reported eGFR stands only if it is newer than any creatinine."""
    creatinine = found.get("creatinine")
    if creatinine and "age" in found and "sex" in found and not _is_later(found.get("egfr"), creatinine.when):
        value = formulas.egfr(creatinine.value, found["age"].value, found["sex"].value == "female")
        note = f"CKD-EPI 2021, from creatinine {creatinine.show()}"
        yield Known("egfr", value, creatinine.source, creatinine.when, note=note)


def _is_later(known: Known | None, other: When) -> bool:
    return known is not None and is_later(known.when, other)


def _newest_pair(chart: Chart, first: str, second: str) -> tuple[Result, Result] | None:
    """The newest two results of these concepts that come from one sample."""
    others = list(chart.results.get(second, ()))
    for result in reversed(chart.results.get(first, ())):
        while others and is_later(others[-1].when, result.when):
            others.pop()
        matches = [
            other
            for other in reversed(others[-_MOST_PER_DRAW:])
            if same_draw(other.when, result.when)
            if other.specimen == result.specimen or not (other.specimen and result.specimen)
        ]
        if matches:
            return result, min(matches, key=lambda other: abs(other.when.instant - result.when.instant))
    return None
