"""Which tools served which requests."""

from collections.abc import Sequence

from sqlalchemy import Connection, func, select

from midwatch.messages import Record
from midwatch.store.database import Database
from midwatch.store.schema import tool_uses

KEPT = 40
"""Of each tool's requests, the newest this many."""


class Use(Record, frozen=True):
    tool: str
    request: str
    audience: str
    at: float


class ToolUses:
    def __init__(self, database: Database, agent: str) -> None:
        self._database, self._agent = database, agent
        self._seen: set[tuple[str, int]] = set()

    async def add(self, uses: Sequence[Use]) -> None:
        """A request that is made again and again, as a schedule's is, takes one place."""

        def work(connection: Connection) -> None:
            for use in uses:
                same = {"agent": self._agent, "tool": use.tool, "request": use.request, "audience": use.audience}
                connection.execute(tool_uses.delete().filter_by(**same))
                connection.execute(tool_uses.insert(), {**same, "at": use.at})
            for tool in {use.tool for use in uses}:
                own = select(tool_uses.c.id).filter_by(agent=self._agent, tool=tool)
                older = own.order_by(tool_uses.c.at.desc(), tool_uses.c.id.desc()).offset(KEPT)
                connection.execute(tool_uses.delete().where(tool_uses.c.id.in_(older)))

        await self._database.write(work)

    def changed(self) -> list[str]:
        """The tools whose requests any process has changed since the last call. Blocks."""
        query = select(tool_uses.c.tool, func.sum(tool_uses.c.id)).filter_by(agent=self._agent)
        rows = self._database.read_sync(lambda it: it.execute(query.group_by(tool_uses.c.tool)).all())
        before, self._seen = self._seen, {(tool, ids) for tool, ids in rows}
        return [*{tool for tool, _ in before ^ self._seen}]

    def requests(self, tools: Sequence[str] | None = None) -> dict[str, tuple[str, ...]]:
        """By tool, the oldest first. They are of every audience: rank by them, and show them to nobody. Blocks."""
        query = select(tool_uses.c.tool, tool_uses.c.request).filter_by(agent=self._agent).order_by(tool_uses.c.id)
        query = query if tools is None else query.where(tool_uses.c.tool.in_(tools))
        found: dict[str, dict[str, None]] = {}
        for tool, request in self._database.read_sync(lambda connection: connection.execute(query).all()):
            found.setdefault(tool, {})[request] = None
        return {tool: tuple(requests) for tool, requests in found.items()}
