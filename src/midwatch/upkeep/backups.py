"""Backing up, restoring and copying all that a project keeps. `configs` holds one for each of its agents.

All of it blocks, so that Ctrl-C stops it where it is.
"""

import asyncio
import secrets
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Engine

from midwatch.config import Config
from midwatch.config.ui import TOKEN_FILE
from midwatch.errors import MidwatchError, PermanentError
from midwatch.memory.backends import MEMORY, PROFILES, Backend, Folder, Table, backend_of
from midwatch.memory.moving import File, Leftovers
from midwatch.store import doubts, migrations, open_store, revocations, snapshots, transfer
from midwatch.store.database import Database, explained
from midwatch.store.memory_files import MemoryFiles, keep_only
from midwatch.store.snapshots import Contents, Place, Snapshot
from midwatch.store.store import connect_store
from midwatch.store.vault import KEY_FILE, Vault

AREAS = (MEMORY, PROFILES)
_DATA = "data"
_KEY, _TOKEN = Place("", _DATA, KEY_FILE), Place("", _DATA, TOKEN_FILE)
_PROOF = Place("", "proof", "key")
"""Something sealed, which tells whether a key is the right one."""


@dataclass(frozen=True)
class Restored:
    contents: Contents
    store: str
    set_aside: Path | None
    doubted: bool
    """Whether its unfinished work asks before it writes."""
    carried: revocations.Carried


def backup(configs: Sequence[Config], file: Path, *, remote: bool = True) -> Contents:
    """Without `remote`, memory in Redis or S3 is left out."""
    first = configs[0]
    with (
        _engine(first) as engine,
        closing(Database(engine)) as database,
        snapshots.taking(engine, file) as snapshot,
    ):
        for config in configs:
            for area in AREAS:
                _add_memory(snapshot, config, database, area, remote)
        given, data = first.settings.store.secret_key, _data_folder(first)
        for place in (_TOKEN,) if given else (_TOKEN, _KEY):
            if kept := data.read(place.path):
                snapshot.add(place, kept)
        if given or snapshot.read(_KEY):
            snapshot.add(_PROOF, Vault(first.data_folder, given).seal(None).encode())
        return snapshot.contents(*AREAS)


def restore(
    configs: Sequence[Config], file: Path, overwrite: bool, hand_over: Callable[[], bool] = lambda: False
) -> Restored:
    """One that was cut off is finished by running it again.

    Its unfinished work is doubted, unless `hand_over` sees to it that the other store does none of that unasked.
    """
    first = configs[0]
    with snapshots.reading(file, first.data_folder) as snapshot:
        key = _key_for(first, snapshot)
        known, set_aside = _make_way(first) if overwrite else (revocations.Known(), None)
        asyncio.run(_migrate(first, key))
        with _engine(first) as engine, closing(Database(engine)) as database:
            moved = _put_back_files(configs, snapshot, database, overwrite)
            with transfer.filling(snapshot.connection, engine, overwrite) as connection:
                if overwrite:  # or what was forgotten since an earlier copy would stay
                    keep_only(connection, {(agent, it.area, it.name) for agent, it in moved})
                carried = revocations.carry(connection, known, time.time())
                if doubted := not hand_over():
                    doubts.cast(connection, time.time())
            for config in configs:
                for each in (it for agent, it in moved if agent == config.agent):
                    Leftovers(config, database).mark(each)
            return Restored(snapshot.contents(*AREAS), str(engine.url), set_aside, doubted, carried)


def copy(configs: Sequence[Config], url: str, overwrite: bool) -> Restored:
    """To the store at `url`. Its unfinished work is doubted there if the source goes on, and else in the source."""
    (folder := configs[0].data_folder).mkdir(mode=0o700, parents=True, exist_ok=True)
    targets = [_at(config, url) for config in configs]
    with _engine(targets[0]) as engine, explained(engine), engine.connect():  # before the work, not after it
        pass
    with TemporaryDirectory(dir=folder, prefix=".copy-") as scratch:
        contents = backup(configs, file := Path(scratch, "backup"), remote=False)
        return restore(targets, file, overwrite, partial(_hand_over, configs[0], contents))


def copy_memory(config: Config, to: Path) -> None:
    """One agent's memory, from the database, Redis or S3, into a folder."""
    folder = Folder(to.resolve(), to.with_name("memory.lock"))
    with _engine(config) as engine, closing(Database(engine)) as database:
        with explained(engine):
            migrated = migrations.is_current(engine)
        with closing(backend_of(config, database, MEMORY)) as backend:
            for name in backend.names() if migrated or not isinstance(backend, Table) else ():
                folder.put(folder.name(name), backend.read(name))


def generated_key(config: Config) -> str | None:
    """None if the config gives one."""
    if config.settings.store.secret_key:
        return None
    config.data_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    Vault(config.data_folder, None).seal(None)  # its first use makes it
    return (config.data_folder / KEY_FILE).read_text().strip()


