"""A tool that needs another call, a choice or more input before it can be judged. The model is scripted."""

import pytest
from support.booking import SKILL
from support.project import told

from midwatch import MidwatchError
from midwatch.testing import ScriptedModel, call

BOOK = {"day": "friday"}


@pytest.fixture(autouse=True)
def booking(project):
    project.skill("kiln", SKILL)


async def restarted(project, step, model=None):
    async with project.open(model) as agent:
        return await step(agent)


async def test_two_levels_of_dependencies_by_invoke_across_a_restart_at_each_wait(project):
    reply = await restarted(project, lambda agent: agent.invoke("kiln__book", BOOK))
    [first] = reply.pending
    assert (reply.status, first.tool, first.reason) == ("needs_selection", "kiln__book", "Which studio?")
    reply = await restarted(project, lambda agent: agent.select(first.id, first.options[1].id))
    assert [each.label for each in reply.pending[0].options] == ["south 9:00", "south 14:00"]
    reply = await restarted(project, lambda agent: agent.select(reply.pending[0].id, 2))
    assert (reply.status, reply.pending[0].preview) == ("needs_approval", "south 14:00")
    reply = await restarted(project, lambda agent: agent.approve(reply.pending[0].id))
    assert (reply.status, reply.data) == ("completed", {"booked": "south 14:00"})
    assert project.ran == ["studios", "slots south", "book hold-south-14"]
    assert b"hold-south" not in project.stored()


@pytest.mark.parametrize("typed", ["2", "٢", "۲", " SOUTH "])
async def test_a_number_or_a_label_chooses_with_no_model_and_the_model_sees_only_the_result(project, typed):
    model = ScriptedModel(call("kiln__book", **BOOK), "Booked.")
    async with project.open(model) as agent:
        assert (await agent.chat("book friday", "c")).status == "needs_selection"
        wrong = await agent.chat("7", "c")
        assert wrong.status == "needs_selection" and "from 1 to 2" in wrong.text
        await agent.chat(typed, "c")
        reply = await agent.chat("1", "c")
        assert len(model.requests) == 1
        assert (await agent.approve(reply.pending[0].id)).text == "Booked."
    assert told(model.requests[-1]) == '{"booked":"south 9:00"}'


async def test_a_wrong_option_or_person_leaves_the_selection_open_and_it_is_answered_once(project):
    project.configure(human={"approvers": ["ann"]})
    async with project.open() as agent:
        id = (await agent.invoke("kiln__book", BOOK, by="bob")).pending[0].id
        for code, attempt in {
            "INPUT_SELECTION_INVALID": agent.select(id, "east", by="bob"),
            "NOT_AN_APPROVER": agent.select(id, 1, by="cy"),
            "NOT_AN_APPROVAL": agent.approve(id),
        }.items():
            with pytest.raises(MidwatchError) as caught:
                await attempt
            assert caught.value.code == code
        await agent.select(id, "north", by="bob")
        with pytest.raises(MidwatchError, match="is closed"):
            await agent.select(id, "south", by="bob")


async def test_the_conversation_talks_on_and_a_new_request_replaces_the_selection(project):
    model = ScriptedModel(call("kiln__book", **BOOK), "Either.", call("kiln__book", day="monday"))
    async with project.open(model) as agent:
        [first] = (await agent.chat("book friday", "c")).pending
        assert (await agent.chat("which is better?", "c")).pending == [first]
        [second] = (await agent.chat("make it monday", "c")).pending
        assert second.input == {"day": "monday"}
        assert (await agent.chat("cancel", "c")).pending == []


async def up_to_the_card(agent):
    reply = await agent.invoke("kiln__book", BOOK, "c")
    for _ in range(2):
        reply = await agent.select(reply.pending[0].id, 1)
    return reply.pending[0]


