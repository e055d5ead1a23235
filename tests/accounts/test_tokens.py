"""Whose token a call carries, and how it is renewed. The backend is a stand-in, and the model is scripted."""

import asyncio
import base64
import subprocess
import sys
import time

import pytest
from support.backends import Davepi, link_directly, stored, use
from support.project import until
from support.servers import free_port

from midwatch.config import load_config
from midwatch.errors import MidwatchError
from midwatch.records import HEARTBEAT, Principal
from midwatch.secrets.redactor import MOST_LEARNT, Redactor
from midwatch.testing import ScriptedModel, call


async def whoami(agent, by="ann"):
    reply = await agent.invoke("crm__whoami", by=by)
    return reply.error.code if reply.error else reply.data["email"].partition("@")[0]


async def test_each_person_acts_as_their_own_account_and_no_token_is_kept_readable(project, davepi, caplog):
    model = ScriptedModel(call("crm__whoami"), "You are Ann.")
    caplog.set_level("DEBUG")
    async with project.open(model) as agent:
        await link_directly(agent, "ann")
        await link_directly(agent, "bob", "bob")
        assert await asyncio.gather(*(whoami(agent, by) for by in ("ann", "bob", "cy"))) == [
            "ann",
            "bob",
            "UNLINKED",
        ]
        await agent.chat("who am I?", by="ann")
    assert '"seen":"[REDACTED]"' in model.requests[-1].messages[-1].results[0].text.replace(" ", "")
    everything = await stored(project) + f"{model.requests} {caplog.text} {davepi.requests}".encode()
    assert [token for token in davepi.issued if token.encode() in everything] == []


async def test_an_account_survives_a_restart_and_is_renewed_just_before_it_expires(project, davepi, clock):
    async with project.open() as agent:
        await link_directly(agent, "ann")
    async with project.open() as agent:
        clock.advance(12 * 60)
        assert (await whoami(agent), davepi.count("/auth/refresh")) == ("ann", 0)
        for renewals in (1, 2):
            clock.advance(13 * 60)
            assert (await whoami(agent), davepi.count("/auth/refresh")) == ("ann", renewals)


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
async def test_many_calls_at_once_refresh_once(project, davepi, clock, request, store):
    if store == "postgres":
        project.configure(store={"url": request.getfixturevalue("postgres_url")})
    async with project.open() as one, project.open() as other:
        await link_directly(one, "ann")
        clock.advance(3600)
        assert await asyncio.gather(*(whoami(agent) for agent in (one, other) * 10)) == ["ann"] * 20
    assert (davepi.count("/auth/refresh"), davepi.reuses) == (1, 0)


async def test_a_cancelled_call_still_keeps_the_token_that_its_refresh_brings(project, davepi, clock):
    async with project.open() as agent:
        await link_directly(agent, "ann")
        clock.advance(3600)
        davepi.hold = asyncio.Event()
        asking = asyncio.create_task(agent.desk.linking.accounts.credentials(agent.desk.identify("ann")))
        await until(lambda: davepi.spent)
        asking.cancel()
        await asyncio.sleep(0)
        asking.cancel()
        await asyncio.wait([asking])
        davepi.hold.set()
        assert (asking.cancelled(), await whoami(agent), davepi.count("/auth/refresh")) == (True, "ann", 1)


async def test_a_process_killed_in_a_refresh_holds_others_off_and_its_token_is_not_sent_again(
    project, davepi, clock
):
    clock.now = time.time() - 3600
    async with project.open() as agent:
        await link_directly(agent, None)
        _, elsewhere = davepi.pair("ann")
        davepi.hold, command = (
            asyncio.Event(),
            [sys.executable, "-m", "midwatch", "tools", "call", "crm__whoami", "{}"],
        )
        with subprocess.Popen(command, cwd=project.folder, stdin=subprocess.DEVNULL) as child:
            try:
                await until(lambda: davepi.spent)
                assert await agent.desk.store.holds.is_held(f"account\0{agent.desk.operator.identity}")
            finally:
                child.kill()
        clock.advance(3600)
        assert await whoami(agent, None) == "UNLINKED"
    assert (davepi.count("/auth/refresh"), davepi.reuses, elsewhere in davepi.refresh) == (1, 0, True)


