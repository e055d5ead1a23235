"""Shows a turn while it runs, in one message that is kept up to date. A courtesy: any of it may be skipped."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from midwatch.channels.contract import Channel
from midwatch.errors import MidwatchError, Unavailable
from midwatch.plumbing.waiting import within
from midwatch.progress import CallBegan, CallEnded, Progress, Retrying, Token, TurnBegan, TurnEnded
from midwatch.records import Conversation, chat_of
from midwatch.runner import Tasks
from midwatch.showing import code
from midwatch.store import Store

logger = logging.getLogger(__name__)

DRAFT = "draft"
"""The key of its post."""
FIRST_SECONDS = 1.0
"""A turn that is quicker than this needs no draft."""
WATCHED_SECONDS = 20
"""After a longer turn nobody is watching, and an edit rings no phone: its answer is a message of its own."""
MOST_CALLS = 5


@dataclass
class _Live:
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    tokens: list[str] = field(default_factory=list)
    calls: dict[str, str] = field(default_factory=dict)
    setback: str = ""

    def see(self, progress: Progress) -> None:
        match progress:
            case Token(text):
                self.tokens, self.calls = ([], {}) if self.calls else (self.tokens, self.calls)
                self.tokens.append(text)
                self.setback = ""
            case Retrying(reason):
                self.tokens, self.setback = [], f"Trying again: {code(reason, 120)}"
            case CallBegan(call):
                self.calls[call.id] = f"⏳ {code(str(call), 120)}"
            case CallEnded(call, outcome):
                self.calls[call.id] = f"{'✓' if outcome.status == 'ok' else '✗'} {code(str(call), 120)}"

    def text(self, channel: Channel) -> str:
        status = "  \n".join([*list(self.calls.values())[-MOST_CALLS:], self.setback]).strip()
        said = "".join(self.tokens)[: channel.room - len(status) - 10].strip()
        return "\n\n".join(filter(None, [said and f"{said} …", status]))


class Drafts:
    def __init__(self, channel: Channel, store: Store) -> None:
        self._channel, self._store = channel, store
        self._live: dict[str, _Live] = {}
        self._not_before: dict[str, float] = {}
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.tasks = Tasks()

    @asynccontextmanager
    async def lock(self, conversation: str) -> AsyncIterator[None]:
        """Held by whoever posts to the conversation, so that messages keep their order.

        One replica may draw the draft, and another deliver the reply.
        """
        everywhere = self._store.holds.take(f"\0posts {conversation}") if self._store.shared else nullcontext()
        async with self._locks.setdefault(conversation, asyncio.Lock()), everywhere:
            yield

    async def is_watched(self, conversation: str) -> bool:
        """Whether the conversation's draft is new enough to be turned into the answer."""
        return await self._store.posts.age(conversation, DRAFT) < WATCHED_SECONDS

    def hold_off(self, seconds: float) -> None:
        """The platform's patience is better spent on replies."""
        self._not_before[""] = max(self._not_before.get("", 0), time.monotonic() + seconds)

    def watch(self, conversation: Conversation, progress: Progress | TurnBegan | TurnEnded) -> None:
        if isinstance(progress, TurnBegan | TurnEnded) and (earlier := self._live.pop(conversation.id, None)):
            earlier.ended.set()
        match progress:
            case TurnBegan(asker, key) if asker.kind == "person" and not conversation.cards_only:
                live = self._live[conversation.id] = _Live()
                self.tasks.start(self._show(conversation, key and key.removeprefix("said:"), live))
            case Token() | Retrying() | CallBegan() | CallEnded() if conversation.id in self._live:
                self._live[conversation.id].see(progress)

    async def _show(self, conversation: Conversation, key: str | None, live: _Live) -> None:
        address, shown = str(conversation.address), ""
        if await within(0.2, live.ended.wait()):
            return
        try:
            async with self._channel.working(address, key):
                while not await within(0.25 if shown else FIRST_SECONDS, live.ended.wait()):
                    text = live.text(self._channel)
                    if (
                        text
                        and text != shown
                        and self._is_due(address)
                        and await self._draw(conversation, live, text)
                    ):
                        shown = text
        except MidwatchError as error:
            logger.debug("Live progress in %s stopped: %s", address, error)

    def _is_due(self, address: str) -> bool:
        now, scopes = time.monotonic(), (chat_of(address), "")
        self._not_before = {scope: at for scope, at in self._not_before.items() if at > now}
        if not self._not_before.keys().isdisjoint(scopes):
            return False
        self._not_before.update(zip(scopes, (now + gap for gap in self._channel.draft_gaps(address)), strict=True))
        return True

    async def _draw(self, conversation: Conversation, live: _Live, text: str) -> bool:
        id, store, post = conversation.id, self._store, self._channel.split(text)[0]
        async with self.lock(id):
            if await store.journal.undelivered(id) or live.ended.is_set():
                return False  # a draft goes below the last reply, and never below its own
            try:
                if ref := (await store.posts.of(id)).get(DRAFT):
                    await self._channel.edit(ref, post)
                else:
                    sent = await self._channel.send(str(conversation.address), post)
                    await store.posts.add(id, DRAFT, sent.ref)
                    if sent.thread:
                        await store.posts.move(id, sent.thread)
            except Unavailable as error:
                self.hold_off(max(error.seconds, 5))
                return False
        return True
