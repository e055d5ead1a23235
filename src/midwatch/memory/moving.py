"""Files that are still on this machine's disk though memory is kept elsewhere. All of it blocks."""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from midwatch.config import Config
from midwatch.errors import PermanentError
from midwatch.memory.backends import MEMORY, PROFILES, Backend, Folder, Table, on_disk
from midwatch.memory.files import Memory, as_text
from midwatch.store.database import Database
from midwatch.store.skill_state import SkillState

logger = logging.getLogger(__name__)


class File(NamedTuple):
    area: str
    name: str
    data: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(f"{self.area}/{self.name}\0".encode() + self.data).hexdigest()


@dataclass
class Moved:
    files: list[str] = field(default_factory=list)
    profiles: int = 0
    beside: dict[str, str] = field(default_factory=dict)
    """By its name on disk, the name given to a file whose own was taken."""


class Leftovers:
    """The folder may be read-only or under version control, so it stays, and the store notes what has moved."""

    def __init__(self, config: Config, database: Database) -> None:
        self._config = config
        self._marks = SkillState(database, config.agent, ".moved")  # no skill's name begins with a dot

    def of(self, area: str) -> Iterator[File]:
        """Hidden files, such as Git's, are no memory."""
        disk = on_disk(self._config, area)
        if names := [name for name in disk.names() if "/." not in f"/{name}"]:
            marks = set(self._marks.list_keys())
            files = (File(area, name, disk.read(name) or b"") for name in names)
            yield from (file for file in files if file.digest not in marks)

    def mark(self, file: File) -> None:
        self._marks.set(file.digest, True)


def check(memory: Memory, database: Database) -> None:
    """Raise if the agent would start without files that it has had until now."""
    config = memory.config
    command = "`midwatch memory move" + f" --agent {config.agent}" * (len(config.agent_names) > 1) + "`"
    if config.settings.learning.memory.backend == "filesystem" and isinstance(memory.backend, Table):
        cause = "keeps memory on one machine's disk, which the replicas of a PostgreSQL store do not share."
        fix = (
            f"Set it to database, and run {command}."
            " If every process does see this folder, set learning.memory.filesystem.shared: true."
        )
        problem = config.document.problem("MEMORY_ON_DISK", ("learning", "memory", "backend"), cause, fix)
        raise PermanentError(problem.code, problem.cause, problem.fix)
    for area, backend in _elsewhere(memory):
        if file := next(Leftovers(config, database).of(area), None):
            cause = f"Memory is kept in {backend}, and {on_disk(config, area)}/{file.name} was not moved there."
            error = PermanentError("MEMORY_ON_DISK", cause, f"Run {command}, which overwrites nothing.")
            if isinstance(backend, Table):
                raise error
            logger.warning("%s", error)  # mithai never read that folder either


def move(memory: Memory, database: Database, replace: bool = False) -> Moved:
    """Safe to repeat, and to run on each machine that has files. What `replace` overwrites is in the log."""
    leftovers, moved = Leftovers(memory.config, database), Moved()
    for area, backend in _elsewhere(memory):
        for file in leftovers.of(area):
            if area == PROFILES:
                _join(backend, file)
                moved.profiles += 1
            elif _add(backend, file.name, file.data):
                moved.files.append(file.name)
            elif replace:
                memory.write(file.name, as_text(file.data) or "")
                moved.files.append(file.name)
            else:
                moved.beside[file.name] = f"moved/{file.digest[:8]}/{file.name}"
                backend.put(backend.name(moved.beside[file.name]), file.data)
            if area == PROFILES:  # or deleting its person on another replica would leave it here
                on_disk(memory.config, area).put(file.name, None)
            else:
                leftovers.mark(file)
    return moved


def _elsewhere(memory: Memory) -> list[tuple[str, Backend]]:
    places = ((MEMORY, memory.backend), (PROFILES, memory.profiles))
    return [(area, backend) for area, backend in places if not isinstance(backend, Folder)]


def _add(backend: Backend, name: str, data: bytes) -> bool:
    return backend.swap(backend.name(name), None, data) or backend.read(name) == data


def _join(backend: Backend, file: File) -> None:
    """Two replicas may each have learned something of one person."""
    with backend.lock():
        for now in backend.tries(file.name):
            joined = b"\n".join(filter(None, (now, file.data)))
            if (now and file.data in now) or backend.swap(file.name, now, joined):
                return
