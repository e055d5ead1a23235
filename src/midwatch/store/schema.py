"""The tables, the same on SQLite and PostgreSQL. A change here needs a migration, and then `scripts/schema`.

The migrations make an index with `sqlite_where` partial on PostgreSQL too. To say so here would import its dialect.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

REVISION = "0002"

metadata = MetaData()

_Serial = BigInteger().with_variant(Integer(), "sqlite")

conversations = Table(
    "conversations",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("audience", Text, nullable=False),
    Column("address", Text),
    Column("cards_only", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Index("conversations_by_age", "agent", "updated_at"),
    Index("conversations_by_audience", "agent", "audience", "updated_at"),
    Index("conversations_by_address", "agent", "address"),
)

events = Table(
    "events",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("conversation", Text, primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("at", Double, nullable=False),
    Column("kind", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("digest", LargeBinary, nullable=False),
    Column("chain", LargeBinary, nullable=False),
    # Erasing an event clears these two. Its place and the chain remain.
    Column("salt", LargeBinary),
    Column("payload", Text),
)

_UNHEARD = text("payload IS NOT NULL")

inbox = Table(
    "inbox",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("conversation", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("payload", Text),  # cleared once the journal has it
    Column("reply_seq", Integer),
    UniqueConstraint("agent", "conversation", "key", name="inbox_key"),
    Index("inbox_unheard", "agent", "conversation", sqlite_where=_UNHEARD),
)

outbox = Table(
    "outbox",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("conversation", Text, primary_key=True),
    Column("seq", Integer, primary_key=True),
)

turns = Table(
    "turns",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("conversation", Text, primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("at", Double, nullable=False),
    Column("asker", Text, nullable=False),
    Column("question", Text, nullable=False),
    Column("answer", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("cost", Double, nullable=False),
    Index("turns_by_age", "agent", "at"),
)

OWN_TURNS = (turns.c.agent == conversations.c.agent) & (turns.c.conversation == conversations.c.id)

# Queries use this very text: with bound parameters SQLite would not see that the index applies.
UNSETTLED = text("status IN ('running', 'uncertain')")

calls = Table(
    "calls",
    metadata,
    Column("id", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("conversation", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("tool", Text, nullable=False),
    Column("input", Text, nullable=False),
    Column("asker", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("action", Text),
    Column("late_result", Text),
    Column("verified", Boolean),
    Column("undo", Text),
    Index("calls_by_conversation", "agent", "conversation"),
    Index("calls_by_age", "agent", "at"),
    Index("calls_unsettled", "agent", "at", sqlite_where=UNSETTLED),
)

_OPEN = text("decision IS NULL")

waits = Table(
    "waits",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("conversation", Text, nullable=False),
    Column("seq", Integer, nullable=False),
    Column("at", Double, nullable=False),
    Column("audience", Text, nullable=False),
    Column("asker", Text, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("deadline", Double),
    Column("payload", Text, nullable=False),
    Column("decision", Text),
    Column("decided_by", Text),
    Column("decided_at", Double),
    Column("card", Text),  # the message that shows it
    # A card is drawn again until these agree.
    Column("version", Integer, nullable=False),
    Column("drawn", Integer, nullable=False),
    Index("waits_by_conversation", "agent", "conversation", "card"),
    Index("waits_by_decision", "agent", "decision", "decided_at"),
    Index("waits_by_fingerprint", "fingerprint"),
    Index("waits_open", "agent", "deadline", sqlite_where=_OPEN),
)

grants = Table(
    "grants",
    metadata,
    Column("id", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("audience", Text, nullable=False),
    Column("asker", Text, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("payload", Text, nullable=False),
    Column("revoked_by", Text),
    Column("revoked_at", Double),
    Index("grants_by_fingerprint", "fingerprint"),
)

usage = Table(
    "usage",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("day", Integer, primary_key=True),  # since 1970, in UTC
    Column("model", Text, primary_key=True),
    Column("input_tokens", BigInteger, nullable=False),
    Column("output_tokens", BigInteger, nullable=False),
    Column("cache_read_tokens", BigInteger, nullable=False),
    Column("cache_write_tokens", BigInteger, nullable=False),
    Column("cost", Double, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("due_at", Double, nullable=False),
    Column("stamp", BigInteger, nullable=False),
    Column("crashes", Integer, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("set_aside", Boolean, nullable=False),
    Column("error", Text),
    Index("jobs_by_due", "agent", "due_at"),
)

result_chunks = Table(
    "result_chunks",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("conversation", Text, primary_key=True),
    Column("handle", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

skill_state = Table(
    "skill_state",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("namespace", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

memory_writes = Table(
    "memory_writes",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("path", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("mode", Text, nullable=False),
    Column("before", Text),
    Column("text", Text),
    Index("memory_writes_by_path", "agent", "path"),
)

arrivals = Table(
    "arrivals",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("platform", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("lane", Text, nullable=False),
    Column("position", Double, nullable=False),
    Column("at", Double, nullable=False),
    Column("payload", Text),  # cleared once it is dealt with
    Column("address", Text),  # these two are set for a message that got no turn
    Column("ignored", Text),
    Column("doubted", Double),
    Index("arrivals_by_address", "agent", "address", "at"),
    Index("arrivals_waiting", "agent", "lane", sqlite_where=_UNHEARD),
    Index("arrivals_by_age", "at"),
)

posts = Table(
    "posts",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("conversation", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("ref", Text, nullable=False),
    Column("at", Double),
)

answers = Table(
    "answers",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("ref", Text, primary_key=True),
    Column("conversation", Text, nullable=False),
    Column("seq", Integer, nullable=False),
    Index("answers_by_conversation", "agent", "conversation"),
)

overheard = Table(
    "overheard",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("audience", Text, nullable=False),
    Column("line", Text, nullable=False),
    Index("overheard_by_audience", "agent", "audience"),
)

schedules = Table(
    "schedules",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("label", Text, primary_key=True),
    Column("audience", Text, nullable=False),
    Column("next_at", Double),
    Column("payload", Text, nullable=False),
)

keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", LargeBinary, nullable=False),
    Column("payload", Text, nullable=False),
    Column("revoked_at", Double),
    UniqueConstraint("digest", name="keys_digest"),
)

tool_uses = Table(
    "tool_uses",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("tool", Text, nullable=False),
    Column("audience", Text, nullable=False),
    Column("request", Text, nullable=False),
    Column("at", Double, nullable=False),
    Index("tool_uses_by_tool", "agent", "tool"),
)

accounts = Table(
    "accounts",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("person", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("sealed", Text, nullable=False),
)

links = Table(
    "links",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("sealed", Text, nullable=False),
)

pauses = Table(
    "pauses",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("at", Double, nullable=False),
    Column("paused", Boolean, nullable=False),
    Column("by", Text, nullable=False),
    Column("reason", Text, nullable=False),
)

alerts = Table(
    "alerts",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("fingerprint", Text, primary_key=True),
    Column("episode", Integer, primary_key=True),
    Column("incident", Text),
    Column("at", Double, nullable=False),
    Column("payload", Text, nullable=False),
    Index("alerts_by_incident", "agent", "incident"),
    Index("alerts_by_age", "agent", "at"),
)

UNCLOSED = text("closed_at IS NULL")

incidents = Table(
    "incidents",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("subject", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("asked_at", Double),
    Column("closed_at", Double),
    Column("payload", Text, nullable=False),
    Index("incidents_by_age", "agent", "at"),
    Index("incidents_by_subject", "agent", "subject"),
    Index("incidents_open", "agent", "closed_at", sqlite_where=UNCLOSED),
)

notes = Table(
    "notes",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("project", Text, nullable=False),
    Column("env", Text, nullable=False),
    Column("run", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("audience", Text, nullable=False),
    Column("payload", Text),  # a removal leaves the id and the version, which tell every index
    Index("notes_by_version", "agent", "version"),
)

note_versions = Table(
    "note_versions",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("version", BigInteger, nullable=False),
)

memory_files = Table(
    "memory_files",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("area", Text, primary_key=True),  # memory or profiles
    Column("path", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

rates = Table(
    "rates",
    metadata,
    Column("caller", Text, primary_key=True),
    Column("repaid_at", Double, nullable=False),  # when it has its whole allowance back
)

shared_secrets = Table(
    "shared_secrets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("sealed", Text, nullable=False),
)
