"""`midwatch store backup`, `restore` and `copy`, on SQLite and a real PostgreSQL. The model is scripted."""

import asyncio
import re
import shlex
import sqlite3
import stat
import time
import tracemalloc
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import MetaData, make_url
from support.lived_in import FIRST_KEY, FIRST_SCHEMA, check_whole, live_in
from support.postgres import SECRET_KEY, on_postgres
from support.project import Project
from support.remote_memory import InRedis, redis_server  # noqa: F401

from midwatch import MidwatchError, host
from midwatch.app import open_desk
from midwatch.config import load_config
from midwatch.console import sessions
from midwatch.memory import moving
from midwatch.memory.backends.folder import profile_folder
from midwatch.memory.profiles import Profile
from midwatch.store import migrations, snapshots, transfer
from midwatch.store.database import connect
from midwatch.testing import ScriptedModel
from midwatch.upkeep import backups


@pytest.fixture
def elsewhere(tmp_path, clock):
    return Project(tmp_path / "elsewhere", clock)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "backup.db"


def configs(project):
    return [load_config(project.config)]


def rows(file, query):
    with closing(sqlite3.connect(file)) as database, database:
        return database.execute(query).fetchall()


def on_disk(project):
    return {
        path: path.read_bytes() for path in project.folder.rglob("*") if path.is_file() and "cache" not in str(path)
    }


def test_a_backup_restores_whole_on_another_machine(project, elsewhere, midwatch, file):
    asyncio.run(live_in(project))
    project.write("memory/.git/HEAD", "no memory")
    made = midwatch("store", "backup", file, "--json").json
    assert (made["approvals"], made["files"], stat.S_IMODE(file.stat().st_mode)) == (1, 2, 0o600)
    assert [it.name for it in file.parent.glob("*backup*")] == ["backup.db"]
    restored = midwatch("store", "restore", file, "--config", elsewhere.config)
    assert restored.status == 0 and "open approvals 1" in restored.out and "asks anew" in restored.err
    asyncio.run(check_whole(elsewhere, doubted=True))


@pytest.mark.sqlite("its source is a SQLite file")
def test_copy_moves_sqlite_to_postgresql_whole(project, midwatch, postgres_url):
    asyncio.run(live_in(project))
    rows(
        project.folder / ".midwatch/midwatch.db", "INSERT INTO overheard VALUES (7, 'default', 'a', 'x' || char(0))"
    )
    gone = project.write("memory/gone.md", "Deleted after the rehearsal.")
    with project.database():  # as a server that is running
        assert midwatch("store", "copy", postgres_url, "--json").json["doubted"]
    gone.unlink()
    copied = midwatch("store", "copy", postgres_url, "--replace")
    assert copied.status == 0 and "`midwatch store key`" in copied.err, copied.err
    assert "STORE_NOT_EMPTY" in midwatch("store", "copy", postgres_url).err
    project.configure(store={"url": postgres_url, "secret_key": midwatch("store", "key").out.strip()})
    asyncio.run(check_whole(project))
    with project.database() as database:
        assert not database.exec_driver_sql("SELECT 1 FROM memory_files WHERE path = 'gone.md'").all()
    assert not midwatch("store", "copy", "sqlite:///back.db", "--replace", "--json").json["doubted"]


@pytest.mark.sqlite("its target is a SQLite file")
async def test_a_backup_of_postgresql_needs_its_key_and_restores_to_sqlite(project, elsewhere, postgres_url, file):
    project.configure(store=on_postgres(postgres_url))
    await live_in(project)
    backups.backup(configs(project), file)
    assert SECRET_KEY.encode() not in file.read_bytes()
    for store in ({}, {"secret_key": "another key, just as long"}):
        elsewhere.configure(store=store)
        with pytest.raises(MidwatchError, match=r"Set store\.secret_key"):
            await asyncio.to_thread(backups.restore, configs(elsewhere), file, False)
    elsewhere.configure(store={"secret_key": SECRET_KEY})
    await asyncio.to_thread(backups.restore, configs(elsewhere), file, False)
    await check_whole(elsewhere, doubted=True)


async def test_a_server_that_nobody_has_used_yet_takes_a_restore(project, elsewhere, file):
    async with project.open() as agent:
        await agent.remember("billing runs in Frankfurt")
    backups.backup(configs(project), file)
    elsewhere.configure(ui={"port": 0})
    async with host.serve(configs(elsewhere)[0], models={"default": ScriptedModel()}) as served:
        await sessions.link(desk := served.stations["default"].agent.desk, served.url)
        await asyncio.to_thread(backups.restore, configs(elsewhere), file, False)
        assert await desk.recall(desk.memory.notes.reader("billing", "terminal"))


