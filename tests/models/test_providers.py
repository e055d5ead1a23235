"""What holds for every provider. The servers are scripted."""

import asyncio
import json

import msgspec
import pytest
from support.models import llm, question
from support.project import until

from midwatch.messages import (
    Completion,
    Image,
    Message,
    Request,
    Text,
    Thinking,
    ToolResult,
    ToolSpec,
    ToolUse,
    Usage,
)
from midwatch.progress import CallWritten, Token
from midwatch.testing import call

STATUS = ToolSpec("ops__status", "Status", {"type": "object", "properties": {"service": {"type": "string"}}})

KEPT_THINKING = {"responses": "encrypted_content"}


def after(completion):
    """The request that follows `completion`, once that has been stored and read back."""
    said = msgspec.json.decode(msgspec.json.encode(Message("assistant", completion.parts)), type=Message)
    results = tuple(ToolResult(use.id, use.name, "up") for use in said.uses)
    return Request("Be brief.", (), (*question().messages, said, Message("user", results or (Text("And now?"),))))


async def test_a_turn_with_calls_and_an_approval_survives_a_restart(api, project, server):
    project.configure(llm=llm(api, server.url))
    server.thinks = True
    server.lines += [
        ["Looking.", call("ops__status", service="a"), call("ops__status", service="b")],
        call("ops__restart", service="a"),
        "Restarted a.",
    ]
    async with project.open() as agent:
        waiting = await agent.chat("fix it", conversation="c")
    async with project.open() as agent:
        reply = await agent.approve(waiting.pending[0].id, by="sam")

    assert (reply.status, reply.text) == ("completed", "Restarted a.")
    assert sorted(project.ran) == ["restart a", "status a", "status b"]
    assert server.refusals == []
    assert reply.usage.input_tokens + reply.usage.cache_write_tokens > 0


async def test_text_is_passed_on_in_pieces_and_calls_come_whole(api, asker):
    await asker.build(api)
    completion = await asker.ask(
        ["Zürich\u2028is  up ✓", call("ops__status", service="é", n=[1]), call("ops__list")]
    )

    said = Message("assistant", completion.parts)
    written = [it.use for it in asker.seen if isinstance(it, CallWritten)]
    assert written == said.uses[: 1 if api == "chat_completions" else 2]  # there, only the next call ends one
    assert said.text == "".join(it.text for it in asker.seen if isinstance(it, Token)) == "Zürich\u2028is  up ✓"
    assert asker.seen[0] == Token("Zürich")
    assert [(use.name, use.input) for use in said.uses] == [
        ("ops__status", {"service": "é", "n": [1]}),
        ("ops__list", {}),
    ]
    assert (completion.stop, completion.model) == ("end", asker.models[0].name)


@pytest.mark.parametrize("arguments", ['{"service": "chec', "[1, 2]", '"text"'])
async def test_arguments_that_are_not_an_object_are_kept_as_malformed(api, asker, arguments):
    await asker.build(api)
    completion = await asker.ask(ToolUse("one", "ops__status", {}, arguments))

    assert completion.parts == (ToolUse("one", "ops__status", {}, arguments),)
    assert (await asker.ask("Sorry.", request=after(completion))).parts[-1] == Text("Sorry.")


async def test_an_answer_that_hit_the_limit_says_so(api, asker):
    await asker.build(api)
    assert (await asker.ask(Completion((Text("It is"),), "length"))).stop == "length"


@pytest.mark.parametrize("api", ["anthropic", "bedrock", "chat_completions", "responses"])
async def test_a_refusal_says_so(api, asker):
    await asker.build(api)
    assert (await asker.ask(Completion((), "refusal"))).stop == "refusal"


async def test_usage_is_reported_and_priced(api, asker):
    await asker.build(api, price={"input": 2, "output": 10, "cache_read": 0.5})
    cached = 0 if api == "ollama" else 4000
    usage = (await asker.ask(Completion((Text("Up."),), usage=Usage(1000, 100, cached)))).usage

    assert usage == Usage(1000, 100, cached, 0, pytest.approx(0.003 + cached * 0.5e-6))


async def test_images_reach_the_model_from_messages_and_from_results(api, asker, server):
    await asker.build(api)
    asked, drawn = Image("image/png", "YXNrZWQh"), Image("image/jpeg", "ZHJhd24h")
    messages = (
        Message("user", (asked, Text("What is this?"))),
        Message("assistant", (ToolUse("one", "chart", {}), ToolUse("two", "chart", {}))),
        Message(
            "user", (ToolResult("one", "chart", "a chart", images=(drawn,)), ToolResult("two", "chart", "no", True))
        ),
    )
    await asker.ask("A spike.", request=Request("Be brief.", (STATUS,), messages))

    sent = json.dumps(server.requests[0])
    for image in (asked, drawn):
        assert {
            "anthropic": f'"media_type": "{image.media_type}", "data": "{image.base64}"',
            "bedrock": f'"format": "{image.media_type[6:]}", "source": {{"bytes": "{image.base64}"}}',
            "ollama": f'"images": ["{image.base64}"]',
        }.get(api, f'"data:{image.media_type};base64,{image.base64}"') in sent


