"""Each test runs on SQLite and on a real PostgreSQL."""

import asyncio
import stat

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text
from support.postgres import SECRET_KEY

from midwatch import MidwatchError
from midwatch import events as e
from midwatch.errors import Unavailable
from midwatch.messages import Completion, Text, Usage
from midwatch.records import Conversation, Principal, Reply
from midwatch.store import learning_schema, open_store, schema
from midwatch.store.chain import Tail
from midwatch.store.jobs import ADVANCE
from midwatch.store.journal import Superseded
from midwatch.testing import ScriptedModel, call

SAM = Principal("library", "sam")
C = Conversation("c", "default", "team")


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgresql" else None


@pytest.fixture
def connect(tmp_path, url):
    return lambda **options: open_store(tmp_path / "data", url, secret_key=SECRET_KEY, **options)


@pytest.fixture
async def store(connect):
    async with connect() as store:
        yield store


def sql(store, statement):
    return store.database.write(lambda connection: connection.execute(text(statement)))


async def begin(store, *events, conversation=C):
    await store.journal.accept(conversation, "k", e.Said(SAM, "hello"), 1.0)
    _, _, receipt = await store.journal.take(conversation.id, Tail(), "me", 2.0)
    entries = [e.Entry(3.0, event) for event in (*receipt.unheard, *events)]
    return await store.journal.append(conversation, receipt.tail, entries)


async def test_the_migrations_build_the_schema_that_the_code_uses(store):
    def differences(connection):
        ours = {"include_name": lambda name, *_: not (name or "").startswith("procrastinate_")}
        context = MigrationContext.configure(connection, opts=ours)
        return context.get_current_revision(), compare_metadata(context, learning_schema.metadata)

    assert await store.database.read(differences) == (schema.REVISION, [])


async def test_several_processes_can_create_one_store_at_once(connect):
    async def use(number):
        async with connect() as store:
            await store.journal.accept(C, f"k{number}", e.Said(SAM, "hello"), 1.0)

    await asyncio.gather(*map(use, range(3)))
    async with connect() as store:
        assert len(await store.journal.unheard("c")) == 3