@pytest.mark.parametrize(("status", "kept"), [(429, True), (503, True), (500, False), (504, False), (401, False)])
async def test_a_refresh_token_is_kept_only_if_the_backend_cannot_have_used_it(
    project, davepi, clock, status, kept
):
    async with project.open() as agent:
        await link_directly(agent, "ann")
        clock.advance(3600)
        davepi.status = status
        assert await whoami(agent) == ("AUTH_UNAVAILABLE" if kept else "UNLINKED")
        davepi.status = None
        assert (await whoami(agent), len(await agent.desk.linking.all())) == (
            ("ann", 1) if kept else ("UNLINKED", 0)
        )


async def test_a_backend_that_is_down_unlinks_nobody(project, clock):
    async with Davepi(clock).serving() as davepi:
        use(project, davepi)
        async with project.open() as agent:
            await link_directly(agent, "ann")
    async with project.open() as agent:
        clock.advance(13.5 * 60)
        assert (await agent.desk.linking.accounts.credentials(agent.desk.identify("ann"))).personal
        clock.advance(3600)
        error = (await agent.invoke("crm__whoami", by="ann")).error
        assert error.code == "AUTH_UNAVAILABLE" and "cannot be reached" in error.message
        assert "auth.login.url" in error.message and len(await agent.desk.linking.all()) == 1
        assert (await agent.unlink("ann"), await agent.desk.linking.all()) == ("logout_failed", [])


async def test_a_token_that_is_rejected_early_is_renewed(project, davepi):
    async with project.open() as agent:
        await link_directly(agent, "ann")
        davepi.access.clear()
        assert await asyncio.gather(whoami(agent), whoami(agent)) == ["ann", "ann"]
        assert davepi.count("/auth/refresh") == 1
        davepi.access.clear(), davepi.refresh.clear()
        assert (await whoami(agent), await agent.desk.linking.all()) == ("UNLINKED", [])


async def test_unlinking_logs_out_and_wins_against_a_refresh_under_way(project, davepi, clock):
    async with project.open() as agent:
        await link_directly(agent, "ann")
        clock.advance(3600)
        davepi.hold, asking = asyncio.Event(), asyncio.create_task(whoami(agent))
        await until(lambda: davepi.spent)
        unlinking = asyncio.create_task(agent.unlink("ann"))
        davepi.hold.set()
        assert (await unlinking, davepi.refresh) == ("unlinked", {})
        await asking
        assert (await whoami(agent), await agent.unlink("ann")) == ("UNLINKED", "not_linked")


async def test_linking_another_account_logs_the_first_out_and_voids_its_approval(project, davepi):
    async with project.open() as agent:
        await link_directly(agent, "ann")
        (pending,) = (await agent.invoke("crm__close", by="ann")).pending
        await link_directly(agent, "ann", "bob")
        assert (await agent.approve(pending.id, "ann")).data is None
    assert (list(davepi.refresh.values()), davepi.count("/api")) == (["bob"], 0)


async def test_tokens_go_to_no_other_backend_than_issued_them(project, davepi):
    async with project.open() as agent:
        await link_directly(agent, "ann")
    use(project, davepi, login={"url": f"http://127.0.0.1:{free_port()}"})
    async with project.open() as agent:
        assert await whoami(agent) == "UNLINKED"
    use(project, davepi, mode="service", token=davepi.pair("bob")[0])
    async with project.open() as agent:
        assert await whoami(agent) == "bob"


