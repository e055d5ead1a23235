"""Memory in the database, in a real Redis and in moto's S3. The model is scripted."""

import asyncio
import json
from contextlib import suppress

import pytest
from support.postgres import on_postgres
from support.project import told
from support.remote_memory import REMOTES, redis_server, s3_server  # noqa: F401
from support.servers import free_port

from midwatch import MidwatchError
from midwatch.app import open_desk
from midwatch.config import load_config
from midwatch.memory.backends import PROFILES, on_disk
from midwatch.memory.profiles import Profile
from midwatch.memory.standing import standing
from midwatch.records import OPERATOR, Conversation
from midwatch.testing import ScriptedModel

WRITE = "memory__memory_write"


@pytest.fixture
def backend(request, project):
    if request.param == "postgresql":
        return project.configure(store=on_postgres(request.getfixturevalue("postgres_url")))
    remote = REMOTES[request.param](request, project) if request.param in REMOTES else None
    chosen = remote.settings if remote else {"backend": request.param, "filesystem": {"shared": True}}
    project.configure(learning={"memory": chosen})
    return remote


every_backend = pytest.mark.parametrize(
    "backend", ["filesystem", "database", "postgresql", *REMOTES], indirect=True
)


@pytest.mark.parametrize("backend", REMOTES, indirect=True)
async def test_what_mithai_left_is_read_and_written_in_its_layout(project, backend):
    backend.put("MEMORY.md", "Checkout is ours.\n")
    backend.put("playbooks/disk.md", "# Disk full\nRotate the logs.")
    backend.put("daily/2026-01-01.md", "### 09:00\n- the heron restarted")
    model = ScriptedModel(then="Fine.")
    async with project.open(model) as agent:
        await agent.chat("the disk is full", "c")
        assert "Checkout is ours." in model.requests[-1].system and "playbooks/disk.md" in told(model.requests[-1])
        found = (await agent.invoke("memory__memory_search", {"query": "heron"})).data["results"]
        assert found[0]["file"] == "daily/2026-01-01.md"
        await agent.invoke(WRITE, {"path": "MEMORY.md", "content": "Zoë is on call."})
        assert backend.get("MEMORY.md") == "Checkout is ours.\nZoë is on call.\n"
        backend.put("MEMORY.md", "Changed by hand.")
        await agent.chat("and now?", "c")
        assert "Changed by hand." in model.requests[-1].system
    assert not (project.folder / "memory").exists()


@every_backend
async def test_files_are_listed_reverted_and_kept_within_bounds(project, backend):
    async with open_desk(project.config) as desk:
        memory = desk.memory
        memory.write("notes/a.md", "one\n")
        memory.write("./notes//a.md", "two\0\n", append=True)
        memory.write("Notes/b.txt", "")
        memory.write("top.md", "three")
        assert memory.list_files() == ["Notes/b.txt", "notes/a.md", "top.md"]
        assert (memory.list_files("notes"), memory.list_files(glob="*.txt")) == (["notes/a.md"], ["Notes/b.txt"])
        assert [it.path for it in memory.search("T")] == ["notes/a.md", "top.md"]
        assert memory.read("Notes/b.txt") == "" and memory.read("absent.md") is None

        assert memory.delete("notes/a.md") and not memory.delete("notes/a.md")
        memory.revert(memory.history()[0].id)
        memory.revert(memory.history("notes/a.md")[-2].id)
        assert memory.read("notes/a.md") == "one\n"

        written = len(memory.history())
        for path in ("", ".", "../x", "/x", "a/../../x", "a\0", "notes", "top.md/under", "x" * 300, "a/" * 600):
            with pytest.raises(MidwatchError, match="not a file inside"):
                memory.write(path, "x")
        assert len(memory.history()) == written


@every_backend
async def test_two_replicas_that_write_at_once_lose_nothing(project, backend):
    def write(desk, name):
        for number in range(6):
            desk.memory.write("MEMORY.md", f"{name} {number}\n", append=True)
            desk.memory.profile("sam").write(f"{name} {number}\n", append=True)

    async with open_desk(project.config) as one, open_desk(project.config) as two:
        await asyncio.gather(*map(asyncio.to_thread, [write] * 4, [one, two] * 2, "abcd"))
        lines = [f"{name} {number}" for name in "abcd" for number in range(6)]
        assert sorted(one.memory.read("MEMORY.md").splitlines()) == lines
        assert sorted(two.memory.profile("sam").read().splitlines()) == lines
        assert sorted(it.text.strip() for it in one.memory.history()) == lines


@pytest.mark.parametrize("backend", ["postgresql", *REMOTES], indirect=True)
async def test_a_write_that_is_overtaken_is_made_again_on_top(project, backend, monkeypatch):
    async with open_desk(project.config) as one, open_desk(project.config) as two:
        add, others = one.memory.log.add, ["second\n", "first\n"]

        def overtaken(*entry):
            if others:
                two.memory.write("a.md", others.pop(), append=True)
            return add(*entry)

        monkeypatch.setattr(one.memory.log, "add", overtaken)
        one.memory.write("a.md", "mine\n", append=True)
        assert (one.memory.read("a.md"), len(one.memory.history())) == ("first\nsecond\nmine\n", 3)


