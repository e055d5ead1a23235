"""A scripted server that sends an answer in small pieces, and holds back its end."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from support.models import llm
from support.project import until
from support.wires import Converse, OllamaChat, Responses

from midwatch.messages import Completion, Text
from midwatch.models import ModelError
from midwatch.progress import Token
from midwatch.testing.server.anthropic import Messages
from midwatch.testing.server.openai import ChatCompletions

WIRES = {
    "anthropic": Messages,
    "bedrock": Converse,
    "chat_completions": ChatCompletions,
    "responses": Responses,
    "ollama": OllamaChat,
}


@pytest.mark.parametrize("drops", [False, True])
async def test_text_is_shown_before_the_answer_ends_and_a_dropped_connection_is_no_answer(api, asker, drops):
    wire = WIRES[api]()
    content, ending = map(b"".join, wire.stream(Completion((Text("Zürich ✓"),))))

    async def answer(request):
        await request.read()
        response = web.StreamResponse(headers={"Content-Type": wire.content_type})
        await response.prepare(request)
        for at in range(len(content)):
            await response.write(content[at : at + 1])
            await asyncio.sleep(0)
        await until(lambda: Token(" ✓") in asker.seen)
        if drops:
            request.transport.abort()
        else:
            await response.write(ending)
        return response

    async with RawTestServer(answer, host="127.0.0.1") as slow:
        asker.project.configure(llm=llm(api, f"http://127.0.0.1:{slow.port}", retries=0))
        await asker.build_configured()
        if drops:
            with pytest.raises(ModelError) as raised:
                await asker.ask()
            assert (raised.value.code, raised.value.retry) == ("MODEL_UNREACHABLE", True)
        else:
            assert (await asker.ask()).parts[-1] == Text("Zürich ✓")


@pytest.mark.parametrize("drops", [False, True])
async def test_an_answer_is_whole_at_done_whatever_a_gateway_calls_its_stream_or_does_next(asker, drops):
    content, ending = map(b"".join, ChatCompletions().stream(Completion((Text("Up."),))))
    answered = asyncio.Event()

    async def answer(request):
        response = web.StreamResponse(headers={"Content-Type": "text/plain"})
        await response.prepare(request)
        await response.write((content + ending).replace(b"\n", b"\r\n"))
        await until(lambda: asker.seen)
        if drops:
            request.transport.abort()
        await answered.wait()
        return response

    async with RawTestServer(answer, host="127.0.0.1") as gateway:
        await asker.build("chat_completions", base_url=f"http://127.0.0.1:{gateway.port}/v1", retries=0)
        assert (await asker.ask()).parts == (Text("Up."),)
        answered.set()
