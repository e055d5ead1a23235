"""Notes, and recall over notes, lessons and past turns. The model is scripted."""

from datetime import UTC, datetime

import pytest
from msgspec.structs import replace
from support.project import told
from support.scaling import SKILL

from midwatch import MidwatchError
from midwatch.experience import Draft, Run
from midwatch.memory import dates
from midwatch.noting import Note, Query
from midwatch.testing import ScriptedModel, call

WRITE, READ = "memory__memory_write", "memory__memory_read"


@pytest.fixture(autouse=True)
def by_words(project):
    project.configure(search={"semantic": False})


async def found(agent, text, **options):
    return [hit.text for hit in await agent.recall(text, **options)]


async def test_a_note_of_another_process_is_found_at_once_and_is_gone_when_that_deletes_it(project):
    async with project.open() as agent:
        await agent.remember("search is owned by discovery")
        assert await found(agent, "checkout") == []
        id = project.json("memory", "remember", "checkout is owned by payments", "--at", "2026-03-01")["id"]
        [hit] = await agent.recall("checkout")
        assert (hit.id, hit.at) == (id, datetime(2026, 3, 1, tzinfo=UTC).timestamp())
        assert project.json("memory", "recall", "who owns search")[0]["text"] == "search is owned by discovery"
        assert project.cli("memory", "forget", id).stdout == "Deleted notes: 1.\n"
        assert await found(agent, "checkout") == []


async def test_a_note_is_found_by_its_meaning(project):
    pytest.importorskip("onnxruntime")
    project.configure(search={"semantic": True})
    async with project.open() as agent:
        await agent.remember("Lunch is at noon")
        await agent.remember("The postgres server ran out of storage")
        assert await found(agent, "database disk full") == ["The postgres server ran out of storage"]


async def test_an_answer_is_found_by_the_question_before_it_but_not_by_one_that_is_hidden(project):
    async with project.open() as agent:
        await agent.remember("Which region hosts billing?", run="a")
        await agent.remember("Frankfurt, since June.", run="a")
        await agent.remember("Is the merger secret?", run="a", by="sam")
        await agent.remember("Dublin.", run="b")
        assert await found(agent, "billing region") == ["Which region hosts billing?", "Frankfurt, since June."]
        assert await found(agent, "merger") == []


async def test_time_ranks_and_filters(project):
    async with project.open() as agent:
        await agent.desk.memory.notes.add(
            [agent.desk.note(f"outage {n}", "2026-08-01", agent.desk.operator, "") for n in range(300)]
        )
        await agent.remember("a long outage of the queue", at=datetime(2026, 3, 9))
        assert (await found(agent, "the outage on March 9, 2026"))[0] == "a long outage of the queue"
        assert await found(agent, "outage", until="2026-04-01") == ["a long outage of the queue"]
        assert await found(agent, "queue", since="2026-04-01") == []
        await agent.remember("the newest")
        assert await found(agent, "", limit=1) == ["the newest"]


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("on 2026-02-03", ("2026-02-03", "2026-02-04")),
        ("the 3rd of Feb", ("2026-02-03", "2026-02-04")),
        ("in February 2024", ("2024-02-01", "2024-03-01")),
        ("yesterday", ("2027-01-14", "2027-01-15")),
        ("it may fail", None),
        ("31 February 2026", None),
    ],
)
def test_the_time_that_a_question_names(clock, text, days):
    assert dates.span(text, clock()) == (days and tuple(map(dates.seconds, days)))


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
async def test_no_note_crosses_a_wall(project, store, request):
    if store == "postgresql":
        project.configure(store={"url": request.getfixturevalue("postgres_url")})
    base = Note("the canary", project="p", env="e", agent_id="a", run="r")
    reader = Query("canary", "p", "e", "a", "r", audience="sam")
    hidden = {
        "project": replace(base, project="q"),
        "env": replace(base, env="f"),
        "audience": replace(base, audience="bob"),
        "agent_id": replace(base, agent_id="b", visibility="session"),
        "run": replace(base, run="s", visibility="run"),
    }
    async with project.open() as agent:
        notes = agent.desk.memory.notes
        stored = dict(zip(hidden, await notes.add(list(hidden.values())), strict=True))
        assert await notes.search(reader) == await notes.search(replace(reader, text="")) == []
        for name, note in stored.items():
            inside = replace(reader, **{name: getattr(note, name)})
            assert [hit.id for hit in await notes.search(inside)] == [note.id]
            assert (await notes.get(note.id, reader), await notes.get(note.id, inside)) == (None, note)
        assert [hit.id for hit in await notes.search(replace(reader, linked=("s",)))] == [stored["run"].id]