async def test_with_another_key_the_log_says_why_people_must_link_again(project, davepi, caplog):
    async with project.open() as agent:
        await link_directly(agent, "ann")
    project.configure(store={"secret_key": "another-key-Zq4vN8xKp2Lw"})
    async with project.open() as agent:
        assert await whoami(agent) == "UNLINKED" and "Restore store.secret_key" in caplog.text
        await link_directly(agent, "ann")
        assert await whoami(agent) == "ann"


async def test_a_turn_that_no_person_started_has_no_account(project, davepi):
    project.configure(people={"ann": ["slack:U0ANN"]})
    async with project.open() as agent:
        await link_directly(agent, "ann")
        assert await whoami(agent, Principal("slack", "U0ANN", person="ann")) == "ann"
        for asker in (HEARTBEAT, Principal("slack", "U0ANN", "schedule", person="ann")):
            assert await whoami(agent, asker) == "AUTH_REQUIRED"


async def test_a_shared_conversation_uses_nobodys_account(project, davepi):
    async with project.open() as agent:
        await link_directly(agent, "ann")
        reply = await agent.invoke("crm__whoami", by="ann", audience="team")
    assert "private conversation" in reply.error.message and not davepi.count("/api")


@pytest.mark.parametrize(("mode", "without"), [("service", "AUTH_REJECTED"), ("per-user", "UNLINKED")])
async def test_a_host_supplies_a_persons_token_itself(project, davepi, clock, mode, without):
    use(project, davepi, mode=mode, login=None)
    async with project.open() as agent:
        await agent.supply_token(f"Bearer {davepi.pair('ann')[0]}", "ann")
        assert [await whoami(agent), await whoami(agent, "bob")] == ["ann", without]
        for bad in ("", "two words", "line\nbreak", "é" * 20, "x" * 16_385):
            with pytest.raises(MidwatchError) as refused:
                await agent.supply_token(bad, "ann")
            assert (refused.value.code, await whoami(agent)) == ("AUTH_TOKEN_INVALID", without)
        await agent.supply_token("stale-token-1", "ann", seconds=600)
        assert "Supply a new one" in (await agent.invoke("crm__whoami", by="ann")).error.message
        clock.advance(600)
        assert await whoami(agent) == "UNLINKED"
        with pytest.raises(MidwatchError, match=r"auth\.login or auth\.oauth"):
            await agent.link("ann")


def test_the_tokens_last_used_are_hidden_in_any_spelling(monkeypatch):
    monkeypatch.setattr("midwatch.secrets.redactor.MOST_LEARNT", most := MOST_LEARNT // 64)
    redactor, tokens = Redactor(["given-value"]), [f"tok/{number:04}+Zq4vN8xKp2" for number in range(most + 1)]
    for token in (*tokens[:-1], tokens[0], tokens[-1], "k"):
        redactor.learn(token)
    text = f"given-value {base64.b64encode(tokens[0].encode()).decode()} {tokens[1]} {tokens[-1]}"
    assert redactor.text(text) == f"[REDACTED] [REDACTED] {tokens[1]} [REDACTED]"


OAUTH = {"authorize_url": "https://id.example/a", "token_url": "https://id.example/t", "client_id": "c"}


@pytest.mark.parametrize(
    ("auth", "problem"),
    [
        ({"mdoe": "per-user"}, 'Did you mean "mode"'),
        ({"login": {"url": "https://crm.example"}, "oauth": OAUTH}, "login or oauth, not both"),
        ({"oauth": {**OAUTH, "token_url": "http://id.example/t"}}, "token_url should be an https://"),
        ({"oauth": {**OAUTH, "client_id": ""}}, "auth.oauth.client_id"),
        ({"mode": "per-user", "oauth": OAUTH, "cookie": {"enabled": True}}, "userinfo_url"),
    ],
)
def test_a_block_that_cannot_work_safely_is_refused(project, auth, problem):
    project.configure(auth=auth)
    with pytest.raises(MidwatchError, match=problem):
        load_config(project.config)
