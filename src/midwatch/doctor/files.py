"""The checks of the files that hold secrets and data."""

import asyncio
import shlex
import shutil
import stat
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from midwatch.config import Config
from midwatch.doctor.check import Check

LEAST_FREE_MB = 100


async def examine(config: Config) -> AsyncIterator[Check]:
    for check in await asyncio.to_thread(list, _findings(config)):
        yield check


def _findings(config: Config) -> Iterator[Check]:
    yield from (_mode(path) for path in (config.data_folder, config.folder / ".env") if path.exists())
    if (free := shutil.disk_usage(config.data_folder).free // 2**20) < LEAST_FREE_MB:
        cause = f"The disk of {config.data_folder} has {free} MB left. On a full one no message is accepted."
        yield Check("files", "warning", cause, "Make room, or move the data folder.", "DISK_NEARLY_FULL")


def _mode(path: Path) -> Check:
    mode = stat.S_IMODE(path.stat().st_mode)
    if not mode & 0o077:
        return Check("files", "ok", f"{path} is private")
    cause, fix = f"{path} is open to other users (mode {mode:o}).", f"chmod go= {shlex.quote(str(path))}"
    # A mounted .env is often read-only and 644, in a container with no other user.
    return Check("files", "problem" if path.is_dir() else "warning", cause, fix, "FILE_NOT_PRIVATE")
