"""Delivers a conversation's replies and cards, in order and at least once."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import get_args

from midwatch import events as e
from midwatch.agent import Agent
from midwatch.channels import links
from midwatch.channels.cards import Cards
from midwatch.channels.contract import Channel, File, MessageGone, Notice, Post, Prose, Sent
from midwatch.channels.drafts import DRAFT, Drafts
from midwatch.channels.renders import as_posts, not_shown
from midwatch.desk import Desk
from midwatch.errors import MidwatchError, PermanentError, Unavailable
from midwatch.records import Conversation, Principal, Render, Reply, WaitKind
from midwatch.store.alerts import PREFIX as INCIDENT
from midwatch.store.jobs import DELIVER, REMIND, on
from midwatch.store.ledger import WaitRow

logger = logging.getLogger(__name__)


class Courier:
    def __init__(self, agent: Agent, channel: Channel) -> None:
        self._desk, self._channel = agent.desk, channel
        self.drafts = Drafts(channel, agent.desk.store)
        agent.switchboard.onlookers[channel.platform] = self.drafts.watch
        agent.runner.handle(on(channel.platform, DELIVER), self._deliver, to_the_last=True)
        agent.runner.handle(on(channel.platform, REMIND), self._remind)

    async def patiently(self, work: Callable[[], Awaitable[None]]) -> None:
        """Wait out each pause that the platform asks for. An outage is left to the runner's retries."""
        while True:
            try:
                return await work()
            except Unavailable as error:
                if not error.seconds:
                    raise
                self.drafts.hold_off(error.seconds + 5)
                await asyncio.sleep(error.seconds)

    async def _deliver(self, id: str) -> None:
        async with self.drafts.lock(id):
            await self.patiently(partial(self._round, id, _Round.deliver))

    async def _remind(self, wait: str) -> None:
        id = (await self._desk.approval(wait)).conversation
        await self.patiently(partial(self._round, id, partial(_Round.remind, id=wait)))

    async def _round(self, id: str, work: Callable[["_Round"], Awaitable[None]]) -> None:
        desk = self._desk
        place, sent = await desk.conversation(id), await desk.store.posts.of(id)
        await work(_Round(desk, self._channel, self.drafts, place, str(place.address), sent))


