"""Files in the store."""

from collections.abc import Iterator, Sequence

from midwatch.memory.backends.base import Backend, Glance
from midwatch.store.memory_files import MemoryFiles


class Table(Backend):
    def __init__(self, files: MemoryFiles) -> None:
        super().__init__()
        self._files = files

    def __str__(self) -> str:
        return "the database"

    def read(self, name: str) -> bytes | None:
        return self._files.read(name)

    def glance(self, names: Sequence[str], folder: str) -> Glance:
        found = self._files.glance(names, f"{folder}/")
        return Glance(tuple(map(found.get, names)), bool(found.keys() - set(names)))

    def swap(self, name: str, before: bytes | None, after: bytes | None) -> bool:
        return self._files.swap(name, before, after)

    def _under(self, prefix: str) -> Iterator[str]:
        return iter(self._files.under(prefix))
