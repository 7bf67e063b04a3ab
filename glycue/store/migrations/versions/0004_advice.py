"""What each assessment advised."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for name in ("topic", "priority", "offers"):
        op.add_column("assessments", Column(name, Text))
