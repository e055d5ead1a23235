"""Deleting a run, a conversation or a person. The model is scripted."""

import pytest
from support.api import served
from support.project import SKILL_HEAD, until
from support.replicas import own_folder

from midwatch import MidwatchError, host
from midwatch.experience import Draft, Partition, Run
from midwatch.memory.backends.folder import Folder
from midwatch.noting import Note
from midwatch.plumbing.files import draft_of
from midwatch.store.tool_uses import ToolUses, Use
from midwatch.testing import ScriptedModel, call
from midwatch.upkeep import audit

TOOLS = """
@tool(read_only=True)
def dump():
    "A large result."
    return "".join(f"quokka {n}\\n" for n in range(5000))

@tool(read_only=False)
def refund():
    "Loses its answer."
    raise TimeoutError
"""


@pytest.fixture(autouse=True)
def shop(project):
    project.skill("shop", SKILL_HEAD + TOOLS)
    project.configure(search={"semantic": False})


def run_of(agent, id, **more):
    return Run(id, agent.desk.learning.home.project, agent.desk.learning.home.env, "default", **more)


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
async def test_a_conversation_goes_with_all_that_came_of_it_and_its_chain_stays(project, store, request):
    if store == "postgresql":
        project.configure(store={"url": request.getfixturevalue("postgres_url")})
    model = ScriptedModel("A wombat.", call("shop__dump"), call("ops__restart", service="quokka"), then="Done.")
    async with project.open(model) as agent, project.open() as other:
        desk = agent.desk
        await agent.chat("what is a wombat?", "kept")
        await agent.approve((await agent.chat("the quokka is down", "c", key="k")).pending[0].id)
        await agent.remember("the quokka sleeps at noon", run="c")
        run = run_of(agent, "r", session="c", actor=desk.operator.identity)
        await desk.learning.lessons.add(run, [Draft("Wake the quokka gently")], source="person")
        uses = ToolUses(desk.store.database, desk.store.agent)
        await uses.add([Use("a", "the quokka is down", "terminal", 1), Use("a", "a wombat", "terminal", 1)])
        assert {hit.kind for hit in await agent.recall("quokka")} == {"fact", "lesson", "conversation"}
        assert b"quokka" in project.stored()

        erased = await other.forget(conversation="c")

        assert (erased.notes, erased.lessons) == (1, 1) and b"quokka" not in project.stored()
        assert await agent.recall("quokka") == [] and await agent.recall("wombat")
        assert uses.requests() == {"a": ("a wombat",)}
        assert [chunk async for chunk in audit.export(desk) if b'"erased"' in chunk]
        with pytest.raises(MidwatchError, match="has been deleted"):
            await agent.chat("again", "c", key="k")
        assert (await agent.chat("hello", "c")).text == "Done." and "quokka" not in str(model.requests[-1])


async def test_an_open_or_uncertain_call_is_not_lost(project):
    async with project.open() as agent:
        await agent.remember("kept", run="open")
        [card] = (await agent.invoke("ops__restart", {"service": "a"}, "open", by="sam")).pending
        await agent.invoke("shop__refund", {}, "lost")
        [uncertain] = await agent.desk.calls(uncertain=True)
        for what, id in [
            ({"conversation": "open"}, card.id),
            ({"person": "sam"}, card.id),
            ({"conversation": "lost"}, uncertain.id),
        ]:
            with pytest.raises(MidwatchError, match=id):
                await agent.forget(**what)
        assert await agent.recall("kept") and (await agent.approve(card.id)).status == "completed"
        await agent.desk.resolve(uncertain.id, ran=True)
        assert (await agent.forget(conversation="lost")).conversations == ("lost",)


async def test_a_person_goes_under_all_their_names(project):
    project.configure(people={"sam": ["slack:U1"]})
    async with project.open(ScriptedModel(then="Fine.")) as agent:
        await agent.chat("my quokka", "own", by="sam")
        await agent.chat("hello", "shared", by="bob", audience="ops")
        await agent.chat("our quokka", "shared", by="sam", audience="ops")
        await agent.chat("my wombat", "bobs", by="bob")
        await agent.remember("a quokka for the team", by="sam", audience="ops")
        await agent.supply_token("t0ken-of-sam", by="sam")
        await agent.desk.learning.lessons.add(run_of(agent, "r", actor="sam"), [Draft("Feed the quokka daily")])
        agent.desk.memory.profile("sam").write("Has a quokka.")
        asked = project.cli("memory", "forget", "--person", "slack:U1")
        assert asked.returncode == 1 and "own, shared" in asked.stderr and b"quokka" in project.stored()

        erased = await agent.forget(person="slack:U1")

        assert (erased.conversations, erased.notes, erased.lessons, erased.profile) == (
            ("own", "shared"),
            1,
            1,
            True,
        )
        assert b"quokka" not in project.stored() and await agent.desk.linking.all() == []
        assert await agent.recall("wombat", by="bob")


