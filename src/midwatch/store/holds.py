"""Named locks that end with their process: file locks beside SQLite, and on PostgreSQL `advisory.py`."""

import asyncio
import fcntl
import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path

from midwatch.errors import Unavailable

TAKEOVER_SECONDS = 15.0
"""How long a replica may be silent before its holds go to others."""

_PAUSES = (0.025, 0.05, 0.05, 0.1, 0.1, 0.1, 0.1)
_LONGEST_PAUSE = 0.2


class HoldLost(Unavailable):
    """Ends a block whose hold may have gone to another process."""


class Holds(ABC):
    scope = ""
    """Whose names these are: each agent has its own."""
    trouble: Unavailable | None = None
    """Why none can be had just now."""

    def attempt(self, name: str) -> AbstractAsyncContextManager[bool]:
        """Hold `name` if nobody does, in this process or another. Yields whether it did."""
        return self._attempt(self.digest(name))

    @asynccontextmanager
    async def take(self, name: str) -> AsyncIterator[None]:
        """Hold `name`, waiting for as long as another does."""
        pauses = iter(_PAUSES)
        while True:
            async with self.attempt(name) as held:
                if held:
                    yield
                    return
            pause = next(pauses, _LONGEST_PAUSE)
            await asyncio.sleep(pause - asyncio.get_running_loop().time() % pause)  # in step, to share a query

    async def open(self) -> None:  # noqa: B027
        """Begin whatever keeps the holds alive."""

    def digest(self, name: str) -> bytes:
        return hashlib.sha256(f"{self.scope}\0{name}".encode()).digest()[:8]

    @abstractmethod
    async def is_held(self, name: str) -> bool:
        """Asking changes nothing for any other who asks or attempts."""

    @abstractmethod
    def _attempt(self, digest: bytes) -> AbstractAsyncContextManager[bool]: ...

    @abstractmethod
    async def aclose(self) -> None: ...


class FileHolds(Holds):
    """A holder's lock is exclusive, and that of one who only asks is shared. No call needs a thread."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        self._folder = f"{folder}/"  # each turn comes here, and pathlib is slow
        self._files: dict[bytes, int] = {}

    async def is_held(self, name: str) -> bool:
        try:
            file = os.open(self._folder + self.digest(name).hex(), os.O_RDONLY)
        except FileNotFoundError:
            return False
        try:
            return not _lock(file, fcntl.LOCK_SH)
        finally:
            os.close(file)

    @asynccontextmanager
    async def _attempt(self, digest: bytes) -> AsyncIterator[bool]:
        held = await self._acquire(digest)
        try:
            yield held
        finally:
            if held:
                self._let_go(digest)

    async def _acquire(self, digest: bytes) -> bool:
        while True:
            file = os.open(self._folder + digest.hex(), os.O_CREAT | os.O_RDWR, 0o600)
            # With no link, its holder has just removed it, and it guards nothing.
            if _lock(file, fcntl.LOCK_EX) and os.fstat(file).st_nlink:
                self._files[digest] = file
                return True
            free = _lock(file, fcntl.LOCK_SH)
            os.close(file)
            if not free:
                return False
            await asyncio.sleep(0.001)

    async def aclose(self) -> None:
        for digest in list(self._files):
            self._let_go(digest)

    def _let_go(self, digest: bytes) -> None:
        if (file := self._files.pop(digest, None)) is not None:
            with suppress(FileNotFoundError):
                os.unlink(self._folder + digest.hex())  # noqa: PTH108
            os.close(file)


def _lock(file: int, how: int) -> bool:
    try:
        fcntl.flock(file, how | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
