"""Making a chart. A source hands its facts to a builder, through this and `results`, `findings` and `drugs`."""

from collections import defaultdict
from datetime import date
from operator import attrgetter

from glycue.chart.dates import UNDATED, Now, When, completed_years, last_possible_day
from glycue.chart.facts import Chart, Drug, Finding, Ignored, Order, Person, Relative, Result
from glycue.chart.fasting import with_known_fasting
from glycue.chart.notes import SetAside
from glycue.chart.terminology import Terminology
from glycue.messages import Message
from glycue.predictors.catalogue import MEASURES


class ChartBuilder:
    """One patient's facts while they are being read, in any order but with the person first."""

    def __init__(self, patient_id: str, now: Now, terminology: Terminology) -> None:
        self.patient_id, self.now, self.terminology = patient_id, now, terminology
        self.person = Person()
        self.results: defaultdict[str, list[Result]] = defaultdict(list)
        self.findings: defaultdict[str, list[Finding]] = defaultdict(list)
        self.drugs: list[Drug] = []
        self.has_uncoded_drugs = False
        self.past_drugs: list[Drug] = []
        self.orders: list[Order] = []
        self.relatives: list[Relative] = []
        self.ignored: list[Ignored] = []
        self.unread: dict[str, str] = {}
        self.by_code_only = False
        self.skipped: frozenset[str] = frozenset()

    def ignore(self, source: str, reason: Message, *, lost: str | None = None) -> None:
        self.ignored.append(Ignored(source, reason, lost))

    def has_happened(self, when: When, source: str) -> bool:
        """Whether it is dated no later than now. If it is not, it is set aside."""
        if when.day > self.now.last_day:
            self.ignore(source, SetAside.IN_THE_FUTURE(today=self.now.today))
            return False
        return True

    def days_since(self, day: date) -> int:
        return (self.now.today - day).days

    def set_person(
        self, source: str, birth: When, sex: str | None, races: set[str], ethnicities: set[str], died: When | None
    ) -> None:
        """Takes the patient's own details. As in NHANES, several races are "other"."""
        age = self._age(birth, source)
        race = "other" if len(own := races - {"hispanic"}) > 1 else min(own, default=None)
        ethnicity = "hispanic" if "hispanic" in races | ethnicities else None
        deceased = died is not None and died.day <= self.now.last_day
        self.person = Person(UNDATED if age is None else birth, age, sex, race, ethnicity, deceased)

    def _age(self, birth: When, source: str) -> int | None:
        if birth is UNDATED:
            self.ignore(source, SetAside.NO_BIRTH_DATE())
        elif self.has_happened(birth, source):
            # A partial date gives the youngest age that fits, so that no child is taken for an adult.
            if MEASURES["age"].is_plausible(age := max(completed_years(last_possible_day(birth), self.now.today), 0)):
                return age
            self.ignore(source, SetAside.IMPLAUSIBLE_AGE(age=age))
        return None

    def build(self) -> Chart:
        results = {name: tuple(sorted(self._standing(own), key=Result.place)) for name, own in self.results.items()}
        by_start = attrgetter("start", "source")
        chart = Chart(
            self.patient_id,
            self.now,
            self.person,
            results,
            {name: tuple(sorted(own, key=by_start)) for name, own in self.findings.items()},
            tuple(sorted(self.drugs, key=by_start)),
            self.has_uncoded_drugs,
            tuple(sorted(self.orders, key=attrgetter("when", "source"))),
            tuple(sorted(self.relatives, key=attrgetter("when", "source"))),
            tuple(self.ignored),
            self.unread,
            tuple(self.past_drugs),
            self.by_code_only,
            self.skipped,
        )
        return with_known_fasting(chart)

    def _standing(self, results: list[Result]) -> list[Result]:
        """The results not corrected since. Some interfaces send a correction as a new result, and leave the first."""
        corrections = {result.when.instant for result in results if result.corrected and _names_one_sample(result)}
        if not corrections:
            return results
        kept = []
        for result in results:
            if result.when.instant in corrections and not result.corrected:
                self.ignore(result.source, SetAside.CORRECTED())
            else:
                kept.append(result)
        return kept


def _names_one_sample(result: Result) -> bool:
    """Whether its time tells it from others. A random glucose is drawn several times a day, so its date does not."""
    return result.when is not UNDATED and (result.when.has_time or result.concept not in {"glucose", "meter_glucose"})
