"""Several processes share the caches, and one at a time writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from midwatch.errors import Unavailable
from midwatch.plumbing.files import locked


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(path.with_name(f"{path.name}.lock")):
            yield
    except OSError as error:
        cause = f"The search cache {path} cannot be written: {error.strerror}."
        raise Unavailable(
            "SEARCH_CACHE_FAILED", cause, "Check that its folder is writable and has room."
        ) from error
