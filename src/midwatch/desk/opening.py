"""A project's config and store, opened without importing what it takes to run turns."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, nullcontext

from midwatch.config import Config, load_config
from midwatch.config.telemetry import STEPS_LOG
from midwatch.desk.desk import Desk
from midwatch.errors import ConfigError, MidwatchError
from midwatch.secrets import redacting_logs
from midwatch.store import Store, open_store

Source = str | os.PathLike[str] | Config | None


@asynccontextmanager
async def open_desk(
    config: Source = None, *, clock: Callable[[], float] = time.time, _for_turns: bool = False
) -> AsyncIterator[Desk]:
    """The store of a project, without its skills or its model."""
    loaded = config if isinstance(config, Config) else await asyncio.to_thread(load_config, config)
    with redacting_logs(loaded.redactor):
        given = loaded.settings.store
        opening = open_store(loaded.data_folder, given.url, loaded.agent, given.secret_key, given.takeover_seconds)
        async with opening as store, _observed(loaded, store, clock, _for_turns):
            desk = Desk(loaded, store, clock)
            try:
                yield desk
            finally:
                desk.memory.close()


def load_project(path: str | os.PathLike[str] | None = None, agent: str | None = None) -> Config:
    """`load_config`, whose errors include those that take the skills to find."""

    def against_skills(config: Config) -> list[MidwatchError]:
        from midwatch.gate.rules import load_rules
        from midwatch.tools.toolbox import load_toolbox

        if ("skills",) in config.document.lines and "skills" not in config.settings.model_fields_set:
            return []  # with no telling where the skills are, every tool would look unknown
        try:
            with exported(config):
                load_rules(load_toolbox(config))
        except ConfigError as error:
            return error.problems
        return []

    return load_config(path, against_skills, agent)


@contextmanager
def exported(config: Config) -> Iterator[None]:
    """Skills and SDKs read `.env` from the environment. Bundled tools pass none of it to a child."""
    added = {name: value for name, value in config.env.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def _observed(
    config: Config, store: Store, clock: Callable[[], float], at_once: bool
) -> AbstractAsyncContextManager[None]:
    if not (config.settings.telemetry.enabled or logging.getLogger(STEPS_LOG).level):
        return nullcontext()
    from midwatch.telemetry import observing

    return observing(config, store, clock, at_once)
