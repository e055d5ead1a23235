"""What holds on every channel, through its real SDK and against a loopback server. The model is scripted."""

import asyncio
import base64
import re

import pytest
from support import booking
from support.drivers import all_drivers, serving
from support.project import told, until

from midwatch.engine.flight import hold_of
from midwatch.messages import Image
from midwatch.testing import ScriptedModel, call

DRIVERS = all_drivers()
RESTART, DELETE = call("ops__restart", service="checkout"), call("ops__delete", service="checkout")
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


@pytest.fixture(params=DRIVERS)
async def channel(request):
    async with DRIVERS[request.param]() as driver:
        yield driver


@pytest.fixture(params=[name for name, driver in DRIVERS.items() if driver.is_chat])
async def chat(request):
    async with DRIVERS[request.param]() as driver:
        yield driver


def echo(request):
    return f"Answer to {request.messages[-1].parts[-1].text}."


async def texts(driver, thread):
    return [message.text for message in await driver.messages(thread)]


async def test_a_question_is_answered_and_the_next_one_knows_it(project, channel):
    model = ScriptedModel(call("ops__status", service="db"), "It is up.", "Since noon.")
    async with serving(project, channel, model):
        thread = await channel.say("is the db up?")
        await channel.shown(thread, "It is up.")
        await channel.say("since when?", thread=thread)
        await channel.shown(thread, "Since noon.")
    assert "is the db up?" in model.requests[-1].messages[0].text and project.ran == ["status db"]


async def test_a_message_is_answered_once_however_it_is_delivered(project, channel):
    model = ScriptedModel(then=echo)
    async with serving(project, channel, model):
        thread = await channel.say("first", twice=True)
        await channel.say("second", thread=thread)
        await channel.shown(thread, "Answer to second.")
        assert await texts(channel, thread) == ["Answer to first.", "Answer to second."]
    assert len(model.requests) == 2


async def test_ten_messages_at_once_are_all_answered_in_order(project, channel):
    sent = asyncio.Event()

    async def once_all_are_sent(request):
        await sent.wait()
        return echo(request)

    async with serving(project, channel, ScriptedModel(echo, then=once_all_are_sent)):
        thread = await channel.say("q0")
        await channel.shown(thread, "Answer to q0.")
        for number in range(1, 11):
            await channel.say(f"q{number}", thread=thread)
        sent.set()
        await channel.shown(thread, "Answer to q10.")
        assert await texts(channel, thread) == [f"Answer to q{number}." for number in range(11)]


async def test_an_image_reaches_the_model(project, channel):
    model = ScriptedModel("A red dot.")
    async with serving(project, channel, model):
        await channel.shown(await channel.say("what is this?", image=PNG), "A red dot.")
    [image] = [part for part in model.requests[0].messages[0].parts if isinstance(part, Image)]
    assert base64.b64decode(image.base64) == PNG


async def test_a_secret_in_a_message_is_stored_nowhere(project, channel):
    project.write(".env", "DB_PASSWORD=hunter2-x81Kq\n")
    async with serving(project, channel, ScriptedModel(then=echo)):
        await channel.shown(await channel.say("try hunter2-x81Kq"), "REDACTED")
        stored = project.stored()
    assert b"hunter2-x81Kq" not in stored


async def test_only_an_approver_decides_and_the_card_outlives_a_restart(project, channel):
    model = ScriptedModel(RESTART, "Restarted.")
    async with serving(project, channel, model):
        thread = await channel.say("restart checkout")
        card = await channel.card(thread)
        assert "ops__restart" in card.text and "checkout" in card.text
        assert "may not" in await channel.press(card, "Approve", by="bob") and project.ran == []
    async with serving(project, channel, model):
        await channel.press(card, "Approve")
        await channel.shown(thread, "Restarted.")
        assert "already approved" in await channel.press(card, "Deny", by="cy")
    assert project.ran == ["restart checkout"]


async def test_twenty_clicks_at_once_run_the_call_once_and_are_all_answered(project, channel):
    async with serving(project, channel, ScriptedModel(RESTART, "Restarted.")):
        thread = await channel.say("restart checkout")
        card = await channel.card(thread)
        answers = await asyncio.gather(*(channel.press(card, "Approve", by) for by in ["ann", "cy"] * 10))
        await channel.shown(thread, "Restarted.")
        assert (await texts(channel, thread)).count("Restarted.") == 1
    assert all(answers) and project.ran == ["restart checkout"]


async def test_confirming_takes_the_phrase(project, channel):
    async with serving(project, channel, ScriptedModel(DELETE, "Deleted.")):
        thread = await channel.say("delete checkout")
        card = await channel.card(thread, "Confirm…")
        assert "not the phrase" in await channel.press(card, "Confirm…", typed="yes") and project.ran == []
        await channel.press(card, "Confirm…", typed="delete checkout")
        await channel.shown(thread, "Deleted.")
    assert project.ran == ["delete checkout"]


