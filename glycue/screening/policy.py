"""What a site decides about screening."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pydantic import BaseModel, ConfigDict, Field

from glycue.models.model import Model
from glycue.models.population import Values
from glycue.predictors.catalogue import PREDICTORS
from glycue.screening.assessment import Priority
from glycue.screening.groups import Group


class Rules(BaseModel):
    """The ages, intervals and cut-offs of the rules."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    min_age: int = Field(default=18, ge=18, le=120)
    max_model_age: int = Field(default=80, ge=18, le=120)
    retest_months: int = Field(default=36, ge=1, le=1200)
    prediabetes_retest_months: int = Field(default=12, ge=1, le=1200)
    open_order_days: int = Field(default=90, ge=0)
    raised_glucose: float = Field(default=140, ge=100)
    urgent_glucose: float = Field(default=300, ge=200)
    urgent_hba1c: float = Field(default=10, ge=6.5)
    urgent_days: int = Field(default=30, ge=0, le=3650)
    urgent_in_children: bool = True
    refer: bool = True
    referral_bmi: float = Field(default=25, ge=0)
    referral_bmi_if_asian: float = Field(default=23, ge=0)


@dataclass(frozen=True)
class Policy:
    """A site's models, rules and thresholds."""

    models: tuple[Model, ...]
    """In order of preference."""
    rules: Rules = field(default_factory=Rules)
    thresholds: Mapping[str, float] = field(default_factory=dict)
    look_backs: Mapping[str, int] = field(default_factory=dict)
    unused: frozenset[str] = frozenset()
    """Predictors that no model is shown."""
    diabetes_model: Model | None = None
    guideline: Model | None = None
    groups: Mapping[str, Group] = field(default_factory=dict)
    cards_from: Priority = Priority.NORMAL

    @property
    def models_in_use(self) -> tuple[Model, ...]:
        return (*self.models, self.diabetes_model) if self.diabetes_model else self.models

    @cached_property
    def longest_look_back(self) -> int:
        """In months, of any predictor that has one."""
        return max(*self.look_backs.values(), *(each.look_back or 0 for each in PREDICTORS.values()))

    def due_by_guideline(self, patients: Sequence[Values]) -> list[bool]:
        """For each patient, whether the site's general guideline would have them tested."""
        if not ((guideline := self.guideline) and patients):
            return [False] * len(patients)
        return list((guideline.results(guideline.columns(patients)) >= guideline.threshold).tolist())
