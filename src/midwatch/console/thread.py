"""What the page of a conversation and the chat both draw."""

import asyncio
import math
from dataclasses import dataclass
from typing import Annotated

from fastapi import Query

from midwatch import events as e
from midwatch.console.cards import Card
from midwatch.console.timeline import Asked, Called, Item, Timeline
from midwatch.console.view import View
from midwatch.explain.reading import still_unheard
from midwatch.records import PENDING_KINDS, Conversation, Table
from midwatch.render import tables
from midwatch.store.passages import Passages

ITEMS = 50
EVENTS_AN_ITEM = 6
"""A guess, for how much to read at first."""
TABLE_ROWS = 100

Before = Annotated[int | None, Query(ge=1, lt=2**31)]


@dataclass(frozen=True)
class Thread:
    place: Conversation
    name: str
    """As its viewer knows it."""
    items: dict[int, Item]
    """One page of them, by their places in the journal."""
    earlier: bool
    latest: bool
    cards: list[Card]
    working: bool
    unanswered: int
    """Messages that have had no reply."""
    unbilled: float

    @classmethod
    async def of(cls, view: View, place: Conversation, before: int | None) -> "Thread":
        """The latest page, or that of the items before a place."""
        await view.desk.settle()
        timeline, items = await _read(view, place.id, before)
        page, latest = _last_page(items), before is None
        rows = await view.desk.store.ledger.open_waits(*PENDING_KINDS, "reconciliation", conversation=place.id)
        open = [turn for turn in timeline.turns if turn.open and latest]
        return cls(
            place,
            view.caller.shown(place.id),
            page,
            earlier=len(page) < len(items),
            latest=latest,
            cards=[Card(view, row) for row in rows if latest],
            working=bool(open),
            unanswered=sum(isinstance(it.input, e.Said) and not any(it.each(e.Replied)) for it in open),
            unbilled=timeline.unbilled * latest,
        )

    @property
    def opening(self) -> str:
        return next((item.said.text for item in self.items.values() if isinstance(item, Asked)), "")

    @staticmethod
    def cells(table: Table) -> list[list[str]]:
        return tables.cells(Table(table.columns, table.rows[:TABLE_ROWS]))


async def _read(view: View, id: str, before: int | None) -> tuple[Timeline, dict[int, Item]]:
    """Reads further either way, until over a page of items is just as the whole journal would give it."""
    store, until = view.desk.store, math.inf if before is None else before - 1
    back, on = ITEMS * EVENTS_AN_ITEM, ITEMS
    while True:
        inbox = await store.journal.unheard(id) if before is None else []
        passage = await Passages(store).around(id, before, back, on)
        unheard = still_unheard(view.desk, inbox, passage.entries)
        timeline = await asyncio.to_thread(Timeline.of, passage, unheard, until)
        items = {place: item for place, item in timeline.items.items() if timeline.sound <= place <= until}
        if len(items) <= ITEMS and not passage.opens:
            back *= 3
        elif passage.ends or all(it.settled for it in _last_page(items).values() if isinstance(it, Called)):
            return timeline, items
        else:
            on *= 8


def _last_page(items: dict[int, Item]) -> dict[int, Item]:
    """It begins with a message, if one is near."""
    places = list(items)[-ITEMS:]
    near = places[: ITEMS // 3] if len(items) > ITEMS else []
    first = next((place for place in near if isinstance(items[place], Asked)), 0)
    return {place: items[place] for place in places if place >= first}
