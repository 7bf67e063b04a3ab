"""The tables. Each change to them needs a migration, whose id then goes here."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Double,
    Index,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)

REVISION = "0002"

metadata = MetaData()

# Times are in UTC, with no zone, since SQLite would drop one.
assessments = Table(
    "assessments",
    metadata,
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
    # Of the cards shown: the first of each day, and any that was answered. So a chart opened often costs no more.
    Column("in_history", Boolean, nullable=False),
    Column("alarm", Text),
    Column("explanation", Text, nullable=False),
    Column("answer", Text),
    Column("answered_at", DateTime),
    Column("answered_on", Date),
    Index("assessments_by_patient", "ehr", "patient", "in_history"),
    Index("assessments_by_age", "at"),
)

tokens = Table(
    "tokens_seen",
    metadata,
    Column("sha256", String(64), primary_key=True),
    Column("expires", BigInteger, nullable=False),
    Index("tokens_seen_by_expiry", "expires"),
)

sessions = Table(
    "app_sessions",
    metadata,
    Column("sha256", String(64), primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
    Column("expires", BigInteger, nullable=False),
    Index("app_sessions_by_expiry", "expires"),
)