def key_in(file: Path, config: Config) -> str | None:
    """A backup holds the key unless that was `store.secret_key`."""
    with snapshots.reading(file, config.data_folder) as snapshot:
        return _own_key(snapshot)


def _add_memory(snapshot: Snapshot, config: Config, database: Database, area: str, remote: bool) -> None:
    with closing(backend_of(config, database, area)) as backend:
        if isinstance(backend, Table):  # its rows came with the other tables
            for file in Leftovers(config, database).of(area):
                if snapshot.read(place := Place(config.agent, area, file.name)) is None:
                    snapshot.add(place, file.data)
        elif remote or isinstance(backend, Folder):
            for name in backend.names():
                hidden = any(part.startswith(".") for part in name.split("/")[:-1])  # such as .git
                if not hidden and (data := backend.read(name)) is not None:
                    snapshot.add(Place(config.agent, area, name), data)


def _hand_over(source: Config, copied: Contents) -> bool:
    """False, with nothing changed, if it is in use or has moved on."""
    with _engine(source) as engine, closing(Database(engine)) as database:
        if transfer.is_in_use(engine) or database.read_sync(snapshots.count_events) != copied.events:
            return False
        with explained(engine):
            migrations.migrate(engine)  # an earlier release would not heed the doubts
        database.write_sync(lambda connection: doubts.cast(connection, time.time()))
    return True


def _put_back_files(
    configs: Sequence[Config], snapshot: Snapshot, database: Database, overwrite: bool
) -> list[tuple[str, File]]:
    """Returns those that went elsewhere than a folder, each with its agent."""
    known, data_folder = {config.agent: config for config in configs}, _data_folder(configs[0])
    places = snapshot.places(*AREAS)
    with ExitStack() as stack:
        backends: dict[tuple[str, str], Backend] = {("", _DATA): data_folder}
        for agent, area in {place[:2] for place in places}:
            if agent in known:
                backends[agent, area] = stack.enter_context(closing(backend_of(known[agent], database, area)))
            else:  # an agent that has left the config keeps its files, as it keeps its conversations
                backends[agent, area] = Table(MemoryFiles(database, agent, area))
        own = [_KEY] * (not configs[0].settings.store.secret_key)
        own += [_TOKEN] * (overwrite or data_folder.read(TOKEN_FILE) is None)
        files = [(it, backends[it[:2]]) for it in (*places, *filter(snapshot.read, own))]
        files_named = [(place, backend, backend.name(place.path)) for place, backend in files]
        if not overwrite:
            database.read_sync(transfer.refuse_unless_empty)
            for place, backend, name in files_named:
                if backend.read(name) not in (None, snapshot.read(place)):
                    raise transfer.not_empty(f"{name} in {backend} differs from the one to be restored.")
        for place, backend, name in files_named:
            backend.put(name, snapshot.read(place))
    return [
        (place.agent, File(place.area, place.path, snapshot.read(place) or b""))
        for place, backend in files
        if not isinstance(backend, Folder)
    ]


def _key_for(config: Config, snapshot: Snapshot) -> str:
    """The journal's hashes cover what is sealed, so it cannot be sealed anew under another key."""
    own, proof = _own_key(snapshot), snapshot.read(_PROOF)
    key = config.settings.store.secret_key or own or secrets.token_hex()
    try:
        if proof:
            Vault(config.data_folder, key).unseal(proof.decode())
    except MidwatchError:
        where = "what `midwatch store key BACKUP` prints" if own else "what it was when the backup was made"
        cause = "The backup's linked accounts and open approvals are encrypted with a key that this config lacks."
        raise PermanentError("SECRET_KEY_CHANGED", cause, f"Set store.secret_key to {where}.") from None
    return key


def _own_key(snapshot: Snapshot) -> str | None:
    return (snapshot.read(_KEY) or b"").decode(errors="replace").strip() or None


def _data_folder(config: Config) -> Folder:
    return Folder(config.data_folder, config.data_folder / "memory.lock", private=True)


async def _migrate(config: Config, key: str) -> None:
    async with open_store(config.data_folder, config.settings.store.url, config.agent, key):
        pass


def _make_way(config: Config) -> tuple[revocations.Known, Path | None]:
    with _engine(config) as engine:
        known, aside = revocations.read(engine), transfer.make_way(engine)
    if aside and (key := config.data_folder / KEY_FILE).exists():
        shutil.copy(key, f"{aside}.{KEY_FILE}")  # the backup's key is about to take its place
    return known, aside


@contextmanager
def _engine(config: Config) -> Iterator[Engine]:
    engine, _ = connect_store(config.data_folder, config.settings.store.url)
    try:
        yield engine
    finally:
        engine.dispose()


def _at(config: Config, url: str) -> Config:
    store = config.settings.store.model_copy(update={"url": url})
    return replace(config, settings=config.settings.model_copy(update={"store": store}))