@dataclass
class _Round:
    """One attempt. Each post is recorded as it is made, so the next attempt goes on where this one failed.

    A post that is refused for good gives way to a note. Only a chat that refuses that too holds back the rest.
    """

    desk: Desk
    channel: Channel
    drafts: Drafts
    place: Conversation
    address: str
    sent: dict[str, str]
    answer: int | None = None
    """The reply that is being posted, by its place in the journal."""

    @property
    def cards(self) -> Cards:
        return Cards(self.desk.config, self.channel)

    async def deliver(self) -> None:
        store = self.desk.store
        letters = await store.journal.undelivered(self.place.id)
        for card in await store.posts.stale_cards(self.place.id):
            await self._tidy(self._redraw(card))
        for letter in letters:
            if not self.place.cards_only:
                self.answer = letter.seq
                await self._post_reply(str(letter.seq), letter.reply)
                self.answer = None
            if letter.unlinked:
                await self._offer_link(f"{letter.seq}.link", letter.unlinked)
            await self._post_cards({pending.id for pending in letter.reply.pending})
            await store.journal.delivered(letter)
            await store.posts.forget(self.place.id, list(self.sent))
            self.sent.clear()

    async def remind(self, id: str) -> None:
        """Once for a card: the job of its first open wait does it, and those of the others find nothing to do."""
        row = await self.desk.approval(id)
        rows = await self.desk.store.ledger.on_card(self.place.id, row.card) if row.card else []
        if not row.decision and next((each.wait.id for each in rows if not each.decision), None) == id:
            await self.channel.send(self.address, self.cards.reminder(row.wait))

    async def _post_reply(self, key: str, reply: Reply) -> None:
        posts: list[Post] = [*await asyncio.to_thread(self.channel.split, reply.text)]
        if DRAFT in self.sent and posts and await self.drafts.is_watched(self.place.id):
            await self._tidy(self._finish_draft(f"{key}.0", posts[0]))
        for number, post in enumerate(posts):
            try:
                await self._post_once(f"{key}.{number}", post)
            except PermanentError as error:
                await self._excuse(f"{key}.{number}", "A reply", error, f"logs show {self.place.id}")
        if DRAFT in self.sent:
            await self._tidy(self.channel.delete(self.sent[DRAFT]))
        for number, render in enumerate(reply.renders):
            await self._post_render(f"{key}.render {number}", render)

    async def _offer_link(self, key: str, asker: Principal) -> None:
        if key not in self.sent and (note := await links.offer(self.desk, self.channel, self.place, asker)):
            await self._post_once(key, Notice(note))

    async def _post_render(self, key: str, render: Render) -> None:
        for number, post in enumerate(await as_posts(render, self.channel)):
            try:
                await self._post_once(f"{key}.{number}", post)
            except PermanentError as error:
                await self._post_once(f"{key}.{number}", not_shown(render, error))

    async def _finish_draft(self, key: str, post: Post) -> None:
        assert isinstance(post, Prose)
        try:
            await self.channel.edit(self.sent[DRAFT], post)
        except MessageGone:
            return
        await self.desk.store.posts.add(self.place.id, key, self.sent[DRAFT], DRAFT, self.answer)
        self.sent[key] = self.sent.pop(DRAFT)

    async def _post_cards(self, pending: set[str]) -> None:
        rows = await self.desk.store.ledger.open_waits(*get_args(WaitKind), conversation=self.place.id)
        new = [
            row for row in rows if not row.card and (row.wait.id in pending or row.wait.kind == "reconciliation")
        ]
        if self.place.cards_only and (selections := [row for row in new if row.wait.choice]):
            await self._start_clocks(selections, self.desk.clock())  # they are for the caller, not the team
            new = [row for row in new if not row.wait.choice]
        for group in self.cards.group(new):
            try:
                await self._post_card(group)
            except PermanentError as error:
                wait = group[0].wait
                command = "calls list --uncertain" if wait.kind == "reconciliation" else "approvals list"
                await self._excuse(f"card {wait.id}", f"The card for {wait.call.tool}", error, command)
                await self._start_clocks(group, self.desk.clock())

    async def _post_card(self, rows: list[WaitRow]) -> None:
        store = self.desk.store
        for row in rows:
            if file := self.cards.overflow(row.wait):
                await self._post_whole(f"{row.wait.kind} {row.wait.id}", file)
        ref = await self._send(self.cards.draw(rows, self.desk.clock()))
        await self._start_clocks(rows, self.desk.clock())  # sending may have taken long
        await store.posts.drawn(rows, ref)

    async def _start_clocks(self, rows: list[WaitRow], now: float) -> None:
        for wait in (row.wait for row in rows if row.wait.kind != "reconciliation" and not row.wait.deadline):
            seconds = wait.verdict.timeout
            deadline = None if wait.verdict.lasting else now + seconds
            shown = e.Shown(wait.id, deadline, now + seconds / 2 if wait.kind == "approval" else None)
            await self.desk.store.journal.accept(self.place, f"shown:{wait.id}", shown, now)
        self.desk.store.jobs.nudge()

    async def _post_whole(self, key: str, file: File) -> None:
        """A workspace may forbid uploads, and nobody can approve what they have not been shown."""
        try:
            await self._post_once(key, file)
        except PermanentError as error:
            for number, part in enumerate(self.cards.in_parts(file, error)):
                await self._post_once(f"{key}.{number}", part)

    async def _redraw(self, card: str) -> None:
        rows = await self.desk.store.ledger.on_card(self.place.id, card)
        try:
            await self.channel.edit(card, self.cards.draw(rows, self.desk.clock()))
        except MessageGone:
            if not all(row.decision for row in rows):
                await self._post_card(rows)
                return
        await self.desk.store.posts.drawn(rows, card)

    async def _tidy(self, change: Awaitable[None]) -> None:
        """A change to an earlier post, which the rest can do without."""
        try:
            await change
        except PermanentError as error:
            logger.warning("An earlier post in %s stays as it is. %s", self.address, error)

    async def _excuse(self, key: str, what: str, error: PermanentError, command: str) -> None:
        text = f"{what} could not be posted. {error.cause} The operator can read it with: midwatch {command}"
        await self._post_once(key, Notice(text))
        logger.warning("%s", text)

    async def _post_once(self, key: str, post: Post) -> None:
        if key not in self.sent:
            self.sent[key] = await self._send(post)
            await self.desk.store.posts.add(self.place.id, key, self.sent[key], answer=self.answer)

    async def _send(self, post: Post) -> str:
        sent = await self._begun(post) or await self.channel.send(self.address, post)
        if sent.thread:
            await self.desk.store.posts.move(self.place.id, sent.thread)
            self.address = sent.thread
        return sent.ref

    async def _begun(self, post: Post) -> Sent | None:
        """An incident's first post names it. So one that a crash left unrecorded is found, and is not doubled."""
        incident = self.place.id.removeprefix(INCIDENT)
        if incident != self.place.id and isinstance(post, Prose) and incident in post.text:
            with suppress(MidwatchError):  # twice is better than late
                return await self.channel.find_thread(self.address, incident)
        return None
