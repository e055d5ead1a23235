"""Opens the database, and hands out its parts."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from sqlalchemy import URL, Engine, make_url
from sqlalchemy.exc import ArgumentError

from midwatch.errors import MidwatchError, PermanentError
from midwatch.store import migrations, postgres
from midwatch.store.arrivals import Arrivals
from midwatch.store.database import Database, connect, explained
from midwatch.store.history import History
from midwatch.store.holds import TAKEOVER_SECONDS, FileHolds, Holds
from midwatch.store.jobs import Jobs
from midwatch.store.journal import Journal
from midwatch.store.ledger import Ledger
from midwatch.store.memory_log import MemoryLog
from midwatch.store.pauses import Pauses
from midwatch.store.posts import Posts
from midwatch.store.results import StoredResults
from midwatch.store.skill_state import SkillState
from midwatch.store.vault import KEY_FILE, Vault


class Store:
    """One agent's view of the database."""

    def __init__(self, database: Database, holds: Holds, vault: Vault, agent: str) -> None:
        self.database, self.holds, self.vault, self.agent = database, holds, vault, agent
        self.shared = database.engine.name == "postgresql"
        """Whether processes on other machines may be using it too."""
        self.jobs = Jobs(database, agent)
        self.journal = Journal(database, self.jobs, agent)
        self.ledger = Ledger(database, agent)
        self.history = History(database, agent)
        self.results = StoredResults(database, agent)
        self.arrivals = Arrivals(database, self.jobs, agent)
        self.pauses = Pauses(database)
        self.posts = Posts(database, agent)
        self.memory_log = MemoryLog(database, agent)

    def skill_state(self, skill: str) -> SkillState:
        return SkillState(self.database, self.agent, skill)


@asynccontextmanager
async def open_store(
    folder: Path,
    url: str | None = None,
    agent: str = "default",
    secret_key: str | None = None,
    takeover_seconds: float = TAKEOVER_SECONDS,
) -> AsyncIterator[Store]:
    """Open `url`, or SQLite in `folder`, creating or migrating it as needed."""
    engine, holds = await asyncio.to_thread(connect_store, folder, url, takeover_seconds, secret_key)
    database = Database(engine)
    try:
        if engine.name == "postgresql":
            await asyncio.to_thread(_check_key, database, secret_key, folder / KEY_FILE)
        await holds.open()
        with explained(engine):
            if not await asyncio.to_thread(migrations.is_current, engine):
                async with holds.take("migration"):
                    await asyncio.to_thread(migrations.migrate, engine)
        holds.scope = agent
        yield Store(database, holds, Vault(folder, secret_key), agent)
    finally:
        await holds.aclose()
        await asyncio.to_thread(database.close)


def connect_store(
    folder: Path, given: str | None, takeover_seconds: float = TAKEOVER_SECONDS, secret_key: str | None = None
) -> tuple[Engine, Holds]:
    """Without migrating it."""
    url = _parse(given or "sqlite:///midwatch.db")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if url.get_backend_name() == "postgresql":
            engine = connect(url)
            from midwatch.store.advisory import AdvisoryHolds

            postgres.set_up(engine, takeover_seconds)
            return engine, AdvisoryHolds(engine, takeover_seconds, postgres.label(secret_key))
        file = folder / str(url.database)
        if not file.exists():
            file.touch(mode=0o600)  # SQLite gives its side files the same mode
            if not given:
                folder.chmod(0o700)  # it may have been made by hand, or by mithai
        return connect(url.set(database=str(file))), FileHolds(file.with_name(f"{file.name}-holds"))
    except OSError as error:
        cause = f"{error.filename} cannot be written: {error.strerror}."
        raise MidwatchError("STORE_FAILED", cause, "Set state.filesystem.path to a writable folder.") from None


def _check_key(database: Database, secret_key: str | None, file: Path) -> None:
    if not secret_key:
        raise _key_missing(file)
    if database.read_sync(lambda connection: postgres.other_key_in_use(connection, secret_key)):
        cause = "A process that is using this store has another store.secret_key."
        fix = "Give every replica the same one. To change it, stop them all first."
        raise PermanentError("SECRET_KEY_DIFFERS", cause, fix)


def _key_missing(file: Path) -> PermanentError:
    cause = "A PostgreSQL store needs store.secret_key, so that each replica can read what another encrypted."
    value = (
        f"the text of {file}, which was the key so far" if file.exists() else "the output of `openssl rand -hex 32`"
    )
    fix = f"Add `secret_key: ${{MIDWATCH_SECRET_KEY}}` under `store:`, and on every replica set that to {value}."
    return PermanentError("SECRET_KEY_MISSING", cause, fix)


def _parse(given: str) -> URL:
    try:
        url = make_url(given.replace("postgres://", "postgresql://", 1))
    except (ArgumentError, ValueError):
        url = URL.create("unknown")
    if url.get_backend_name() == "postgresql" or (
        url.drivername == "sqlite" and url.database not in (None, ":memory:")
    ):
        return url
    fix = "Write postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:////ABSOLUTE/FILE."
    raise MidwatchError("CONFIG_BAD_VALUE", "store.url names no PostgreSQL database or SQLite file.", fix)
