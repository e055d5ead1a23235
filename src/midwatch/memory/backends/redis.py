"""Files in Redis, as mithai keeps them: a string at PREFIX:PATH."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from midwatch.config import storage
from midwatch.errors import MidwatchError, Unavailable
from midwatch.memory.backends.base import Backend, Glance
from midwatch.plumbing.extras import needs

with needs("redis", "Memory in Redis"):
    import redis

TIMEOUT_SECONDS = 10
SCAN_SECONDS = 10
"""A scan walks the whole database, so a glance believes the last one for this long."""


class Keys(Backend):
    def __init__(self, settings: storage.Redis) -> None:
        super().__init__()
        self._prefix, self._place = f"{settings.prefix}:", re.sub(r"//.*@|\?.*", _no_secret, settings.url)
        self._scanned: tuple[float, bool] | None = None
        try:
            self._redis: Any = redis.Redis.from_url(
                settings.url, socket_timeout=TIMEOUT_SECONDS, socket_connect_timeout=TIMEOUT_SECONDS
            )
        except ValueError:
            fix = "Write redis://:PASSWORD@HOST:6379/0, with the password percent-encoded."
            raise MidwatchError("CONFIG_BAD_VALUE", "learning.memory.redis.url is no URL.", fix) from None

    def __str__(self) -> str:
        return f"{self._place}, under {self._prefix}"

    def read(self, name: str) -> bytes | None:
        with self._explained():
            data: bytes | None = self._redis.get(self._prefix + name)
        return data

    def glance(self, names: Sequence[str], folder: str) -> Glance:
        scanned = self._scanned
        if not scanned or time.monotonic() - scanned[0] > SCAN_SECONDS:
            scanned = self._scanned = time.monotonic(), any(self._under(f"{folder}/"))
        with self._explained():
            return Glance(tuple(self._redis.mget([self._prefix + name for name in names])), scanned[1])

    def swap(self, name: str, before: bytes | None, after: bytes | None) -> bool:
        key, self._scanned = self._prefix + name, None
        with self._explained(), self._redis.pipeline() as pipeline:
            try:
                pipeline.watch(key)
                if pipeline.get(key) != before:
                    return False
                pipeline.multi()
                (pipeline.delete(key) if after is None else pipeline.set(key, after)).execute()
            except redis.WatchError as error:
                if error.__context__:  # the connection broke, perhaps after the change was made
                    raise
                return False
        return True

    def close(self) -> None:
        self._redis.close()

    def _under(self, prefix: str) -> Iterator[str]:
        pattern = re.sub(r"[\\*?\[\]]", r"\\\g<0>", self._prefix + prefix) + "*"
        with self._explained():
            for key in self._redis.scan_iter(pattern, count=1000):
                yield key.decode(errors="surrogateescape").removeprefix(self._prefix)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            cause = f"Memory in Redis at {self._place} failed: {str(error).rstrip('.')}."
            fix = "Check that it is reachable, and learning.memory.redis.url."
            raise Unavailable("MEMORY_FAILED", cause, fix) from error


def _no_secret(found: re.Match[str]) -> str:
    return "//" if found[0].startswith("//") else ""
