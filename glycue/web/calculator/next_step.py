"""What to do after the form's result. A typed result of blood sugar outranks whatever a model says."""

from glycue.errors import InputError
from glycue.messages import Kind, Message
from glycue.predictors.glycemia import ASSAYS, Range, classify
from glycue.tables.formats import read_table
from glycue.tables.predictors import TablePredictors
from glycue.tables.scoring import score_rows
from glycue.web.calculator.form import CalculatorForm


class NextStep(Kind):
    """The step that follows a result, or the lack of one."""

    URGENT = "The {label} is very high. Assess the person today, and test for ketones if they are unwell."
    CONFIRM = "The {label} is in the diabetic range. It needs a confirming test, whatever a model says."
    PREDIABETES = (
        "The {label} is in the prediabetic range, whatever a model says. Offer a diabetes prevention program, and "
        "test again within a year."
    )
    TEST = "Offer an HbA1c or a fasting glucose, unless there is a recent result."
    TEST_BY_GUIDELINE = (
        "Offer an HbA1c or a fasting glucose all the same, unless there is a recent result: the {guideline} calls "
        "for one."
    )
    ROUTINE = "This result alone calls for no test. Keep to routine screening, and test anyone with symptoms."
    MEASURE_PRESSURE = "Measure the blood pressure."
    ROUTINE_PRESSURE = "Keep to routine checks of blood pressure."
    OTHER_MODEL = "Choose another model, or go by your guideline. No result does not mean a low risk."


def next_step(form: CalculatorForm, value: float | None) -> Message | None:
    """The step for this risk or score. There may be none: in known diabetes, or while the form needs correcting."""
    offer, diagnosed = form.offer, form.has_diabetes
    if (step := _after_blood_sugar(form)) and (step.kind is NextStep.URGENT or not diagnosed):
        return step
    if value is None:
        return None if diagnosed or form.faulty or form.is_blank else NextStep.OTHER_MODEL()
    if offer.model.disease == "hypertension":
        return NextStep.MEASURE_PRESSURE() if value >= offer.threshold else NextStep.ROUTINE_PRESSURE()
    if value >= offer.threshold:
        return NextStep.TEST()
    return _by_guideline(form) or NextStep.ROUTINE()


def _after_blood_sugar(form: CalculatorForm) -> Message | None:
    typed = [each for name, each in form.fields.items() if name in ASSAYS and each.value]
    for each in typed:
        if each.predictor.encode(each.value or 0) >= form.offer.policy.rules.urgent_glucose:
            return NextStep.URGENT(label=each.predictor.label)
    labels = {classify(each.name, float(each.cell), each.unit): each.predictor.label for each in typed}
    if label := labels.get(Range.DIABETIC):
        return NextStep.CONFIRM(label=label)
    return NextStep.PREDIABETES(label=label) if (label := labels.get(Range.PREDIABETIC)) else None


def _by_guideline(form: CalculatorForm) -> Message | None:
    """The test that the site's general guideline calls for, as far as this form's fields can tell."""
    policy = form.offer.policy
    if not (guideline := policy.guideline):
        return None
    try:
        [score] = score_rows(TablePredictors(read_table([form.row])), guideline, without=policy.unused).results
    except InputError:
        return None
    return NextStep.TEST_BY_GUIDELINE(guideline=guideline.card.name) if score >= guideline.threshold else None
