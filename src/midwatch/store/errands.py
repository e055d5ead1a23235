"""What is remembered of the calls that other agents make, beside their journals."""

import asyncio
from typing import Any

import msgspec
from sqlalchemy import select

from midwatch.records import Answer
from midwatch.store.schema import conversations, result_chunks
from midwatch.store.store import Store


class ErrandBook:
    """Of one caller."""

    def __init__(self, store: Store, audience: str) -> None:
        self._store, self._audience = store, audience
        self._state = store.skill_state(f".{audience}")  # no skill's name begins with a dot

    async def told(self, digest: str) -> int:
        """Of how many calls with this digest it has had the outcome."""
        return int(await asyncio.to_thread(self._state.get, digest, default=0))

    async def tell(self, digest: str, count: int) -> None:
        if count > await self.told(digest):
            await asyncio.to_thread(self._state.set, digest, count)

    async def kept(self) -> dict[str, Answer]:
        """What its choices have published."""
        return msgspec.convert(await asyncio.to_thread(self._state.get, "kept", default={}), dict[str, Answer])

    async def keep(self, answers: dict[str, Answer]) -> None:
        known = await self.kept()
        if newer := {key: it for key, it in answers.items() if key not in known or it.at >= known[key].at}:
            await asyncio.to_thread(self._state.set, "kept", msgspec.to_builtins(known | newer))

    async def holder(self, handle: str) -> str | None:
        """The conversation, of its own, that has this stored result."""
        mine: dict[str, Any] = {"agent": self._store.agent, "audience": self._audience}
        query = select(result_chunks.c.conversation).filter_by(agent=self._store.agent, handle=handle, number=0)
        query = query.where(result_chunks.c.conversation.in_(select(conversations.c.id).filter_by(**mine)))
        found: str | None = await self._store.database.value(query)
        return found
