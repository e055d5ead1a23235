"""Reads start while the model is still writing the rest of its reply."""

import asyncio

import pytest
from support.models import llm
from support.project import told, until

from midwatch import events as e
from midwatch.messages import ToolUse
from midwatch.progress import CallWritten, Retrying
from midwatch.testing import ScriptedModel, call
from midwatch.testing.server import ModelServer

A, B = call("ops__status", service="a"), call("ops__status", service="b")


class Writing(ScriptedModel):
    """Announces `first`, and gives its first line only once `go` is set."""

    def __init__(self, first, *lines):
        super().__init__(*lines)
        self.first, self.go, self.watch = first, asyncio.Event(), None

    async def complete(self, request, watch):
        if not self.requests:
            self.watch = watch
            for use in self.first:
                watch(CallWritten(use))
            await self.go.wait()
        return await super().complete(request, watch)


async def prefetched(agent):
    events = (entry.event for entry in await agent.desk.store.journal.read("c"))
    return [it.call for it in events if isinstance(it, e.Prefetched)]


async def test_a_read_runs_before_the_reply_ends_and_only_once(project):
    model, shown = Writing([A], [A, B], "Both are up."), []
    async with project.open(model) as agent:
        turn = asyncio.create_task(agent.chat("look", "c", watch=shown.append))
        await until(lambda: project.ran == ["status a"])
        model.go.set()
        assert (await turn).text == "Both are up."
        (early,) = await prefetched(agent)
        assert early.id in [it.call.id for it in shown if hasattr(it, "outcome")]

    assert project.ran == ["status a", "status b"]
    assert told(model.requests[1]).count('"status":"done"') == 2
    assert not any(isinstance(it, CallWritten) for it in shown)


@pytest.mark.parametrize(
    "before",
    [
        call("ops__restart", service="a"),
        call("ops__status", servce="a"),
        call("ops__nothing"),
        ToolUse("", "ops__status", {}, '{"service": "a'),
    ],
)
async def test_nothing_is_prefetched_after_a_write_or_an_unsound_call(project, before):
    model = Writing([A, before, B], [A, before, B], "Done.")
    async with project.open(model) as agent:
        turn = asyncio.create_task(agent.chat("look", "c"))
        await until(lambda: project.ran)
        await until(lambda: not model.watch.written)
        model.go.set()
        await turn
        assert [it.input for it in await prefetched(agent)] == [A.input]


@pytest.mark.parametrize(
    ("use", "blocks"),
    [
        (call("ops__ping", service="a"), {}),
        (A, {"human": {"overrides": {"ops__status": "approve"}}}),
        (A, {"human": {"rules": [{"tools": "ops__status", "level": "deny"}]}}),
    ],
)
async def test_only_a_read_that_asks_nobody_is_prefetched(project, use, blocks):
    project.configure(**blocks)
    model = Writing([use], [use], "Done.")
    async with project.open(model) as agent:
        turn = asyncio.create_task(agent.chat("look", "c"))
        await until(lambda: model.watch and not model.watch.written)
        model.go.set()
        await turn
        assert await prefetched(agent) == []


async def test_a_read_of_an_attempt_that_failed_is_on_record_and_its_result_is_not_used(project):
    model = Writing([A], [B], "Done.")
    async with project.open(model) as agent:
        turn = asyncio.create_task(agent.chat("look", "c"))
        await until(lambda: project.ran)
        model.watch(Retrying("the stream broke"))
        model.go.set()
        await turn
        assert [it.input for it in await prefetched(agent)] == [A.input]

    assert told(model.requests[1]) == '{"service":"b","status":"done"}'


async def test_a_cancel_does_not_wait_for_a_prefetched_read(project):
    slow = call("ops__status", service="slow")
    async with project.open(Writing([slow], [slow])) as agent:
        turn = asyncio.create_task(agent.chat("look", "c"))
        await until(lambda: project.ran)
        await agent.cancel("c")
        assert "ancelled" in (await turn).text
    project.release()


async def test_calls_that_a_provider_streams_slowly_are_prefetched(project):
    async with ModelServer([[A, B, call("ops__status", service="c")], "Up."], pace=0.3) as server:
        project.configure(llm=llm("anthropic", server.url))
        async with project.open() as agent:
            assert (await agent.chat("look", "c")).text == "Up."
            assert (await prefetched(agent))[0].input == A.input
    assert sorted(project.ran) == ["status a", "status b", "status c"]
