"""What a place for files must do. Every method blocks."""

import posixpath
import random
import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from midwatch.errors import MidwatchError, Unavailable

MOST_TRIES = 50
MOST_PATH_BYTES = 900
"""S3 takes 1,024 with the prefix."""
_FIT, _LONG_PART = re.compile(r"[^\x00-\x1f\ud800-\udfff]+"), re.compile(rb"[^/]{256}")


class MemoryPathError(MidwatchError, ValueError):
    """A `ValueError` too, which is what skills written for mithai catch."""

    @classmethod
    def of(cls, path: str) -> "MemoryPathError":
        fix = "Use a relative path such as MEMORY.md or notes/services.md."
        return cls("MEMORY_BAD_PATH", f'"{path[:200]}" is not a file inside the memory folder.', fix)


class Glance(NamedTuple):
    files: tuple[bytes | None, ...]
    has_folder: bool


class Backend(ABC):
    """Every method but `name` takes names that `name` has given."""

    def __init__(self) -> None:
        self._writing = threading.Lock()

    def name(self, path: str) -> str:
        """The one spelling of `path`. Raises if it leads outside."""
        if not _FIT.fullmatch(path) or len(path.encode()) > MOST_PATH_BYTES or _LONG_PART.search(path.encode()):
            raise MemoryPathError.of(path)
        if (name := self._resolve(path)).partition("/")[0] in ("", ".", ".."):
            raise MemoryPathError.of(path)
        return name

    def has_room_for(self, name: str) -> bool:
        """No file has a folder's name, so that any memory can be copied to a folder."""
        parents = [name[:at] for at, letter in enumerate(name) if letter == "/"]
        return not self.names(name) and all(self.read(parent) is None for parent in parents)

    def allows(self, path: str) -> bool:
        try:
            self.name(path)
        except MemoryPathError:
            return False
        return True

    def names(self, folder: str = "") -> list[str]:
        """Of all files at any depth, in order."""
        return sorted(set(filter(self._is_name, self._under(folder and f"{folder}/"))))

    def glance(self, names: Sequence[str], folder: str) -> Glance:
        """These files at the top, and whether `folder` is there. Each turn asks, so it should be one request."""
        return Glance(tuple(map(self.read, names)), bool(self.names(folder)))

    def lock(self) -> AbstractContextManager[Any]:
        """Held around `swap`. Between processes it is needed only where that is not atomic."""
        return self._writing

    def tries(self, name: str) -> Iterator[bytes | None]:
        """The file as it is, again and again, until the caller's `swap` succeeds. The caller has the lock."""
        for number in range(MOST_TRIES):
            yield self.read(name)
            time.sleep(random.uniform(0, 0.005 * (number + 1)))
        raise Unavailable("MEMORY_BUSY", f"Others keep changing {name}, so it was not written.", "Try again.")

    def put(self, name: str, data: bytes | None) -> bool:
        """Whatever it holds now, and with no entry in the log. Returns whether it was there."""
        with self.lock():
            return next(it for it in self.tries(name) if it == data or self.swap(name, it, data)) is not None

    def close(self) -> None:  # noqa: B027, few have a connection
        pass

    def _resolve(self, path: str) -> str:
        return posixpath.normpath(path)

    def _is_name(self, path: str) -> bool:
        return self.allows(path) and self.name(path) == path

    @abstractmethod
    def __str__(self) -> str:
        """For people, with no password."""

    @abstractmethod
    def read(self, name: str) -> bytes | None: ...

    @abstractmethod
    def swap(self, name: str, before: bytes | None, after: bytes | None) -> bool:
        """Change the file unless it is no longer `before`. None is no file, and the two are not both None."""

    @abstractmethod
    def _under(self, prefix: str) -> Iterator[str]: ...