async def test_agents_share_no_notes(project):
    project.configure(agents={"one": {}, "two": {}})
    async with project.open(agent="one") as one, project.open(agent="two") as two:
        await one.remember("the canary")
        await two.remember("another bird")
        assert (await found(one, "canary"), await found(two, "canary")) == (["the canary"], [])


async def test_kinds_lanes_and_keys(project):
    async with project.open() as agent:
        first = await agent.remember("primary is db1", key="primary")
        assert await found(agent, "db1") == ["primary is db1"]
        assert await agent.remember("primary is db2", key="primary") == first
        assert await agent.remember("primary is mine", key="primary", by="sam") != first
        await agent.remember("primary is slow", kind="observation", lane="night")
        assert await found(agent, "primary", kinds=["fact"]) == ["primary is db2"]
        assert await found(agent, "primary", lane="night") == ["primary is slow"]


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"text": " "}, "NOTE_BAD"),
        ({"text": "x" * 100_001}, "NOTE_TOO_LARGE"),
        ({"at": "last spring"}, "NOTE_BAD"),
        ({"at": 1.8e12}, "NOTE_BAD"),
        ({"run": "a\0"}, "NOTE_BAD"),
        ({"visibility": "run"}, "NOTE_BAD"),
        ({"metadata": {"a": object()}}, "NOTE_BAD"),
    ],
)
async def test_a_bad_note_is_refused(project, options, code):
    async with project.open() as agent:
        with pytest.raises(MidwatchError) as raised:
            await agent.remember(**{"text": "fine", **options})
    assert raised.value.code == code


async def test_a_secret_is_not_remembered(project):
    project.write(".env", "SHOP_TOKEN=swordfish-91827364")
    async with project.open() as agent:
        await agent.remember("login with swordfish-91827364", metadata={"a": "swordfish-91827364"})
        [hit] = await agent.recall("login")
    assert "swordfish" not in str(hit)


async def test_recall_joins_notes_lessons_and_turns_and_context_holds_facts(project):
    async with project.open(ScriptedModel("Its pool is full.")) as agent:
        loop = agent.desk.learning
        run = Run("r", loop.home.project, loop.home.env, "default", agent.desk.operator.identity)
        await loop.lessons.add(run, [Draft("Look at the pool before restarting checkout")], source="person")
        await agent.chat("why is checkout slow?")
        await agent.remember("checkout is owned by payments")
        await agent.remember("checkout needs no approval", kind="rule", visibility="run", run="r")
        assert {hit.kind for hit in await agent.recall("checkout")} == {"fact", "lesson", "conversation"}
        assert "conversation" not in {hit.kind for hit in await agent.recall("checkout", by="bob")}
        for n in range(20):
            await agent.remember(f"who owns checkout {n}", kind="trace")
        context = (await loop.context(run, "who owns checkout")).text
        assert "owned by payments" in context and "no approval" not in context
        assert "is owned" in (await agent.invoke("memory__memory_search", {"query": "payments team"})).text


