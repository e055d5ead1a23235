"""What the page of a conversation and the chat both draw."""

import asyncio
from dataclasses import dataclass

from midwatch import events as e
from midwatch.console.cards import Card
from midwatch.console.timeline import Asked, Timeline
from midwatch.console.view import View
from midwatch.explain.telling import entries_of
from midwatch.records import Conversation, Table
from midwatch.render import tables

LATEST_ITEMS = 150
TABLE_ROWS = 100


@dataclass(frozen=True)
class Thread:
    place: Conversation
    name: str
    """As its viewer knows it."""
    timeline: Timeline
    cards: list[Card]
    hidden: int
    """How many of the first items are left out."""

    @classmethod
    async def of(cls, view: View, place: Conversation, whole: bool) -> "Thread":
        await view.desk.settle()
        store = view.desk.store
        timeline = await asyncio.to_thread(Timeline.of, await entries_of(view.desk, place.id))
        rows = await store.ledger.open_waits(
            "approval", "proposal", "selection", "reconciliation", conversation=place.id
        )
        hidden = 0 if whole else max(len(timeline.items) - LATEST_ITEMS, 0)
        return cls(place, view.caller.shown(place.id), timeline, [Card(view, row) for row in rows], hidden)

    @property
    def opening(self) -> e.Said | None:
        return next((item.said for item in self.timeline.items if isinstance(item, Asked)), None)

    @staticmethod
    def cells(table: Table) -> list[list[str]]:
        return tables.cells(Table(table.columns, table.rows[:TABLE_ROWS]))
