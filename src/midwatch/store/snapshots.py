"""A backup is one SQLite file: the store's tables at one instant, and one more for what lies outside them."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from sqlalchemy import URL, Column, Connection, Engine, LargeBinary, MetaData, Table, Text, func, inspect, select

from midwatch.errors import MidwatchError, PermanentError
from midwatch.store import migrations, schema
from midwatch.store.database import connect, explained, transaction
from midwatch.store.jobs import ADVANCE
from midwatch.store.transfer import at_one_instant, copy_rows

_FILES = Table(
    "backup_files",
    MetaData(),
    *(Column(name, Text, primary_key=True) for name in ("agent", "area", "path")),
    Column("data", LargeBinary, nullable=False),
)


class Place(NamedTuple):
    agent: str
    area: str
    path: str


class Contents(NamedTuple):
    conversations: int
    events: int
    approvals: int
    """Open ones."""
    turns: int
    """Under way."""
    files: int


class Snapshot:
    """Every method blocks."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._tables = [it for it in (_FILES, schema.memory_files) if inspect(connection).has_table(it.name)]

    def add(self, place: Place, data: bytes) -> None:
        self.connection.execute(_FILES.insert(), {**place._asdict(), "data": data})

    def read(self, place: Place) -> bytes | None:
        found = (self.connection.scalar(select(it.c.data).filter_by(**place._asdict())) for it in self._tables)
        return next((data for data in found if data is not None), None)

    def places(self, *areas: str) -> list[Place]:
        queries = (select(it.c.agent, it.c.area, it.c.path).where(it.c.area.in_(areas)) for it in self._tables)
        return sorted({Place(*row) for query in queries for row in self.connection.execute(query)})

    def contents(self, *areas: str) -> Contents:
        count, waits, jobs = select(func.count()), schema.waits, schema.jobs
        queries = (
            count.select_from(schema.conversations),
            count.select_from(schema.events),
            count.where(waits.c.decision.is_(None), waits.c.kind != "reconciliation"),
            count.where(jobs.c.kind == ADVANCE),
        )
        conversations, events, approvals, turns = (self.connection.scalars(it).one() for it in queries)
        return Contents(conversations, events, approvals, turns, len(self.places(*areas)))


def count_events(connection: Connection) -> int:
    return connection.scalars(select(func.count()).select_from(schema.events)).one()


@contextmanager
def taking(source: Engine, file: Path) -> Iterator[Snapshot]:
    """`file` appears, whole and private, when the block ends. The source is only read, and never migrated."""
    with explained(source):
        if not (revision := migrations.revision_of(source)):
            fix = "Check --config and store.url."
            raise MidwatchError("STORE_EMPTY", f"There is no store at {source.url} yet.", fix)
    with _draft(file.parent) as draft, _opened(draft) as engine:
        migrations.migrate(engine, revision)
        with engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = DELETE")
            (tables := MetaData()).reflect(connection, only=lambda name, _: name != "alembic_version")
            connection.commit()
            with transaction(connection):
                with explained(source), at_one_instant(source) as steady:
                    for table in tables.tables.values():
                        copy_rows(table, steady, connection)
                _FILES.create(connection)
                yield Snapshot(connection)
        draft.replace(file)
        folder = os.open(file.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)


@contextmanager
def reading(file: Path, scratch: Path) -> Iterator[Snapshot]:
    """At this release's schema. One from an earlier release is migrated in a copy, under `scratch`."""
    if not file.is_file():
        raise MidwatchError("BACKUP_MISSING", f"{file} is not a file.", "Check the path.")
    if not is_sound(file):
        fix = "Give a whole file that `midwatch store backup` wrote. Nothing was changed."
        raise PermanentError("BACKUP_UNUSABLE", f"{file} is damaged, unreadable or no backup.", fix)
    with ExitStack() as stack:
        engine = stack.enter_context(_opened(file))
        if not migrations.is_current(engine):
            scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
            shutil.copyfile(file, draft := stack.enter_context(_draft(scratch)))
            migrations.migrate(engine := stack.enter_context(_opened(draft)))
        yield Snapshot(stack.enter_context(engine.connect()))


def is_sound(file: Path) -> bool:
    """Whether it is a backup, and whole."""
    try:
        with _opened(file) as engine, engine.connect() as connection:
            ours = inspect(connection).has_table(_FILES.name)
            return ours and connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() == "ok"
    except MidwatchError:
        return False


@contextmanager
def _opened(file: Path) -> Iterator[Engine]:
    engine = connect(URL.create("sqlite", database=str(file)))
    try:
        with explained(engine):
            yield engine
    finally:
        engine.dispose()


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    with NamedTemporaryFile(dir=folder, prefix=".backup-", suffix=".partial", delete=False) as made:
        draft = Path(made.name)
    try:
        yield draft
    finally:
        for suffix in ("", "-journal", "-wal", "-shm"):
            Path(f"{draft}{suffix}").unlink(missing_ok=True)
