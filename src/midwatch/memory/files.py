"""Memory as text files, wherever they are kept. Every write is logged with its author, and can be reverted."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from midwatch.config import Config
from midwatch.errors import MidwatchError
from midwatch.memory.backends import Backend, MemoryPathError
from midwatch.memory.notes import Notes
from midwatch.memory.profiles import Profile
from midwatch.store.memory_log import MemoryLog, MemoryWrite, Mode

MAIN, PERSONA, PLAYBOOKS = "MEMORY.md", "persona.md", "playbooks"


@dataclass(frozen=True)
class Match:
    line: int
    text: str


@dataclass(frozen=True)
class Found:
    path: str
    matches: list[Match]


@dataclass(frozen=True)
class Memory:
    """Paths are relative to the top of memory and cannot leave it. Every method blocks."""

    config: Config
    log: MemoryLog
    notes: Notes
    backend: Backend
    profiles: Backend
    author: str = "midwatch"

    def as_author(self, author: str) -> "Memory":
        return replace(self, author=author)

    def name(self, path: str) -> str:
        """The one spelling of `path`, with links followed."""
        return self.backend.name(path)

    def profile(self, identity: str) -> Profile:
        return Profile(self.profiles, self.config.redactor, identity)

    def is_standing(self, path: str) -> bool:
        """Whether the file is one that instructs the agent, as opposed to a note that it may look up."""
        return self.name(path).casefold() in ("memory.md", "heartbeat.md") or self.is_reviewed(path)

    def is_reviewed(self, path: str) -> bool:
        """Whether a person approves each revision that the agent writes, whoever asked for it."""
        file = PurePosixPath(self.name(path).casefold())
        return str(file) == PERSONA or file.is_relative_to(PLAYBOOKS)

    def validate_path(self, path: str) -> bool:
        return self.backend.allows(path)

    def exists(self, path: str) -> bool:
        return self.read(path) is not None

    def read(self, path: str) -> str | None:
        return as_text(self.backend.read(self.name(path)))

    def write(self, path: str, content: str, *, append: bool = False) -> None:
        text = self.config.redactor.text(content)
        self._change(path, lambda _: ("append" if append else "overwrite", text))

    def delete(self, path: str) -> bool:
        return self._change(path, lambda _: ("delete", None))

    def read_json(self, path: str) -> Any:
        text = self.read(path)
        return None if text is None else json.loads(text)

    def write_json(self, path: str, data: Any) -> None:
        self.write(path, json.dumps(data, indent=2))

    def list_files(self, prefix: str = "", *, glob: str = "*") -> list[str]:
        folder = self.name(prefix) if prefix else ""
        patterns = {glob, glob.replace("**/", "")}  # `match` takes ** for exactly one folder
        inside = ((name, PurePosixPath(name).relative_to(folder)) for name in self.backend.names(folder))
        return [name for name, within in inside if any(map(within.match, patterns))]

    def search(self, query: str, *, glob: str = "**/*.md", max_matches_per_file: int = 5) -> list[Found]:
        found, wanted = [], query.casefold()
        for path in self.list_files(glob=glob):
            lines = enumerate((self.read(path) or "").splitlines(), 1)
            if matches := [
                Match(number, line.strip()[:200]) for number, line in lines if wanted in line.casefold()
            ]:
                found.append(Found(path, matches[:max_matches_per_file]))
        return found

    def history(self, path: str | None = None, limit: int = 50, offset: int = 0) -> list[MemoryWrite]:
        """The newest write first."""
        return self.log.find(limit, offset, path=self.name(path)) if path else self.log.find(limit, offset)

    def revert(self, id: int) -> MemoryWrite:
        """Take back one write and keep the others. The revert is a write of its own."""
        write = next(iter(self.log.find(1, id=id)), None) if 0 < id < 2**63 else None
        if write is None:
            raise MidwatchError(
                "MEMORY_WRITE_UNKNOWN", f"There is no write {id}.", "See `midwatch memory history`."
            )

        def undo(now: str | None) -> tuple[Mode, str | None]:
            if write.mode == "append" and now and write.text and (found := _as_whole_lines(write.text, now)):
                return "overwrite", now[: found[-1].start()] + now[found[-1].end() :]
            if write.mode != "append" and now == as_text(None if write.text is None else write.text.encode()):
                return "delete" if write.before is None else "overwrite", write.before
            cause = f"{write.path} has changed since write {id}, and reverting it would lose that change."
            raise MidwatchError("MEMORY_CHANGED", cause, "Revert the later writes first, or edit the file.")

        self._change(write.path, undo)
        return write

    def close(self) -> None:
        self.notes.stop()
        self.backend.close()

    def _change(self, path: str, edit: Callable[[str | None], tuple[Mode, str | None]]) -> bool:
        """`edit` is asked again if another process writes in between. Returns whether the file was there."""
        name = self.name(path)
        with self.backend.lock():
            for data in self.backend.tries(name):
                mode, text = edit(before := as_text(data))
                if data is None and text is None:
                    break
                if data is None and not self.backend.has_room_for(name):
                    raise MemoryPathError.of(path)
                replaced = None if before is None or mode == "append" else self.config.redactor.text(before)
                after = None if text is None else (data or b"") * (mode == "append") + text.encode()
                # Logged first: a crash in between leaves an entry too many, never a write without an author.
                entry = self.log.add(name, self.author, mode, replaced, text)
                if self.backend.swap(name, data, after):
                    break
                self.log.drop(entry)
        return data is not None


def as_text(data: bytes | None) -> str | None:
    if data is None:
        return None
    text = data.decode("utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _as_whole_lines(part: str, text: str) -> list[re.Match[str]]:
    """Or, if `part` ends no line, as the end of the last one."""
    return list(re.finditer(rf"(?m)(?:^|$){re.escape(part)}(?:^|$)|{re.escape(part)}(?<!\n)\Z", text))
