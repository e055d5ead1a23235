"""Opens every agent's store, and has each part bring in its kind."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from midwatch.config import Config
from midwatch.desk import open_desk
from midwatch.importer import crontab, sessions, state
from midwatch.importer.work import Report, Target, Work
from midwatch.store.imports import Imports


async def import_project(configs: list[Config], dry_run: bool) -> Report:
    """`configs` holds one for each agent, the default one first."""
    config = configs[0]
    folder = config.data_folder if config.settings.state.filesystem.path else config.folder / ".mithai" / "state"
    async with AsyncExitStack() as stack:
        if dry_run and not await asyncio.to_thread(_has_a_store, config):
            scratch = Path(stack.enter_context(TemporaryDirectory()))
            configs = [replace(each, data_folder=scratch) for each in configs]
        desks = [await stack.enter_async_context(open_desk(each)) for each in configs]
        await stack.enter_async_context(desks[0].store.holds.take("midwatch import"))
        work = Work(folder, {}, Report(dry_run, str(folder)))
        for desk in desks:
            imports = Imports(desk.store)
            work.targets[desk.store.agent] = Target(desk, imports, await imports.marks())
        for name, part in ((folder, sessions.bring), (folder, state.bring), ("crontab", crontab.bring)):
            with work.piece(name):
                await part(work)
    return work.report


def _has_a_store(config: Config) -> bool:
    return bool(config.settings.store.url) or any(config.data_folder.glob("*.db"))
