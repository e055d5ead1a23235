"""Asks again after a passing failure, and turns to the fallback while the first model is down."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from itertools import count

from midwatch.messages import Completion, Request
from midwatch.models.base import Model, ModelError
from midwatch.models.failures import is_outage
from midwatch.progress import ModelWatcher, Retrying

logger = logging.getLogger(__name__)

LONGEST_WAIT = 120
"""A server that asks for more is not asked again: the person is told when to come back."""
LONGEST_BACKOFF = 30
LONGEST_WAIT_WITH_FALLBACK = 5
REST_SECONDS = 60
"""How long a model that was down is left alone, so that each step of a turn does not find it out anew."""

Tries = tuple[Model, int]
"""A model, and how often a request to it may be repeated."""


class Persistent(Model):
    """Every wait and every change of model is announced as `Retrying`. Tests may replace `sleep` and `clock`."""

    def __init__(self, first: Tries, fallback: Tries | None = None) -> None:
        self.sleep: Callable[[float], Awaitable[None]] = asyncio.sleep
        self.clock: Callable[[], float] = time.monotonic
        self._first, self._fallback = first, fallback
        self._models = [tries[0] for tries in (first, fallback) if tries]
        self._outage: tuple[float, str] | None = None
        self.name, self.window = first[0].name, first[0].window
        self.unpriced = tuple(name for model in self._models for name in model.unpriced)

    async def complete(self, request: Request, watch: ModelWatcher) -> Completion:
        model, retries = self._first
        if not self._fallback:
            return await self._ask(model, retries, LONGEST_WAIT, request, watch)
        if not self._outage or self.clock() >= self._outage[0]:
            try:
                return await self._ask(model, min(retries, 1), LONGEST_WAIT_WITH_FALLBACK, request, watch)
            except ModelError as error:
                if not is_outage(error):
                    raise
                self._outage = (self.clock() + max(REST_SECONDS, error.retry_after or 0), error.cause)
                logger.warning("%s Using %s meanwhile.", error.cause, self._fallback[0].name)
        cause = self._outage[1]
        watch(Retrying(f"{cause} Using {self._fallback[0].name} instead"))
        try:
            return await self._ask(*self._fallback, LONGEST_WAIT, request, watch)
        except ModelError as error:
            self._outage = None
            raise ModelError(
                error.code,
                f"{cause} The fallback failed too: {error.cause}",
                error.fix,
                retry=error.retry,
                retry_after=error.retry_after,
            ) from error

    async def aclose(self) -> None:
        for model in self._models:
            await model.aclose()

    async def _ask(
        self, model: Model, retries: int, longest: float, request: Request, watch: ModelWatcher
    ) -> Completion:
        attempts = count()
        while True:
            try:
                return await model.complete(request, watch)
            except ModelError as error:
                attempt = next(attempts)
                # The jitter keeps conversations that failed together from returning together.
                backoff = min(2**attempt, LONGEST_BACKOFF) * random.uniform(0.75, 1)
                delay = backoff if error.retry_after is None else error.retry_after
                if not error.retry or attempt >= retries or delay > longest:
                    raise
                watch(Retrying(error.cause.rstrip("."), delay))
                await self.sleep(delay)
