"""Files that several processes share, or that must be whole after a crash. All of it blocks."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

DRAFT = ".draft"


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """One at a time, across threads and processes. `path` is a folder, or a file that is made if need be."""
    lock = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


def draft_of(file: Path) -> Path:
    """What a crash in `replace_file` leaves. The file's own name may leave no room for more."""
    return file.with_name(f".{hashlib.sha256(os.fsencode(file.name)).hexdigest()[:16]}{DRAFT}")


def replace_file(file: Path, content: bytes, mode: int = 0o600) -> None:
    """All or nothing, for one writer at a time.

    A link stays a link, and the file keeps its mode and its owner. `mode` is for a new one.
    """
    draft = draft_of(file := file.resolve())
    try:
        draft.touch(0o600 if file.exists() else mode)
        with draft.open("wb") as out:
            out.write(content)
            out.flush()
            os.fsync(out.fileno())
        if file.exists():
            shutil.copymode(file, draft)
            with suppress(OSError):  # only root may give a file away, and not on every file system
                os.chown(draft, file.stat().st_uid, file.stat().st_gid)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
