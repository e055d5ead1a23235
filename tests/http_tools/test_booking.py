"""The booking example against its real API. Where there is a model, it is scripted."""

import re

import pytest
from support.drivers import all_drivers, serving
from support.http_tools import booking_example
from support.manual import quoted
from support.project import told

from midwatch.testing import ScriptedModel, call

DRIVERS = all_drivers()
DAY = {"day": "2030-05-17"}
BOOKED = "Lighthouse on 2030-05-17 at 14:00"


@pytest.fixture
def api(project):
    with booking_example(project) as server:
        yield server


def booked(api):
    return [booking["summary"] for booking in api.bookings.values()]


async def restarted(project, step):
    async with project.open() as agent:
        return await step(agent)


async def test_by_invoke_with_no_model_across_a_restart_at_each_wait(project, api):
    reply = await restarted(project, lambda agent: agent.invoke("rooms__book"))
    assert (reply.status, reply.missing, reply.text) == ("needs_input", ["day"], "It needs: The day (day).")
    [room] = (await restarted(project, lambda agent: agent.invoke("rooms__book", DAY))).pending
    assert (room.tool, room.reason) == ("rooms__book", "Which room?")
    [time] = (await restarted(project, lambda agent: agent.select(room.id, "lighthouse"))).pending
    assert [option.label for option in time.options] == ["09:00", "11:00", "14:00"]
    [card] = (await restarted(project, lambda agent: agent.select(time.id, time.options[2].id))).pending
    assert card.preview == "room: Lighthouse\nseats: 12\nday: 2030-05-17\ntime: 14:00" and booked(api) == []
    reply = await restarted(project, lambda agent: agent.approve(card.id))
    assert (reply.status, reply.data["summary"], booked(api)) == ("completed", BOOKED, [BOOKED])
    stored = project.stored()
    assert BOOKED.encode() in stored and not re.search(rb"hold-[0-9a-f]{12}|rm-c91e", stored)


@pytest.mark.parametrize("name", DRIVERS)
async def test_by_chat_in_every_channel_across_a_restart_at_each_wait(project, api, name):
    model = ScriptedModel(call("rooms__book", **DAY), "It is booked.")
    async with DRIVERS[name]() as channel:
        async with serving(project, channel, model):
            thread = await channel.say("book a room for the 17th")
            rooms = await channel.card(thread, "2: Lighthouse")
        async with serving(project, channel, model):
            await channel.press(rooms, "2: Lighthouse", by="bob")
            await channel.card(thread, "3: 14:00")
        async with serving(project, channel, model):
            await channel.say("3", thread=thread)
            card = await channel.card(thread)
        assert len(model.requests) == 1 and booked(api) == []
        async with serving(project, channel, model):
            await channel.press(card, "Approve")
            await channel.shown(thread, "It is booked.")
    assert booked(api) == [BOOKED] and BOOKED in told(model.requests[-1])
    assert not re.search(r"hold-|rm-c91e|room_id", repr(model.requests))


def test_in_the_terminal_as_its_readme_says(project, api, midwatch):
    id = None
    for line in re.findall(
        r"^midwatch (.*?) *(?:#.*)?$", quoted("examples/booking/README.md", "api.py"), re.MULTILINE
    ):
        ended = midwatch(*(id if word == "ID" else word.strip("'") for word in re.findall(r"'.*'|\S+", line)))
        id = next(iter(re.findall(r"approvals \w+ (\w{10})", ended.err)), None)
    assert (ended.status, booked(api)) == (0, [BOOKED])


def test_by_chat_in_the_terminal_with_a_command_for_each_wait(project, api, serve, midwatch):
    serve(call("rooms__book", **DAY), "It is booked.")
    for text in ("book a room", "Lighthouse", "3"):
        reply = midwatch("ask", text, "--conversation", "c", "--json").json
    assert midwatch("approvals", "approve", reply["pending"][0]["id"]).out.strip() == "It is booked."
    assert booked(api) == [BOOKED]


async def test_what_the_person_already_said_is_not_asked(project, api):
    async with project.open() as agent:
        reply = await agent.invoke("rooms__book", {**DAY, "room": " LIGHTHOUSE", "time": "14:00"})
        assert reply.status == "needs_approval"
        [time] = (await agent.invoke("rooms__book", {**DAY, "room": "Harbour", "time": "10:00"})).pending
    assert (time.reason, len(time.options)) == ('Nothing matches "10:00". Which time?', 3)


@pytest.mark.parametrize("status", [409, 410])
async def test_a_slot_that_is_gone_is_looked_up_and_asked_anew(project, api, status):
    wanted = {**DAY, "room": "Lighthouse"}
    async with project.open() as agent:
        [card] = (await agent.select((await agent.invoke("rooms__book", wanted, "a")).pending[0].id, 3)).pending
        await agent.approve((await agent.invoke("rooms__book", {**wanted, "time": "14:00"}, "b")).pending[0].id)
        if status == 410:
            api.holds.clear()
        reply = await agent.approve(card.id)
        assert f"answered {status}" in reply.text
        assert [option.label for option in reply.pending[0].options] == ["09:00", "11:00"]
        [card] = (await agent.select(reply.pending[0].id, 1)).pending
        assert card.preview.endswith("09:00") and booked(api) == [BOOKED]
        await agent.approve(card.id)
    assert booked(api) == [BOOKED, "Lighthouse on 2030-05-17 at 09:00"]


async def test_a_destructive_tool_takes_a_phrase_and_names_what_was_picked_unasked(project, api):
    async with project.open() as agent:
        assert (await agent.invoke("rooms__cancel")).status == "needs_input"
        wanted = {**DAY, "room": "Lighthouse", "time": "14:00"}
        await agent.approve((await agent.invoke("rooms__book", wanted)).pending[0].id)
        [card] = (await agent.invoke("rooms__cancel")).pending
        assert (card.level, card.preview) == ("confirm", f"chosen: {BOOKED}")
        assert (await agent.approve(card.id, confirm=card.phrase)).data == {"cancelled": BOOKED}
