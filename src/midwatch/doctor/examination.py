"""Which checks there are, and what each must wait for."""

import asyncio
import time
from collections.abc import AsyncIterator
from functools import partial

from msgspec.structs import replace

from midwatch.config import Config
from midwatch.desk import Desk, exported, load_project, open_desk
from midwatch.doctor import accounts, alerts, channels, files, memory, mithai, models, serving, tools, work
from midwatch.doctor.check import Check, warnings
from midwatch.doctor.rounds import Limit, Part, within
from midwatch.secrets import Redactor

SECONDS = 8.3
"""From the command's start. With closing and the interpreter's own start and end, that keeps it within ten."""
LOADING_SECONDS = 10
"""The most that loading may add to a time that the user gives."""


async def examine(
    path: str | None = None, agent: str | None = None, seconds: float | None = None, began: float | None = None
) -> AsyncIterator[Check]:
    """The findings for one agent or all. A part that fails or hangs does not hide the others.

    They come `SECONDS` after `began` on the monotonic clock, or else once answers were awaited for `seconds`.
    """
    now = time.monotonic()
    limit = Limit(now + seconds + LOADING_SECONDS, seconds) if seconds else Limit((began or now) + SECONDS)
    redactors: list[Redactor] = []
    project = partial(_project, path, agent, redactors)
    for check in await within(limit, "config", "the config and the skills that it loads", project):
        for redactor in redactors:
            check = replace(check, message=redactor.text(check.message), fix=redactor.text(check.fix))
        yield check


async def _project(
    path: str | None, agent: str | None, redactors: list[Redactor], part: Part
) -> AsyncIterator[Check]:
    config = await asyncio.to_thread(load_project, path, agent)
    redactors.append(config.redactor)
    if not agent and len(config.agent_names) > 1:
        for each in config.agent_names:
            yield Check("agent", "ok", each)
            part.start("config", part.subject, partial(_project, path, each, redactors))
        return
    part.stack.enter_context(exported(config))
    if config.path:
        yield Check("config", "ok", str(config.path))
    else:
        yield Check("config", "note", "There is no config.yaml here, so the defaults apply.", "`midwatch init`")
    for check in warnings("config", config.warnings):
        yield check
    store = "the database at store.url" if config.settings.store.url else f"SQLite in {config.data_folder}"
    part.start(
        "store", f"{store}, which the checks of tools, memory and jobs need", partial(_stored, config, store)
    )
    part.start("model", "the model's settings", partial(models.examine, config))
    part.start("channels", "the channels' settings", partial(channels.examine, config))
    part.start("alerts", "the alerts' routes", partial(alerts.examine, config))
    part.start("accounts", "the sign-in backend", lambda _: accounts.examine(config))
    part.start("search", "the embedding model", lambda _: memory.search(config))
    part.start("telemetry", "the OTLP receiver", lambda _: serving.telemetry(config))
    part.start("mithai", "the project's folder", lambda _: _differences(config))


async def _stored(config: Config, place: str, part: Part) -> AsyncIterator[Check]:
    desk = await part.stack.enter_async_context(open_desk(config))
    yield Check("store", "ok", place)
    part.start("files", "the data folder", lambda _: files.examine(config))
    part.start("skills", "the skills' code, as it loads", partial(tools.examine, desk))
    part.start("memory", "the memory's backend", lambda _: memory.examine(desk))
    part.start("learning", place, lambda _: memory.learning(desk))
    part.start("jobs", place, partial(_work, desk))
    part.start("schedules", place, lambda _: work.schedules(desk))
    part.start("server", "`midwatch run`", lambda _: serving.examine(desk))


async def _work(desk: Desk, part: Part) -> AsyncIterator[Check]:
    async for check in work.left_over(desk):
        yield check
    # Not beside that: it holds each conversation that it settles, which would pass for someone working on it.
    part.start("turns", part.subject, lambda _: work.unfinished(desk))


async def _differences(config: Config) -> AsyncIterator[Check]:
    for check in await asyncio.to_thread(lambda: list(mithai.differences(config))):
        yield check