async def test_a_store_from_a_newer_release_is_refused(store, connect):
    await sql(store, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(MidwatchError, match="Upgrade midwatch"):
        async with connect():
            pass


async def test_an_input_is_taken_once_even_after_it_was_heard(store):
    receipt = await begin(store)
    assert not await store.journal.accept(C, "k", e.Said(SAM, "again"), 4.0)
    assert receipt.unheard == await store.journal.unheard("c") == []


async def test_events_come_back_exactly_with_their_keys_in_order(store):
    use = call("t", z=1, a={"y": "ü\0", "b": 2**70})
    await begin(store, e.Answered(Completion((use,))))
    read = (await store.journal.read("c"))[-1].event.completion.parts[0]
    assert (read, list(read.input), list(read.input["a"])) == (use, ["z", "a"], ["y", "b"])


async def test_a_former_holder_can_append_nothing_after_a_takeover(store):
    old = await begin(store)
    await store.journal.take("c", Tail(), "other", 4.0)
    with pytest.raises(Superseded):
        await store.journal.append(
            C, old.tail, [e.Entry(5.0, e.Spent("m", Usage(cost=1))), e.Entry(5.0, e.Verified())]
        )
    assert isinstance((await store.journal.read("c"))[-1].event, e.Held)
    assert (await store.history.usage_on_day(5.0)).cost == 0


async def test_work_that_fails_takes_nothing_from_the_work_that_shared_its_commit(store):
    async def accept(number):
        return await store.journal.accept(C, f"k{number}", e.Said(SAM, "hello"), 1.0)

    work = [*map(accept, range(10)), sql(store, "SELECT * FROM nowhere"), *map(accept, range(10, 20))]
    results = await asyncio.gather(*work, return_exceptions=True)
    assert (results.pop(10).code, results) == ("STORE_FAILED", [True] * 20)
    assert [heard.key for heard in await store.journal.unheard("c")] == [f"k{number}" for number in range(20)]


@pytest.mark.parametrize(
    "tampering",
    [
        "UPDATE events SET payload = replace(payload, 'hello', 'hullo')",
        "UPDATE events SET at = 9 WHERE seq = 2",
        "DELETE FROM events WHERE seq = 2",
    ],
)
async def test_a_changed_or_missing_event_is_found(store, tampering):
    await begin(store, e.Verified())
    await sql(store, tampering)
    with pytest.raises(MidwatchError, match="does not match"):
        await store.journal.read("c")


async def test_what_a_newer_replica_wrote_is_left_for_one(store):
    class Novel(e.Verified, frozen=True, tag="novel"):
        pass

    await begin(store, Novel())
    await store.journal.accept(C, "novel", Novel(), 4.0)
    for read in (store.journal.read, store.journal.unheard):
        with pytest.raises(Unavailable, match="newer midwatch"):
            await read("c")


async def test_an_erased_payload_leaves_the_chain_whole(store):
    await begin(store, e.Verified())
    await sql(store, "UPDATE events SET payload = NULL, salt = NULL WHERE seq = 2")
    assert [type(entry.event) for entry in await store.journal.read("c")] == [e.Held, e.Verified]


async def test_a_reply_stays_in_the_outbox_until_it_is_delivered(store):
    await begin(store, e.Replied(Reply("completed", "Hi.", conversation="c"), ("k",)))
    [letter] = await store.journal.undelivered()
    assert await store.journal.owes_reply("c", "k")
    await store.journal.delivered(letter)
    assert (await store.journal.undelivered(), await store.journal.owes_reply("c", "k")) == ([], False)
    assert await store.journal.reply_to("c", "k") == letter


async def test_resting_drops_the_job_only_when_the_inbox_is_empty(store):
    tail = (await begin(store)).tail
    await store.journal.accept(C, "later", e.Cancelled(SAM), 4.0)
    receipt = await store.journal.append(C, tail, [], resting=True)
    assert len(await store.jobs.due([ADVANCE], 5.0)) == 1
    await store.journal.append(C, tail, [e.Entry(5.0, receipt.unheard[0])], resting=True)
    assert await store.jobs.due([ADVANCE], 5.0) == []


async def test_finishing_a_job_does_not_lose_its_next_run(store):
    await store.journal.accept(C, "first", e.Cancelled(SAM), 1.0)
    [job] = await store.jobs.due([ADVANCE], 1.0)
    await store.journal.accept(C, "second", e.Cancelled(SAM), 2.0)
    await store.jobs.finish(job)
    assert [job.due_at for job in await store.jobs.due([ADVANCE], 2.0)] == [2.0]


async def test_a_hold_has_one_holder_and_ends_with_its_store(store, connect):
    async with store.holds.attempt("c") as held, connect() as other:
        assert held and await store.holds.is_held("c") and await other.holds.is_held("c")
        assert not await other.holds.is_held("d")
        forgotten = other.holds.attempt("d")
        assert await forgotten.__aenter__() and await store.holds.is_held("d")
    async with asyncio.timeout(30), store.holds.take("c"), store.holds.take("d"):
        assert await store.holds.is_held("d")


async def test_search_takes_its_words_literally_and_keeps_to_audience_and_agent(store, connect):
    await begin(store, e.Replied(Reply("completed", "Disk is 100% FULL"), question="disk?"))
    assert [len(await store.history.search(words, 5)) for words in ("0% full", "1%l", "d_sk", "' OR 1=1")] == [
        1,
        0,
        0,
        0,
    ]
    assert await store.history.search("disk", 5, audience="others") == []
    async with connect(agent="other") as other:
        assert await other.history.search("disk", 5) == await other.history.conversations(5) == []
        assert await other.journal.conversation("c") is None


async def test_result_chunks_and_skill_state_keep_what_they_are_given(store):
    for number, data in enumerate([b"\0\xff", b"two"]):
        await store.results.add("c", "h", number, data)
    assert [chunk async for chunk in store.results.chunks("c", "h")] == [b"\0\xff", b"two"]
    assert [chunk async for chunk in store.results.chunks("other", "h")] == []
    state = store.skill_state("ops")
    state.set("n", "k", 1)
    state.set("n", "k", {"a": [None]})
    assert (state.get("n", "k"), state.get("k"), state.list_keys("n")) == ({"a": [None]}, None, ["k"])


async def test_a_whole_turn_with_an_approval_and_a_grant(project, url):
    project.configure(store={"url": url}, learning={"approval_auto_promote": 1})
    note = call("memory__memory_write", path="notes.md", content="x")
    done = Completion((Text("Done."),), usage=Usage(1, 2, 3, 4, 0.5))
    model = ScriptedModel([note, call("ops__restart", service="a")], done, thinks=True)
    async with project.open(model) as agent:
        id = (await agent.chat("restart", "c")).pending[0].id
    async with project.open(model) as agent:
        assert (await agent.approve(id)).status == "completed"
        assert (await agent.invoke("ops__restart", {"service": "a"})).status == "completed"
        [summary] = [each for each in await agent.desk.store.history.conversations(5) if each.id == "c"]
        assert (summary.turns, summary.cost, summary.last_question) == (1, 0.5, "restart")
        assert await agent.desk.store.history.usage_on_day(project.clock()) == done.usage
        assert [each.status for each in await agent.desk.calls()] == ["ok"] * 3
        assert len(agent.desk.memory.history()) == 1


@pytest.mark.sqlite("it checks the modes of the database's files")
async def test_the_data_folder_and_its_files_are_private(project):
    (project.folder / ".midwatch").mkdir(mode=0o755)
    async with project.open() as agent:
        await agent.invoke("ops__status", {"service": "a"})
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in project.folder.glob(".midwatch/**/*")}
    assert stat.S_IMODE((project.folder / ".midwatch").stat().st_mode) == 0o700
    assert "midwatch.db-wal" in modes and all(mode & 0o077 == 0 for mode in modes.values())


@pytest.mark.parametrize("url", ["mysql://db/x", "nonsense", "sqlite://"])
async def test_a_store_url_that_cannot_work_says_what_would(connect):
    with pytest.raises(MidwatchError, match="postgresql://"):
        async with connect():
            pass


@pytest.mark.sqlite("it damages the database's file")
async def test_a_file_that_is_no_database_is_named(project):
    project.write(".midwatch/midwatch.db", "not a database " * 100)
    with pytest.raises(MidwatchError, match=r"midwatch\.db failed: file is not a database"):
        async with project.open():
            pass
