"""`midwatch eval`."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from dataclasses import replace
from pathlib import Path

from midwatch.cli.terminal import FAILED, OK, USAGE, Terminal, UsageError
from midwatch.config import Config
from midwatch.desk import exported, open_desk
from midwatch.errors import MidwatchError
from midwatch.evals import reports, scenario
from midwatch.evals.scenario import Scenario
from midwatch.evals.suite import Score, Suite
from midwatch.models.choice import build_model
from midwatch.showing import clip
from midwatch.tools.toolbox import Toolbox, load_toolbox


async def run(
    terminal: Terminal,
    paths: list[Path],
    bundled: bool,
    *,
    repeat: int,
    parallel: int,
    least_rate: float,
    most_usd: float | None,
    model_name: str | None,
    junit: Path | None,
) -> int:
    with _before_any_run():
        project, scenarios = await asyncio.to_thread(_load, terminal, paths, bundled)
        with exported(project.config):
            model = await asyncio.to_thread(build_model, _without_fallback(project.config), model_name)
    width = max(len(each.name) for each in scenarios)

    def show(score: Score) -> None:
        if not terminal.json:
            terminal.say(reports.headline(score, width), *(f"       {it}" for it in reports.reasons(score)))

    suite = Suite(repeat, parallel, least_rate, most_usd or project.config.settings.limits.day_usd, show)
    async with aclosing(model):
        with _before_any_run():
            await asyncio.to_thread(_write, junit, b"")
        report = await suite.run(scenarios, project, model)
    await asyncio.to_thread(_write, junit, reports.junit(report))
    if terminal.json:
        terminal.emit(report)
    else:
        terminal.say("", reports.summary(report))
    return {"passed": OK, "failed": FAILED, "error": USAGE}[report.verdict]


def listing(terminal: Terminal, paths: list[Path], bundled: bool) -> None:
    with _before_any_run():
        _, found = _load(terminal, paths, bundled)
    items = [
        {"name": it.name, "file": str(it.path), "turns": len(it.file.turns), "description": it.file.description}
        for it in found
    ]
    rows = [(it.name, len(it.file.turns), clip(it.file.description, 120)) for it in found]
    terminal.listing(items, "NAME TURNS DESCRIPTION", rows, "")


async def record(terminal: Terminal, conversation: str, output: Path | None) -> None:
    from midwatch.evals import recording

    async with open_desk(terminal.config) as desk:
        text = await recording.record(desk, await asyncio.to_thread(_toolbox, terminal), conversation)
    if not output:
        terminal.say(text.removesuffix("\n"))
        return
    await asyncio.to_thread(_create, output, text)
    terminal.note(f"Wrote {output}. It holds the conversation's messages and results: read it before you share it.")
    terminal.note(f"To run it: {terminal.command('eval', str(output))}", "dim")


def _without_fallback(config: Config) -> Config:
    """Its answers would be scored in the first model's name."""
    llm = config.settings.llm.model_copy(update={"fallback": None})
    return replace(config, settings=config.settings.model_copy(update={"llm": llm}))


def _toolbox(terminal: Terminal) -> Toolbox:
    """Loaded, and never started."""
    with exported(terminal.config):
        project = load_toolbox(terminal.config)
    for name, error in project.broken.items():
        terminal.note(f"warning: The skill {name} is not loaded. {error}", "yellow")
    return project


def _load(terminal: Terminal, paths: list[Path], bundled: bool) -> tuple[Toolbox, list[Scenario]]:
    own = terminal.config.folder / scenario.FOLDER
    if not (bundled or paths or own.is_dir()):
        terminal.note(f"There is no {own}, so these are the bundled scenarios.", "dim")
        bundled = True
    if bundled:
        paths = [*paths, scenario.BUNDLED]
    project = _toolbox(terminal)
    return project, scenario.load(scenario.files(paths or [Path(os.path.relpath(own))]), project)


@contextmanager
def _before_any_run() -> Iterator[None]:
    """Exit status 1 is kept for a scenario that failed."""
    try:
        yield
    except MidwatchError as error:
        raise UsageError(error.code, error.cause, error.fix) from error


def _write(file: Path | None, data: bytes) -> None:
    try:
        if file:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
    except OSError as error:
        raise MidwatchError("IO_FAILED", f"{file} cannot be written: {error.strerror}.", "Check --junit.") from None


def _create(file: Path, text: str) -> None:
    if file.exists():
        raise UsageError("SCENARIO_EXISTS", f"{file} exists.", "Name a new file, or remove that one.")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