async def test_the_reason_for_a_denial_reaches_the_model(project, channel):
    model = ScriptedModel(RESTART, "Understood.")
    async with serving(project, channel, model):
        thread = await channel.say("restart checkout")
        await channel.press(await channel.card(thread), "Deny with a reason…", typed="not during the sale")
        await channel.shown(thread, "Understood.")
    assert "not during the sale" in told(model.requests[-1]) and project.ran == []


async def test_yes_approves_nothing_and_cancel_withdraws_the_card(project, channel):
    async with serving(project, channel, ScriptedModel(RESTART, "It still waits.")):
        thread = await channel.say("restart checkout")
        card = await channel.card(thread)
        await channel.say("yes", thread=thread)
        await channel.shown(thread, "It still waits.")
        await channel.say("cancel", thread=thread)
        await channel.shown(thread, "cancelled it")
        assert "withdrawn" in await channel.press(card, "Approve")
    assert project.ran == []


async def test_a_model_that_fails_is_reported(project, channel):
    async with serving(project, channel, ScriptedModel(RuntimeError("no capacity"))):
        await channel.shown(await channel.say("hello"), "no capacity")


async def test_stopping_lets_a_turn_end_and_delivers_its_answer(project, chat):
    async def slowly(request):
        await until(lambda: chat.host.draining)
        return "Just in time."

    model = ScriptedModel(slowly)
    async with serving(project, chat, model):
        thread = await chat.say("hello")
        await until(lambda: model.requests)
    assert await texts(chat, thread) == ["Just in time."]


async def test_a_card_shows_who_asked_and_why_calls_on_approvers_and_follows_the_store(project, chat):
    async with serving(project, chat, ScriptedModel(RESTART, "Restarted.")) as agent:
        thread = await chat.say("checkout hangs, kick it")
        card = await chat.card(thread)
        assert all(words in card.text.lower() for words in ("bob", "checkout hangs, kick it", "why it asks"))
        assert sorted(card.pings) == ["ann", "cy"]
        await agent.approve((await agent.desk.approvals())[0].wait.id)  # as from the terminal
        redrawn = await chat.shown(thread, "It ran.")
    assert (redrawn.id, redrawn.buttons) == (card.id, {})


async def test_the_calls_of_one_reply_share_a_card(project, chat):
    async with serving(project, chat, ScriptedModel([RESTART, call("ops__restart", service="cart")], "Both.")):
        thread = await chat.say("restart both")
        await chat.press(await chat.card(thread, "Approve all"), "Approve all")
        await chat.shown(thread, "Both.")
    assert project.ran == ["restart checkout", "restart cart"]


@pytest.mark.parametrize("size", [2000, 8000, 60_000])
async def test_all_that_will_run_is_shown_as_it_is(project, chat, size):
    service = f"```<!channel> *a* &amp; {'x' * size} <b>the-tail"
    async with serving(project, chat, ScriptedModel(call("ops__restart", service=service))):
        thread = await chat.say("restart")
        await chat.card(thread)
        messages = await chat.messages(thread)
    assert any(service in message.text for message in messages)
    assert not any("everyone" in message.pings for message in messages)


async def test_a_decision_can_be_typed(project, chat):
    model = ScriptedModel(RESTART, DELETE, "Both done.")
    async with serving(project, chat, model) as agent:
        thread = await chat.say("restart, then delete")
        await chat.card(thread)
        id = (await agent.desk.approvals())[0].wait.id
        await chat.say(f"approve {id}", "bob", thread)
        await chat.shown(thread, "may not")
        await chat.say(f"Approve {id}", "ann", thread)
        await chat.card(thread, "Confirm…")
        await chat.say("delete checkout", "ann", thread)
        await chat.shown(thread, "Both done.")
    assert project.ran == ["restart checkout", "delete checkout"]


async def test_a_decision_is_known_as_it_is_copied_from_a_card_or_typed_on_a_phone(project, chat):
    model = ScriptedModel(RESTART, DELETE, "Both done.")
    async with serving(project, chat, model) as agent:
        await chat.card(thread := await chat.say("restart, then delete"))
        await chat.say(f"approve *({(await agent.desk.approvals())[0].wait.id})*", "ann", thread)
        await chat.card(thread, "Confirm…")
        await chat.say("Delete checkout", "ann", thread)
        await chat.shown(thread, "That is not the phrase")
        await chat.say("*delete checkout*", "ann", thread)
        await chat.shown(thread, "Both done.")
    assert project.ran == ["restart checkout", "delete checkout"] and len(model.requests) == 3


async def test_with_no_approvers_nobody_in_the_chat_decides(project, chat):
    async with serving(project, chat, ScriptedModel(RESTART), human={"approvers": []}):
        card = await chat.card(await chat.say("restart checkout", "ann"))
        assert "midwatch approvals approve" in card.text and "may not" in await chat.press(card, "Approve")


