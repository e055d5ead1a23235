"""An agent like the project's, whose store and memory are in a folder that is thrown away."""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from midwatch import app
from midwatch.agent import Agent
from midwatch.config import Config
from midwatch.config.schema import Learning, Settings
from midwatch.desk import exported
from midwatch.evals.scenario import Scenario
from midwatch.evals.stage import Stage
from midwatch.memory.backends import MEMORY, on_disk
from midwatch.models import Model
from midwatch.store import open_store
from midwatch.tools.toolbox import Toolbox

_KEPT = ("bot", "people", "llm", "skills", "tools", "routing", "search", "human", "limits", "sessions")
"""What shapes a turn. No other block is taken over, so none can name a real store, chat, server or receiver."""


@dataclass(frozen=True)
class Sandboxes:
    project: Toolbox
    model: Model
    folder: Path

    @asynccontextmanager
    async def agent(self, scenario: Scenario) -> AsyncIterator[Agent]:
        folder = await asyncio.to_thread(self._copy)
        config, file = _within(self.project.config, folder), scenario.file

        def tools(config: Config) -> Toolbox:
            return Stage.of(config, self.project, scenario.tools, file.project_tools, file.results)

        try:
            async with app.open(config, model=self.model, background=False, _tools=tools) as agent:
                yield agent
        finally:
            await asyncio.to_thread(shutil.rmtree, folder)

    def _copy(self) -> Path:
        return Path(shutil.copytree(self.folder / "fresh", tempfile.mkdtemp(dir=self.folder), dirs_exist_ok=True))


@asynccontextmanager
async def sandboxes(project: Toolbox, model: Model) -> AsyncIterator[Sandboxes]:
    with tempfile.TemporaryDirectory(prefix="midwatch-eval-") as name, exported(project.config):
        fresh = _within(project.config, Path(name) / "fresh")
        async with open_store(fresh.data_folder):  # copying a store is quicker than migrating one
            await asyncio.to_thread(_copy_memory, project.config, fresh.memory_folder)
        yield Sandboxes(project, model, Path(name))


def _within(config: Config, folder: Path) -> Config:
    kept = {name: getattr(config.settings, name) for name in _KEPT}
    kept["human"] = config.settings.human.model_copy(update={"channel": None})
    settings = Settings().model_copy(update={**kept, "learning": Learning(enabled=False)})
    return replace(
        config, settings=settings, data_folder=folder / "data", memory_folder=folder / "memory", warnings=()
    )


def _copy_memory(config: Config, to: Path) -> None:
    if config.memory_backend != "filesystem":
        from midwatch.upkeep import backups

        return backups.copy_memory(config, to)
    disk = on_disk(config, MEMORY)  # which leaves out what the agent may not read, such as links to elsewhere
    for name in disk.names():
        (to / name).parent.mkdir(parents=True, exist_ok=True)
        (to / name).write_bytes(disk.read(name) or b"")
    return None
