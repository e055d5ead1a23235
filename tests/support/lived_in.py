"""A store with one of everything in it, and the check that it is all still there. The model is scripted."""

from pathlib import Path

from midwatch.accounts import Accounts
from midwatch.experience import Draft, Run
from midwatch.testing import ScriptedModel, call

FIRST_SCHEMA = Path(__file__).with_name("store_0001.sql")
"""What `live_in` left in a store of schema 0001, under this key."""
FIRST_KEY = "the key of the store at 0001"

TOKEN = "t0ken-of-sam-0123456789"
WRITE = "memory__memory_write"
BIG = """
from midwatch.tools import tool

@tool(read_only=True)
def dump() -> str:
    "Many lines."
    return "".join(f"line {n} of the log\\n" for n in range(500))
"""


def furnish(project):
    project.skill("big", BIG)
    project.configure(skills={"allowed": ["ops", "big", "memory"]}, human={"approvers": ["sam"]})


async def live_in(project):
    furnish(project)
    model = ScriptedModel(call("big__dump"), "The heron is fine.", call("ops__restart", service="checkout"))
    async with project.open(model) as agent:
        await agent.chat("how is the heron?", "done", by="sam")
        await agent.chat("restart checkout", "waiting", by="sam")
        await agent.invoke(WRITE, {"path": "MEMORY.md", "content": "Checkout is ours."}, by="sam")
        await agent.invoke(WRITE, {"path": "profile.md", "content": "Likes tables."}, by="sam")
        await agent.remember("billing runs in Frankfurt", by="sam")
        await agent.supply_token(TOKEN, by="sam")
        await agent.desk.learning.lessons.add(
            Run("r", "midwatch", "prod", "default"), [Draft("Drain a node before a reboot")]
        )


async def check_whole(project, doubted=False):
    """It ends by approving the open card, and if that is `doubted` the one that takes its place."""
    furnish(project)
    model = ScriptedModel(then="Done.")
    async with project.open(model) as agent:
        desk = agent.desk
        [card] = await desk.approvals()
        assert (card.conversation, [job.key for job in await desk.store.jobs.of_kind("expire")]) == (
            "waiting",
            [card.wait.id],
        )
        [handle] = await desk.store.results.handles("done")
        assert b"line 499 of the log" in b"".join([it async for it in desk.store.results.chunks("done", handle)])
        assert "Frankfurt" in (await agent.recall("billing", by="sam"))[0].text
        assert len(await desk.learning.base.read(lambda book: book.lessons.find())) == 1
        assert (await Accounts(desk.config, desk.store, desk.clock).account("library:sam")).tokens.access == TOKEN
        assert [it.path for it in desk.memory.history()] == ["MEMORY.md"]

        await agent.chat("and now?", "done", by="sam")
        assert "The heron is fine." in str(model.requests[-1].messages)
        await agent.chat("hello", "new", by="sam")
        assert "Checkout is ours." in model.requests[-1].system and "Likes tables." in model.requests[-1].system
        await agent.invoke(WRITE, {"path": "notes.md", "content": "The ids go on."}, by="sam")
        reply = await agent.approve(card.wait.id, by="sam")
        if doubted:
            assert project.ran == [] and "may have run in the other one" in reply.pending[0].reason
            reply = await agent.approve(reply.pending[0].id, by="sam")
        assert reply.status == "completed"
    assert project.ran == ["restart checkout"]
