"""Files in a folder, which people may edit too."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from midwatch.config import Config
from midwatch.memory.backends.base import Backend, Glance
from midwatch.plumbing.files import DRAFT, draft_of, locked, replace_file

_LOCK = ".memory.lock"


def memory_folder(config: Config) -> "Folder":
    root, shared = config.memory_folder, config.settings.learning.memory.filesystem.shared
    # With no config file, memory has its own folder inside the data folder.
    guarded = [own for own in (*config.own_paths, root / _LOCK) if own / "memory" != root]
    return Folder(root, root / _LOCK if shared else config.data_folder / "memory.lock", guarded)


def profile_folder(config: Config) -> "Folder":
    return Folder(config.data_folder / "profiles" / config.agent, config.data_folder / "memory.lock", private=True)


class Folder(Backend):
    def __init__(self, root: Path, lock: Path, guarded: Sequence[Path] = (), private: bool = False) -> None:
        super().__init__()
        self.root, self._lock, self._private = root, lock, private
        self._inside = os.path.join(root, "")  # noqa: PTH118, each turn comes here, and pathlib is slow
        self._guarded = tuple(f"{path}/" for path in guarded)

    def __str__(self) -> str:
        return str(self.root)

    def has_room_for(self, name: str) -> bool:
        return not (self.root / name).is_dir() and super().has_room_for(name)

    def read(self, name: str) -> bytes | None:
        file = Path(self._inside + name)
        return file.read_bytes() if file.is_file() else None

    def glance(self, names: Sequence[str], folder: str) -> Glance:
        there = (os.path.lexists(self._inside + name) for name in names)
        files = (self.read(self.name(name)) if it else None for name, it in zip(names, there, strict=True))
        return Glance(tuple(files), os.path.isdir(self._inside + folder))  # noqa: PTH112

    @contextmanager
    def lock(self) -> Iterator[None]:
        self._lock.parent.mkdir(parents=True, exist_ok=True)
        with locked(self._lock):
            yield

    def tries(self, name: str) -> Iterator[bytes | None]:
        with suppress(OSError):  # or text that is deleted could outlive its file
            draft_of(self.root / name).unlink()
        return super().tries(name)

    def swap(self, name: str, before: bytes | None, after: bytes | None) -> bool:
        file = self.root / name
        if after is None:
            file.unlink()
            return True
        file.parent.mkdir(mode=0o700 if self._private else 0o777, parents=True, exist_ok=True)
        replace_file(file, after, 0o600 if self._private else 0o666)
        return True

    def _resolve(self, path: str) -> str:
        """With links followed. What lies outside keeps its leading slash."""
        file = os.path.realpath(path if path.startswith("/") else self._inside + path)
        return file if f"{file}/".startswith(self._guarded) else file.removeprefix(self._inside)

    def _is_name(self, path: str) -> bool:
        """A link is listed under its own name."""
        return self.allows(path)

    def _under(self, prefix: str) -> Iterator[str]:
        files = filter(Path.is_file, (self.root / prefix).rglob("*"))
        kept = (file for file in files if not (file.name.startswith(".") and file.suffix == DRAFT))
        return (file.relative_to(self.root).as_posix() for file in kept)
