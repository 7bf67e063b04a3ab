"""What a site decides about screening."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import BaseModel, ConfigDict, Field

from glycue.models.model import Model


class Rules(BaseModel):
    """The ages and intervals of the rules."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    min_age: int = Field(default=18, ge=18, le=120)
    max_model_age: int = Field(default=80, ge=18, le=120)
    retest_months: int = Field(default=36, ge=1, le=1200)
    prediabetes_retest_months: int = Field(default=12, ge=1, le=1200)
    open_order_days: int = Field(default=90, ge=0)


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