async def test_memory_in_redis_is_in_the_backup(project, elsewhere, file, request):
    old, new = InRedis(request, project), InRedis(request, elsewhere)
    project.configure(learning={"memory": old.settings})
    elsewhere.configure(learning={"memory": new.settings})
    async with open_desk(project.config):
        old.put("team/roster.md", "Sam (U1)")
    backups.backup(configs(project), file)
    await asyncio.to_thread(backups.restore, configs(elsewhere), file, False)
    assert new.get("team/roster.md") == "Sam (U1)"


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
async def test_a_live_store_is_backed_up_at_one_instant_and_never_replaced(
    project, store, file, request, monkeypatch
):
    if store == "postgresql":
        project.configure(store=on_postgres(request.getfixturevalue("postgres_url")))
    loop, copied = asyncio.get_running_loop(), []
    async with project.open(ScriptedModel(then="Fine.")) as agent:
        await agent.chat("hello", "before")

        def copy_rows(table, *ends):
            transfer.copy_rows(table, *ends)
            if not copied:
                copied.append(asyncio.run_coroutine_threadsafe(agent.chat("hello", "meanwhile"), loop).result())

        monkeypatch.setattr(snapshots, "copy_rows", copy_rows)
        await asyncio.to_thread(backups.backup, configs(project), file)
        assert copied[0].status == "completed"
        assert rows(file, "SELECT id FROM conversations UNION SELECT conversation FROM events") == [("before",)]
        with pytest.raises(MidwatchError, match="Stop every midwatch"):
            await asyncio.to_thread(backups.restore, configs(project), file, True)
        assert (await agent.chat("still there?", "meanwhile")).status == "completed"


@pytest.mark.sqlite("it guards the SQLite file")
def test_nothing_is_overwritten_unasked(project, elsewhere, midwatch, file):
    asyncio.run(live_in(project))
    midwatch("store", "backup", file)
    assert "BACKUP_EXISTS" in midwatch("store", "backup", file).err
    assert "BACKUP_EXISTS" in midwatch("store", "backup", ".midwatch/midwatch.db", "--replace").err
    assert midwatch("store", "backup", file, "--replace").status == 0

    before = on_disk(project)
    assert "STORE_NOT_EMPTY" in midwatch("store", "restore", file).err
    for data in (
        b"",
        b"no database",
        file.read_bytes()[:100_000],
        before[project.folder / ".midwatch/midwatch.db"],
    ):
        (bad := file.with_name("bad")).write_bytes(data)
        assert "BACKUP_UNUSABLE" in midwatch("store", "restore", bad, "--replace").err
    assert on_disk(project) == before

    mine = elsewhere.write("memory/MEMORY.md", "Mine.")
    assert "MEMORY.md in" in midwatch("store", "restore", file, "--config", elsewhere.config).err
    assert mine.read_text() == "Mine."

    project.write(".midwatch/midwatch.db", "damaged " * 100)
    aside = midwatch("store", "restore", file, "--replace", "--json").json["set_aside"]
    assert (project.folder / aside).read_text().startswith("damaged")
    assert (project.folder / f"{aside}.secret-key").read_bytes() == before[project.folder / ".midwatch/secret-key"]
    asyncio.run(check_whole(project, doubted=True))


async def grant_each(project, *services):
    project.configure(learning={"approval_auto_promote": 1})
    project.clock.advance(time.time() - project.clock())  # the command line goes by the real time
    async with project.open() as agent:
        for service in services:
            await agent.approve((await agent.invoke("ops__restart", {"service": service})).pending[0].id)


