"""`human.rules`, the pause and the audit record. The model is scripted."""

import hashlib
import json

import pytest
from support.project import SKILL_HEAD

from midwatch import MidwatchError
from midwatch.records import Principal
from midwatch.testing import ScriptedModel, call
from midwatch.upkeep import audit

CHECKOUT = {"service": "checkout"}
TWO = {"name": "two", "tools": "ops__*", "quorum": 2}


def rules(project, *entries, **human):
    project.configure(human={"rules": list(entries), **human})


async def level(project, tool="ops__restart", input=CHECKOUT):
    async with project.open() as agent:
        return (await agent.check(tool, input)).level


@pytest.mark.parametrize(
    ("entries", "tool", "expected"),
    [
        ([{"level": "auto"}], "ops__restart", "auto"),
        ([{"level": "auto"}], "ops__delete", "confirm"),
        ([{"level": "auto", "when": "input.service == 'cart'"}], "ops__restart", "approve"),
        ([{"level": "auto", "when": "input.nope == 1"}], "ops__restart", "approve"),
        ([{"level": "auto", "when": "input.service"}], "ops__restart", "approve"),
        ([{"level": "deny", "when": "input.nope == 1"}], "ops__restart", "deny"),
        ([{"level": "auto"}, {"level": "approve"}], "ops__restart", "approve"),
        ([{"level": "auto"}, {"quorum": 2}], "ops__restart", "approve"),
        ([{"level": "auto"}, {"timeout_seconds": 5}], "ops__restart", "auto"),
        ([{"level": "approve"}], "ops__delete", "confirm"),
        ([{"level": "confirm"}], "ops__status", "confirm"),
        ([{"quorum": 2}], "ops__status", "auto"),
        ([{"level": "deny", "when": "write"}], "ops__status", "auto"),
        ([{"level": "deny", "when": "asker.kind == 'person' && channel == 'terminal'"}], "ops__restart", "deny"),
        ([{"level": "deny", "when": "['a', 'checkout'].exists(it, it == input.service)"}], "ops__restart", "deny"),
    ],
)
async def test_raising_wins_and_doubt_fails_closed(project, entries, tool, expected):
    rules(project, *({"tools": "ops__*", **entry} for entry in entries))
    assert await level(project, tool) == expected


async def test_a_rule_that_lowers_needs_every_part_and_a_preview_and_one_that_raises_any_part(project):
    plan = "Plan('approve', parts=[{'env': it} for it in envs], preview_failed=None if envs else 'down')"
    project.skill("api", f"{SKILL_HEAD}@tool(prepare=lambda envs: {plan})\ndef put(envs: list[str]):\n    'Put.'\n")
    lowers = {"tools": "api__put", "level": "auto", "when": "size(input.envs) == 0 || target.env == 'dev'"}
    rules(
        project, lowers, {"tools": "api__put", "level": "deny", "when": "has(target.env) && target.env == 'prod'"}
    )
    cases = (["dev"], ["dev", "test"], ["dev", "prod"], [])
    assert [await level(project, "api__put", {"envs": envs}) for envs in cases] == [
        "auto",
        "approve",
        "deny",
        "approve",
    ]


async def test_an_input_that_is_left_empty_is_seen_as_the_tool_resolved_it(project):
    plan = "Plan('approve', target={'env': env or 'prod'})"
    project.skill("api", f"{SKILL_HEAD}@tool(prepare=lambda env: {plan})\ndef put(env: str = ''):\n    'Put.'\n")
    rules(project, {"tools": "api__put", "level": "deny", "when": "input.env == 'prod'"})
    assert [await level(project, "api__put", it) for it in ({}, {"env": "dev"})] == ["deny", "approve"]


async def test_patterns_may_have_commas_between_them(project):
    rules(project, {"tools": "*__delete, *__restart", "level": "deny"})
    assert await level(project) == "deny"


async def test_an_agents_own_rules_add_to_the_shared_ones(project):
    own = {"human": {"rules": [{"tools": "ops__delete", "level": "deny"}]}}
    project.configure(agents={"one": own, "two": {}}, human={"rules": [TWO]})
    async with project.open(agent="one") as agent:
        assert (await agent.check("ops__delete", CHECKOUT)).level == "deny"
        assert (await agent.check("ops__restart", CHECKOUT)).needs == ["2 approvers"]


async def test_whom_one_rule_escalates_to_counts_for_another_that_names_nobody(project):
    rules(project, TWO, {"tools": "ops__*", "escalate_to": "boss"}, approvers=["ann", "cy"])
    async with project.open() as agent:
        id = (await agent.invoke("ops__restart", CHECKOUT)).pending[0].id
        await agent.approve(id, by="ann")
        assert (await agent.approve(id, by="boss")).status == "completed"


