"""What the agent keeps about one person. It is kept apart, where no path of memory leads."""

import hashlib

from midwatch.errors import MidwatchError
from midwatch.memory.backends import Backend
from midwatch.secrets import Redactor

PROFILE = "profile.md"
"""Its name for the model."""
MOST_CHARS = 4000


class Profile:
    """Every method blocks. No history is kept, so what is overwritten is gone."""

    def __init__(self, backend: Backend, redactor: Redactor, identity: str) -> None:
        self._backend, self._redactor = backend, redactor
        self._name = f"{hashlib.sha256(identity.encode(errors='replace')).hexdigest()[:32]}.md"

    def read(self) -> str | None:
        data = self._backend.read(self._name)
        return None if data is None else data.decode(errors="replace")

    def check(self, text: str) -> None:
        if len(text) > MOST_CHARS:
            cause = f"A profile takes up to {MOST_CHARS:,} characters."
            raise MidwatchError("MEMORY_TOO_LARGE", cause, "Overwrite it with a shorter one.")

    def write(self, content: str, *, append: bool = False) -> None:
        with self._backend.lock():
            for before in self._backend.tries(self._name):
                self.check(text := (before or b"").decode(errors="replace") * append + self._redactor.text(content))
                if self._backend.swap(self._name, before, text.encode()):
                    return

    def delete(self) -> bool:
        return self._backend.put(self._name, None)
