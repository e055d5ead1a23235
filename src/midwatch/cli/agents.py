"""The commands that show and check a project's agents."""

import asyncio
from typing import Any

from midwatch.cli.health import model_name
from midwatch.cli.terminal import FAILED, OK, Terminal
from midwatch.config import Config, load_config
from midwatch.desk import exported
from midwatch.errors import ConfigError, MidwatchError
from midwatch.models.choice import describe_model
from midwatch.records import Failure
from midwatch.showing import clip, pairs
from midwatch.tools.toolbox import load_toolbox


def agents(terminal: Terminal) -> None:
    items = [_facts(load_config(terminal.config_file, agent=name)) for name in terminal.config.agent_names]
    rows = [
        (it["id"], it["name"], it["model"] or "none", ", ".join(it["channels"]), clip(", ".join(it["skills"]), 60))
        for it in items
    ]
    terminal.listing(items, "AGENT NAME MODEL CHANNELS SKILLS", rows, "There are no agents.")


def info(terminal: Terminal, id: str) -> None:
    terminal.agent = id
    facts = _facts(terminal.config)
    if terminal.json:
        terminal.emit(facts)
    else:
        listed = {name: ", ".join(value) or "none" for name, value in facts.items() if isinstance(value, list)}
        terminal.say(*pairs(facts | listed))


async def validate(terminal: Terminal, id: str | None) -> int:
    terminal.agent = id or terminal.agent
    first = await asyncio.to_thread(load_config, terminal.config_file, agent=terminal.agent)
    terminal.redactor = first.redactor
    items = [await _validated(terminal, name) for name in ([first.agent] if terminal.agent else first.agent_names)]
    if terminal.json:
        terminal.emit(items)
    else:
        for item in items:
            terminal.say(f"{'✓' if item['valid'] else '✗'} {item['id']}")
            terminal.say(*(f"  {problem.message}" for problem in item["problems"]))
            terminal.say(*(f"  warning: {warning.message}" for warning in item["warnings"]))
    return OK if all(item["valid"] for item in items) else FAILED


def _facts(config: Config) -> dict[str, Any]:
    settings = config.settings
    with exported(config):
        skills = list(load_toolbox(config).skills)
    facts = {
        "id": config.agent,
        "name": settings.bot.name,
        "default": config.agent == config.agent_names[0],
        "model": model_name(config),
        "skills": skills,
        "channels": [*(kind for kind in settings.adapter.kinds if kind not in ("cli", "api")), "http"],
        "approvers": settings.human.approvers,
        "memory": config.memory_place,
        "system_prompt": settings.bot.system_prompt.strip(),
    }
    return dict(config.redactor.data(facts))


async def _validated(terminal: Terminal, name: str) -> dict[str, Any]:
    problems: list[MidwatchError] = []
    warnings: list[MidwatchError] = []
    try:
        config = await asyncio.to_thread(load_config, terminal.config_file, agent=name)
    except MidwatchError as error:
        problems.append(error)
    else:
        warnings += config.warnings
        for check in (_skills, _model, _channels):
            try:
                with exported(config):
                    warnings += await check(config)
            except MidwatchError as error:
                problems.append(error)

    def shown(errors: list[MidwatchError]) -> list[Failure]:
        single = (it for error in errors for it in (error.problems if isinstance(error, ConfigError) else [error]))
        return [Failure.of(error, terminal.redactor) for error in single]

    return {"id": name, "valid": not problems, "problems": shown(problems), "warnings": shown(warnings)}


async def _skills(config: Config) -> list[MidwatchError]:
    toolbox = await asyncio.to_thread(load_toolbox, config)
    if toolbox.broken:
        raise ConfigError(toolbox.broken.values())
    return toolbox.warnings


async def _model(config: Config) -> list[MidwatchError]:
    describe_model(config)
    return []


async def _channels(config: Config) -> list[MidwatchError]:
    from midwatch.host import build_channels

    channels = build_channels(config)
    for channel in channels:
        await channel.aclose()
    if not channels or config.settings.human.approvers:
        return []
    cause = "names nobody, so no call can be approved in a shared chat."
    return [config.document.problem("NO_APPROVERS", ("human", "approvers"), cause, "List their ids there.")]