async def test_the_reason_of_a_denial_counts_as_speaking(project):
    async with project.open() as agent:
        [card] = (await agent.invoke("ops__restart", {"service": "a"}, "bobs", by="bob")).pending
        await agent.deny(card.id, by="sam", reason="my quokka is ill")
        assert (await agent.forget(person="sam")).conversations == ("bobs",) and b"quokka" not in project.stored()


async def test_a_run_goes_only_within_its_project_and_env(project):
    async with project.open() as agent:
        notes = [Note(f"a {word}", project="p", env=word, run="r") for word in ("quokka", "wombat")]
        await agent.desk.memory.notes.add([*notes, *(Note(f"note {n}" * 20) for n in range(200))])
        await agent.desk.learning.lessons.add(Run("r", "p", "wombat"), [Draft("Wombats dig deep holes")])
        erased = await agent.desk.forget(run="r", within=Partition("p", "quokka"))
        assert (erased.notes, erased.lessons, b"quokka" in project.stored()) == (1, 0, False)
        erased = await agent.forget(run="r")
        assert (erased.notes, erased.lessons, b"dig deep" in project.stored()) == (1, 1, False)


async def test_cached_embeddings_go_too(project):
    pytest.importorskip("onnxruntime")
    from midwatch.search.embeddings import _digest

    project.configure(search={"semantic": True})
    digests = [_digest(text) for text in ("an old quokka", "a new quokka", "the quokka?\nFine.", "a wombat")]
    async with project.open(ScriptedModel("Fine.")) as agent:
        await agent.chat("the quokka?", "c")
        for text in ("an old quokka", "a new quokka"):
            await agent.remember(text, run="c", key="k")
        await agent.remember("a wombat")
        await agent.recall("quokka")
        assert all(digest in project.stored() for digest in digests)
        await agent.forget(conversation="c")
        assert [digest in project.stored() for digest in digests] == [False, False, False, True]
        assert (await agent.recall("wombat"))[0].text == "a wombat"


async def test_another_replica_erases_its_own_cached_vectors(project, migrated_url, monkeypatch):
    pytest.importorskip("onnxruntime")
    from midwatch.search.embeddings import _digest

    monkeypatch.setattr(host, "PURGE_SECONDS", 0.05)
    async with served(project, ScriptedModel(), store={"url": migrated_url}, search={"semantic": True}) as api:
        note = await api.agent.remember("a quokka")
        await api.agent.recall("quokka")
        assert _digest("a quokka") in project.stored()
        project.configure(state=own_folder())
        async with project.open() as other:
            await other.forget(note=note)
        await until(lambda: _digest("a quokka") not in project.stored())


async def test_a_person_takes_no_note_of_others_that_has_the_label_of_their_run(project):
    async with project.open() as agent:
        places = {"own": ("p", ""), "bo": ("p", "user:bo"), "elsewhere": ("q", "")}
        notes = [Note(text, project=it, env="dev", run="default", audience=to) for text, (it, to) in places.items()]
        ids = [it.id for it in await agent.desk.memory.notes.add(notes)]
        await agent.desk.learning.runs.open(Run("default", "p", "dev", audience="user:ann"))
        assert (await agent.forget(person="user:ann")).runs == 1
        assert {it.text for it in await agent.desk.memory.notes.stored.many(ids)} == {"bo", "elsewhere"}


async def test_removing_a_run_spares_the_notes_of_another_project_with_its_label(project):
    async with project.open() as agent:
        await agent.remember("a wombat", run="default")
        await agent.desk.memory.notes.add([Note("a quokka", project="p", env="dev", run="default")])
        await agent.desk.learning.runs.open(Run("default", "p", "dev"))
        assert project.cli("runs", "rm", "default").returncode == 0
        assert await agent.recall("wombat") and b"quokka" not in project.stored()


async def test_a_conversation_takes_what_it_taught_under_an_earlier_env(project):
    lesson = '{"lessons": [{"text": "Wake the quokka gently."}]}'
    async with project.open(ScriptedModel("Hm.", lesson, reflects=True)) as agent:
        await agent.chat("the quokka is down", "c")
        await agent.rate("c", False)
        await agent.reflect()
        await agent.remember("the quokka sleeps at noon", run="c")
        await agent.desk.learning.runs.open(Run("another program's", "shop", "prod", session="c"))
    project.configure(learning={"env": "staging"})
    async with project.open() as agent:
        erased = await agent.forget(conversation="c")
        assert (erased.runs, erased.lessons, erased.notes, b"quokka" in project.stored()) == (1, 1, 1, False)


def test_what_a_crash_left_of_a_write_is_not_listed_and_goes_with_its_file(tmp_path):
    (root := tmp_path / "profiles").mkdir()
    folder = Folder(root, tmp_path / "lock")
    draft_of(root / "sam.md").write_text("lives at 1 High Street")
    assert not folder.names() and not folder.put("sam.md", None)
    assert not [*root.iterdir()]
