"""A conversation's inbox, its append-only journal, and the outbox of its replies."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import msgspec
from msgspec.structs import asdict
from sqlalchemy import ColumnElement, Connection, bindparam, func, select, text

from midwatch.errors import MidwatchError
from midwatch.events import CallStarted, Entry, Heard, Held, Input, Replied, WaitOpened
from midwatch.messages import Record
from midwatch.records import Conversation, Principal, Reply
from midwatch.store.chain import Tail, decode, from_rows, to_json, to_rows, too_new
from midwatch.store.database import Database
from midwatch.store.jobs import ADVANCE, Jobs
from midwatch.store.projection import Projection, spent_on_day
from midwatch.store.schema import conversations, events, inbox, outbox
from midwatch.store.statement import Statement

_inputs: msgspec.json.Decoder[Input] = msgspec.json.Decoder(Input)

_FLUSHED = (CallStarted, WaitOpened, Replied)
"""What the world acts on or is shown. Any other event can be made again from those before it."""

_OPEN = Statement(
    text(
        "INSERT INTO conversations (agent, id, audience, address, cards_only, created_at, updated_at)"
        " VALUES (:agent, :id, :audience, :address, :cards_only, :at, :at)"
        " ON CONFLICT (agent, id) DO UPDATE SET updated_at = excluded.updated_at"
        " WHERE conversations.audience = excluded.audience"
    )
)
_ACCEPT = Statement(
    text(
        "INSERT INTO inbox (agent, conversation, key, payload) VALUES (:agent, :id, :key, :payload)"
        " ON CONFLICT (agent, conversation, key) DO NOTHING"
    )
)
_CONVERSATIONS = select(*(conversations.c[name] for name in Conversation.__struct_fields__))
_CONVERSATION = _CONVERSATIONS.filter_by(agent=bindparam("agent"), id=bindparam("id"))
_WITHIN: dict[str, Any] = {"agent": bindparam("agent"), "conversation": bindparam("id")}
_LOCK = Statement(_CONVERSATION.with_for_update())
_NOT_HEARD = inbox.c.payload.is_not(None)
_UNHEARD = Statement(
    select(inbox.c.key, inbox.c.payload).filter_by(**_WITHIN).where(_NOT_HEARD).order_by(inbox.c.id)
)
_STANDING = Statement(
    _CONVERSATION.add_columns(
        select(func.max(events.c.seq)).filter_by(**_WITHIN).scalar_subquery(),
        select(func.count()).select_from(inbox).filter_by(**_WITHIN).where(_NOT_HEARD).scalar_subquery(),
    )
)
_WITH_UNHEARD = Statement(
    select(inbox.c.conversation).filter_by(agent=bindparam("agent")).where(_NOT_HEARD).distinct()
)
_SINCE = Statement(
    events.select().filter_by(**_WITHIN).where(events.c.seq > bindparam("after")).order_by(events.c.seq)
)
_APPEND = Statement(events.insert())
_LETTERS = select(events, conversations.c.address).join(
    conversations, (conversations.c.agent == events.c.agent) & (conversations.c.id == events.c.conversation)
)
_DELIVERED = Statement(outbox.delete().filter_by(**_WITHIN, seq=bindparam("number")))


class Superseded(Exception):
    """Another holder has appended since: this one must stop."""


class Receipt(Record, frozen=True):
    tail: Tail
    unheard: list[Heard]
    spent_today: float = 0


class HandedIn(Record, frozen=True):
    """A conversation as it stood when an input was stored."""

    conversation: Conversation
    seq: int
    """Of its last event."""
    only: Heard | None
    """That input, if the inbox held no other."""


class Letter(Record, frozen=True):
    """A reply, and its place in the journal."""

    seq: int
    reply: Reply
    address: str | None
    unlinked: Principal | None = None


class Journal:
    def __init__(self, database: Database, jobs: Jobs, agent: str) -> None:
        self._database, self._jobs, self._agent = database, jobs, agent
        self.observer: Callable[[Conversation, int, Sequence[Entry]], Awaitable[None]] | None = None
        """Is given what a holder has just committed, with the number of the first event. It must not raise."""

    async def accept(
        self, conversation: Conversation, key: str, input: Input, now: float, delay: float = 0
    ) -> bool:
        """Store an input, and a job that hears it after `delay`. False for a key that is already known.

        A conversation that exists keeps its address, and takes nothing for another audience.
        """
        return await self._database.write(
            lambda it: self.put(it, conversation, key, input, now, delay), lane=conversation.id
        )

    async def hand_in(
        self, conversation: Conversation, key: str, input: Input, now: float, delay: float
    ) -> HandedIn | None:
        """`accept`, for a caller that will advance the conversation at once. None for a key that is known."""

        def work(connection: Connection) -> HandedIn | None:
            if not self.put(connection, conversation, key, input, now, delay):
                return None
            *fields, seq, unheard = _STANDING.run(connection, self._in(conversation.id)).fetchall()[0]
            return HandedIn(_conversation(*fields), seq or 0, Heard(key, input) if unheard == 1 else None)

        return await self._database.write(work, lane=conversation.id)

    def put(
        self,
        connection: Connection,
        conversation: Conversation,
        key: str,
        input: Input,
        now: float,
        delay: float = 0,
    ) -> bool:
        """`accept`, within the transaction of a change that goes with it."""
        row = {**asdict(conversation), "at": now, "key": key, "payload": to_json(input)}
        if not _OPEN.run(connection, row).rowcount:
            fix = "Use another conversation, or give everyone who shares one the same `audience`."
            raise MidwatchError("CONVERSATION_FORBIDDEN", f'"{conversation.id}" belongs to others.', fix)
        if new := bool(_ACCEPT.run(connection, row).rowcount):
            self._jobs.enqueue(connection, ADVANCE, conversation.id, now + delay)
        return new

    async def take(
        self, id: str, known: Tail, holder: str, now: float
    ) -> tuple[Conversation, list[Entry], Receipt]:
        """Read what follows `known` and append `Held`, after which no earlier holder can append."""

        def work(connection: Connection) -> tuple[Conversation, list[Entry], Receipt]:
            conversation = _conversation(*_LOCK.run(connection, self._in(id)).fetchall()[0])
            entries, tail = from_rows(known, _SINCE.run(connection, self._in(id, after=known.seq)))
            entries.append(Entry(now, Held(holder)))
            end = _insert(connection, conversation, tail, entries[-1:])
            return conversation, entries, Receipt(end, self._unheard(connection, id))

        conversation, entries, receipt = await self._database.write(work, flush=False, lane=id)
        if self.observer:
            await self.observer(conversation, receipt.tail.seq, entries[-1:])
        return conversation, entries, receipt

    async def append(
        self,
        conversation: Conversation,
        tail: Tail,
        entries: Sequence[Entry],
        *,
        resting: bool = False,
        spend_at: float | None = None,
    ) -> Receipt:
        """Append after `tail`, with the tables and jobs that follow from the events, all or nothing.

        `resting` says that nothing is left to do but what the inbox holds.
        """

        def work(connection: Connection) -> tuple[Receipt, bool]:
            if resting:
                # Keeps out an `accept`, whose job would otherwise be dropped with its input unseen.
                _LOCK.run(connection, self._in(conversation.id)).fetchall()
            end = _insert(connection, conversation, tail, entries)
            posts = Projection(connection, conversation, self._jobs).apply(tail.seq + 1, entries)
            unheard = self._unheard(connection, conversation.id)
            if resting and not unheard:
                self._jobs.drop(connection, ADVANCE, conversation.id)
            return Receipt(end, unheard, spent_on_day(connection, self._agent, spend_at) if spend_at else 0), posts

        flush = any(isinstance(it.event, _FLUSHED) for it in entries)
        receipt, posts = await self._database.write(work, flush, lane=conversation.id)
        if posts:
            self._jobs.nudge()
        if self.observer:
            await self.observer(conversation, tail.seq + 1, entries)
        return receipt

    async def with_unheard(self) -> list[str]:
        """The conversations whose inbox holds something."""
        rows = await self._database.read(lambda it: _WITH_UNHEARD.run(it, {"agent": self._agent}).fetchall())
        return [id for (id,) in rows]

    async def unheard(self, id: str) -> list[Heard]:
        return await self._database.read(lambda connection: self._unheard(connection, id))

    async def conversation(self, id: str) -> Conversation | None:
        row = await self._database.read(lambda connection: connection.execute(_CONVERSATION, self._in(id)).first())
        return Conversation(*row) if row else None

    async def conversation_at(self, address: str, audience: str) -> Conversation | None:
        """The one that lives in a thread, whether it began there or its first post began the thread."""
        query = _CONVERSATIONS.filter_by(agent=self._agent, address=address, audience=audience, cards_only=False)
        oldest = query.order_by(conversations.c.created_at).limit(1)
        row = await self._database.row(oldest)
        return Conversation(*row) if row else None

    async def read(self, id: str) -> list[Entry]:
        return await self._database.read(
            lambda connection: from_rows(Tail(), _SINCE.run(connection, self._in(id, after=0)))[0]
        )

    async def reply_to(self, id: str, key: str) -> Letter | None:
        answer = select(inbox.c.reply_seq).filter_by(agent=self._agent, conversation=id, key=key).scalar_subquery()
        return next(iter(await self._letters(events.c.conversation == id, events.c.seq == answer)), None)

    async def replies(self, id: str, after: int = 0) -> list[Letter]:
        """Delivered or not, the oldest first."""
        return await self._letters(events.c.conversation == id, events.c.seq > after, events.c.kind == "replied")

    async def accepted(self, id: str, key: str) -> bool:
        query = select(inbox.c.id).filter_by(agent=self._agent, conversation=id, key=key)
        return await self._database.value(query) is not None

    async def owes_reply(self, id: str, key: str) -> bool:
        """Whether an input with `key` was accepted, and no reply to it has been delivered."""
        posted = select(outbox.c.seq).filter_by(agent=self._agent, conversation=id)
        query = select(inbox.c.id).filter_by(agent=self._agent, conversation=id, key=key)
        query = query.where(inbox.c.reply_seq.is_(None) | inbox.c.reply_seq.in_(posted))
        return await self._database.value(query) is not None

    async def undelivered(self, id: str | None = None) -> list[Letter]:
        """The outbox of one conversation or, with none named, of all that have no channel to deliver to."""
        posted = [outbox.c[name] == events.c[name] for name in ("agent", "conversation", "seq")]
        return await self._letters(
            *posted, outbox.c.conversation == id if id else conversations.c.address.is_(None)
        )

    async def delivered(self, letter: Letter) -> None:
        row = self._in(letter.reply.conversation, number=letter.seq)
        await self._database.write(lambda it: _DELIVERED.run(it, row), flush=False, lane=row["id"])

    def _in(self, id: str, **more: Any) -> dict[str, Any]:
        return {"agent": self._agent, "id": id, **more}

    def _unheard(self, connection: Connection, id: str) -> list[Heard]:
        try:
            return [Heard(key, _inputs.decode(payload)) for key, payload in _UNHEARD.run(connection, self._in(id))]
        except msgspec.ValidationError:
            raise too_new(id) from None

    async def _letters(self, *conditions: ColumnElement[bool]) -> list[Letter]:
        query = _LETTERS.where(events.c.agent == self._agent, events.c.payload.is_not(None), *conditions)
        query = query.order_by(events.c.conversation, events.c.seq)
        rows = await self._database.rows(query)
        return [
            Letter(row.seq, event.reply, row.address, event.unlinked)
            for row in rows
            if isinstance(event := decode(row), Replied)
        ]


def _conversation(id: str, agent: str, audience: str, address: str | None, cards_only: int) -> Conversation:
    return Conversation(id, agent, audience, address, bool(cards_only))


def _insert(connection: Connection, conversation: Conversation, tail: Tail, entries: Sequence[Entry]) -> Tail:
    rows, end = to_rows(conversation, tail, entries)
    try:
        _APPEND.run_each(connection, rows)
    except connection.dialect.loaded_dbapi.IntegrityError:
        raise Superseded(conversation.id) from None
    return end
