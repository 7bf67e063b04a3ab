"""The tables. Each change to them needs a migration, whose id then goes here."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)

REVISION = "0004"

STEPS = ("ordered_on", "tested_on", "found_on", "diagnosed_on", "referred_on")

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
    # Of cards, even silent: the first of each day, and any that was answered. A chart opened often costs no more.
    Column("in_history", Boolean, nullable=False),
    Column("alarm", Text),
    Column("explanation", Text, nullable=False),
    Column("answer", Text),
    Column("answered_at", DateTime),
    Column("answered_on", Date),
    # Whose outcomes it is counted with. None if it can have no outcome.
    Column("arm", Text),
    # None when the chart was read as of a given day, which has no time.
    Column("read_at", DateTime),
    # The day of the latest that it saw.
    Column("last_hba1c", Date),
    Column("age", Integer),
    Column("sex", Text),
    Column("race", Text),
    # Of the advice, if there is any. The offers are separated by spaces.
    Column("topic", Text),
    Column("priority", Text),
    Column("offers", Text),
    Column("accepted", Text),
    # The arm in which it was made, whether or not it can have an outcome.
    Column("mode", Text),
    Column("awaits", Text),
    # Tells apart people with one id, where the call named no server.
    Column("person", Text),
    # The latest of each on the chart. None if that part of it could not be read.
    *(Column(name, Date) for name in STEPS),
    Index("assessments_by_patient", "ehr", "patient", "in_history", "day"),
    # The monitor counts from this alone, and never reads the wide rows.
    Index(
        "assessments_to_count",
        *("ehr", "patient", "mode", "day", "awaits", "priority", "at", "display", "answer", *STEPS),
    ),
    Index("assessments_by_age", "at"),
)

outcomes = Table(
    "outcomes",
    metadata,
    Column("ehr", Text, primary_key=True),
    Column("patient", Text, primary_key=True),
    Column("drawn_on", Date, primary_key=True),
    Column("hba1c", Double, nullable=False),
    Column("range", Text, nullable=False),
    Column("assessment", String(36), ForeignKey("assessments.uuid", ondelete="CASCADE"), nullable=False),
    # These two are of the card or the worklist that led to the test, if one did.
    Column("arm", Text, nullable=False),
    Column("display", Text, nullable=False),
    # The rest are copied from the assessment, so that the monitor need not read those wide rows.
    Column("model_sha256", String(64)),
    Column("risk", Double),
    Column("age", Integer),
    Column("sex", Text),
    Column("race", Text),
    Index("outcomes_by_assessment", "assessment"),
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
