"""A turn's limits and repairs, and the order of turns."""

import asyncio

import pytest
from support.blocking import nothing_blocks
from support.project import told, until

from midwatch import Image, MidwatchError
from midwatch import events as e
from midwatch.messages import Completion, Text, ToolUse, Usage
from midwatch.models import ModelError
from midwatch.testing import ScriptedModel, call

STATUS = call("ops__status", service="checkout")


def costing(dollars, *parts):
    return Completion(parts, usage=Usage(input_tokens=10, output_tokens=5, cost=dollars), model="scripted")


async def test_a_looping_model_is_stopped_and_can_be_told_to_go_on(project):
    project.configure(limits={"steps": 5})
    model = ScriptedModel(*[STATUS] * 5, "Done.", thinks=True)
    async with project.open(model) as agent:
        reply = await agent.chat("look", "c")
        assert (reply.status, reply.error.code, len(model.requests)) == ("error", "STEP_LIMIT", 5)
        assert "ops__status (5 times)" in reply.text and "limits.steps" in reply.text
        assert (await agent.chat("continue", "c")).text == "Done."


async def test_a_model_that_repeats_a_failing_call_is_stopped_with_the_error(project):
    async with project.open(ScriptedModel(then=call("ops__status", service="broken"))) as agent:
        reply = await agent.chat("look")
    assert (reply.error.code, len(project.ran)) == ("REPEATED_FAILURE", 3)
    assert "ops__status" in reply.text and "connection refused" in reply.text


async def test_a_turn_stops_at_its_time_limit(project, clock):
    def slowly(request):
        clock.advance(500)
        return STATUS

    async with project.open(ScriptedModel(then=slowly)) as agent:
        assert ((await agent.chat("look")).error.code, len(project.ran)) == ("TIME_LIMIT", 2)


async def test_a_model_that_hangs_is_cut_off_at_the_time_limit(project):
    project.configure(limits={"turn_seconds": 0.05})
    async with project.open(ScriptedModel(lambda request: asyncio.Event().wait())) as agent:
        assert (await agent.chat("look")).error.code == "TIME_LIMIT"


async def test_time_spent_waiting_for_a_person_is_not_the_turns(project, clock):
    async with project.open(ScriptedModel(call("ops__restart", service="a"), "Done.")) as agent:
        id = (await agent.chat("restart")).pending[0].id
        clock.advance(1700)
        assert (await agent.approve(id)).text == "Done."


async def test_a_turn_stops_at_its_spend_limit_and_reports_its_usage(project):
    async with project.open(ScriptedModel(then=costing(2, STATUS))) as agent:
        reply = await agent.chat("look")
    assert (reply.error.code, reply.usage) == ("TURN_SPEND_LIMIT", Usage(30, 15, cost=6))


async def test_the_days_spend_limit_holds_across_conversations_and_restarts(project, clock):
    project.configure(limits={"day_usd": 3})
    model = ScriptedModel(then=costing(2, Text("Hi.")))
    for expected in ("completed", "completed", "error"):
        async with project.open(model) as agent:
            reply = await agent.chat("hello")
        assert reply.status == expected
    assert (reply.error.code, len(model.requests)) == ("DAY_SPEND_LIMIT", 2)
    clock.advance(86_400)
    async with project.open(model) as agent:
        assert (await agent.chat("hello")).status == "completed"


async def test_output_cut_off_inside_a_call_is_asked_for_again_with_more_room(project):
    cut = Completion((call("ops__ping", service="check"),), stop="length")
    model = ScriptedModel(cut, call("ops__ping", service="checkout"), "Done.", cut, cut, cut, thinks=True)
    async with project.open(model) as agent:
        assert (await agent.chat("ping", "c")).text == "Done."
        assert ("cut off" in told(model.requests[1]), model.requests[1].room) == (True, 2)
        assert (await agent.chat("again", "c")).error.code == "MODEL_CUT_OFF"
    assert project.ran == ["ping checkout"]


async def test_an_answer_that_was_cut_off_says_so(project):
    async with project.open(ScriptedModel(Completion((Text("The cause is"),), stop="length"))) as agent:
        assert (await agent.chat("why?")).text == "The cause is\n\n(The answer was cut off at llm.max_tokens.)"


@pytest.mark.parametrize("silence", [[], " \n"])
async def test_silence_after_tools_is_nudged_once(project, silence):
    model = ScriptedModel(STATUS, silence, "It is up.", silence, silence, thinks=True)
    async with project.open(model) as agent:
        assert (await agent.chat("look", "c")).text == "It is up."
        assert (await agent.chat("again", "c")).error.code == "MODEL_SILENT"


