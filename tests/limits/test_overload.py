"""Overload is refused with a time to come back, and nothing acknowledged is lost. The model is scripted."""

import asyncio
import resource
from collections import Counter

import pytest
from support import alerts
from support.api import echo, served
from support.drivers import all_drivers, serving
from support.mcp_client import over_http
from support.project import until

from midwatch.alerts import receiving
from midwatch.runner import descriptors
from midwatch.testing import ScriptedModel


class Stalled(ScriptedModel):
    """Answers nothing until `go` is set."""

    def __init__(self):
        super().__init__(then=self.late)
        self.go = asyncio.Event()

    async def late(self, request):
        await self.go.wait()
        return echo(request)


def trigger(api, channel, message="hi", key=None):
    return api.post("/api/trigger", key and {"Idempotency-Key": key}, message=message, channel_id=channel)


def outcomes(answers):
    return Counter(it.refusal if it.status >= 400 else it.status for it in answers)


async def test_a_burst_fills_the_room_exactly_and_all_that_was_taken_is_answered(project):
    async with served(project, model := Stalled(), limits={"turns_at_once": 10}) as api:
        answers = await asyncio.gather(*(trigger(api, f"c{n}", f"m{n}") for n in range(30)))
        assert outcomes(answers) == {202: 10, (503, "OVERLOADED"): 20}
        assert {it.headers["Retry-After"] for it in answers if it.status == 503} == {"5"}
        assert (await api.chat("hi", stream=True)).refusal == (503, "OVERLOADED")
        assert len((await api.get("/api/conversations")).json) == 10
        model.go.set()
        for n, it in enumerate(answers):
            if it.status == 202:
                assert (await api.get(f"{it.headers['Location']}?wait=true")).json["text"] == f"Answer to m{n}."
        await alerts.rest(api.agent)
        assert (await api.chat("again")).status == 200


async def test_one_conversation_cannot_take_the_room_of_all(project):
    async with served(project, model := Stalled(), limits={"queued_per_conversation": 5, "queued": 8}) as api:
        first = await trigger(api, "loud", key="first")
        answers = await asyncio.gather(*(trigger(api, "loud") for _ in range(10)))
        assert outcomes(answers) == {202: 4, (429, "QUEUE_FULL"): 6}
        assert all(it.headers["Retry-After"] for it in answers if it.status == 429)
        assert outcomes([await trigger(api, "other") for _ in range(4)]) == {202: 3, (503, "OVERLOADED"): 1}
        assert (await trigger(api, "loud", key="first")).json == first.json
        assert (await trigger(api, "loud", "cancel")).status == 202
        model.go.set()


async def test_a_conversation_that_never_rests_has_room_as_it_is_answered(project):
    turn = asyncio.Semaphore(0)

    async def in_step(request):
        await turn.acquire()
        return "Done."

    async with served(project, ScriptedModel(then=in_step), limits={"queued_per_conversation": 2}) as api:
        await trigger(api, "busy")
        for count in range(1, 6):
            assert [(await trigger(api, "busy")).status for _ in range(2)] == [202, 429]
            turn.release()

            async def answered(count=count):
                return len(await api.agent.desk.store.journal.replies("trigger:busy")) == count

            await until(answered)
        turn.release()


async def test_decisions_and_the_library_pass_when_an_mcp_call_does_not(project):
    async with served(project, model := Stalled(), limits={"turns_at_once": 1}) as api:
        asked = await api.agent.invoke("ops__restart", {"service": "web"})
        await alerts.rest(api.agent)
        assert (await trigger(api, "full")).status == 202
        async with over_http(api.host.url, api.token) as client:
            refused = await client.call_tool("ops__status", {"service": "db"})
        assert refused.is_error and "OVERLOADED" in str(refused) and "Try again in 5 s" in str(refused)
        assert (await api.post(f"/api/approvals/{asked.pending[0].id}/approve")).status == 200
        assert (await api.agent.invoke("ops__status", {"service": "web"})).status == "completed"
        assert project.ran == ["restart web", "status web"]
        model.go.set()


async def test_hundreds_of_turns_run_at_once_by_default(project):
    async with served(project, model := Stalled(), learning={"enabled": False}) as api:
        intake, by = api.agent.intake, api.agent.desk.operator
        places = [await intake.place(None, by) for _ in range(300)]
        await asyncio.gather(*(intake.say(place, by, "hi") for place in places))
        await until(lambda: len(model.requests) == 300)
        model.go.set()


@pytest.mark.parametrize("platform", ["slack", "telegram"])
async def test_a_chat_message_waits_in_the_store_until_there_is_room(project, platform, caplog):
    async with (
        all_drivers()[platform]() as chat,
        serving(project, chat, model := Stalled(), limits={"queued_per_conversation": 1}),
    ):
        thread = await chat.say("one")
        await until(lambda: model.requests)
        await chat.say("two", thread=thread)
        await until(lambda: "have no reply yet" in caplog.text)
        model.go.set()
        project.clock.advance(5)
        await chat.shown(thread, "Answer to two")
        assert len(model.requests) == 2


async def test_alerts_past_what_can_be_stored_are_sent_back_whole(project, monkeypatch):
    monkeypatch.setattr(receiving, "MOST_PENDING_BYTES", 2 * receiving.LEAST_BYTES)
    go, change = asyncio.Event(), receiving.Incidents.change

    async def slowly(self, work):
        await go.wait()
        return await change(self, work)

    monkeypatch.setattr(receiving.Incidents, "change", slowly)
    async with served(project, ScriptedModel(then="Looked.")) as api:
        sending = [asyncio.create_task(api.post("/alerts", alerts=[alerts.firing(f"A{n}")])) for n in range(5)]
        await until(lambda: sum(it.done() for it in sending) == 3)
        go.set()
        answers = await asyncio.gather(*sending)
        assert outcomes(answers) == {200: 2, (503, "OVERLOADED"): 3}
        assert all(it.headers["Retry-After"] for it in answers if it.status == 503)
        again = await alerts.send(api, *(alerts.firing(f"A{n}") for n in range(5)))
        assert again == {"new": 3, "repeated": 2}


def test_a_server_raises_its_limit_on_open_files(caplog):
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, before[1]))
        descriptors.make_room(500)
        assert resource.getrlimit(resource.RLIMIT_NOFILE) == (3024, before[1]) and not caplog.text
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)
