"""What the page of a conversation and the chat both draw."""

import asyncio
import math
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Header, Query

from midwatch import events as e
from midwatch.console.cards import Card
from midwatch.console.timeline import Asked, Called, Item, Timeline
from midwatch.console.view import View
from midwatch.desk import Desk
from midwatch.explain.reading import still_unheard
from midwatch.records import PENDING_KINDS, Conversation, Table
from midwatch.render import tables
from midwatch.store.jobs import ADVANCE
from midwatch.store.passages import Passage, Passages

ITEMS, MOST_ITEMS = 50, 300
EVENTS_AN_ITEM = 6
"""A guess, for how much to read at first."""
TABLE_ROWS = 100
TAKEN_UP_SECONDS = 3

_Place = Annotated[int | None, Query(ge=1, lt=2**31)]


@dataclass(frozen=True)
class Span:
    """Which page, by places in the journal. With none, the latest."""

    before: _Place = None
    since: _Place = None
    turn: _Place = None
    """That of a reply. The page begins where its turn does."""
    x_since: Annotated[int | None, Header(ge=1, lt=2**31)] = None
    """Where the open page begins, so that a refresh takes away nothing that is being read."""


Spanning = Annotated[Span, Depends()]


@dataclass(frozen=True)
class _Page:
    timeline: Timeline
    items: dict[int, Item]
    earlier: bool
    later: int | None


@dataclass(frozen=True)
class Thread:
    place: Conversation
    name: str
    """As its viewer knows it."""
    items: dict[int, Item]
    """One page of them, by their places in the journal."""
    earlier: bool
    later: int | None
    """Where the next page begins."""
    cards: list[Card]
    working: bool
    abandoned: bool
    unanswered: int
    """Messages that have had no reply."""
    unbilled: float

    @classmethod
    async def of(cls, view: View, place: Conversation, span: Span) -> "Thread":
        await (desk := view.desk).settle()
        if span.x_since:
            page = await _forwards(desk, place.id, span.x_since, math.inf)
        elif since := span.since or (span.turn and await Passages(desk.store).start_of(place.id, span.turn)):
            page = await _forwards(desk, place.id, since, span.turn or 0)
        else:
            page = await _backwards(desk, place.id, span.before)
        latest = page.later is None
        rows = await desk.store.ledger.open_waits(*PENDING_KINDS, "reconciliation", conversation=place.id)
        open = [turn for turn in page.timeline.turns if turn.open and latest]
        return cls(
            place,
            view.caller.shown(place.id),
            page.items,
            page.earlier,
            page.later,
            cards=[Card(view, row) for row in rows if latest],
            working=bool(open),
            abandoned=bool(open) and await _abandoned(desk, place.id),
            unanswered=sum(isinstance(it.input, e.Said) and not any(it.each(e.Replied)) for it in open),
            unbilled=page.timeline.unbilled * latest,
        )

    @property
    def opening(self) -> str:
        return next((item.said.text for item in self.items.values() if isinstance(item, Asked)), "")

    @staticmethod
    def cells(table: Table) -> list[list[str]]:
        return tables.cells(Table(table.columns, table.rows[:TABLE_ROWS]))


async def _abandoned(desk: Desk, id: str) -> bool:
    if await desk.store.holds.is_held(id):
        return False
    owed = (job for job in await desk.store.jobs.of_kind(ADVANCE) if job.key == id)
    return any(job.failures or job.due_at + TAKEN_UP_SECONDS < desk.clock() for job in owed)


async def _backwards(desk: Desk, id: str, before: int | None) -> _Page:
    """Reads further either way, until over a page of items is just as the whole journal would give it."""
    back, on, until = ITEMS * EVENTS_AN_ITEM, ITEMS, math.inf if before is None else before - 1
    while True:
        passage, timeline = await _read(desk, id, before, back, on, until)
        items = {place: item for place, item in timeline.items.items() if timeline.sound <= place <= until}
        if len(items) <= ITEMS and not passage.opens:
            back *= 3
        elif _settled(page := _last_page(items)) or passage.ends:
            return _Page(timeline, page, len(page) < len(items), before)
        else:
            on *= 8


async def _forwards(desk: Desk, id: str, since: int, through: float) -> _Page:
    """The same from a place on. The page is longer than usual where it takes that to reach `through`."""
    back, on = ITEMS, ITEMS * EVENTS_AN_ITEM
    while True:
        passage, timeline = await _read(desk, id, since, back, on, math.inf)
        places = [place for place in timeline.items if place >= since]
        count = min(max(sum(place <= through for place in places), ITEMS), MOST_ITEMS)
        page = {place: timeline.items[place] for place in places[:count]}
        if timeline.sound > since and not passage.opens:
            back *= 3
        elif passage.ends or (places[count:] and _settled(page)):
            earlier = len(places) < len(timeline.items) or not passage.opens
            return _Page(timeline, page, earlier, next(iter(places[count:]), None))
        else:
            on *= 4


async def _read(
    desk: Desk, id: str, place: int | None, back: int, on: int, until: float
) -> tuple[Passage, Timeline]:
    inbox = await desk.store.journal.unheard(id)
    passage = await Passages(desk.store).around(id, place, back, on)
    unheard = still_unheard(desk, inbox, passage.entries) if passage.ends else []
    return passage, await asyncio.to_thread(Timeline.of, passage, unheard, until)


def _settled(page: dict[int, Item]) -> bool:
    return all(item.settled for item in page.values() if isinstance(item, Called))


def _last_page(items: dict[int, Item]) -> dict[int, Item]:
    """It begins with a message, if one is near."""
    places = list(items)[-ITEMS:]
    near = places[: ITEMS // 3] if len(items) > ITEMS else []
    first = next((place for place in near if isinstance(items[place], Asked)), 0)
    return {place: items[place] for place in places if place >= first}
