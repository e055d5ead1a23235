"""Brings a store up to this release's schema. Alembic is loaded only when there is something to do."""

from pathlib import Path

from sqlalchemy import Connection, Engine, inspect, text

from midwatch.errors import PermanentError
from midwatch.store.database import transaction
from midwatch.store.schema import REVISION

NEW_SQLITE = Path(__file__).with_name("sqlite.sql")
"""What the migrations make of an empty database. Loading Alembic would add a third to a first command."""


def is_current(engine: Engine) -> bool:
    return revision_of(engine) == REVISION


def revision_of(engine: Engine) -> str:
    """Empty for a database that holds no store."""
    with engine.connect() as connection:
        if not inspect(connection).has_table("alembic_version"):
            return ""
        revision = connection.scalar(text("SELECT version_num FROM alembic_version")) or ""
    if revision > REVISION:
        cause = f"The store at {engine.url} has schema {revision}; this midwatch knows up to {REVISION}."
        raise PermanentError("STORE_TOO_NEW", cause, "Upgrade midwatch. The store was left untouched.")
    return revision


def migrate(engine: Engine, revision: str = "head") -> None:
    """All or nothing. The caller keeps other processes out."""
    if engine.name == "sqlite":
        with engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    is_new = engine.name == "sqlite" and revision in ("head", REVISION) and not revision_of(engine)
    with engine.connect() as connection, transaction(connection):
        if is_new:
            for statement in NEW_SQLITE.read_text().split(";")[:-1]:
                connection.exec_driver_sql(statement)
        else:
            upgrade(connection, revision)


def upgrade(connection: Connection, revision: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, revision)