@pytest.mark.parametrize(
    "leak",
    [
        '<tool_call>{"name": "ops__restart", "arguments": {"service": "a"}}</tool_call>',
        'Sure.\n<tool_call>[{"name": "ops__restart", "arguments": {"service": "a"}}]',
        '{"name": "ops__restart", "parameters": {"service": "a"}}',
    ],
)
async def test_a_call_written_as_json_becomes_a_call_and_meets_the_gate(project, leak):
    async with project.open(ScriptedModel(leak)) as agent:
        reply = await agent.chat("restart")
    assert (reply.text, reply.pending[0].input, project.ran) == ("", {"service": "a"}, [])


async def test_other_leaked_markup_is_sent_back_and_never_becomes_the_answer(project):
    model = ScriptedModel('Checking. <function_calls><invoke name="ops__status">', STATUS, "It is up.")
    async with project.open(model) as agent:
        assert (await agent.chat("look")).text == "It is up."
    assert "wrote a call as text" in told(model.requests[1])


@pytest.mark.parametrize(
    "answer",
    ['The log has `<tool_call>{"name": "ops__ping", "arguments": {"service": "a"}}`.', '{"name": "checkout"}'],
)
async def test_quoted_markup_and_plain_json_are_answers(project, answer):
    async with project.open(ScriptedModel(answer)) as agent:
        assert ((await agent.chat("show")).text, project.ran) == (answer, [])


async def test_malformed_arguments_and_odd_ids_leave_a_history_that_providers_accept(project):
    uses = [ToolUse("a:1", "ops__status", {}, malformed='{"service": '), ToolUse("same", "no such.tool", {})]
    model = ScriptedModel(uses, ToolUse("same", "ops__status", {"service": "a"}), "Done.")
    async with project.open(model) as agent:
        assert (await agent.chat("look")).text == "Done."
    assert ("not a JSON object" in told(model.requests[1]), project.ran) == (True, ["status a"])


async def test_a_refusal_and_a_bug_in_a_custom_model_are_errors_with_codes(project):
    async with project.open(ScriptedModel(Completion((), stop="refusal"), KeyError("choices"), "Hi.")) as agent:
        assert [(await agent.chat("hi", "c")).error.code for _ in range(2)] == ["MODEL_REFUSED", "MODEL_FAILED"]
        assert (await agent.chat("hi", "c")).text == "Hi."


async def test_a_rejected_image_does_not_fail_every_later_turn(project):
    def picky(request):
        if any(isinstance(part, Image) for message in request.messages for part in message.parts):
            return ModelError("MODEL_REJECTED", "Could not process the image.")
        return "Hi."

    async with project.open(ScriptedModel(then=picky)) as agent:
        assert (await agent.chat("see", "c", images=[Image("image/png", "AAAA")])).status == "error"
        assert (await agent.chat("hi", "c")).text == "Hi."


async def test_messages_sent_at_once_are_each_answered_in_order_and_see_each_other(project):
    model = ScriptedModel(then=lambda request: f"{request.messages[-1].parts[-1].text} of {len(request.messages)}")
    async with project.open(model) as agent:
        replies = await asyncio.gather(*(agent.chat(f"m{number}", "c") for number in range(10)))
    assert [reply.text for reply in replies] == [f"m{number} of {2 * number + 1}" for number in range(10)]


async def test_two_processes_take_turns_in_one_conversation(project):
    model = ScriptedModel(then=lambda request: f"{request.messages[-1].parts[-1].text}!", thinks=True)
    async with project.open(model) as one, project.open(model) as other:
        replies = await asyncio.gather(*((one, other)[n % 2].chat(f"m{n}", "c") for n in range(10)))
    assert [reply.text for reply in replies] == [f"m{number}!" for number in range(10)]
    assert len(model.requests[-1].messages) == 19


async def test_a_message_delivered_twice_is_answered_once(project):
    async with project.open(ScriptedModel(call("ops__ping", service="a"), "Pong.")) as agent:
        replies = await asyncio.gather(*(agent.chat("ping", "c", key="event-1") for _ in range(2)))
        replies.append(await agent.chat("ping", "c", key="event-1"))
    assert ([reply.text for reply in replies], project.ran) == (["Pong."] * 3, ["ping a"])


