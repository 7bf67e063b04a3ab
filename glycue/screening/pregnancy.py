"""Whether a patient is pregnant. Pregnancies stay on problem lists for years, so every sign of one lapses."""

from datetime import date

from glycue.fhir_mappers.chart import Chart, Finding
from glycue.fhir_mappers.dates import UNDATED, When

_LONGEST_DAYS = 42 * 7
_OLDEST_WITHOUT_A_DATE = 54
DIABETES_OF_PREGNANCY = ("gestational_diabetes", "diabetes_in_pregnancy_unspecified")


def deliveries(chart: Chart) -> list[When]:
    """When each pregnancy is known to have ended."""
    ends = [finding.end for finding in chart.found("pregnancy")]
    return [when for when in ends + [finding.start for finding in chart.found("postpartum")] if when is not UNDATED]


def is_pregnant(chart: Chart) -> bool:
    endings = deliveries(chart) + [finding.start for finding in chart.found("pregnancy_loss")]
    ended = max(endings, default=UNDATED)
    denied = max((finding.start for finding in chart.found("not_pregnant")), default=UNDATED)
    signs = chart.found("pregnancy")
    # Gestational diabetes implies a pregnancy, but is also coded at the visits after one.
    if chart.days_since(ended.day) > 365:
        signs += [finding for finding in chart.found(*DIABETES_OF_PREGNANCY) if finding.start is not UNDATED]

    def still_holds(sign: Finding) -> bool:
        if sign.start is UNDATED:
            return ended is denied is UNDATED and (chart.age or 0) <= _OLDEST_WITHOUT_A_DATE
        recent = chart.days_since(sign.start.day) <= _LONGEST_DAYS
        return recent and sign.start.day > ended.day and sign.start.instant >= denied.instant

    return any(sign.active and still_holds(sign) for sign in signs)


def was_pregnant_on(day: date, chart: Chart) -> bool:
    signs = chart.found("pregnancy", *DIABETES_OF_PREGNANCY)
    return any(0 <= (day - sign.start.day).days <= _LONGEST_DAYS for sign in signs if sign.start is not UNDATED)
