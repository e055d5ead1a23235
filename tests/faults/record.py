"""What was seen from outside midwatch, and what its store holds afterwards."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial

from midwatch.store import open_store


@dataclass
class Arrival:
    """A write reached the service."""

    at: float
    answer: str = "none"
    """"ok", "bad" for an error or rubbish, or "none"."""


@dataclass
class Record:
    acknowledged: dict[str, str] = field(default_factory=dict)
    """The conversation of each message."""
    approved: dict[str, float] = field(default_factory=dict)
    """When a person first said yes to a change, whether or not midwatch heard it."""
    resolved: dict[str, float] = field(default_factory=dict)
    """When a person first said what became of an uncertain change."""
    arrivals: dict[str, list[Arrival]] = field(default_factory=partial(defaultdict, list))
    shown: dict[str, list[str]] = field(default_factory=partial(defaultdict, list))
    """By conversation, the texts that reached its person."""
    gave_up: list[str] = field(default_factory=list)
    """What someone waited for in vain."""
    mishaps: list[str] = field(default_factory=list)
    """A replica that ended by itself, an answer of 500, a request that the model's API would refuse."""
    struck: Counter = field(default_factory=Counter)
    cut: list[tuple[str, str, float]] = field(default_factory=list)
    """Each strike, the change that was in flight, and when."""


@dataclass
class Stored:
    journals: dict[str, list] = field(default_factory=dict)
    left: list[str] = field(default_factory=list)
    """Inputs that were never heard, posts never made, and jobs set aside."""


async def read_store(folder, settings):
    """Reading a journal verifies its hashes."""
    stored = Stored()
    async with open_store(folder, **settings) as store:
        for id in await store.history.ids():
            stored.journals[id] = await store.journal.read(id)
            stored.left += [f"{id} has not heard {it.key}" for it in await store.journal.unheard(id)]
            letters = await store.journal.undelivered(id)
            stored.left += [f"{id} has reply {it.seq} in its outbox" for it in letters if it.address]
        stored.left += [f"the job {job.kind} {job.key} is set aside" for job in await store.jobs.set_aside()]
    return stored
