"""Every predictor, declared once. Prefetch queries, model inputs and the docs table derive from this."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from operator import sub, truediv

from glycue.predictors import formulas, units
from glycue.predictors.formulas import Derivation, Numbers, Reads
from glycue.predictors.units import RATIO, SAME, Conversion, amount

LOOK_BACK_MONTHS = 24
RED_CELLS, _PRESSURE = "red cells", "blood pressure"
_EARLIER = "earlierResults"
_RACES = ("asian", "black", "hispanic", "white", "other")

Value = float | str | bool


@dataclass(frozen=True)
class Predictor:
    """One named value of a patient."""

    name: str
    """Also the name of its value set, where Observations carry it."""
    label: str
    source: str
    """The part of the record that holds it."""
    look_back: int | None = field(default=LOOK_BACK_MONTHS, kw_only=True)
    """Months for which a value feeds a model; None is for ever."""
    factor: str | None = field(default=None, kw_only=True)
    """Predictors that only make sense together are explained under one heading."""
    derived: Derivation | None = field(default=None, kw_only=True)

    def show(self, value: Value, unit: str | None = None) -> str:
        return str(value)

    def encode(self, value: Value) -> float:
        """The value as a number, as formulas and models take it."""
        return float(value)

    def decode(self, number: float) -> Value:
        return float(number)


@dataclass(frozen=True)
class Measure(Predictor):
    """A number, in a fixed unit."""

    unit: str
    plausible: tuple[float, float]
    other_units: Mapping[str, Conversion] = field(default_factory=dict)
    unit_goes_without_saying: bool = False
    usual: tuple[float, float] | None = field(default=None, kw_only=True)
    """Where the median of a group lies, for a measure whose values in another unit would still be plausible."""

    def conversion(self, unit: str | None) -> Conversion | None:
        return SAME if unit == self.unit else self.other_units.get(unit or "")

    def convert(self, value: Numbers, unit: str | None) -> Numbers:
        """A value in one of its units, in its own."""
        factor, offset = self.conversion(unit) or SAME
        return value * factor + offset

    def in_unit(self, value: float, unit: str | None) -> float:
        """A value in its own unit, in one of its others."""
        factor, offset = self.conversion(unit) or SAME
        return (value - offset) / factor

    def is_plausible(self, value: Numbers) -> Numbers:
        return (self.plausible[0] <= value) & (value <= self.plausible[1])

    def show(self, value: Value, unit: str | None = None, *, exact: bool = False) -> str:
        """The value in `unit`, so that a clinician sees the figure that their laboratory reported."""
        return amount(self.in_unit(float(value), unit), unit or self.unit, exact=exact)


@dataclass(frozen=True)
class Choice(Predictor):
    """One of a few named levels."""

    levels: tuple[str, ...]

    def show(self, value: Value, unit: str | None = None) -> str:
        return str(value).capitalize() if self.name == "race" else str(value)

    def encode(self, value: Value) -> float:
        return float(self.levels.index(str(value)))

    def decode(self, number: float) -> Value:
        return self.levels[int(number)]


@dataclass(frozen=True)
class Flag(Predictor):
    """A yes or a no."""

    concepts: tuple[str, ...] = ()
    """The value sets of diagnoses or drugs that make it true."""
    look_back: int | None = field(default=None, kw_only=True)

    def show(self, value: Value, unit: str | None = None) -> str:
        return "yes" if value else "no"

    def decode(self, number: float) -> Value:
        return bool(number)


def _cholesterol(name: str, label: str, plausible: tuple[float, float], derived: Derivation | None = None) -> Measure:
    return Measure(name, label, "chemistry", "mg/dL", plausible, units.CHOLESTEROL, factor="lipids", derived=derived)


_DECLARATIONS = (
    Measure("age", "age", "patient", "years", (0, 120), look_back=None),
    Choice("sex", "sex at birth", "patient", ("male", "female"), look_back=None),
    Choice(
        "race", "race", "patient", _RACES, look_back=None, derived=Derivation(("ethnicity",), formulas.same, wins=True)
    ),
    Measure(
        "bmi",
        "BMI",
        "bodySize",
        "kg/m2",
        (10, 100),
        unit_goes_without_saying=True,
        derived=Derivation(("weight", "height"), lambda kg, cm: kg / (cm / 100) ** 2, "from weight and height"),
    ),
    Measure("weight", "weight", "bodySize", "kg", (25, 400), units.MASS, usual=(25, 125)),
    Measure("height", "height", "bodySize", "cm", (100, 250), units.LENGTH, look_back=None),
    Measure("waist", "waist", "bodySize", "cm", (40, 220), units.LENGTH, usual=(55, 220)),
    Measure("hip", "hip", "bodySize", "cm", (50, 220), units.LENGTH, usual=(65, 220)),
    Measure(
        "whr",
        "waist-to-hip ratio",
        "bodySize",
        RATIO,
        (0.5, 1.5),
        unit_goes_without_saying=True,
        derived=Derivation(("waist", "hip"), truediv, "from waist and hip"),
    ),
    Measure(
        "sbp", "systolic pressure", "bloodPressure", "mmHg", (50, 300), unit_goes_without_saying=True, factor=_PRESSURE
    ),
    Measure(
        "dbp", "diastolic pressure", "bloodPressure", "mmHg", (20, 200), unit_goes_without_saying=True, factor=_PRESSURE
    ),
    Measure("hba1c", "HbA1c", "hba1c", "%", (3, 20), units.HBA1C, look_back=None),
    # The models were fitted on a chemistry panel's glucose, so on one day that wins over a fasting one.
    Measure(
        "glucose",
        "glucose",
        "glucose",
        "mg/dL",
        (20, 1500),
        units.GLUCOSE,
        derived=Derivation(("fasting_glucose",), formulas.same, "fasting", reads=Reads.ONE_SAMPLE),
    ),
    Measure("fasting_glucose", "fasting glucose", "glucose", "mg/dL", (20, 1500), units.GLUCOSE),
    Flag(
        "ifg",
        "impaired fasting glucose",
        "glucose",
        look_back=LOOK_BACK_MONTHS,
        derived=Derivation(
            ("fasting_glucose",),
            formulas.is_prediabetic,
            "from a glucose known to be fasting: 100-125 mg/dL, 5.6-6.9 mmol/L",
            reads=Reads.RANGE,
        ),
    ),
    Measure("earlier_hba1c", "earlier HbA1c", _EARLIER, "%", (3, 20), units.HBA1C, look_back=None),
    Measure("earlier_hba1c_years", "time since the earlier HbA1c", _EARLIER, "years", (0, 150), look_back=None),
    Measure("mean_glucose", "mean outpatient glucose", _EARLIER, "mg/dL", (20, 1500), units.GLUCOSE),
    _cholesterol("total_cholesterol", "total cholesterol", (50, 1000)),
    _cholesterol("hdl", "HDL cholesterol", (5, 200)),
    _cholesterol(
        "non_hdl",
        "non-HDL cholesterol",
        (10, 995),
        Derivation(("total_cholesterol", "hdl"), sub, "total minus HDL", wins=True, reads=Reads.ONE_SAMPLE),
    ),
    _cholesterol("ldl", "LDL cholesterol", (5, 900)),
    Measure("triglycerides", "triglycerides", "chemistry", "mg/dL", (10, 10_000), units.TRIGLYCERIDES, factor="lipids"),
    Measure("creatinine", "creatinine", "chemistry", "mg/dL", (0.1, 25), units.CREATININE),
    Measure(
        "egfr",
        "eGFR",
        "chemistry",
        "mL/min/1.73m2",
        (1, 200),
        unit_goes_without_saying=True,
        derived=Derivation(
            ("creatinine", "age", "sex"), formulas.egfr, "CKD-EPI 2021, from creatinine {creatinine}", wins=True
        ),
    ),
    Measure("alt", "ALT", "chemistry", "U/L", (1, 10_000)),
    Measure("ast", "AST", "chemistry", "U/L", (1, 10_000)),
    Measure(
        "hemoglobin", "hemoglobin", "bloodCount", "g/dL", (3, 25), units.HEMOGLOBIN, usual=(10, 25), factor=RED_CELLS
    ),
    Measure("mcv", "MCV", "bloodCount", "fL", (30, 160)),
    Measure("mch", "MCH", "bloodCount", "pg", (10, 80), {"fmol": Conversion(10 / 0.6206)}, factor=RED_CELLS),
    Measure("mchc", "MCHC", "bloodCount", "g/dL", (20, 70), units.HEMOGLOBIN | {"%": SAME}, usual=(25, 70)),
    Measure("rdw", "RDW", "bloodCount", "%", (5, 45)),
    Measure("wbc", "white cells", "bloodCount", "10^3/uL", (0.1, 500), units.CELL_COUNT, factor="white cell counts"),
    Measure(
        "lymphocytes",
        "lymphocytes",
        "bloodCount",
        "10^3/uL",
        (0.05, 500),
        units.CELL_COUNT,
        factor="white cell counts",
        usual=(0.3, 8),
    ),
    Choice("smoking", "smoking", "socialHistory", ("current", "former", "never")),
    Measure(
        "sleep_hours",
        "sleep",
        "socialHistory",
        "h/day",
        (1, 18),
        {"min": Conversion(1 / 60), "min/day": Conversion(1 / 60)},
    ),
    Measure(
        "vigorous_minutes",
        "vigorous exercise",
        "socialHistory",
        "min/week",
        (0, 3000),
        {"min/day": Conversion(7)},
    ),
    Measure(
        "fruit_servings",
        "fruit servings",
        "socialHistory",
        "/month",
        (0, 900),
        {"/day": Conversion(30), "/week": Conversion(30 / 7)},
    ),
    Measure("alcohol_drinks", "alcoholic drinks", "socialHistory", "/day", (0, 50), {"/week": Conversion(1 / 7)}),
    Flag("inactive", "physical inactivity", "socialHistory"),
    Flag("daily_fruit_or_vegetables", "fruit or vegetables every day", "socialHistory"),
    Flag("hypertension", "hypertension", "conditions", ("hypertension",), factor=_PRESSURE),
    Flag("diabetes", "diagnosed diabetes", "conditions", ("diabetes",)),
    Flag("prediabetes", "prediabetes", "conditions", ("prediabetes",)),
    Flag(
        "gestational_diabetes",
        "gestational diabetes",
        "conditions",
        ("gestational_diabetes", "gestational_diabetes_history"),
    ),
    Flag(
        "cardiovascular_disease",
        "cardiovascular disease",
        "conditions",
        ("cvd_coronary", "cvd_stroke", "cvd_peripheral"),
    ),
    Flag("cancer", "cancer", "conditions", ("cancer",)),
    Flag("kidney_disease", "kidney disease", "conditions", ("ckd", "ckd_stage5_or_esrd")),
    Flag("anemia", "anemia", "conditions", ("anemia", "anemia_hemolytic", "anemia_iron_deficiency")),
    Flag("pcos", "polycystic ovary syndrome", "conditions", ("pcos",)),
    Flag("antihypertensive", "blood pressure drug", "medicationRequests", ("antihypertensive",), factor=_PRESSURE),
    Flag("steroids", "systemic steroid", "medicationRequests", ("corticosteroid_systemic",)),
    Flag(
        "family_history",
        "diabetes in a parent, sibling or child",
        "familyHistory",
        derived=Derivation(("parent_diabetes", "sibling_diabetes"), formulas.either, any_part_will_do=True),
    ),
    Flag("parent_diabetes", "diabetes in a parent", "familyHistory"),
    Flag("sibling_diabetes", "diabetes in a sibling", "familyHistory"),
    Flag("second_degree_diabetes", "diabetes in a second-degree relative", "familyHistory"),
)

PREDICTORS: Mapping[str, Predictor] = {predictor.name: predictor for predictor in _DECLARATIONS}
MEASURES: Mapping[str, Measure] = {name: p for name, p in PREDICTORS.items() if isinstance(p, Measure)}
CHOICES: Mapping[str, Choice] = {name: p for name, p in PREDICTORS.items() if isinstance(p, Choice)}
FLAGS: Mapping[str, Flag] = {name: p for name, p in PREDICTORS.items() if isinstance(p, Flag)}
EARLIER_RESULTS = tuple(name for name, p in PREDICTORS.items() if p.source == _EARLIER)
"""What `recalibrate --add` takes. They have no codes: screening works them out from the results that it trusts."""
DERIVATIONS: Mapping[str, Derivation] = {name: p.derived for name, p in PREDICTORS.items() if p.derived}
"""In the order of declaration, so a predictor that is derived from a derived one comes after it."""
PARTS = {**PREDICTORS, "ethnicity": Choice("ethnicity", "ethnicity", "patient", _RACES, look_back=None)}
"""What a derivation can read. Ethnicity is hispanic or unknown, and feeds no model but through race."""


def by_factor(names: Iterable[str]) -> dict[str, list[str]]:
    """These predictors, under the headings by which a risk is explained."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(PREDICTORS[name].factor or name, []).append(name)
    return groups
