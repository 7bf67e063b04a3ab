"""Launches of the SMART app."""

from alembic import op
from sqlalchemy import BigInteger, Column, LargeBinary, String

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "app_sessions",
        Column("sha256", String(64), primary_key=True),
        Column("sealed", LargeBinary, nullable=False),
        Column("expires", BigInteger, nullable=False),
    )
    op.create_index("app_sessions_by_expiry", "app_sessions", ["expires"])
