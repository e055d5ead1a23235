"""Config in, running agent out."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from functools import partial

from midwatch.agent import Agent
from midwatch.collector import collect_less_often
from midwatch.config import Config
from midwatch.desk import Desk, exported, load_project, open_desk
from midwatch.desk.opening import Source
from midwatch.engine import Engine
from midwatch.experience import Event, Run
from midwatch.gate import Gate
from midwatch.gate.rules import load_rules
from midwatch.memory import moving
from midwatch.mind import ConfiguredMind
from midwatch.models import Model
from midwatch.records import Reply
from midwatch.runner import Runner, Switchboard, Tasks
from midwatch.store.jobs import ADVANCE, CHECK, DELIVER, EXPIRE, REFLECT, REVIEW, TIDY, CheckKey, on
from midwatch.tools.toolbox import Toolbox, load_toolbox
from midwatch.tutor import SOURCE, Tutor

logger = logging.getLogger("midwatch")

ON_REPLY = "on_reply"


@asynccontextmanager
async def open_toolbox(desk: Desk, load: Callable[[Config], Toolbox] = load_toolbox) -> AsyncIterator[Toolbox]:
    """Its skills started and its sources connected."""
    with exported(desk.config):
        async with aclosing(await asyncio.to_thread(load, desk.config)) as toolbox:
            await toolbox.start(desk.store, desk.clock)
            yield toolbox


@asynccontextmanager
async def open(
    config: Source = None,
    *,
    agent: str | None = None,
    model: Model | None = None,
    on_reply: Callable[[Reply], Awaitable[None]] | None = None,
    background: bool = True,
    clock: Callable[[], float] = time.time,
    _tools: Callable[[Config], Toolbox] = load_toolbox,
) -> AsyncIterator[Agent]:
    """Run the agent that `config` describes: a file, else `./config.yaml`, else the defaults.

    `agent` picks one of its `agents:`, and `model` replaces the configured one. With `background`, approvals
    expire on time and turns that a crash left are finished.
    `on_reply` is then given every reply of the conversations begun here, in order and
    at least once. Leaving the block waits up to 30 seconds for turns that are under way.
    """
    collect_less_often()
    async with AsyncExitStack() as stack:
        config = config if isinstance(config, Config) else await asyncio.to_thread(load_project, config, agent)
        desk = await stack.enter_async_context(open_desk(config, clock=clock, _for_turns=True))
        await asyncio.to_thread(moving.check, desk.memory, desk.store.database)
        toolbox = await stack.enter_async_context(open_toolbox(desk, _tools))
        _report(desk.config, toolbox)

        mind = ConfiguredMind(desk.config, toolbox, desk.memory, model)
        stack.push_async_callback(mind.aclose)
        desk.model, desk.reflects = mind.model, not model or model.reflects
        desk.evidence[SOURCE] = partial(_evidence, desk)
        lingering = Tasks()
        stack.push_async_callback(lingering.close)
        gate = Gate(
            desk.config, toolbox, desk.store, desk.memory, clock, await asyncio.to_thread(load_rules, toolbox)
        )
        engine = Engine(desk.config, desk.store, gate, mind, clock, lingering.start, Tutor(desk))
        switchboard = Switchboard(engine)
        runner = Runner(desk.store, clock, switchboard.under_way)
        running = Agent(desk, toolbox, engine, switchboard, runner, on_reply and ON_REPLY)
        if background:
            _take_jobs(running, on_reply)
            running.runner.start()
            toolbox.finder.prepare(toolbox.shared)
        try:
            yield running
        except (asyncio.CancelledError, KeyboardInterrupt):
            await running.drain(0)
            raise
        finally:
            await running.drain()


def _take_jobs(agent: Agent, on_reply: Callable[[Reply], Awaitable[None]] | None) -> None:
    journal = agent.desk.store.journal

    async def expire(id: str) -> None:
        await agent.switchboard.advance((await agent.desk.approval(id)).conversation)

    async def deliver(conversation: str) -> None:
        assert on_reply
        for letter in await journal.undelivered(conversation):
            await on_reply(letter.reply)
            await journal.delivered(letter)

    agent.runner.handle(ADVANCE, agent.switchboard.advance)
    agent.runner.handle(EXPIRE, expire)
    agent.runner.handle(CHECK, lambda key: agent.switchboard.advance(CheckKey.of(key).conversation))
    take_learning_jobs(agent)
    if on_reply:
        agent.runner.handle(on(ON_REPLY, DELIVER), deliver, to_the_last=True)


def take_learning_jobs(agent: Agent) -> None:
    async def review(run: str) -> None:
        from midwatch.tutor import hindsight

        await hindsight.review(agent.desk, run)

    if agent.desk.config.settings.learning.enabled:
        agent.runner.handle(REFLECT, lambda run: agent.desk.learning.reflection.job(run))
        agent.runner.handle(TIDY, lambda _: agent.desk.learning.tidy())
        agent.runner.handle(REVIEW, review)


async def _evidence(desk: Desk, run: Run) -> list[Event]:
    from midwatch.tutor import hindsight

    return (await hindsight.story_of(desk, run.id)).events


def _report(config: Config, toolbox: Toolbox) -> None:
    for name, error in toolbox.broken.items():
        logger.warning("The skill %s is not loaded. %s", name, error)
    for trouble in filter(None, (source.trouble for source in toolbox.sources)):
        logger.warning("%s", trouble)
    idle = [warning for warning in config.warnings if warning.code == "CONFIG_NO_EFFECT"]
    for warning in (*config.warnings, *toolbox.warnings):
        if warning not in idle:
            logger.warning("%s", warning)
    if idle:
        logger.warning("Keys of the config that have no effect: %d. `midwatch doctor` names them.", len(idle))
