"""Two ways to leave SQLite with no room. Neither fills a real disk."""

import errno
import os
import resource
import subprocess
from contextlib import contextmanager


@contextmanager
def tmpfs(folder, megabytes):
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=700", "faults", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", folder], check=True)


@contextmanager
def filled(folder):
    """`folder` is the run's own tmpfs. Writes that need a new page fail with ENOSPC."""
    assert folder.is_mount()
    ballast = folder / "ballast"
    try:
        with ballast.open("wb", buffering=0) as file:
            room = os.statvfs(folder)
            try:
                os.posix_fallocate(file.fileno(), 0, max(room.f_bavail * room.f_frsize, 1))
            except OSError as error:  # a replica took a page meanwhile
                if error.errno != errno.ENOSPC:
                    raise
                os.posix_fallocate(file.fileno(), 0, max(room.f_bavail * room.f_frsize - 2**20, 1))
        yield
    finally:
        ballast.unlink()


@contextmanager
def limited(pids):
    """Every write to a file by these processes fails with EFBIG."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    for pid in pids:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        for pid in pids:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, before)
