"""The checks of skills, MCP servers, HTTP tools and rules."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from functools import partial

from midwatch.config import Config
from midwatch.desk import Desk
from midwatch.doctor import alerts
from midwatch.doctor.check import Check, warnings
from midwatch.doctor.rounds import Part
from midwatch.errors import Caution, MidwatchError
from midwatch.gate.rules import load_rules
from midwatch.tools import faults, threads
from midwatch.tools.catalogue import Source
from midwatch.tools.skill import BUNDLED, Skill
from midwatch.tools.toolbox import Toolbox, load_toolbox


async def examine(desk: Desk, part: Part) -> AsyncIterator[Check]:
    toolbox = await part.stack.enter_async_context(aclosing(await asyncio.to_thread(load_toolbox, desk.config)))
    count = sum(len(skill.tools) for skill in toolbox.skills.values())
    yield Check("skills", "ok", f"{count} tools from {', '.join(toolbox.skills) or 'no skill'}")
    for error in toolbox.broken.values():
        yield Check.of("skills", "problem", error)
    for check in [*warnings("skills", toolbox.warnings), *await asyncio.to_thread(list, _left_out(toolbox))]:
        yield check
    part.start("tools", partial(_starting, toolbox), partial(_started, desk, toolbox))
    _examine_skills(toolbox, part, started=False)


def _left_out(toolbox: Toolbox) -> Iterator[Check]:
    """The project's own skills that are not loaded, and are not broken."""
    for name, folder in toolbox.folders.items():
        if folder.parent != BUNDLED and not toolbox.config.settings.skills.has(name):
            cause = f"The config leaves out the skill {name}."
            yield Check(
                "skills", "note", cause, "See skills.allowed, skills.disabled and skills.enabled.", "SKILL_LEFT_OUT"
            )
    for root in toolbox.config.skill_folders:
        if (root / "tools.py").exists():
            cause = f"skills.paths names {root}, which is a skill and no folder of skills."
            yield Check("skills", "warning", cause, "Name the folder above it.", "SKILL_LEFT_OUT")
        for code in sorted(root.glob("[._]*/tools.py")):
            cause = f"{code.parent} is skipped, since its name starts with _ or a dot."
            yield Check("skills", "note", cause, "Rename it to have it loaded.", "SKILL_LEFT_OUT")


def _starting(toolbox: Toolbox) -> str:
    silent = [_label(it) for it in toolbox.sources if not (it.complete or it.trouble)]
    hooks = [f"startup() of {it.name}" for it in toolbox.skills.values() if it.startup]
    servers = f"the MCP server{'s' * (len(silent) > 1)} {', '.join(silent)}"
    return servers if silent else " or ".join(hooks) or "the tools"


async def _started(desk: Desk, toolbox: Toolbox, part: Part) -> AsyncIterator[Check]:
    told, part.so_far = len(toolbox.warnings), partial(_sources, toolbox)
    await toolbox.start(desk.store, desk.clock)
    part.so_far = None
    for check in [*_sources(toolbox), *warnings("skills", toolbox.warnings[told:])]:
        yield check
    _examine_skills(toolbox, part, started=True)
    part.start("alerts", "the tools of the alerts' evidence", lambda _: alerts.evidence(desk, toolbox))
    await asyncio.to_thread(load_rules, toolbox)
    if rules := desk.config.settings.human.rules:
        yield Check("rules", "ok", f"{len(rules)} in human.rules, and their examples hold")


def _sources(toolbox: Toolbox) -> Iterator[Check]:
    for source in toolbox.sources:
        if source.trouble:
            yield Check.of("tools", "problem", source.trouble)
        elif source.complete:
            yield Check("tools", "ok", f"{len(source.tools)} tools from {_label(source)}")


def _label(source: Source) -> str:
    return source.names[-1].removeprefix("mcp__").rstrip("_")


def _examine_skills(toolbox: Toolbox, part: Part, started: bool) -> None:
    """One that has no `startup` need not wait for the servers."""
    for skill in toolbox.skills.values():
        if skill.examine and bool(skill.startup) == started:
            part.start(skill.name, f"what the skill {skill.name} reaches", partial(_skill, skill, toolbox.config))


async def _skill(skill: Skill, config: Config, part: Part) -> AsyncIterator[Check]:
    assert skill.examine
    try:
        found = list(await threads.call(skill.examine, config))
    except MidwatchError:
        raise
    except Exception as error:
        cause = f"{faults.place(error, skill.folder)}: examine() failed: {faults.describe(error)}"
        raise MidwatchError("SKILL_BROKEN", cause, "Mend it.") from None
    for each in found:
        if isinstance(each, MidwatchError):
            yield Check.of(skill.name, "warning" if isinstance(each, Caution) else "problem", each)
        else:
            yield Check(skill.name, "ok", str(each))