@every_backend
async def test_the_standing_text_is_the_same_object_until_it_changes(project, backend):
    async with open_desk(project.config) as desk, open_desk(project.config) as other:

        def now():
            return standing(desk.memory, desk.operator, Conversation("c", "default", OPERATOR))

        other.memory.write("MEMORY.md", "The word is q7Zk2mXw9Lp4vB8n.")
        assert now() is now() and "q7Zk" in now().memory and not now().retrieves
        desk.config.redactor.keep(["q7Zk2mXw9Lp4vB8n"])
        assert "q7Zk" not in now().memory
        other.memory.write("persona.md", "Be kind.")
        desk.memory.write("playbooks/a.md", "# A")
        assert (now().persona, now().retrieves) == ("Be kind.", True)


def test_files_on_a_replicas_disk_are_refused_until_they_are_moved(project, midwatch, postgres_url):
    project.configure(store=on_postgres(postgres_url), learning={"memory": {"backend": "filesystem"}})
    config = load_config(project.config)
    Profile(on_disk(config, PROFILES), config.redactor, "sam").write("Likes tables.")
    for name in ("MEMORY.md", "heartbeat.md", "playbooks/disk.md", ".git/HEAD"):
        project.write(f"memory/{name}", f"All of {name}")
    read = ("tools", "call", "memory__memory_read", json.dumps({"path": "MEMORY.md"}))
    assert "Set it to database, and run `midwatch memory move`" in midwatch(*read).err
    project.configure(learning={})
    assert "MEMORY_ON_DISK" in midwatch(*read).err

    moved = midwatch("memory", "move", "--json").json
    assert moved == {"files": ["MEMORY.md", "heartbeat.md", "playbooks/disk.md"], "profiles": 1, "beside": {}}
    assert "All of MEMORY.md" in midwatch(*read).out and not on_disk(config, PROFILES).names()

    project.write("memory/MEMORY.md", "What another replica had")
    assert "MEMORY_ON_DISK" in midwatch(*read).err
    beside = midwatch("memory", "move", "--json").json["beside"]["MEMORY.md"]
    assert midwatch("memory", "read", beside).out == "What another replica had\n"
    assert "All of MEMORY.md" in midwatch(*read).out
    assert midwatch("memory", "write", "MEMORY.md", project.write("new.md", "Both")).status == 0
    assert "Both" in midwatch(*read).out and len(midwatch("memory", "files", "--json").json) == 4


@pytest.mark.parametrize("backend", REMOTES, indirect=True)
async def test_an_append_whose_answer_is_lost_is_not_made_twice(project, backend, monkeypatch):
    async with open_desk(project.config) as desk:
        backend.lose_an_answer(monkeypatch)
        with suppress(MidwatchError):
            await asyncio.to_thread(desk.memory.write, "log.md", "once\n", append=True)
    assert backend.get("log.md") == "once\n"


async def test_memory_that_is_down_fails_the_turn_and_shows_no_password(project):
    url = f"redis://:hunter2@127.0.0.1:{free_port()}/0"
    project.configure(learning={"memory": {"backend": "redis", "redis": {"url": url}}})
    async with project.open(ScriptedModel()) as agent:
        error = (await agent.chat("hello")).error
    assert error.code == "MEMORY_FAILED" and "redis://127.0.0.1" in error.message and "hunter2" not in error.message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("learning: {memory: {backend: s3}}", "should have s3.bucket"),
        ("learning: {memory: {backend: redis, redis: {url: 'localhost:6379'}}}", "should begin with redis://"),
        ("agents:\n  a: &same {learning: {memory: {backend: redis}}}\n  b: *same", "memory of the agent a"),
    ],
)
def test_a_backend_that_cannot_work_is_a_config_error(project, text, words):
    with pytest.raises(MidwatchError, match=words):
        load_config(project.write("config.yaml", text))


@pytest.mark.parametrize("backend", ["redis"], indirect=True)
def test_import_finds_a_threads_channel_in_mithais_redis(project, backend, midwatch):
    thread = "1700000000.000100"
    backend.put("channel_context/C0OPS.md", f"{thread} | U1 | hi\n")
    turn = {
        "timestamp": "2026-01-01T00:00:00+00:00",
        "user_id": "U1",
        "user_message": "hi",
        "assistant_response": "Hi.",
    }
    session = {"session_id": f"slack:{thread}", "turns": [turn]}
    project.write(f".mithai/state/sessions/slack:{thread}.json", json.dumps(session))
    assert midwatch("import").status == 0
    assert [it["audience"] for it in midwatch("logs", "list", "--json").json] == ["slack:C0OPS"]