@pytest.mark.parametrize(
    ("text", "options", "code"),
    [
        (" \n", {}, "MESSAGE_EMPTY"),
        ("x" * 200_001, {}, "MESSAGE_TOO_LARGE"),
        ("hi", {"conversation": "a\0b"}, "CONVERSATION_BAD_ID"),
        ("hi", {"images": [Image("image/tiff", "AAAA")]}, "IMAGE_UNSUPPORTED"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_a_bad_message_is_refused_and_not_stored(project, text, options, code):
    async with project.open(ScriptedModel()) as agent:
        with pytest.raises(MidwatchError) as caught:
            await agent.chat(text, **options)
        assert (caught.value.code, await agent.desk.store.history.conversations(10)) == (code, [])


@pytest.mark.parametrize(
    ("verdict", "expected"),
    [
        ("PASS", "Three pods."),
        (
            "FAIL: there are two",
            "Three pods.\n\nWarning: this answer may not match the tools' results. there are two",
        ),
        (ModelError("MODEL_OVERLOADED", "Busy."), "Three pods.\n\nThis answer could not be verified. Busy."),
    ],
)
async def test_an_answer_that_used_a_verify_skill_is_checked(project, verdict, expected):
    project.skill(
        "kube", "from midwatch import tool\nVERIFY = True\n@tool\ndef pods():\n    'Pods.'\n    return 'p1 p2'"
    )
    model = ScriptedModel(call("kube__pods"), "Three pods.", verdict, "Hello.")
    async with project.open(model) as agent:
        assert (await agent.chat("how many?", "c")).text == expected
        assert (await agent.chat("hi", "c")).text == "Hello."
    assert "p1 p2" in told(model.requests[2]) and "Three pods." in told(model.requests[2])


async def test_a_turn_never_blocks_the_event_loop(project):
    note = call("memory__memory_write", path="notes.md", content="x")
    model = ScriptedModel([STATUS, note, call("ops__restart", service="a")], "Done.")
    async with project.open(model) as agent:
        with nothing_blocks():
            reply = await agent.approve((await agent.chat("restart", "c")).pending[0].id)
    assert (reply.text, [result.failed for result in model.requests[-1].messages[-1].results]) == (
        "Done.",
        [False] * 3,
    )


async def test_saying_cancel_reaches_a_message_that_has_not_started(project):
    project.configure(human={"overrides": {"ops__restart": "auto"}})
    async with project.open(ScriptedModel(call("ops__restart", service="checkout"), then="Done.")) as agent:
        store = agent.desk.store
        async with store.holds.take("c"):  # as when the process that accepted it died
            first = asyncio.create_task(agent.chat("restart checkout", "c"))
            await until(lambda: store.journal.unheard("c"))
            second = asyncio.create_task(agent.chat("cancel", "c"))
            while len(await store.journal.unheard("c")) < 2:
                await asyncio.sleep(0.01)
        await asyncio.gather(first, second)
    assert project.ran == []


async def test_two_first_askers_do_not_share_a_private_conversation(project):
    model = ScriptedModel(then="Noted.")
    async with project.open(model) as agent:
        asks = (agent.chat(f"{who}'s private matter", "c", by=who) for who in ("ann", "bob"))
        answers = await asyncio.gather(*asks, return_exceptions=True)
    assert [each.code for each in answers if isinstance(each, MidwatchError)] == ["CONVERSATION_FORBIDDEN"]


async def test_someone_outside_the_audience_cannot_cancel_or_read_a_card(project):
    project.configure(human={"approvers": ["ann"]})
    async with project.open(ScriptedModel(call("ops__restart", service="checkout"))) as agent:
        await agent.chat("restart", "c", by="ann")
        with pytest.raises(MidwatchError):
            await agent.cancel("c", by="bob")


async def test_the_model_is_told_that_a_question_was_cancelled(project):
    model = ScriptedModel(lambda request: asyncio.Event().wait(), "Hello.")
    async with project.open(model) as agent:
        first = asyncio.create_task(agent.chat("restart everything", "c"))
        await until(lambda: model.requests)
        await agent.cancel("c")
        await first
        await agent.chat("hello", "c")
    assert "cancelled the last request" in told(model.requests[-1])


async def test_an_input_that_was_stored_first_is_heard_first(project):
    model = ScriptedModel("Zero.", "One.", "Two.")
    async with project.open(model) as agent:
        await agent.chat("zeroth", "c")
        place = await agent.desk.conversation("c")
        await agent.desk.store.journal.accept(place, "k", e.Said(agent.desk.operator, "first"), project.clock())
        assert (await agent.chat("second", "c")).text == "Two."


async def test_a_message_that_another_process_has_answered_meanwhile_is_not_answered_again(project):
    ours, theirs = ScriptedModel("Zero."), ScriptedModel("Theirs.")
    async with project.open(ours) as agent, project.open(theirs) as other:
        await agent.chat("zeroth", "c")
        place, said = await agent.desk.conversation("c"), e.Said(agent.desk.operator, "first")
        arrival = await agent.desk.store.journal.hand_in(place, "k", said, project.clock(), 0)
        await other.switchboard.advance("c")
        agent.switchboard.wake("c", "k", arrival)
        assert (await agent.switchboard.reply_to("c", "k")).reply.text == "Theirs."
    assert arrival.only and len(ours.requests) == 1
