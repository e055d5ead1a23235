"""Which files may be read unasked."""

import re
from dataclasses import dataclass
from glob import escape
from pathlib import Path

MOST_LINKS = 40

_OF_A_PROCESS = re.compile(r"/proc/\d+/")
_MEMORY = re.compile(r"/proc/(.*/)?(environ|mem|kcore|kmsg)")


@dataclass(frozen=True)
class Reading:
    cwd: Path
    folders: tuple[Path, ...]
    own: tuple[Path, ...]

    def objection(self, name: str) -> str | None:
        """Why a person must be asked before `name` is read, with all under it. None if they need not be."""
        try:
            path = _resolve(self.cwd / name)
            if path is None:
                return "it reads through a link that cannot be followed from here"
            if any(_within(path, own) or _within(own, path) for own in self.own):
                return "it reads midwatch's own config, secrets, skills or data"
            if _MEMORY.fullmatch(str(path)) or (path.is_relative_to("/proc") and path.is_dir()):
                return "it can read the environment or memory of a process"
            if name.startswith(("/inet/", "/inet4/", "/inet6/")):
                return "gawk takes it for a connection to another host"
            # tail takes +f for a flag.
            if name.startswith("+") or not any(path.is_relative_to(each.resolve()) for each in self.folders):
                return "it reads a file outside read_paths"
            if path.exists() and not (path.is_file() or path.is_dir()):
                return "it reads a device or a pipe"
            # For a name that is missing, zcat tries name.gz and others.
            if not path.exists() and any(each.is_symlink() for each in path.parent.glob(f"{escape(path.name)}?*")):
                return "it may read a link of nearly that name"
        except OSError as error:
            return f"it reads a path that cannot be checked: {error.strerror}"
        return None


def _resolve(path: Path) -> Path | None:
    """Like `Path.resolve`, but None for /proc/self/cwd and its like, which lead elsewhere in a child."""
    done, rest, links = Path("/"), list(reversed(path.parts)), 0
    while rest:
        part = rest.pop()
        step = Path("/") if part.startswith("/") else done.parent if part == ".." else done / part
        if not step.is_symlink():
            done = step
        elif (links := links + 1) > MOST_LINKS or _OF_A_PROCESS.match(str(step)):
            return None
        else:
            rest += reversed(step.readlink().parts)
    return done


def _within(path: Path, other: Path) -> bool:
    """Also by identity, for a hard link or a file system that ignores case."""
    if path.is_relative_to(other):
        return True
    try:
        return any(each.exists() and each.samefile(other) for each in (path, *path.parents))
    except (FileNotFoundError, PermissionError):
        return False