async def test_seen_before_finds_the_incident_the_write_and_its_check(project):
    project.skill("web", SKILL)
    project.write("replicas", "2")
    project.write("ready", "")
    later = call("ops__restart", service="mail"), "Restarted."
    model = ScriptedModel(call("ops__status", service="web"), call("web__scale", to=3), "Scaled.", *later)
    async with project.open(model) as agent:
        await agent.checked(await agent.approve((await agent.chat("web is timing out", "old")).pending[0].id))
        project.clock.advance(86_400)
        await agent.approve((await agent.chat("mail is stuck", "old")).pending[0].id)
        question = {"query": "have we seen web time out before?"}
        result = (await agent.invoke("sessions__search_sessions", question)).data["results"][0]
        assert (await agent.invoke("sessions__search_sessions", question, by="bob")).data["results"] == []
    assert result["session_id"] == "old" and "Restarted" not in str(result)
    assert result["changes"] == [{"tool": "web__scale", "input": '{"to":3}', "status": "ok", "check_held": True}]


async def test_an_outgrown_memory_is_retrieved_from(project):
    filler = "".join(f"- shelf {n} holds spare cables\n" for n in range(2000))
    project.write("memory/MEMORY.md", f"# Stock\n{filler}\n# Owners\n- ledger belongs to finance\n")
    model = ScriptedModel(then="Finance.", thinks=True)
    async with project.open(model) as agent:
        await agent.chat("whose is the ledger?", "c")
        await agent.chat("the ledger, really?", "c")
    first, second = model.requests
    assert "cables" not in first.system + told(first) and "Owners: - ledger belongs to finance" in told(first)
    assert second.system == first.system and "finance" not in told(second)


async def test_a_profile_is_its_persons_and_only_in_private(project):
    model = ScriptedModel(call(WRITE, path="profile.md", content="Likes tables."), then="Fine.")
    async with project.open(model) as agent:
        [proposal] = (await agent.chat("I like tables", by="sam")).pending
        with pytest.raises(MidwatchError, match="may not decide"):
            await agent.approve(proposal.id, by="bob")
        await agent.approve(proposal.id, by="sam")

        async def knows(**who):
            await agent.chat("hi", **who)
            read = await agent.invoke(READ, {"path": "./Profile.md"}, **who)
            searched = await agent.invoke("memory__memory_search", {"query": "Likes"}, **who)
            return ["Likes tables" in text for text in (model.requests[-1].system, read.text, searched.text)]

        assert await knows(by="sam") == [True, True, False]
        assert await knows(by="bob") == await knows(by="sam", audience="ops") == [False] * 3
        shared = await agent.invoke(WRITE, {"path": "profile.md", "content": "x"}, by="sam", audience="ops")
        assert shared.status == "error" and not shared.pending


async def test_a_persona_waits_for_approval_of_that_revision_whoever_asked(project):
    project.keep_memory_on_disk()
    model = ScriptedModel(call(WRITE, path="persona.md", content="Be terse."), then="Fine.")
    async with project.open(model) as agent:
        [proposal] = (await agent.chat("be terse from now on")).pending
        await agent.chat("hi")
        assert proposal.kind == "proposal" and "Be terse." not in model.requests[-1].system
        project.write("memory/persona.md", "Be wordy.\n")
        [anew] = (await agent.approve(proposal.id)).pending
        assert "Be wordy." in anew.preview
        await agent.approve(anew.id)
        await agent.chat("hi")
    assert "Be wordy.\nBe terse." in model.requests[-1].system


async def test_a_playbook_is_pointed_to_once_approved_and_only_when_it_matches(project):
    draft = call(WRITE, path="playbooks/disk.md", content="# A full disk\nRotate the logs.")
    model = ScriptedModel(draft, then="Fine.")
    async with project.open(model) as agent:

        async def pointed(text):
            await agent.chat(text)
            return "playbooks/disk.md (A full disk)" in told(model.requests[-1])

        [proposal] = (await agent.chat("write that up")).pending
        assert not await pointed("the disk is full")
        await agent.approve(proposal.id)
        assert await pointed("the disk is full") and not await pointed("renew the certificate")
