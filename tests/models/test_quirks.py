"""What is particular to one provider. The servers are scripted."""

import base64
import json
import sys

import pytest
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from support.models import question

from midwatch.errors import MidwatchError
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
from midwatch.testing import call
from midwatch.testing.server import ModelServer
from midwatch.testing.server.openai import ChatCompletions
from midwatch.testing.server.script import sse

SIGNED = {"extra_content": {"google": {"thought_signature": "c2lnbmVk"}}}


def answering(*parts, images=()):
    said = Message("assistant", parts)
    results = tuple(ToolResult(use.id, use.name, "down", True, images) for use in said.uses)
    return Request("Be brief.", (), (*question().messages, said, Message("user", results)))


async def test_geminis_thought_signature_goes_back_with_its_call_and_to_no_other_model(asker, server):
    await asker.build("chat_completions", model="gemini-3-pro")
    request = answering(*(await asker.ask(ToolUse("one", "status", {}, opaque=SIGNED))).parts)
    await asker.ask("Up.", request=request)
    await asker.build("chat_completions", model="llama")
    await asker.ask("Up.", request=request)

    gemini, llama = (body["messages"][2]["tool_calls"][0] for body in server.requests[1:])
    assert gemini["extra_content"] == SIGNED["extra_content"]
    assert "extra_content" not in llama


async def test_gemini_can_take_over_another_models_calls(asker, server):
    await asker.build("chat_completions", model="gemini-3-pro")
    await asker.ask("Up.", request=answering(ToolUse("one", "status", {})))

    assert "skip_thought_signature_validator" in json.dumps(server.requests[0]["messages"][2])


class Deltas(ChatCompletions):
    path = "/odd/chat/completions"

    def __init__(self, *deltas):
        self.deltas = deltas

    def stream(self, completion):
        return [sse({"choices": [{"delta": delta}]}) for delta in self.deltas], super().stream(completion)[1]


async def streamed(asker, *deltas):
    async with ModelServer(then="", wires=[Deltas(*deltas)]) as odd:
        await asker.build("chat_completions", base_url=f"{odd.url}/odd")
        return (await asker.ask()).parts


@pytest.mark.parametrize("index", [{}, {"index": 0}])
async def test_calls_without_an_index_of_their_own_are_told_apart(asker, index):
    calls = [{**index, "id": id, "function": {"name": "get", "arguments": f'{{"n":"{id}"}}'}} for id in "ab"]
    parts = await streamed(asker, *({"tool_calls": [each]} for each in calls))

    assert parts == (ToolUse("a", "get", {"n": "a"}), ToolUse("b", "get", {"n": "b"}))


async def test_openrouters_reasoning_details_are_put_together(asker):
    pieces = [{"text": "Let me"}, {"text": " see."}, {"text": None, "signature": "s"}]
    parts = await streamed(
        asker, *({"reasoning_details": [{"type": "reasoning.text", "index": 0, **p}]} for p in pieces)
    )

    whole = {"type": "reasoning.text", "index": 0, "text": "Let me see.", "signature": "s"}
    assert parts[0].block == {"reasoning_details": [whole]}


@pytest.mark.parametrize(("model", "key"), [("gpt-5.4", "max_completion_tokens"), ("gpt-oss", "max_tokens")])
async def test_a_compatible_server_gets_the_output_limit_under_the_name_its_model_takes(asker, server, model, key):
    await asker.build("chat_completions", model=model, max_tokens=100)
    await asker.ask("Up.")

    assert {name: value for name, value in server.requests[0].items() if name.startswith("max_")} == {key: 100}


async def test_openai_stores_nothing_and_gets_its_reasoning_and_phase_back(asker, server):
    server.thinks = True
    await asker.build("responses")
    await asker.ask("Up.", request=answering(*(await asker.ask(["Looking.", call("status")])).parts))

    body = server.requests[1]
    assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])
    assert body["input"][1:3] == [
        {"type": "reasoning", "id": "item_0", "summary": [], "encrypted_content": "sealed"},
        {"role": "assistant", "content": "Looking.", "phase": "commentary"},
    ]
    assert body.keys() <= ResponseCreateParamsStreaming.__annotations__.keys()


@pytest.mark.parametrize(
    ("model", "points"),
    [
        ("us.anthropic.claude-sonnet-4-6", 4),
        ("amazon.nova-pro-v1:0", 1),
        ("anthropic.claude-3-haiku-20240307-v1:0", 0),
        ("meta.llama3-3-70b-instruct-v1:0", 0),
    ],
)
async def test_bedrock_gets_cache_points_only_where_the_model_takes_them(asker, server, model, points):
    await asker.build("bedrock", model=model)
    messages = answering(ToolUse("one", "status", {})).messages
    await asker.ask("Up.", request=Request("Be brief.", (ToolSpec("status", "", {"type": "object"}),), messages))

    assert server.requests[0]["modelId"] == model
    assert json.dumps(server.requests[0]).count("cachePoint") == points