def test_a_restore_keeps_what_was_revoked_or_paused_since_or_names_what_may_have_been(
    project, elsewhere, midwatch, file
):
    def in_force(*options):
        return [[it["id"] for it in midwatch(kind, "list", "--json", *options).json] for kind in ("keys", "grants")]

    asyncio.run(grant_each(project, "checkout", "payments"))
    for name in ("leaked", "kept"):
        midwatch("keys", "create", name)
    keys, grants = in_force()
    midwatch("store", "backup", file)
    midwatch("keys", "revoke", keys[0])
    midwatch("grants", "revoke", grants[0])
    midwatch("pause")

    restored = midwatch("store", "restore", file, "--replace")
    assert "stay revoked: 2" in restored.err and "To revoke one" not in restored.err
    assert in_force() == [keys[1:], grants[1:]]
    assert "paused all writes" in midwatch("rules", "check", "ops__restart", '{"service": "payments"}').out

    there = ("--config", elsewhere.config)
    restored = midwatch("store", "restore", file, "--json", *there)
    assert (restored.json["keys_to_check"], restored.json["grants_to_check"]) == (sorted(keys), grants)
    for command in re.findall(r"^  midwatch (.+)", restored.err, re.MULTILINE):
        assert midwatch(*shlex.split(command, comments=True)).status == 0
    assert in_force(*there) == [[], []]


async def test_memory_use_does_not_grow_with_the_store(project, elsewhere, file):
    async with open_desk(project.config) as desk:
        for number in range(400):
            await desk.store.results.add("c", "h", number, bytes(100_000))
    source, target = configs(project), configs(elsewhere)
    tracemalloc.start()
    try:
        backups.backup(source, file)
        await asyncio.to_thread(backups.restore, target, file, False)
        assert tracemalloc.get_traced_memory()[1] < 20e6 < 40e6 < file.stat().st_size
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "store", [pytest.param("sqlite", marks=pytest.mark.sqlite("it compares the file")), "postgresql"]
)
def test_a_store_from_a_newer_release_is_not_written_to(project, midwatch, store, file, request):
    url = request.getfixturevalue("postgres_url") if store == "postgresql" else None
    project.configure(store=on_postgres(url) if url else {})
    midwatch("memory", "remember", "kept")
    midwatch("store", "backup", file)
    rows(file, "UPDATE alembic_version SET version_num = '9999'")

    def sql(query):
        if not url:
            return rows(project.folder / ".midwatch/midwatch.db", query)
        with psycopg.connect(url) as connection:
            return connection.execute(query).fetchall()

    def written():
        """PostgreSQL numbers each transaction that writes."""
        return sql("SELECT pg_snapshot_xmax(pg_current_snapshot())::text") if url else on_disk(project)

    sql("UPDATE alembic_version SET version_num = '9999' RETURNING 1")
    before = written()
    commands = [("run",), ("ask", "hi"), ("memory", "move"), ("store", "backup", "new"), ("store", "restore", file)]
    for command in commands:
        assert "STORE_TOO_NEW" in midwatch(*command).err, command
    assert written() == before


@pytest.fixture
def first_schema(project):
    project.write("memory/MEMORY.md", "Checkout is ours.\n")
    project.write(".midwatch/secret-key", FIRST_KEY)
    config = load_config(project.config)
    Profile(profile_folder(config), config.redactor, "library:sam").write("Likes tables.\n")
    with closing(sqlite3.connect(file := project.folder / ".midwatch/midwatch.db")) as database:
        database.executescript(FIRST_SCHEMA.read_text())
    return file


@pytest.mark.sqlite("it opens a SQLite file of the first schema")
async def test_a_store_of_the_first_schema_is_backed_up_as_it_is_and_opens_whole(
    project, elsewhere, first_schema, file
):
    backups.backup(configs(project), file)
    await asyncio.to_thread(backups.restore, configs(elsewhere), file, False)
    assert [rows(it, "SELECT * FROM alembic_version") for it in (first_schema, file)] == [[("0001",)]] * 2
    await check_whole(project)
    await check_whole(elsewhere, doubted=True)


async def test_so_does_one_in_postgresql_once_its_memory_is_moved(project, first_schema, postgres_url, file):
    source, target = connect(make_url(f"sqlite:///{first_schema}")), connect(make_url(postgres_url))
    migrations.migrate(target, "0001")
    with source.connect() as reading, target.begin() as writing:
        (tables := MetaData()).reflect(writing, only=lambda name, _: name != "alembic_version")
        for table in tables.tables.values():
            transfer.copy_rows(table, reading, writing)
        for name in ("inbox", "memory_writes", "tool_uses"):
            writing.exec_driver_sql(f"SELECT setval('{name}_id_seq', max(id)) FROM {name}")
    source.dispose()
    target.dispose()
    project.configure(store={"url": postgres_url, "secret_key": FIRST_KEY})
    assert backups.backup(configs(project), file).files == 2
    async with open_desk(project.config) as desk:
        moving.move(desk.memory, desk.store.database)
    await check_whole(project)
