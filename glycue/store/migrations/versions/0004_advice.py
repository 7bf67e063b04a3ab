"""What each assessment advised, and the steps of care that its chart showed. Older ones get what can be told."""

from alembic import op
from sqlalchemy import Column, Date, Text

revision = "0004"
down_revision = "0003"

_STEPS = ["ordered_on", "tested_on", "found_on", "diagnosed_on", "referred_on"]
_OWN_MODE = "coalesce({0}.arm, CASE {0}.display WHEN 'shown' THEN 'live' WHEN 'silent-mode' THEN 'silent' END)"
# Silent mode is a setting of the whole service, so a call that does not show it takes it from the calls before.
_FILL_IN = f"""
UPDATE assessments SET
  mode = coalesce(
    {_OWN_MODE.format("assessments")},
    (SELECT {_OWN_MODE.format("earlier")} FROM assessments AS earlier
     WHERE earlier.at <= assessments.at AND {_OWN_MODE.format("earlier")} IN ('live', 'silent')
     ORDER BY earlier.at DESC LIMIT 1),
    (SELECT {_OWN_MODE.format("oldest")} FROM assessments AS oldest
     WHERE {_OWN_MODE.format("oldest")} IN ('live', 'silent') ORDER BY oldest.at LIMIT 1),
    'live'),
  awaits = CASE WHEN decision IN ('recommend', 'confirm') THEN 'test' END,
  priority = CASE decision WHEN 'recommend' THEN 'normal' WHEN 'confirm' THEN 'high' END,
  tested_on = CASE WHEN decision != 'insufficient-data' THEN last_hba1c END,
  found_on = (
    SELECT max(drawn_on) FROM outcomes
    WHERE outcomes.ehr = assessments.ehr AND outcomes.patient = assessments.patient AND outcomes.range != 'normal')
"""


def upgrade() -> None:
    for name in ("topic", "priority", "offers", "accepted", "mode", "awaits", "person"):
        op.add_column("assessments", Column(name, Text))
    for name in _STEPS:
        op.add_column("assessments", Column(name, Date))
    op.drop_index("assessments_by_patient")
    op.execute(_FILL_IN)
    op.create_index("assessments_by_patient", "assessments", ["ehr", "patient", "in_history", "day"])
    counted = ["ehr", "patient", "mode", "day", "awaits", "priority", "at", "display", "answer", *_STEPS]
    op.create_index("assessments_to_count", "assessments", counted)
