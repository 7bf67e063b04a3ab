"""Outcomes. An assessment from before this gets none, since it is not known which results it saw."""

from alembic import op
from sqlalchemy import Column, Date, DateTime, Double, ForeignKey, Integer, String, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    added = {"arm": Text, "read_at": DateTime, "last_hba1c": Date, "age": Integer, "sex": Text, "race": Text}
    for name, kind in added.items():
        op.add_column("assessments", Column(name, kind))
    op.drop_index("assessments_by_patient")
    op.create_index(
        "assessments_by_patient", "assessments", ["ehr", "patient", "in_history", "day", "display", "answer"]
    )
    op.create_table(
        "outcomes",
        Column("ehr", Text, primary_key=True),
        Column("patient", Text, primary_key=True),
        Column("drawn_on", Date, primary_key=True),
        Column("hba1c", Double, nullable=False),
        Column("range", Text, nullable=False),
        Column("assessment", String(36), ForeignKey("assessments.uuid", ondelete="CASCADE"), nullable=False),
        Column("arm", Text, nullable=False),
        Column("display", Text, nullable=False),
        Column("model_sha256", String(64)),
        Column("risk", Double),
        Column("age", Integer),
        Column("sex", Text),
        Column("race", Text),
    )
    op.create_index("outcomes_by_assessment", "outcomes", ["assessment"])