async def test_a_quorum_counts_people_across_a_restart(project):
    project.configure(people={"ann": ["library:a1", "library:a2"]})
    rules(project, TWO, approvers=["ann", "cy"])
    async with project.open() as agent:
        [card] = (await agent.invoke("ops__restart", CHECKOUT)).pending
        assert card.needs == ["2 approvers"] and 'the rule "two"' in card.reason
        reply = await agent.approve(card.id, by="a1")
        assert reply.status == "needs_approval" and "Still needed: 1 approver" in reply.text
        assert (await agent.approve(card.id, by="a2")).status == "needs_approval" and project.ran == []
    async with project.open() as agent:
        assert (await agent.approve(card.id, by="cy")).status == "completed"
    assert project.ran == ["restart checkout"]


async def test_every_rule_must_be_satisfied_by_its_own_people(project):
    sre, dba = ({"tools": "ops__*", "approvers": names} for names in (["ann", "bob"], ["dee"]))
    rules(project, {**sre, "self_approval": False}, dba, approvers=["cy"])
    async with project.open() as agent:
        id = (await agent.invoke("ops__restart", CHECKOUT, by="bob")).pending[0].id
        for who in ("cy", "bob", Principal("http", "k", "key", approver=True)):
            with pytest.raises(MidwatchError) as caught:
                await agent.approve(id, by=who)
            assert caught.value.code == "NOT_AN_APPROVER"
        assert "1 approver of dee" in (await agent.approve(id, by="ann")).text and project.ran == []
        assert (await agent.approve(id, by="dee")).status == "completed"


async def test_one_denial_ends_it_and_no_grant_covers_what_a_rule_raised(project):
    project.configure(learning={"approval_auto_promote": 1})
    async with project.open() as agent:
        await agent.approve((await agent.invoke("ops__restart", CHECKOUT)).pending[0].id)
        assert (await agent.check("ops__restart", CHECKOUT)).level == "auto"
    rules(project, TWO)
    async with project.open() as agent:
        id = (await agent.invoke("ops__restart", CHECKOUT)).pending[0].id
        await agent.approve(id, by="ann")
        assert (await agent.deny(id, by="cy")).error.code == "CALL_DENIED"


@pytest.mark.parametrize(("then", "status"), [({"level": "deny"}, "error"), ({"quorum": 2}, "needs_approval")])
async def test_a_window_that_opens_while_the_card_waits_holds(project, then, status):
    rules(project, {"tools": "ops__*", "when": "time >= timestamp('2027-01-15T08:10:00Z')", **then})
    async with project.open() as agent:
        id = (await agent.invoke("ops__restart", CHECKOUT)).pending[0].id
        project.clock.advance(900)
        assert (await agent.approve(id)).status == status and project.ran == []


async def test_a_rule_sets_the_timeout_and_whom_to_escalate_to(project):
    rules(project, {"tools": "ops__*", "timeout_seconds": 60, "escalate_to": "boss"}, approvers=["ann"])
    async with project.open() as agent:
        [card] = (await agent.invoke("ops__restart", CHECKOUT)).pending
        assert card.deadline == project.clock() + 60
        assert (await agent.approve(card.id, by="boss")).status == "completed"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("when: input.service ==", "config.yaml:5: human.rules.0.when is not CEL"),
        ("when: inputs.service == 'a'", 'uses "inputs"'),
        ("when: 9 <= time.getHours() < 17", "chains comparisons"),
        ("when: time.getHour() > 17", 'calls "getHour"'),
        ("when: time.getHours('Europe/Berln') > 17", "'Europe/Berln', which is no time zone"),
        ("when: asker.name == 'ann'", 'uses "asker.name"'),
        ("when:", 'empty "when"'),
        ("qourum: 2", 'Did you mean "quorum"?'),
        ("approvers: []", "empty list"),
        (
            "examples: [{tool: ops__restart, matches: false}]",
            "config.yaml:5: human.rules.0.examples.0 must not match",
        ),
        ("examples: [{tool: shell__run_command, matches: true}]", "must match, and rule 1 does not"),
    ],
)
async def test_a_faulty_rule_stops_the_start(project, line, words):
    project.write("config.yaml", f"human:\n  rules:\n    - tools: ops__*\n      level: confirm\n      {line}\n")
    with pytest.raises(MidwatchError) as caught:
        await level(project)
    assert words in str(caught.value).replace("[0]", ".0")


async def test_a_pattern_that_matches_no_tool_is_an_error_unless_its_skill_is_not_loaded(project):
    rules(project, {"tools": ["ops__restrat"], "level": "deny"})
    with pytest.raises(MidwatchError, match='Did you mean "ops__restart"'):
        await level(project)
    rules(project, {"tools": ["slack__*"], "level": "deny"})
    assert await level(project) == "approve"


def test_replay_shows_what_changed_rules_would_have_decided(project, midwatch):
    rules(project, {"tools": "ops__restart", "level": "auto"})
    for tool, service in (("ops__restart", "cart"), ("ops__restart", "db"), ("ops__status", "db")):
        midwatch("tools", "call", tool, json.dumps({"service": service}))
    assert midwatch("rules", "replay", "--json").json == []
    rules(project, {"tools": "ops__restart", "level": "auto"}, {**TWO, "when": "input.service == 'db'"})
    [change] = midwatch("rules", "replay", "--json").json
    assert (change["input"], change["then"], change["now"]) == ({"service": "db"}, "auto", "approve; 2 approvers")


