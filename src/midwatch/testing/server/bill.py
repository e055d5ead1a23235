"""A model of how Anthropic bills input with its prompt cache."""

import hashlib
from collections.abc import Callable

import msgspec

from midwatch.messages import Usage
from midwatch.testing.server.script import BYTES_PER_TOKEN, Admitted, Json

MOST_BREAKPOINTS = 4
LOOK_BACK = 20
LEAST_CACHED = 1024
READ_RATE = 0.1
LIFETIMES = {"5m": 300, "1h": 3600}
WRITE_RATES = {"5m": 1.25, "1h": 2.0}


class Prompt:
    """A request as a row of blocks, with the digest and the size of every prefix of that row."""

    def __init__(self, model: str) -> None:
        self._hash, self._bytes = hashlib.sha256(model.encode()), 0
        self.digests = [self._hash.digest()]
        self.tokens = [0]
        self.marks: dict[int, str] = {}
        """The lifetime that each asks for."""

    def add(self, role: str, block: Json) -> None:
        """A mark is no part of the content: moving it changes no digest."""
        if "cache_control" in block:
            block = dict(block)
            if mark := block.pop("cache_control"):
                self.marks[len(self.digests)] = mark.get("ttl", "5m")
        encoded = msgspec.json.encode(block)
        self._hash.update(role.encode() + encoded)
        self._bytes += len(encoded)
        self.digests.append(self._hash.digest())
        self.tokens.append(self._bytes // BYTES_PER_TOKEN)

    @property
    def signature(self) -> str:
        return self.digests[-1].hex()


class Cache:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._entries: dict[bytes, tuple[float, float]] = {}
        """When each was last used, and its lifetime."""

    def use(self, prompt: Prompt) -> Admitted:
        """Read the longest prefix that a mark can see, and write what the marks cover beyond it."""
        now, marks = self._clock(), {at: it for at, it in prompt.marks.items() if prompt.tokens[at] >= LEAST_CACHED}
        seen = {at for mark in marks for at in range(max(0, mark - LOOK_BACK + 1), mark + 1)}
        live = {at: it[1] for at in seen if (it := self._entries.get(prompt.digests[at])) and sum(it) > now}
        read = covered = prompt.tokens[max(live, default=0)]
        billed = read * READ_RATE
        for at, lifetime in marks.items():
            billed += max(0, prompt.tokens[at] - covered) * WRITE_RATES[lifetime]
            covered = max(covered, prompt.tokens[at])
        # What is read is renewed with the lifetime that it was written with.
        lifetimes = {at: LIFETIMES[it] for at, it in marks.items()} | live
        self._entries.update({prompt.digests[at]: (now, seconds) for at, seconds in lifetimes.items()})
        usage = Usage(prompt.tokens[-1] - covered, cache_read_tokens=read, cache_write_tokens=covered - read)
        return Admitted(usage, prompt.signature, billed + usage.input_tokens)
