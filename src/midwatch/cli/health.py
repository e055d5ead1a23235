"""How a project is set up, and whether it works."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from midwatch.cli.terminal import FAILED, OK, Terminal
from midwatch.config import Config
from midwatch.desk import Desk, open_desk
from midwatch.errors import MidwatchError
from midwatch.models.choice import describe_model
from midwatch.showing import MARKS, counted, dollars, spent, table
from midwatch.tools.skill import BUNDLED, lacks
from midwatch.tools.toolbox import skill_folders

T = TypeVar("T")

_INDENT = "\n" + " " * 13


class _Daemons(ThreadPoolExecutor):
    """In the standard pool a check that hangs would starve the others, and keep the command from ending."""

    def submit(self, work: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        threading.Thread(target=run, name="midwatch-doctor", daemon=True).start()
        return future


async def doctor(terminal: Terminal, seconds: float | None = None, began: float | None = None) -> int:
    from midwatch.doctor import examine  # `status` and a chat should not wait for it

    asyncio.get_running_loop().set_default_executor(_Daemons())
    checks = []
    async for check in examine(terminal.config_file, terminal.agent, seconds, began):
        checks.append(check)
        if not terminal.json:
            text = check.message + f" [{check.code}]" * bool(check.code) + f"\nFix: {check.fix}" * bool(check.fix)
            terminal.say(f"{MARKS[check.status]} {check.name:<11}" + text.replace("\n", _INDENT))
    problems = sum(check.status == "problem" for check in checks)
    if terminal.json:
        terminal.emit(checks)
    else:
        unmade = sum(check.code == "CHECK_NO_TIME" for check in checks)
        caveat = f" {counted(unmade, 'check')} had no time." * bool(unmade)
        terminal.say("", f"{problems or 'No'} problem{'' if problems == 1 else 's'}.{caveat}")
    return FAILED if problems else OK


async def status(terminal: Terminal) -> None:
    async with open_desk(terminal.config) as desk:
        await show_status(terminal, desk)


def _skills(config: Config) -> list[str]:
    """Those in use, without loading any."""

    def idle(folder: Path) -> bool:
        return folder.parent == BUNDLED and bool(lacks(folder, config))

    return sorted(
        name for name, it in skill_folders(config).items() if config.settings.skills.has(name) and not idle(it)
    )


async def show_status(terminal: Terminal, desk: Desk, **more: str) -> None:
    from midwatch.cli import learning  # a chat should not wait for it

    config, settings = desk.config, desk.config.settings
    skills = await asyncio.to_thread(_skills, config)
    today = await desk.store.history.usage_on_day(desk.clock())
    facts = {
        **more,
        "version": version("midwatch"),
        "config": config.path and str(config.path),
        "model": model_name(config),
        "skills": skills,
        "data": str(config.data_folder),
        "store": desk.store.database.engine.name,
        "memory": config.memory_place,
        "approvals": len(await desk.approvals()),
        "uncertain": len(await desk.calls(uncertain=True)),
        "paused": bool(await desk.store.pauses.in_force()),
        "grants": len(await desk.grants()),
        "learning": await learning.standing(terminal, desk),
        "today": today,
    }
    if terminal.json:
        terminal.emit(facts)
        return
    facts["config"] = config.path or "none, so the defaults apply"
    facts["model"] = facts["model"] or f"none: `{terminal.command('doctor')}` says why"
    facts["skills"] = ", ".join(skills)
    facts["today"] = f"{spent(today)} · limit {dollars(settings.limits.day_usd)}"
    for name, words in (("approvals", ("approvals", "list")), ("uncertain", ("calls", "list", "--uncertain"))):
        facts[name] = facts[name] and f"{facts[name]}: see `{terminal.command(*words)}`"
    terminal.say(*table(list(facts.items())))


def model_name(config: Config) -> str | None:
    try:
        return config.redactor.text(str(describe_model(config)))
    except MidwatchError:
        return None
