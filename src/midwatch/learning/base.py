"""What every part of the loop stands on: the store, the clock, and the policy in force."""

from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import TypeVar

from midwatch.config import Config
from midwatch.errors import MidwatchError
from midwatch.experience import Kill, Partition
from midwatch.learning.policy import Policy
from midwatch.store import Store
from midwatch.store.notebook import Notebook
from midwatch.wording import UNSTORABLE

T = TypeVar("T")

SYSTEM = "midwatch"
"""The actor of what the loop does by itself."""
MOST_NAME_CHARS = 300


@dataclass
class Base:
    config: Config
    store: Store
    clock: Callable[[], float]
    random: Random = field(default_factory=Random)
    version: int = 0
    """The newest version of the lessons that this process has seen."""

    async def read(self, work: Callable[[Notebook], T]) -> T:
        store = self.store
        return await store.database.read(lambda it: work(Notebook(it, store.agent, store.jobs, writing=False)))

    async def write(self, work: Callable[[Notebook], T], *, even_if_off: bool = False) -> T:
        if not even_if_off:
            self.config.settings.learning.require_enabled()
        store = self.store
        result, version = await store.database.write(
            lambda it: (work(book := Notebook(it, store.agent, store.jobs, writing=True)), book.version)
        )
        self.version = max(self.version, version)
        return result

    def new_id(self, prefix: str) -> str:
        return f"{prefix}_{self.random.getrandbits(56):014x}"

    def clean(self, text: str, most: int) -> str:
        """Without secrets, and with its middle left out if it is longer than `most`."""
        return shortened(self.config.redactor.text(UNSTORABLE.sub("\ufffd", text)), most)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most * 3 // 4]} […] {text[-(most // 4 - 5) :]}"


def check_names(**names: str) -> None:
    for what, name in names.items():
        if len(name) > MOST_NAME_CHARS or UNSTORABLE.search(name):
            fix = f"Use at most {MOST_NAME_CHARS} printable characters."
            raise MidwatchError("LEARNING_BAD_NAME", f"The {what} is too long, or is not text.", fix)


def policy_of(book: Notebook, partition: Partition) -> Policy:
    if not book.revision:
        return _STARTER
    found = (book.policies.first("-number", project=partition.project, env=env) for env in ("", partition.env))
    layers = [layer for layer in found if layer]
    overrides = {key: value for layer in layers for key, value in layer.overrides.items()}
    return Policy(overrides, max((layer.number for layer in layers), default=0))


def kill_of(book: Notebook) -> Kill:
    return book.kills.first("-number") or Kill()


_STARTER = Policy({})
