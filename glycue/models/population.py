"""The population of a model: whom it is for."""

from collections.abc import Mapping
from math import inf

from glycue.models.protocol import Strict, require, require_plausible
from glycue.predictors.catalogue import CHOICES, FLAGS, MEASURES, PREDICTORS, Value
from glycue.predictors.formulas import Numbers

Values = Mapping[str, Value | None]


class Population(Strict, frozen=True):
    min_age: int
    max_age: int | None = None
    excludes: tuple[str, ...] = ()
    """Flags that put a patient outside it."""
    below: dict[str, float] = {}  # noqa: RUF012 (msgspec copies it)
    """Measures that do so from these values on."""
    among: dict[str, bool | str] = {}  # noqa: RUF012
    """What must be known of a patient for them to be inside."""
    with_diabetes: bool = False
    """Whether people with a diagnosis of diabetes were among those that it was fitted on."""

    def __post_init__(self) -> None:
        require(set(self.excludes) <= FLAGS.keys(), "a population can exclude only yes-or-no predictors")
        require_plausible(self.below)
        for name, value in self.among.items():
            fits = value in CHOICES[name].levels if name in CHOICES else name in FLAGS and isinstance(value, bool)
            require(fits, f"{value} is not a level or an answer of {name}")

    def describe(self) -> str:
        ages = f"Ages {self.min_age} to {self.max_age}" if self.max_age else f"Ages {self.min_age} and over"
        barred = ["diabetes"] * (not self.with_diabetes) + [FLAGS[name].label for name in self.excludes]
        barred += map(self.beyond, self.below)
        return ages + f", only {self.only()}" * bool(self.among) + f", with none of: {', '.join(barred)}" * bool(barred)

    def only(self) -> str:
        return "those with " + " and ".join(_fact(name, value) for name, value in self.among.items())

    def beyond(self, name: str) -> str:
        return f"a {MEASURES[name].label} of {MEASURES[name].show(self.below[name])} or more"

    def excludes_age(self, age: Numbers) -> Numbers:
        return (age < self.min_age) | (age >= (self.max_age or inf) + 1)

    def why_outside(self, values: Values) -> str | None:
        """What puts a patient outside it, in words that complete "It does not cover patients with ..."."""
        age = values.get("age")
        if age is not None and self.excludes_age(float(age)):
            return f"age {int(age)}"
        found = [FLAGS[name].label for name in self.excludes if values.get(name)]
        found += [self.beyond(name) for name, limit in self.below.items() if float(values.get(name) or 0) >= limit]
        found += [_fact(name, values.get(name)) for name, value in self.among.items() if values.get(name) != value]
        return ", ".join(found) or None


def _fact(name: str, value: Value | None) -> str:
    label = PREDICTORS[name].label
    if value is None:
        return f"{label} unknown"
    return f"{PREDICTORS[name].show(value)} {label}" if isinstance(value, str) else "no " * (not value) + label
