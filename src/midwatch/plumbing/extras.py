"""Says how to add an optional part to this very installation."""

import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from midwatch.errors import PermanentError


@contextmanager
def needs(extra: str, what: str) -> Iterator[None]:
    """Around the imports of an extra's packages."""
    try:
        yield
    except ImportError as error:
        raise missing(extra, what) from error


def missing(extra: str, what: str) -> PermanentError:
    cause = f"{what} needs the {extra} extra, which is not installed."
    return PermanentError("EXTRA_MISSING", cause, f"Run `{shlex.join([*_installer(), *_packages(extra)])}`.")


def _packages(extra: str) -> list[str]:
    """Not `midwatch[extra]`: the wheel or checkout that it came from may be gone."""
    from importlib.metadata import requires

    listed = (line.partition(";") for line in requires("midwatch") or ())
    return [package.strip() for package, _, marker in listed if re.search(rf"extra == .{extra}\b", marker)]


def _installer() -> list[str]:
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return ["pipx", "inject", Path(sys.prefix).name]
    if find_spec("pip"):
        return [sys.executable, "-m", "pip", "install"]
    return ["uv", "pip", "install", "--python", sys.executable]