async def test_bedrock_models_that_take_only_text_results_get_images_beside_them(asker, server):
    await asker.build("bedrock", model="meta.llama4-scout")
    await asker.ask("Up.", request=answering(ToolUse("one", "chart", {}), images=(Image("image/png", "YQ=="),)))

    result, _, image = server.requests[0]["messages"][2]["content"]
    assert result == {"toolResult": {"toolUseId": "one", "content": [{"text": "down"}]}}
    assert image["image"]["source"] == {"bytes": "YQ=="}


async def test_bedrocks_redacted_thinking_goes_back_byte_for_byte(asker, server):
    await asker.build("bedrock")
    parts = (await asker.ask([Thinking("", {"redacted": b"\xff\x00"}), call("status")])).parts
    await asker.ask("Up.", request=answering(*parts))

    sent = server.requests[1]["messages"][1]["content"][0]["reasoningContent"]["redactedContent"]
    assert base64.b64decode(sent) == b"\xff\x00"


async def test_bedrock_signs_with_the_configured_keys(asker, server):
    await asker.build("bedrock")
    await asker.ask("Up.")

    assert "Credential=dummy-id/" in server.headers[0]["Authorization"]


async def test_bedrock_needs_no_keys_in_the_config(asker, server, tmp_path):
    aws = tmp_path / "home" / ".aws"
    aws.mkdir()
    (aws / "config").write_text(
        "[default]\nregion=eu-west-1\naws_access_key_id=chain-id\naws_secret_access_key=dummy\n"
    )
    await asker.build("bedrock", bedrock={})
    await asker.ask("Up.")

    assert "Credential=chain-id/" in server.headers[0]["Authorization"]
    assert "/eu-west-1/bedrock/" in server.headers[0]["Authorization"]


@pytest.mark.parametrize(
    ("block", "code", "fix"),
    [
        ({}, "MODEL_NO_REGION", "llm.bedrock.region"),
        ({"region": "us-east-1"}, "MODEL_NO_KEY", "default credentials"),
        ({"region": "us-east-1", "profile": "absent"}, "MODEL_NO_KEY", "absent"),
    ],
)
async def test_bedrock_names_what_it_lacks(asker, block, code, fix):
    with pytest.raises(MidwatchError, match=fix) as raised:
        await asker.build("bedrock", bedrock=block)
    assert raised.value.code == code


async def test_bedrock_without_boto3_names_the_install_command(asker, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    monkeypatch.delitem(sys.modules, "midwatch.models.bedrock", raising=False)
    with pytest.raises(MidwatchError, match=r"-m pip install 'boto3>="):
        await asker.build("bedrock")


async def test_claude_is_not_offered_a_tool_whose_field_it_would_refuse(asker, server, caplog):
    await asker.build("anthropic")
    await asker.ask("Up.", request=question(tools=[ToolSpec("odd", "", {"properties": {"filter[id]": {}}})]))

    assert "tools" not in server.requests[0]
    assert "filter[id]" in caplog.text


async def test_openai_gets_properties_and_items_spelt_out_and_data_left_alone(asker, server):
    await asker.build("chat_completions")
    fields = {"type": {"type": "object", "default": {"type": "array"}}, "tags": {"type": ["array", "null"]}}
    await asker.ask("Up.", request=question(tools=[ToolSpec("tag", "", {"type": "object", "properties": fields})]))

    assert server.requests[0]["tools"][0]["function"]["parameters"]["properties"] == {
        "type": {"type": "object", "default": {"type": "array"}, "properties": {}},
        "tags": {"type": ["array", "null"], "items": {}},
    }


async def test_ollama_is_given_its_window_and_nested_schemas_in_full(asker, server):
    await asker.build("ollama", context_window=32_768)
    node = {"type": "object", "properties": {"kind": {"enum": ["a"]}, "child": {"$ref": "#/$defs/node"}}}
    schema = {"type": "object", "properties": {"tree": {"$ref": "#/$defs/node"}}, "$defs": {"node": node}}
    await asker.ask("Up.", request=question(tools=[ToolSpec("plant", "", schema)]))

    body = server.requests[0]
    assert (body["options"]["num_ctx"], body["truncate"]) == (32_768, False)
    assert body["tools"][0]["function"]["parameters"]["properties"]["tree"]["properties"] == {
        "kind": {"enum": ["a"]},
        "child": {"type": "object", "properties": {}},
    }


async def test_a_schema_whose_references_explode_is_set_aside(asker, server, caplog):
    await asker.build("ollama")
    levels = {str(n): {"properties": {side: {"$ref": f"#/$defs/{n + 1}"} for side in "ab"}} for n in range(40)}
    schema = {"properties": {"a": {"$ref": "#/$defs/0"}}, "$defs": levels | {"40": {}}}
    await asker.ask("Up.", request=question(tools=[ToolSpec("bomb", "", schema)]))

    assert server.requests[0]["tools"] == []
    assert "bomb" in caplog.text


@pytest.mark.parametrize(("read", "warned"), [(6000, False), (2048, True), (8192, True)])
async def test_ollama_warns_when_its_token_count_shows_a_cut(asker, caplog, read, warned):
    await asker.build("ollama", context_window=8192)
    await asker.ask(Completion((Text("Up."),), usage=Usage(read, 2)), request=question("word " * 5000))

    assert ("llm.context_window" in caplog.text) == warned