async def test_a_card_reminds_once_expires_and_can_be_asked_again(project, chat):
    model = ScriptedModel([RESTART, call("ops__restart", service="cart")], "Restarted.")
    async with serving(project, chat, model) as agent:
        thread = await chat.say("restart checkout")
        await chat.card(thread)

        async def clocks_run():
            return all(row.wait.deadline and row.card for row in await agent.desk.approvals())

        await until(clocks_run)
        project.clock.advance(901)
        assert sorted((await chat.shown(thread, "still waits")).pings) == ["ann", "cy"]
        project.clock.advance(900)
        expired = await chat.card(thread, "Ask again")
        assert "Approve" not in expired.buttons and len(model.requests) == 1
        await chat.press(expired, "Ask again", by="bob")
        await chat.press(await chat.card(thread, "Approve all"), "Approve all")
        await chat.shown(thread, "Restarted.")
        assert "already" in await chat.press(expired, "Ask again")
        assert sum("still waits" in text for text in await texts(chat, thread)) == 1
    assert project.ran == ["restart checkout", "restart cart"]


async def test_the_time_to_decide_starts_when_the_card_is_delivered(project, chat):
    async with serving(project, chat, ScriptedModel(RESTART, "Restarted.")) as agent:
        chat.fail("outage", times=1000)
        thread = await chat.say("restart checkout")
        await until(agent.desk.approvals)
        project.clock.advance(7200)
        chat.fail("outage", times=0)
        await chat.press(await chat.card(thread), "Approve")
        await chat.shown(thread, "Restarted.")


@pytest.mark.parametrize("how", ["outage", "429"])
async def test_a_platform_that_fails_delays_a_reply_and_loses_none(project, chat, how):
    async with serving(project, chat, ScriptedModel(then=echo)):
        chat.fail(how, times=2)
        thread = await chat.say("first")
        await chat.say("second", thread=thread)
        await chat.shown(thread, "Answer to second.")
        assert await texts(chat, thread) == ["Answer to first.", "Answer to second."]


async def test_an_approver_resolves_an_uncertain_call(project, chat):
    model = ScriptedModel(call("ops__restart", service="slow"), "It was cut off.")
    async with serving(project, chat, model, tools={"config": {"ops__restart": {"timeout": 0.1}}}) as agent:
        thread = await chat.say("restart")
        await chat.press(await chat.card(thread), "Approve")
        card = await chat.card(thread, "It ran")
        project.release()
        [cut_off] = await agent.desk.calls(uncertain=True)
        async with agent.desk.store.holds.take(hold_of(cut_off.id)):
            pass  # its thread has ended
        assert "may not" in await chat.press(card, "It ran", by="bob")
        await chat.press(card, "It ran")
        await chat.shown(thread, "it ran.")
        assert await agent.desk.calls(uncertain=True) == []


async def test_an_approver_takes_up_a_proposal(project, chat):
    write = call("memory__memory_write", path="MEMORY.md", content="checkout belongs to payments")
    async with serving(project, chat, ScriptedModel(write, "Proposed.")) as agent:
        card = await chat.card(await chat.say("remember who owns checkout"))
        assert "+checkout belongs to payments" in card.text and not agent.desk.memory.exists("MEMORY.md")
        await chat.press(card, "Approve")
        assert await until(lambda: agent.desk.memory.read("MEMORY.md")) == "checkout belongs to payments\n"


async def test_a_long_answer_arrives_whole_and_pings_nobody(project, chat):
    code = "\n".join(f"line-{number} 😀 a_b * <c> & d" for number in range(700))
    answer = f"<!channel> @here <!everyone> **Look:**\n\n```\n{code}\n```\n\nThe end."
    async with serving(project, chat, ScriptedModel(answer)):
        thread = await chat.say("logs")
        await chat.shown(thread, "The end.")
        messages = await chat.messages(thread)
    assert re.findall(r"line-\d+ .*", "\n".join(message.text for message in messages)) == code.splitlines()
    assert len(messages) > 1 and not any(message.pings for message in messages)


async def test_a_slow_turn_shows_progress_which_gives_way_to_the_answer(project, chat):
    async with serving(project, chat, ScriptedModel(call("ops__status", service="slow"), "It is up.")):
        thread = await chat.say("is it up?")
        await chat.shown(thread, "ops__status")
        project.release()
        await chat.shown(thread, "It is up.")
    assert await texts(chat, thread) == ["It is up."]


async def test_a_selection_is_answered_by_button_or_by_number_with_no_model(project, chat):
    project.skill("kiln", booking.SKILL)
    model = ScriptedModel(call("kiln__book", day="friday"), "Booked.")
    async with serving(project, chat, model):
        thread = await chat.say("book friday")
        card = await chat.card(thread, "2: south")
        assert "Which studio?\n1. north\n2. south" in card.text
    async with serving(project, chat, model):
        assert "Chosen" in await chat.press(card, "2: south", by="bob")
        await chat.card(thread, "2: south 14:00")
        await chat.say("2", thread=thread)
        await chat.press(await chat.card(thread), "Approve")
        await chat.shown(thread, "Booked.")
        assert not any(message.buttons for message in await chat.messages(thread))
    assert project.ran[-1] == "book hold-south-14" and len(model.requests) == 2
