"""The work of `midwatch policy` and `midwatch kill`, and the loop's part of `midwatch status`."""

from dataclasses import dataclass
from typing import Any

import msgspec

from midwatch.cli.terminal import Terminal, UsageError
from midwatch.desk import Desk, open_desk
from midwatch.experience import Kill, Partition
from midwatch.learning import Policy
from midwatch.learning.policy import IDLE, is_under, known, nested, read_value
from midwatch.records import when
from midwatch.showing import as_json, clip, table


@dataclass(frozen=True)
class Layer:
    project: str | None
    env: str | None
    every_env: bool = False

    def within(self, desk: Desk) -> Partition:
        if self.every_env and self.env:
            raise UsageError("USAGE", "--env and --all-envs exclude each other.", "Pass one of them.")
        home = desk.learning.home
        usual = home if self.project in (None, "", home.project) else Partition(self.project or "")
        return Partition(usual.project, "" if self.every_env else self.env or usual.env)


async def show_policy(terminal: Terminal, layer: Layer, key: str) -> None:
    async with open_desk(terminal.config) as desk:
        policy = await desk.learning.policy.get(place := layer.within(desk))
    values = {it: value for it, value in sorted(policy.values.items()) if not key or _within(it, known(key))}
    if terminal.json:
        terminal.emit({**nested(values), "policy_version": policy.version})
        return
    rows = [
        (it, as_json(value), "no effect" if it in IDLE else "set" * any(is_under(k, it) for k in policy.overrides))
        for it, value in values.items()
        if key or it not in IDLE or it in policy.overrides
    ]
    terminal.say(*table([(it, note, value) for it, value, note in rows]))
    terminal.note(f"{policy.version} in {_named(place)}", "dim")


async def patch(terminal: Terminal, layer: Layer, pairs: list[str], unset: list[str], reason: str) -> None:
    values = dict(map(_pair, pairs))
    async with open_desk(terminal.config) as desk:
        place, by = layer.within(desk), desk.operator.identity
        _report(
            terminal, place, await desk.learning.policy.patch(place.project, place.env, by, values, unset, reason)
        )


async def reset(terminal: Terminal, layer: Layer, reason: str) -> None:
    async with open_desk(terminal.config) as desk:
        place, by = layer.within(desk), desk.operator.identity
        _report(terminal, place, await desk.learning.policy.replace(place.project, place.env, by, {}, reason))


async def history(terminal: Terminal, layer: Layer, limit: int) -> None:
    async with open_desk(terminal.config) as desk:
        place = layer.within(desk)
        found = await desk.learning.policy.history(place.project, place.env, limit)
    rows = [
        (
            Policy({}, it.number).version,
            when(it.at),
            it.env or "all",
            it.actor,
            clip(it.reason, 40) or "-",
            as_json(it.overrides),
        )
        for it in found
    ]
    terminal.listing(found, "VERSION WHEN ENV BY WHY OVERRIDES", rows, f"{place} has never left starter@1.")


async def promote(
    terminal: Terminal, project: str | None, source: str, target: str, policy: bool, lessons: bool, dry_run: bool
) -> None:
    async with open_desk(terminal.config) as desk:
        project = project or desk.learning.home.project
        done = await desk.learning.promote(
            project, source, target, desk.operator.identity, policy, lessons, dry_run
        )
    if terminal.json:
        terminal.emit(done)
        return
    terminal.say(
        *(f"{key} = {as_json(value)}" for key, value in done.overrides.items()),
        *(clip(lesson.text, 110) for lesson in done.lessons),
        f"{'Would copy' if dry_run else 'Copied'} from {project}/{source} to {project}/{target}."
        f" Overrides: {len(done.overrides)}. Lessons: {len(done.lessons)}. Already there: {done.skipped}.",
    )


async def kill(terminal: Terminal, on: bool | None, reason: str) -> None:
    async with open_desk(terminal.config) as desk:
        loop = desk.learning
        switch = await (loop.killed() if on is None else loop.kill(on, desk.operator.identity, reason))
    if terminal.json:
        terminal.emit(switch)
        return
    terminal.say(f"The kill switch is {_switched(switch)}.")
    if switch.on:
        terminal.note(f"No lesson is given or drawn. To end that: {terminal.command('kill', 'off')}", "dim")


async def standing(terminal: Terminal, desk: Desk) -> Any:
    """Facts for JSON, or else one line."""
    loop = desk.learning
    it, switch = await loop.runs.counters(), await loop.killed()
    if terminal.json:
        counts = {name: value for name, value in msgspec.structs.asdict(it).items() if not name.startswith("last_")}
        return {"enabled": loop.enabled, "killed": switch.on, **counts}
    if not loop.enabled:
        return "off: learning.enabled is false"
    parts = [
        f"kill switch {_switched(switch)}" * switch.on,
        f"lessons: {', '.join(f'{count} {status}' for status, count in sorted(it.lessons.items())) or 'none'}",
        f"runs: {it.runs}, injections: {it.injections}, outcomes: {it.outcomes}" * bool(it.runs),
        f"reflections: {it.reflections} done, {it.waiting} waiting" * bool(it.scheduled),
        f"{it.failing} failing: see `{terminal.command('runs', 'list')}`" * bool(it.failing),
        f"proposals: {it.proposals}, see `{terminal.command('proposals', 'list')}`" * bool(it.proposals),
    ]
    return " · ".join(filter(None, parts))


def _switched(switch: Kill) -> str:
    who = f" since {when(switch.at)}, by {switch.actor}" if switch.at else ""
    return f"{'on' if switch.on else 'off'}{who}" + f": {clip(switch.reason, 300)}" * bool(switch.reason)


def _report(terminal: Terminal, place: Partition, policy: Policy) -> None:
    if terminal.json:
        terminal.emit({"policy_version": policy.version, "overrides": policy.overrides, "no_effect": policy.idle})
    else:
        terminal.say(f"The policy of {_named(place)} is {policy.version}.")
        terminal.say(*(f"  {key} = {as_json(value)}" for key, value in sorted(policy.overrides.items())))
    for key in policy.idle:
        terminal.note(f"warning: {key} is kept, and has no effect in midwatch.", "yellow")


def _pair(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise UsageError("USAGE", f'"{clip(text, 60)}" has no value.', "Write KEY=VALUE, as in gate.mode=propose.")
    return key, read_value(value)


def _within(key: str, asked: str) -> bool:
    return is_under(key, asked) or is_under(asked, key)


def _named(place: Partition) -> str:
    return str(place) if place.env else f"every env of {place.project}"
