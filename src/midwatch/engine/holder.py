"""The one holder of a conversation: keeps its state and its journal in step, and hears its inbox."""

import asyncio
import os
import socket
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from midwatch import events as e
from midwatch.engine.state import State, Turn
from midwatch.progress import Onlooker, Progress, TurnBegan, TurnEnded, Watcher, ignore
from midwatch.records import Conversation
from midwatch.store.chain import Tail
from midwatch.store.journal import HandedIn, Journal, Letter

T = TypeVar("T")


@dataclass
class Line:
    """How the rest of this process stays in touch with a conversation's holder."""

    onlookers: Mapping[str | None, Onlooker] = field(default_factory=dict)
    """By platform."""
    handed_in: HandedIn | None = None
    """What woke the conversation, until its holder has begun."""
    bell: asyncio.Event = field(default_factory=asyncio.Event)
    """Wakes the holder."""
    mail: bool = False
    """The inbox may hold something."""
    watchers: dict[str, Watcher] = field(default_factory=dict)
    """By the key of the input whose turn they watch."""
    replies: dict[str, asyncio.Future[Letter]] = field(default_factory=dict)

    def ring(self) -> None:
        self.mail = True
        self.bell.set()


@dataclass
class Holder:
    journal: Journal
    conversation: Conversation
    state: State
    tail: Tail
    clock: Callable[[], float]
    line: Line
    unflushed: list[e.Entry] = field(default_factory=list)
    spent_today: float = 0
    _shown: Turn | None = None

    @classmethod
    async def take(
        cls, journal: Journal, known: tuple[State, Tail], clock: Callable[[], float], line: Line
    ) -> "Holder":
        """Catch up from `known`. The caller has the conversation's hold."""
        state, tail = known
        name = f"{socket.gethostname()}:{os.getpid()}"
        handed_in, line.handed_in = line.handed_in, None
        if handed_in and handed_in.only and handed_in.seq == tail.seq:
            # Nothing is left to read. If another has appended meanwhile, the first flush fails on the key.
            holder = cls(journal, handed_in.conversation, state, tail, clock, line)
            holder.note(e.Held(name), handed_in.only)
            return holder
        conversation, entries, receipt = await journal.take(state.conversation, tail, name, clock())
        for entry in entries:
            state.apply(entry.at, entry.event)
        holder = cls(journal, conversation, state, receipt.tail, clock, line)
        holder.note(*receipt.unheard)
        return holder

    @property
    def watch(self) -> Watcher:
        keys = self.state.turn.keys if self.state.turn else []
        watcher = next((self.line.watchers[key] for key in keys if key in self.line.watchers), ignore)

        def both(progress: Progress) -> None:
            watcher(progress)
            self._show(progress)

        return both if self.conversation.platform in self.line.onlookers else watcher

    def note(self, *events: e.Event) -> None:
        """Takes effect on the state at once, and is durable after the next flush."""
        now = self.clock()
        for event in events:
            self.state.apply(now, event)
            self.unflushed.append(e.Entry(now, event))

    async def flush(self, *, resting: bool = False, spend: bool = False) -> bool:
        """Commit what was noted. True if the inbox held something, which is now noted."""
        entries, first = self.unflushed, self.tail.seq + 1
        self.line.mail = False
        receipt = await self.journal.append(
            self.conversation, self.tail, entries, resting=resting, spend_at=self.clock() if spend else None
        )
        self.tail, self.unflushed, self.spent_today = receipt.tail, [], receipt.spent_today
        for seq, entry in enumerate(entries, first):
            if isinstance(entry.event, e.Replied):
                for key in self.line.replies.keys() & entry.event.keys:
                    self.line.replies.pop(key).set_result(Letter(seq, entry.event.reply, self.conversation.address))
                self._show(TurnEnded())
        if (turn := self.state.turn) and turn is not self._shown and not turn.checks:
            self._shown = turn
            self._show(TurnBegan(turn.asker, turn.keys[0] if turn.said else None))
        self.note(*receipt.unheard)
        return bool(receipt.unheard)

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        return self.follow(asyncio.create_task(work))

    def follow(self, task: asyncio.Task[T]) -> asyncio.Task[T]:
        """Have its end ring the bell."""
        task.add_done_callback(lambda _: self.line.bell.set())
        return task

    async def listen(self, ready: Callable[[], bool]) -> None:
        """Flush, then wait until something is heard or `ready` holds. Whatever makes it hold rings the bell."""
        if self.unflushed and await self.flush():
            return
        while not ready():
            if self.line.mail:
                self.line.mail = False
                if heard := await self.journal.unheard(self.conversation.id):
                    self.note(*heard)
                    return
            else:
                self.line.bell.clear()
                await self.line.bell.wait()

    def _show(self, progress: Progress | TurnBegan | TurnEnded) -> None:
        if onlooker := self.line.onlookers.get(self.conversation.platform):
            onlooker(self.conversation, progress)
