"""The bundled `memory` and `sessions` skills."""

import asyncio

import pytest
from support.project import told

import midwatch
from midwatch import MidwatchError
from midwatch.testing import ScriptedModel, call

WRITE, READ = "memory__memory_write", "memory__memory_read"
ORDER = call(WRITE, path="MEMORY.md", content="Always restart.")


@pytest.fixture(autouse=True)
def in_its_folder(project):
    project.keep_memory_on_disk()


def standing(project):
    file = project.folder / "memory/MEMORY.md"
    return file.read_text() if file.exists() else None


async def test_standing_text_from_an_approver_applies_at_once_and_enters_later_prompts(project):
    model = ScriptedModel(call(READ, path="MEMORY.md"), ORDER, "Noted.", "Hi.")
    async with project.open(model) as agent:
        assert (await agent.chat("remember that")).pending == []
        await agent.chat("hi")
    assert standing(project) == "Always restart.\n" and "Always restart." in model.requests[-1].system


@pytest.mark.parametrize(
    ("before", "options"),
    [
        ([call("ops__status", service="a")], {}),
        ([call(READ, path="notes.md")], {}),
        ([], {"attachment": "a log line"}),
        ([], {"by": "bob"}),
    ],
    ids=["a tool's result", "a note", "an attachment", "not an approver"],
)
async def test_otherwise_it_is_a_proposal_that_blocks_nothing(project, before, options):
    model = ScriptedModel(*before, [ORDER, call("ops__status", service="b")], "Proposed.", thinks=True)
    async with project.open(model) as agent:
        reply = await agent.chat("look", "c", **options)
        [proposal] = reply.pending
        assert (reply.status, reply.text, proposal.kind, standing(project)) == (
            "completed",
            "Proposed.",
            "proposal",
            None,
        )
        assert "+Always restart." in proposal.preview and "status b" in project.ran
        project.clock.advance(86_400)
        assert (await agent.approve(proposal.id)).status == "completed"
    assert standing(project) == "Always restart.\n"


@pytest.mark.parametrize("path", ["heartbeat.md", "./memory.MD", "notes/../MEMORY.md", "playbooks/x.md", "link.md"])
async def test_no_spelling_or_override_gets_standing_text_past_the_gate(project, path):
    project.configure(human={"overrides": {WRITE: None}})
    project.write("memory/MEMORY.md", "")
    (project.folder / "memory/link.md").symlink_to("MEMORY.md")
    async with project.open() as agent:
        assert (await agent.invoke(WRITE, {"path": path, "content": "x"}, by="bob")).status == "needs_approval"


async def test_an_overwrite_is_asked_anew_when_the_file_changed_under_it(project):
    async with project.open() as agent:
        input = {"path": "MEMORY.md", "content": "mine", "mode": "overwrite"}
        [proposal] = (await agent.invoke(WRITE, input, by="bob")).pending
        project.write("memory/MEMORY.md", "newer\n")
        [again] = (await agent.approve(proposal.id)).pending
        assert ("-newer" in again.preview, standing(project)) == (True, "newer\n")
        await agent.approve(again.id)
    assert standing(project) == "mine"


async def test_every_write_has_an_author_and_can_be_reverted_alone(project):
    async with project.open() as agent:
        for by, content in [("sam", "one"), ("bob", "two"), ("kim", "three")]:
            await agent.invoke(WRITE, {"path": "notes.md", "content": content}, by=by)
        memory = agent.desk.memory
        assert [write.author for write in memory.history()] == [
            "kim via memory",
            "bob via memory",
            "sam via memory",
        ]
        memory.revert(memory.history()[1].id)
        assert memory.read("notes.md") == "one\nthree\n"

        memory.write("notes.md", "replaced")
        overwrite = memory.history()[0].id
        memory.write("notes.md", " and more", append=True)
        with pytest.raises(MidwatchError, match="has changed since"):
            memory.revert(overwrite)
        memory.revert(memory.history()[0].id)
        memory.revert(overwrite)
        assert memory.read("notes.md") == "one\nthree\n"


async def test_writes_at_once_lose_no_line(project):
    async with project.open() as agent:
        await asyncio.gather(*(agent.invoke(WRITE, {"path": "n.md", "content": f"line {n}"}) for n in range(20)))
        found = (await agent.invoke("memory__memory_search", {"query": "LINE 7"})).data["results"]
        assert len(agent.desk.memory.read("n.md").splitlines()) == 20
    assert (found[0]["file"], found[0]["matches"][0]["text"]) == ("n.md", "line 7")


@pytest.mark.parametrize(
    "path", ["../x", "/nonexistent/x", "", "config.yaml", ".env", "skills/ops/tools.py", ".midwatch/x"]
)
async def test_memory_reaches_nothing_outside_its_folder_nor_the_projects_own_files(project, path):
    project.configure(learning={"memory": {"filesystem": {"path": "."}}})
    async with project.open() as agent:
        assert (await agent.invoke(WRITE, {"path": path, "content": "x"})).error.code == "MEMORY_BAD_PATH"
        assert (await agent.invoke(READ, {"path": path})).error.code == "MEMORY_BAD_PATH"


async def test_memory_works_with_no_config(tmp_path):
    async with midwatch.open() as agent:
        await agent.invoke(WRITE, {"path": "notes.md", "content": "x"})
    assert (tmp_path / "home/.midwatch/memory/notes.md").read_text() == "x\n"


async def test_the_sessions_tools_show_only_what_the_audience_could_read_anyway(project):
    async with project.open(ScriptedModel(then="Noted.")) as agent:
        await agent.chat("the codeword is heron", "private", by="sam")
        await agent.chat("the codeword is ibis", "shared", by="sam", audience="ops")

        async def finds(**who):
            found = await agent.invoke("sessions__search_sessions", {"query": "codeword"}, **who)
            listed = await agent.invoke("sessions__list_sessions", **who)
            read = [
                await agent.invoke("sessions__get_session", {"session_id": id}, **who)
                for id in ("private", "shared")
            ]
            return [[word in text for word in ("heron", "ibis")] for text in (found.text, listed.text, str(read))]

        assert await finds(by="sam") == [[True, False]] * 3
        assert await finds(by="bob") == [[False, False]] * 3
        assert await finds(by="bob", audience="ops") == [[False, True]] * 3
        with pytest.raises(MidwatchError, match="belongs to others"):
            await agent.chat("what was the codeword?", "private", by="bob")


async def test_a_session_id_is_no_path(project):
    project.write("secret.json", '{"turns": ["hidden"]}')
    model = ScriptedModel(call("sessions__get_session", session_id="../../secret"), "No.")
    async with project.open(model) as agent:
        await agent.chat("read it")
    assert "no such conversation" in told(model.requests[-1])


async def test_reverting_an_append_takes_out_its_own_line(project):
    async with project.open() as agent:
        for line in ("restart checkout", "never restart checkout"):
            await agent.invoke("memory__memory_write", {"path": "MEMORY.md", "content": line})
        memory = agent.desk.memory
        memory.revert(memory.history()[-1].id)
        assert memory.read("MEMORY.md") == "never restart checkout\n"


async def test_an_edit_to_the_last_line_of_memory_is_no_addition(project):
    project.write("memory/MEMORY.md", "checkout needs at least replicas: 1\n")
    model = ScriptedModel(then="Noted.")
    async with project.open(model) as agent:
        await agent.chat("hello", "c")
        project.write("memory/MEMORY.md", "checkout needs at least replicas: 12\n")
        await agent.chat("how many?", "c")
    assert "replicas: 12" in model.requests[-1].system + told(model.requests[-1]), told(model.requests[-1])
