"""Large results in numbered chunks, and the small ones that the journal holds."""

from collections.abc import AsyncIterator
from itertools import count

from sqlalchemy import bindparam, select

from midwatch.events import CallFinished
from midwatch.store.chain import decode
from midwatch.store.database import Database
from midwatch.store.schema import calls, events, result_chunks

_ADD = result_chunks.insert()
_CHUNK = select(result_chunks.c.data).filter_by(
    **{name: bindparam(name) for name in ("agent", "conversation", "handle", "number")}
)


class StoredResults:
    def __init__(self, database: Database, agent: str) -> None:
        self._database, self._agent = database, agent

    async def add(self, conversation: str, handle: str, number: int, data: bytes) -> None:
        """It is flushed with the event that names its handle."""
        row = {"agent": self._agent, "conversation": conversation, "handle": handle, "number": number, "data": data}
        await self._database.write(lambda connection: connection.execute(_ADD, row), flush=False)

    async def discard(self, conversation: str, handle: str) -> None:
        statement = result_chunks.delete().filter_by(agent=self._agent, conversation=conversation, handle=handle)
        await self._database.change(statement)

    async def chunks(self, conversation: str, handle: str) -> AsyncIterator[bytes]:
        """One at a time. None at all for a handle that this conversation does not have."""
        for number in count():
            if (data := await self._chunk(conversation, handle, number)) is None:
                return
            yield data

    async def handles(self, conversation: str) -> list[str]:
        query = select(result_chunks.c.handle).filter_by(agent=self._agent, conversation=conversation, number=0)
        return await self._database.values(query)

    async def shown(self, conversation: str) -> list[CallFinished]:
        """Every result of the conversation as the model was shown it, compacted away or not."""
        query = (
            events.select()
            .filter_by(agent=self._agent, conversation=conversation, kind="call_finished")
            .order_by(events.c.seq)
        )
        rows = await self._database.rows(query)
        return [event for row in rows if row.payload and isinstance(event := decode(row), CallFinished)]

    async def tools(self, conversation: str) -> dict[str, str]:
        """The tool of each call, by the call's id."""
        query = select(calls.c.id, calls.c.tool).filter_by(agent=self._agent, conversation=conversation)
        rows = await self._database.rows(query)
        return {row.id: row.tool for row in rows}

    async def _chunk(self, conversation: str, handle: str, number: int) -> bytes | None:
        key = {"agent": self._agent, "conversation": conversation, "handle": handle, "number": number}
        data: bytes | None = await self._database.read(lambda connection: connection.scalar(_CHUNK, key))
        return data