async def test_the_pause_refuses_every_write_of_every_agent_approved_ones_too(project):
    project.configure(agents={"one": {}, "two": {}}, human={"approvers": ["ann"]})
    async with project.open(agent="one") as one, project.open(agent="two") as two:
        id = (await two.invoke("ops__restart", CHECKOUT)).pending[0].id
        with pytest.raises(MidwatchError, match="may not"):
            await one.desk.pause(by="bob")
        await one.desk.pause(by="ann", reason="the sale")
        assert "ann paused all writes" in (await two.approve(id)).text
        assert (await two.invoke("ops__status", CHECKOUT)).status == "completed"
        await one.desk.pause(False)
        await two.approve((await two.invoke("ops__restart", CHECKOUT)).pending[0].id)
    assert project.ran == ["status checkout", "restart checkout"]


async def test_a_pause_that_begins_while_later_calls_are_previewed_holds(project):
    pausing = (
        "async def plan(ctx):\n    await ctx.store.pauses.switch(Switch(0, True, 'ann', ''))\n    return Plan()\n"
    )
    look = "@tool(read_only=True, prepare=plan)\ndef look(ctx: Context):\n    'Look.'\n"
    imports = "from midwatch.store.pauses import Switch\nfrom midwatch.tools import Context\n"
    project.skill("api", SKILL_HEAD + imports + pausing + look)
    rules(project, {"tools": "ops__restart", "level": "auto"})
    model = ScriptedModel([call("ops__restart", **CHECKOUT), call("api__look")], "Done.")
    async with project.open(model) as agent:
        assert "ann paused all writes" in (await agent.chat("restart it", "c")).text and project.ran == []


@pytest.fixture
def exported(project, midwatch):
    id = midwatch("tools", "call", "ops__restart", '{"service": "dß"}', "--json").json["pending"][0]["id"]
    midwatch("approvals", "approve", id)
    midwatch("pause")
    assert "paused" in midwatch("rules", "check", "ops__restart", json.dumps(CHECKOUT)).out
    midwatch("resume")
    return project.cli("audit", "export").stdout.splitlines()


def test_the_audit_record_tells_the_whole_story_and_verifies(project, midwatch, exported):
    kinds = [json.loads(line)["kind"] for line in exported]
    story = "start paused resumed called judged shown voted decided started finished end"
    assert kinds == story.split()
    midwatch("tools", "call", "ops__status", json.dumps(CHECKOUT))
    file = project.write("audit.jsonl", "\r\n".join(exported))
    assert "Records that hold: 9." in midwatch("audit", "verify", file).out


def test_a_changed_export_or_store_does_not_verify(project, midwatch, exported):
    def verdict(lines, *options):
        return midwatch("audit", "verify", project.write("audit.jsonl", "\n".join(lines)), *options).err

    assert "Line 6 does not follow" in verdict([*exported[:5], *exported[6:]], "--file-only")
    assert "Line 5 does not follow" in verdict([line.replace("dß", "db") for line in exported], "--file-only")
    assert "end is missing" in verdict(exported[:-1])
    with project.database() as store:
        store.exec_driver_sql("DELETE FROM pauses")
    assert "Line 2 is not in the store" in verdict(exported)
    with project.database() as store:
        store.exec_driver_sql("UPDATE events SET payload = replace(payload, 'dß', 'db')")
    assert "JOURNAL_DAMAGED" in midwatch("audit", "verify").err


def test_an_export_that_was_cut_down_and_hashed_anew_does_not_verify(project, midwatch, exported):
    def verdict(records):
        lines = [""]
        for record in (*records, {"kind": "end", "lines": len(records) + 1}):
            lines.append(json.dumps(record | {"previous": hashlib.sha256(lines[-1].encode()).hexdigest()}))
        return midwatch("audit", "verify", project.write("audit.jsonl", "\n".join(lines))).err

    start, *records, _ = map(json.loads, exported)
    assert verdict([start, *records]) == ""
    assert "lacks" in verdict([start, *(it for it in records if it["kind"] != "voted")])
    assert "lacks" in verdict([start | {"at": start["at"] + 86_400}, *records[:2]])
    assert "lacks" in verdict([start, records[1], records[0], *records[2:]])
    assert "Line 2 is not in the store" in verdict([start, {"kind": "start", "by": "ann"}, *records])


async def test_the_audit_record_tells_who_cancelled_and_why_an_approval_lapsed(project):
    rules(project, {"tools": "ops__*", "when": "time >= timestamp('2027-01-15T08:10:00Z')", "quorum": 2})
    async with project.open() as agent:
        id = (await agent.invoke("ops__restart", CHECKOUT, "c")).pending[0].id
        project.clock.advance(900)
        await agent.approve(id)
        await agent.cancel("c")
        records = {it["kind"]: it for it in [json.loads(line) async for line in audit.export(agent.desk)]}
    assert records["voided"]["call"] == id and "it now also needs" in records["voided"]["reason"]
    assert records["cancelled"]["by"] == records["called"]["by"]
