"""One model's form: what it asks, and what has been typed."""

from collections.abc import Mapping
from dataclasses import replace
from math import isclose

from glycue.predictors.catalogue import DERIVATIONS, FLAGS, MEASURES, PREDICTORS
from glycue.predictors.formulas import Derivation
from glycue.tables.problems import listed
from glycue.web.calculator.offers import Offer
from glycue.web.fields import Field, System, read_field

_PERSON, _LABORATORY, _HISTORY = "The person", "Laboratory results", "History and habits"
_SECTIONS = dict.fromkeys(("patient", "bodySize", "bloodPressure"), _PERSON) | dict.fromkeys(
    ("glucose", "chemistry", "bloodCount"), _LABORATORY
)
_HINTS = {
    "height": "5 ft 6 in is 66 in.",
    "glucose": "Fasting or not.",
    "lymphocytes": "The count, not the percentage.",
}


class CalculatorForm:
    def __init__(self, offer: Offer, typed: Mapping[str, str], system: System) -> None:
        self.offer, self.system = offer, system
        population = offer.model.population
        self.limits = {"age", *population.excludes, *population.below, *population.among}
        """What can put a person outside the model's population."""
        self._columns = with_parts({*offer.model.estimator.inputs, *self.limits}) - offer.policy.unused
        # Diagnosed diabetes is a limit too, though no population lists it.
        self.limits |= set() if population.with_diabetes else {"diabetes"}
        asked = (self._columns | self.limits) - offer.policy.unused
        every = [read_field(name, typed, system) for name in PREDICTORS]
        self.fields = {field.name: field for field in every if field.name in asked}
        self.carried = [
            each for each in every if each.name not in asked and (each.text or typed.get(f"{each.name}.unit"))
        ]
        """Typed or chosen for another model, and kept for the way back."""
        pressed = "units" in typed
        self.held_over = " ".join(each.name for each in every if each.text) if pressed else typed.get("held_over", "")
        """The fields that had a number when the system of units was chosen, and so kept their unit."""
        for name, derivation in DERIVATIONS.items():
            # A lone part only stands in for a measure, and may well differ from it.
            if name in MEASURES and len(derivation.parts) > 1 and not derivation.wins:
                self._check_against_parts(name, derivation)

    def _check_against_parts(self, name: str, derivation: Derivation) -> None:
        """Marks a typed value that its parts contradict, since it would win over them."""
        fields = (self.fields.get(each) for each in (name, *derivation.parts))
        values = [field.predictor.encode(field.value) for field in fields if field and field.value]
        if len(values) <= len(derivation.parts):
            return
        typed, *parts = values
        if not isclose(found := float(derivation.formula(*parts)), typed, rel_tol=0.1):
            error = f"The {self.sources(name)} give {MEASURES[name].show(found)}. Correct one, or leave this blank."
            self.fields[name] = replace(self.fields[name], error=error)

    @property
    def sections(self) -> dict[str, list[Field]]:
        sections: dict[str, list[Field]] = {_PERSON: [], _LABORATORY: [], _HISTORY: []}
        for field in self.fields.values():
            sections[_SECTIONS.get(field.predictor.source, _HISTORY)].append(field)
        return {heading: fields for heading, fields in sections.items() if fields}

    @property
    def faulty(self) -> list[Field]:
        return [field for field in self.fields.values() if field.error]

    @property
    def is_blank(self) -> bool:
        return not any(field.text for field in self.fields.values())

    @property
    def has_diabetes(self) -> bool:
        return "diabetes" in self.fields and bool(self.fields["diabetes"].value)

    @property
    def row(self) -> dict[str, str]:
        """The form as a row of a table: each cell under a heading that names its unit."""
        return {
            f"{name} ({field.unit})" if len(field.units) > 1 else name: field.cell
            for name, field in self.fields.items()
            if name in self._columns
        }

    def sources(self, name: str) -> str:
        """The other fields that can give this one, in words."""
        parts = DERIVATIONS[name].parts if name in DERIVATIONS else ()
        offered = parts and self.fields.keys() >= set(parts)
        return listed([PREDICTORS[part].label for part in parts]) if offered else ""

    def is_required(self, name: str) -> bool:
        return name in self.offer.required and not self.sources(name)

    def hint(self, name: str) -> str:
        hint = _HINTS.get(name, "") if self.fields[name].unit not in ("cm", "m") else ""
        if not (sources := self.sources(name)):
            return hint
        if DERIVATIONS[name].wins:
            return f"Used only if it cannot be found from {sources}."
        return f"{hint} If {'blank' if name in MEASURES else 'not known'}, it is found from {sources}.".strip()


def without_idle_units(typed: Mapping[str, str]) -> dict[str, str]:
    """What was typed, less the units of blank fields, so that only those take another system's units."""
    idle = {f"{name}.unit" for name in MEASURES if not typed.get(name, "").strip()}
    return {key: text for key, text in typed.items() if key not in idle}


def only_units(typed: Mapping[str, str]) -> dict[str, str]:
    """The units that were chosen, for the next person. One that was only held over gives way to the system's."""
    held_over = typed.get("held_over", "").split()
    return {key: typed[key] for name in MEASURES if (key := f"{name}.unit") in typed and name not in held_over}


def with_parts(names: set[str]) -> set[str]:
    """These predictors, and those of their parts that save the user a calculation."""
    parts = {part for name in names & DERIVATIONS.keys() for part in DERIVATIONS[name].parts}
    return names | (parts & PREDICTORS.keys() - FLAGS.keys())
