"""Assessments, and tokens already seen."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Date, DateTime, Double, String, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "assessments",
        Column("uuid", String(36), primary_key=True),
        Column("at", DateTime, nullable=False),
        Column("day", Date, nullable=False),
        Column("caller", Text, nullable=False),
        Column("ehr", Text, nullable=False),
        Column("patient", Text, nullable=False),
        Column("hook", Text, nullable=False),
        Column("decision", Text, nullable=False),
        Column("model", Text),
        Column("model_sha256", String(64)),
        Column("risk", Double),
        Column("glycue", Text, nullable=False),
        Column("display", Text, nullable=False),
        Column("in_history", Boolean, nullable=False),
        Column("alarm", Text),
        Column("explanation", Text, nullable=False),
        Column("answer", Text),
        Column("answered_at", DateTime),
        Column("answered_on", Date),
    )
    op.create_index("assessments_by_patient", "assessments", ["ehr", "patient", "in_history"])
    op.create_index("assessments_by_age", "assessments", ["at"])
    op.create_table(
        "tokens_seen",
        Column("sha256", String(64), primary_key=True),
        Column("expires", BigInteger, nullable=False),
    )
    op.create_index("tokens_seen_by_expiry", "tokens_seen", ["expires"])