async def test_neither_a_selection_nor_an_approval_outlasts_its_data(project):
    async with project.open() as agent:
        card = await up_to_the_card(agent)
        selection = (await agent.invoke("kiln__book", {"day": "monday"}, "d")).pending[0]
        assert card.deadline == selection.deadline == project.clock() + 60
        project.clock.advance(61)
        with pytest.raises(MidwatchError, match="expired"):
            await agent.approve(card.id)
        with pytest.raises(MidwatchError, match="expired"):
            await agent.select(selection.id, 1)


async def test_a_stale_write_is_prepared_and_asked_anew(project):
    async with project.open() as agent:
        card = await up_to_the_card(agent)
        project.write("taken", "")
        reply = await agent.approve(card.id)
        assert reply.status == "needs_selection" and "someone took the slot" in reply.text
        assert await agent.desk.calls(uncertain=True) == []
    assert project.ran == ["studios", "slots north", "book hold-north-9", "studios"]


async def test_a_dependency_meets_the_gate(project):
    project.configure(human={"overrides": {"kiln__studios": "approve"}})
    async with project.open() as agent:
        [card] = (await agent.invoke("kiln__book", BOOK)).pending
        assert card.tool == "kiln__studios" and project.ran == []
        reply = await agent.deny(card.id)
    assert reply.error.code == "CALL_DENIED" and "needs kiln__slots" in reply.text


@pytest.mark.parametrize(
    ("tool", "code", "ran"), [("ops__restart", "CALL_REFUSED", 0), ("ops__status", "DEPENDENCY_LIMIT", 32)]
)
async def test_a_dependency_is_no_write_and_no_endless_loop(project, tool, code, ran):
    async with project.open() as agent:
        reply = await agent.invoke("kiln__greedy", {"tool": tool})
    assert (reply.error.code, len(project.ran)) == (code, ran)


async def test_a_refused_tool_resolves_nothing(project):
    project.configure(human={"overrides": {"kiln__book": "deny"}})
    async with project.open() as agent:
        assert (await agent.invoke("kiln__book", BOOK)).error.code == "CALL_REFUSED" and project.ran == []


async def test_missing_input_is_asked_for(project):
    async with project.open(ScriptedModel(call("kiln__book"), "Which day?")) as agent:
        for reply in (await agent.invoke("kiln__book"), await agent.chat("book")):
            assert (reply.status, reply.missing, reply.error) == ("needs_input", ["day"], None)


async def test_a_result_leads_on_and_the_pick_is_kept_until_a_cancel(project):
    async with project.open() as agent:
        reply = await agent.invoke("kiln__browse", {}, "c", context={"member": 7})
        assert (reply.status, reply.data) == ("needs_selection", ["north", "south"])
        assert (await agent.select(reply.pending[0].id, 2)).data == {"studio": "south", "session": {"member": 7}}
        assert (await agent.invoke("kiln__visit", {}, "c")).data["studio"] == "south"
        await agent.cancel("c")
        assert (await agent.invoke("kiln__visit", {}, "c")).status == "needs_input"


async def test_an_offer_that_nobody_takes_up_ends_in_silence(project):
    async with project.open() as agent:
        await agent.invoke("kiln__browse", {}, "c")
        project.clock.advance(1801)
        assert await agent.recover("c") == [] and await agent.desk.approvals() == []


async def test_a_personal_call_is_its_askers_to_approve_and_only_in_private(project):
    project.configure(human={"approvers": ["ann"]})
    async with project.open() as agent:
        shared = await agent.invoke("kiln__mine", by="bob", audience="team")
        assert "private conversation" in shared.error.message
        id = (await agent.invoke("kiln__mine", by="bob")).pending[0].id
        with pytest.raises(MidwatchError, match="may not"):
            await agent.approve(id, by="cy")
        assert (await agent.approve(id, by="bob")).status == "completed"


def test_the_terminal_chooses(project, midwatch):
    waiting = midwatch("tools", "call", "kiln__book", '{"day": "friday"}')
    assert waiting.status == 3 and "2. south" in waiting.err and "approvals choose" in waiting.err
    [pending] = midwatch("approvals", "list", "--json").json
    assert "south 14:00" in midwatch("approvals", "choose", pending["id"], "south").err
