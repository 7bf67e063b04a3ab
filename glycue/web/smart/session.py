"""One launch, for one patient."""

from dataclasses import replace

from msgspec import Struct

from glycue.cards.orders import Visit
from glycue.ehr.smart import Grant
from glycue.fhir_mappers.resources import relative
from glycue.hook_request import is_lay, patient_named, visit_of
from glycue.predictors.catalogue import DERIVATIONS, MEASURES
from glycue.screening.assessment import LabTest
from glycue.web.fields import Field, System, read_field
from glycue.web.smart import problems

ENTERABLE = ("waist", "hip", "sleep_hours", "vigorous_minutes", "fruit_servings", "family_history", "smoking")
"""What charts rarely hold."""


class Session(Struct):
    iss: str
    token: str
    patient: str
    visit: Visit
    may_order: bool
    card: str
    """The one that it was opened from, if the EHR said."""
    form: dict[str, str]
    """The entered values, as they were typed."""
    ordered: LabTest | None = None

    def __repr__(self) -> str:
        return "Session(...)"

    @classmethod
    def granted(cls, iss: str, grant: Grant) -> "Session":
        if not (patient := patient_named(str(grant.patient or ""))):
            raise problems.no_patient()
        if is_lay(user := relative(grant.user)):
            raise problems.lay_user()
        card = str(grant.app_context or "")
        return cls(
            iss, grant.access_token, patient, visit_of(user, str(grant.encounter or "")), grant.may_order, card, {}
        )


def entered_fields(form: dict[str, str], system: System) -> list[Field]:
    waist, hip, *others = (read_field(name, form, system) for name in ENTERABLE)
    if (
        waist.value
        and hip.value
        and not MEASURES["whr"].is_plausible(DERIVATIONS["whr"].formula(waist.value, hip.value))
    ):
        hip = replace(hip, error="This does not fit the waist. Check both, and their units.")
    return [waist, hip, *others]
