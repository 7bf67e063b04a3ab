"""One launch, for one patient."""

from msgspec import Struct

from glycue.cards.orders import Visit
from glycue.ehr.smart import Grant
from glycue.fhir_mappers.references import relative
from glycue.hook_request import is_lay, patient_named, visit_of
from glycue.web.fields import Field, System, read_field
from glycue.web.smart import problems

ENTERABLE = {
    "waist": "",
    "hip": "",
    "sleep_hours": "",
    "vigorous_minutes": "In leisure time",
    "fruit_servings": "",
    "family_history": "",
    "smoking": "",
}
"""What charts rarely hold, each with any hint."""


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
    has_ordered: bool = False

    def __repr__(self) -> str:
        return "Session(...)"

    @classmethod
    def granted(cls, iss: str, grant: Grant) -> "Session":
        if not (patient := patient_named(str(grant.patient or ""))):
            raise problems.no_patient()
        if is_lay(user := relative(grant.user or "")):
            raise problems.lay_user()
        card = str(grant.app_context or "")
        return cls(iss, grant.access_token, patient, visit_of(user, grant.encounter), grant.may_order, card, {})


def entered_fields(form: dict[str, str], system: System) -> list[Field]:
    return [read_field(name, form, system) for name in ENTERABLE]
