"""Prices and the prompt cache. The server is scripted, and its bill is a model of Anthropic's."""

import json

import genai_prices
import pytest
from support.models import llm, question

from midwatch.messages import Completion, Text, Usage
from midwatch.testing import call
from midwatch.testing.server import ModelServer

LONG = "Be brief. " * 600


@pytest.mark.parametrize(
    ("api", "provider", "cache", "input"),
    [
        ("anthropic", "anthropic", "5m", 1000),
        ("anthropic", "anthropic", "1h", 1000),
        ("bedrock", "aws", "5m", 1000),
        ("responses", "openai", "5m", 1000),
        ("responses", "openai", "5m", 300_000),
    ],
)
async def test_each_default_model_costs_what_genai_prices_says(asker, api, provider, cache, input):
    model = await asker.build(api, cache=cache, **({"model": None} if api == "responses" else {}))
    cost = (await asker.ask(Completion((Text("Up."),), usage=Usage(input, 200, 3000, 400)))).usage.cost

    counts = {
        "input_tokens": input + 3400,
        "output_tokens": 200,
        "cache_read_tokens": 3000,
        "cache_write_tokens": 400,
    }
    usage = genai_prices.Usage(**counts, **({"cache_write_1h_tokens": 400} if cache == "1h" else {}))
    listed = genai_prices.calc_price(usage, model.name.partition(":")[2], provider_id=provider)
    assert cost == pytest.approx(float(listed.total_price))
    assert cost > 0
    assert model.unpriced == ()


async def test_an_unknown_price_counts_as_nothing_and_can_be_found_out(asker):
    model = await asker.build("chat_completions", model="home-made", fallback="home-made-too")

    assert (await asker.ask("Up.")).usage.cost == 0
    assert model.unpriced == ("openai:home-made", "openai:home-made-too")
    assert (
        await asker.build("chat_completions", model="home-made", price={"input": 0, "output": 0})
    ).unpriced == ()
    assert (await asker.build("ollama")).unpriced == ()


async def test_each_request_reads_all_of_the_last_from_the_cache_however_many_calls_came_between(project, server):
    project.configure(llm=llm("anthropic", server.url), bot={"system_prompt": LONG})
    server.thinks, totals = True, []

    def noting(answer):
        return lambda body: totals.append(server.usage) or answer

    server.lines += map(noting, [[call("ops__status", service=str(n)) for n in range(15)], "Up.", "Still up."])
    async with project.open() as agent:
        await agent.chat("check all", conversation="c")
        await agent.chat("and now?", conversation="c")

    _, first, second, third = *totals, server.usage
    assert second.cache_read_tokens == first.cache_write_tokens > 1024
    assert third.cache_read_tokens - second.cache_read_tokens == second.cache_write_tokens
    assert third.input_tokens == 0


async def test_a_new_conversation_reads_the_prefix_from_the_cache(asker):
    await asker.build()
    await asker.ask("Up.", request=question("One?", LONG))

    assert (await asker.ask("Up.", request=question("Two?", LONG))).usage.cache_read_tokens > 1500


@pytest.mark.parametrize(("api", "mark"), [("anthropic", "cache_control"), ("bedrock", "cachePoint")])
async def test_the_cache_can_be_off_or_last_an_hour(asker, server, api, mark):
    for setting, wanted in [("5m", True), ("1h", True), ("off", True), (False, True), ("5m", False)]:
        await asker.build(api, cache=setting)
        await asker.ask("Up.", request=question(cache=wanted))

    sent = map(json.dumps, server.requests)
    assert [(each.count(mark), each.count('"1h"')) for each in sent] == [(2, 0), (2, 2), (0, 0), (0, 0), (0, 0)]


async def test_a_conversation_with_pauses_comes_to_be_cached_for_an_hour(project, clock):
    async with ModelServer(then="Up.", clock=clock) as server:
        project.configure(llm=llm("anthropic", server.url))
        async with project.open() as agent:
            usages = []
            for pause in (0, 60, 600, 600, 60):
                clock.advance(pause)
                usages.append((await agent.chat("Is it up?", "slow")).usage)
            await agent.chat("Is it up?", "quick")

    assert ['"1h"' in json.dumps(body) for body in server.requests] == [False, False, True, True, True, False]
    assert [it.cache_read_tokens > 0 for it in usages] == [False, True, False, True, True]
    assert usages[2].cost / usages[0].cost == pytest.approx(2 / 1.25, rel=0.1)


async def test_openai_is_not_paid_to_cache_a_request_that_nothing_follows(asker, server):
    await asker.build("responses")
    for cache in (True, False):
        await asker.ask("Up.", request=question(cache=cache))

    assert [body.get("prompt_cache_options") for body in server.requests] == [None, {"mode": "explicit"}]
