"""The checks of `alerts`."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from functools import partial

from midwatch.alerts.routes import Routes, Way
from midwatch.config import Config
from midwatch.config.document import Key
from midwatch.desk import Desk
from midwatch.doctor.check import Check
from midwatch.doctor.rounds import Part
from midwatch.errors import MidwatchError
from midwatch.gate import Gate
from midwatch.gate.rules import Rulebook
from midwatch.host import build_channels
from midwatch.records import ALERTS, Call, Conversation, Outcome, Principal
from midwatch.tools.toolbox import Toolbox


async def examine(config: Config, part: Part) -> AsyncIterator[Check]:
    if "alerts" not in config.settings.model_fields_set:
        return
    ways = await _ways(config)
    for check in _order(config, ways) if config.agent == config.agent_names[0] else ():
        yield check
    usual = config.settings.alerts.channel or config.settings.human.channel
    for address in dict.fromkeys(way.route.channel or usual for way in _own(config, ways)):
        part.start("alerts", f"the chat {address}", partial(_destination, config, address))


async def evidence(desk: Desk, toolbox: Toolbox) -> AsyncIterator[Check]:
    config = desk.config
    try:
        ways = [way for way in _own(config, await _ways(config)) if way.route.evidence]
    except MidwatchError:
        return  # `examine` reports it
    for way in ways:
        gate = Gate(config, toolbox, desk.store, desk.memory, desk.clock, await asyncio.to_thread(Rulebook, config))
        async for check in _evidence(gate, way):
            yield check


async def _ways(config: Config) -> list[Way]:
    if "alerts" not in config.settings.model_fields_set:
        return []
    config.require("alerts")
    return (await asyncio.to_thread(Routes, config)).ways


def _own(config: Config, ways: list[Way]) -> list[Way]:
    return [it for it in ways if (it.route.agent or config.agent_names[0]) == config.agent and not it.route.ignore]


def _order(config: Config, ways: list[Way]) -> Iterator[Check]:
    last = next((way for way in ways if not (way.route.match or way.when)), None)
    if not last:
        cause = "An alert that no route takes is recorded and listed, and not investigated."
        yield Check("alerts", "note", cause, "To have it investigated, end alerts.routes with `- {}`.")
    for way in ways[last.number + 1 :] if last else ():
        fix = "Move the route that has no `match` and no `when` to the end."
        yield _problem(config, ("alerts", "routes", way.number), "can get no alert: one before it takes all.", fix)


async def _evidence(gate: Gate, way: Way) -> AsyncIterator[Check]:
    """The gate judges a call whose input is all there. Of any other, only its tool can be checked."""
    asker, config = Principal(ALERTS, "doctor", "alert"), gate.config
    place = Conversation("doctor", config.agent, ALERTS)
    for number, entry in enumerate(way.route.evidence):
        key, why = ("alerts", "routes", way.number, "evidence", number), None
        if entry.computed:
            try:
                tool = await gate.toolbox.find(entry.tool, asker, place)
                why = "It may write." if tool.read_only is False or not (tool.read_only or tool.prepare) else None
            except MidwatchError as error:
                why = str(error)
        else:
            judged = await gate.judge(Call("doctor", entry.tool, entry.input, asker, "", "evidence"), place, True)
            if isinstance(judged, Outcome):
                why = judged.text
            elif judged.verdict.level == "deny":
                why = f"It is refused, since {judged.verdict.reason}."
        if why:
            yield _problem(config, key, f"cannot be called. {why}", "Name a read-only call that asks nobody.")


async def _destination(config: Config, address: str | None, part: Part) -> AsyncIterator[Check]:
    if not address:
        cause = "Some alerts go to no chat, and are only in the log and in `midwatch alerts list`."
        yield Check("alerts", "note", cause, "Set alerts.channel.")
        return
    platform = address.partition(":")[0]
    failure: MidwatchError | None = MidwatchError(
        "CHANNEL_NOT_SERVED", f"This agent has no adapter for {platform}.", f"Add adapter.{platform}."
    )
    for channel in await asyncio.to_thread(build_channels, config):
        try:
            async with aclosing(channel):
                if channel.platform == platform:
                    await channel.locate(address)
                    failure = None
        except MidwatchError as error:
            failure = error
    if failure:
        cause = f"Alerts cannot be posted to {address}. {failure.cause}"
        yield Check("alerts", "problem", cause, failure.fix, failure.code)
    else:
        yield Check("alerts", "ok", f"alerts can be posted to {address}")


def _problem(config: Config, key: Key, cause: str, fix: str) -> Check:
    return Check.of("alerts", "problem", config.document.problem("ALERT_ROUTE_BAD", key, cause, fix))