async def test_thinking_goes_back_to_its_own_model_and_to_no_other(api, asker, server):
    server.thinks, trace = True, KEPT_THINKING.get(api, "Let me see.")
    await asker.build(api)
    completion = await asker.ask(call("ops__status"))
    await asker.ask("Up.", request=after(completion))
    await asker.build(api, model="gpt-4o")
    await asker.ask("Up.", request=after(completion))

    assert isinstance(completion.parts[0], Thinking)
    assert [it for it in asker.seen if not isinstance(it, CallWritten)] == [Token("Up."), Token("Up.")]
    assert trace in json.dumps(server.requests[1].get("messages") or server.requests[1]["input"])
    assert trace not in json.dumps(server.requests[2])


async def test_calls_stay_valid_once_a_new_epoch_has_dropped_their_thinking(api, asker, server):
    server.thinks = True
    await asker.build(api)
    parts = (await asker.ask(["Looking.", call("ops__status")])).parts
    await asker.ask("Up.", request=after(Completion(tuple(p for p in parts if not isinstance(p, Thinking)))))

    assert server.refusals == []


async def test_room_multiplies_the_output_limit_up_to_the_models_cap(api, asker, server):
    await asker.build(api, model="claude-3-5-haiku", max_tokens=3000, context_window=50_000)
    for room in (1, 2, 4):
        await asker.ask("Up.", request=question(room=room))

    def limit(body):
        within = body | body.get("options", {}) | body.get("inferenceConfig", {})
        return next(
            within[key] for key in ("max_tokens", "max_output_tokens", "num_predict", "maxTokens") if key in within
        )

    assert [limit(body) for body in server.requests] == [3000, 6000, 8192]
    assert asker.models[0].window == 47_000


async def test_a_union_at_the_top_of_a_schema_is_offered_as_one_object(api, asker, server):
    await asker.build(api)
    branches = [{"properties": {"pod": {"type": "string"}}, "required": ["pod"]}, {"$ref": "#/$defs/node"}]
    schema = {"type": "object", "oneOf": branches, "$defs": {"node": {"properties": {"node": {"type": "integer"}}}}}
    await asker.ask(
        "Up.", request=question(tools=[ToolSpec("get", "", schema), ToolSpec("bare", "", {"type": "object"})])
    )

    sent = json.dumps(server.requests[0])
    assert '"properties": {"pod": {"type": "string"}, "node": {"type": "integer"}}' in sent
    assert "oneOf" not in sent
    assert "required" not in sent


async def test_one_bad_tool_is_set_aside_with_one_warning(api, asker, server, caplog):
    await asker.build(api)
    for _ in range(2):
        await asker.ask("Up.", request=question(tools=[ToolSpec("long" * 20, "Long", {"type": "object"}), STATUS]))

    assert "ops__status" in json.dumps(server.requests[1])
    assert "longlong" not in json.dumps(server.requests[1])
    assert [("longlong" in line, "at most 64" in line) for line in caplog.messages] == [(True, True)]


async def test_a_request_can_be_cancelled_and_the_next_one_is_answered(api, asker, server):
    await asker.build(api)
    release = asyncio.Event()

    async def slow(body):
        await release.wait()
        return "Late."

    task = asyncio.create_task(asker.ask(slow))
    await until(lambda: server.requests)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    release.set()

    assert (await asker.ask("Up.")).parts[-1] == Text("Up.")
    assert asker.seen == [Token("Up.")]


async def test_an_output_limit_meant_for_a_larger_model_leaves_room_for_the_question(asker):
    assert (await asker.build("ollama", max_tokens=16_384, context_window=8192)).window == 4096


async def test_an_image_of_several_megabytes_is_sent(api, asker):
    await asker.build(api, retries=0)
    request = Request("Be brief.", (), (Message("user", (Image("image/png", "AAAA" * 750_000), Text("What?"))),))

    assert (await asker.ask("A chart.", request=request)).parts[-1] == Text("A chart.")


@pytest.mark.parametrize("temperature", [None, 0, 0.7])
async def test_a_temperature_is_sent_only_if_one_is_set(api, asker, server, temperature):
    await asker.build(api, temperature=temperature)
    await asker.ask("Up.")
    (sent,) = server.requests
    assert (sent.get("options") or sent.get("inferenceConfig") or sent).get("temperature") == temperature
