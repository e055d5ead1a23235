"""The routes that mithai has under /api, in its shapes. The model is scripted."""

import json

from support.api import TOKEN, served

from midwatch.testing import ScriptedModel, call

RESTART = call("ops__restart", service="checkout")


async def test_sessions_approvals_and_stats(project):
    model = ScriptedModel(RESTART, "Restarted.", RESTART, "Left alone.", call("ops__nope"), "Hello.")
    async with served(project, model) as api:
        assert (await api.get("/api/stats")).json["sessions"]["avg_turns"] == 0
        await api.post(f"/api/approvals/{await api.pending('restart checkout', conversation='inc/1')}/approve")
        await api.post(f"/api/approvals/{await api.pending('again', conversation='inc/1')}/deny")
        project.clock.advance(1)
        await api.agent.chat("hi", conversation="talk")
        ann = await api.key("ann", "approver")
        listed, found, session, other, approvals, stats = [
            (await ann.get(f"/api/{path}")).json
            for path in ("sessions", "sessions?q=HELLO", "sessions/inc/1", "sessions/talk", "approvals", "stats")
        ]
        assert (await ann.get("/api/sessions/never")).status == 404
    then, later = "2027-01-15T08:00:00+00:00", "2027-01-15T08:00:01+00:00"
    names = {"session_id": "inc/1", "platform": "http", "channel_id": "inc/1", "updated_at": then}
    assert listed[1:] == [{**names, "turn_count": 2, "last_message": "again"}]
    assert found == [
        {"session_id": "talk", "timestamp": later, "user_message": "hi", "assistant_response": "Hello."}
    ]
    first, second = session.pop("turns")
    assert session == {**names, "created_at": then}
    assert json.loads(first["tool_calls"][0].pop("result_summary")) == {"service": "checkout", "restart": "done"}
    assert first == {
        "timestamp": then,
        "user_id": "the API token",
        "user_message": "restart checkout",
        "tool_calls": [{"tool": "ops__restart", "input": {"service": "checkout"}, "approved": True}],
        "assistant_response": "Restarted.",
    }
    assert [it["approved"] for it in second["tool_calls"]] == [False]
    assert list(other["turns"][0]["tool_calls"][0]) == ["tool", "input", "error"]
    decided = {"total_approved": 1, "total_denied": 1, "auto_promoted_count": 0, "threshold": 3}
    by_call = {"ops__restart": {'{"service":"checkout"}': {"approved": 1, "denied": 1}}}
    assert approvals == {"pending": [], "approvals": by_call, "stats": decided}
    counted = {"total": 2, "by_platform": {"http": 1, "terminal": 1}, "total_turns": 3, "avg_turns": 1.5}
    assert stats == {"sessions": counted, "approvals": decided}


async def test_memory_is_read_written_and_deleted_within_its_folder(project):
    project.write("memory/MEMORY.md", f"The token is {TOKEN}.")
    async with served(project, ScriptedModel()) as api:
        url = "/api/memory/notes/café.md"
        assert (await api.send("PUT", url, data="é\n")).json == {"path": "notes/café.md", "status": "written"}
        assert (await api.get("/api/memory")).json == {"files": ["MEMORY.md", "notes/café.md"]}
        assert (await api.get(url)).json == {"path": "notes/café.md", "content": "é\n"}
        assert (await api.get("/api/memory/MEMORY.md")).json["content"] == "The token is [REDACTED]."
        for wrong in ("..%2Fconfig.yaml", "%2Ftmp", "notes", "MEMORY.md/under", "x" * 300):
            assert (await api.send("PUT", f"/api/memory/{wrong}", data="x")).refusal == (400, "MEMORY_BAD_PATH")
        assert (await api.send("PUT", url, data=b"\xff")).status == 400
        assert (await api.send("DELETE", url)).json == {"path": "notes/café.md", "status": "deleted"}
        assert (await api.send("DELETE", url)).status == (await api.get(url)).status == 404
        history = api.agent.desk.memory.history()
    assert [(it.author, it.mode) for it in history] == [("the API token", "delete"), ("the API token", "overwrite")]


async def test_skills_and_the_config_with_its_secrets_masked_by_value(project):
    project.write(".env", "PAGER=hunter2-Xk29fj3kLq\n")
    own = {"note": "use ${PAGER} there", "db": "postgres://app:s3cr3t-pw@db/x", "password": 123, "max_tokens": 9}
    blocks = {"skills": {"config": {"ops": own}}, "human": {"overrides": {"ops__ping": "confirm"}}}
    async with served(project, ScriptedModel(), **blocks) as api:
        skills, config = (await api.get("/api/skills")).json, (await api.get("/api/config")).json
    [ops] = [it for it in skills if it["name"] == "ops"]
    levels = {"delete": "confirm", "ping": "confirm", "restart": "approve", "status": "none"}
    assert (ops["tool_count"], {it["name"]: it["human"] for it in ops["tools"]}) == (4, levels)
    assert list(ops["tools"][0]) == ["name", "description", "human", "input_schema"]
    assert config["ui"] == {"auth_token": "***REDACTED***", "port": 0}
    assert config["skills"]["config"]["ops"] == {
        "note": "use ***REDACTED*** there",
        "db": "postgres://app:***REDACTED***@db/x",
        "password": "***REDACTED***",
        "max_tokens": 9,
    }
