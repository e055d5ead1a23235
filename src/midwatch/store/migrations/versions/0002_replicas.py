"""What replicas share, Procrastinate's tables on PostgreSQL, and what the console lists by."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    """It only adds, so that replicas of the release before go on working."""
    op.create_table(
        "rates",
        sa.Column("caller", sa.Text(), primary_key=True),
        sa.Column("repaid_at", sa.Double(), nullable=False),
    )
    op.create_table(
        "shared_secrets",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("sealed", sa.Text(), nullable=False),
    )
    op.create_table(
        "memory_files",
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("area", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("agent", "area", "path"),
    )
    op.add_column("arrivals", sa.Column("address", sa.Text()))
    op.add_column("arrivals", sa.Column("ignored", sa.Text()))
    op.add_column("arrivals", sa.Column("doubted", sa.Double()))
    op.add_column("posts", sa.Column("at", sa.Double()))
    op.add_column("grants", sa.Column("revoked_at", sa.Double()))
    op.create_index("arrivals_by_address", "arrivals", ["agent", "address", "at"])
    op.create_index("conversations_by_audience", "conversations", ["agent", "audience", "updated_at"])
    op.create_index("calls_by_conversation", "calls", ["agent", "conversation"])
    op.create_index("answers_by_conversation", "answers", ["agent", "conversation"])
    op.create_index("turns_by_age", "turns", ["agent", "at"])
    op.create_index("waits_by_decision", "waits", ["agent", "decision", "decided_at"])
    op.create_index("lessons_by_status", "lessons", ["agent", "status", "created_at"])
    if op.get_bind().dialect.name == "postgresql":
        from procrastinate.schema import SchemaManager

        op.get_bind().connection.cursor().execute(SchemaManager.get_schema())
