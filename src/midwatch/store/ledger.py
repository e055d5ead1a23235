"""Questions about calls, waits and grants, across conversations."""

from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, Select, bindparam, func, or_, select

from midwatch.errors import MidwatchError
from midwatch.messages import Record
from midwatch.records import Call, Decision, Grant, Principal, Wait, WaitKind
from midwatch.store.database import Database
from midwatch.store.schema import UNSETTLED, calls, conversations, grants, waits

# Built once: each message in a chat asks three of these, and building one costs more than running it.
_WAITS: Select[Any] = (
    select(waits, calls.c.status, calls.c.verified, calls.c.undo)
    .outerjoin(calls, calls.c.id == waits.c.id)
    .where(waits.c.agent == bindparam("agent"))
    .order_by(waits.c.at, waits.c.seq)
)
_UNDECIDED = _WAITS.where(waits.c.decision.is_(None))
_OF_KINDS = waits.c.kind.in_(bindparam("kinds", expanding=True))
_WITHIN = waits.c.conversation == bindparam("conversation")
_OPEN = _UNDECIDED.where(_OF_KINDS)
_OPEN_IN = _OPEN.where(_WITHIN)
# From the open waits, which are few: a chat gains a conversation with each run of a schedule.
_THERE = select(conversations.c.address).filter_by(agent=bindparam("agent"), id=waits.c.conversation)
_SHOWN = _UNDECIDED.where(waits.c.card.is_not(None), _THERE.scalar_subquery() == bindparam("address"))
_ON_CARD = _WAITS.where(_WITHIN, waits.c.card == bindparam("card"))
_OVERDUE = _UNDECIDED.where(waits.c.deadline <= bindparam("now"))
_ONE = _WAITS.where(waits.c.id == bindparam("id"), _OF_KINDS)
_LATEST_GRANT = (
    grants.select()
    .filter_by(**{name: bindparam(name) for name in ("agent", "fingerprint", "asker", "audience")})
    .order_by(grants.c.at.desc())
)
_OWN = waits.c.agent == bindparam("agent")
_THEIRS = (waits.c.asker == bindparam("asker")) & (waits.c.audience == bindparam("audience"))
# With more than the fingerprint in WHERE, SQLite would rather read every decision ever made.
_DECISIONS = select(
    func.count().filter(_OWN, _THEIRS, waits.c.decision == "approved", waits.c.decided_at > bindparam("since")),
    func.count().filter(_OWN, waits.c.decision == "denied"),
).where(waits.c.fingerprint == bindparam("fingerprint"))


class CallRow(Record, frozen=True, omit_defaults=False):
    id: str
    conversation: str
    at: float
    tool: str
    input: dict[str, Any]
    asker: str
    status: str
    """An outcome's status, `waiting` or `running`; once resolved, `ran` or `did_not_run`."""
    late_result: str | None
    verified: bool | None
    """Whether its check held, once that has ended."""


class WaitRow(Record, frozen=True):
    wait: Wait
    conversation: str
    at: float
    decision: Decision | None
    decided_by: tuple[Principal, ...]
    decided_at: float | None
    status: str
    """Its call's."""
    card: str | None
    version: int
    verified: bool | None
    can_undo: bool


class Standing(Record, frozen=True):
    """What people have decided about one prepared call."""

    grant: Grant | None
    approvals: int
    """For this asker and audience, since their last grant of it."""
    denied: bool
    """Ever, for anyone."""


class Revocation(Record, frozen=True):
    grant: str
    by: str
    at: float | None
    """None if it is from before the store kept that."""


class Ledger:
    def __init__(self, database: Database, agent: str) -> None:
        self._database, self._agent = database, agent

    async def calls(self, limit: int = 50) -> list[CallRow]:
        """The newest first."""
        return await self._calls(limit=limit)

    async def unsettled_calls(self, action: str | None = None) -> list[CallRow]:
        """Those that are running or uncertain."""
        return await self._calls(
            UNSETTLED, *([or_(*map(calls.c.action.contains, action.split()))] if action else [])
        )

    async def undo_of(self, id: str) -> tuple[str, Call] | None:
        """The conversation of a call, and the call that takes it back."""
        query = select(calls.c.conversation, calls.c.undo).filter_by(agent=self._agent, id=id)
        row = await self._database.read(lambda connection: connection.execute(query).first())
        return (row.conversation, msgspec.json.decode(row.undo, type=Call)) if row and row.undo else None

    async def open_waits(self, *kinds: WaitKind, conversation: str | None = None) -> list[WaitRow]:
        """The oldest first."""
        return await self._waits(_OPEN_IN if conversation else _OPEN, kinds=kinds, conversation=conversation)

    async def oldest_open(self, span: slice, *kinds: WaitKind, asker: str | None = None) -> list[WaitRow]:
        """A stretch of what `open_waits` gives."""
        query = _OPEN.where(waits.c.asker == asker) if asker else _OPEN
        return await self._waits(query.order_by(waits.c.id).slice(span.start, span.stop), kinds=kinds)

    async def shown_at(self, address: str) -> list[WaitRow]:
        """The open waits that have a card there, of whichever conversation."""
        return await self._waits(_SHOWN, address=address)

    async def on_card(self, conversation: str, card: str) -> list[WaitRow]:
        return await self._waits(_ON_CARD, conversation=conversation, card=card)

    async def overdue_waits(self, now: float) -> list[WaitRow]:
        return await self._waits(_OVERDUE, now=now)

    async def wait(self, id: str, *kinds: WaitKind) -> WaitRow | None:
        return next(iter(await self._waits(_ONE, id=id, kinds=kinds)), None)

    async def standing(self, fingerprint: str, asker: Principal, audience: str, now: float) -> Standing:
        key = {"agent": self._agent, "fingerprint": fingerprint, "asker": asker.identity, "audience": audience}

        def work(connection: Connection) -> Standing:
            latest = connection.execute(_LATEST_GRANT, key).first()
            approvals, denials = connection.execute(_DECISIONS, {**key, "since": latest.at if latest else 0}).one()
            live = latest and latest.revoked_by is None and latest.expires_at > now
            return Standing(
                grant=msgspec.json.decode(latest.payload, type=Grant) if latest and live else None,
                approvals=approvals,
                denied=bool(denials),
            )

        return await self._database.read(work)

    async def grants(self, now: float) -> list[Grant]:
        query = select(grants.c.payload).where(self._live(now)).order_by(grants.c.at)
        payloads = await self._database.read(lambda connection: connection.scalars(query).all())
        return [msgspec.json.decode(payload, type=Grant) for payload in payloads]

    async def revoke(self, id: str, by: Principal, now: float) -> None:
        statement = grants.update().where(self._live(now), grants.c.id == id)
        statement = statement.values(revoked_by=by.identity, revoked_at=now)
        if not await self._database.write(lambda connection: connection.execute(statement).rowcount):
            raise MidwatchError("GRANT_UNKNOWN", f'There is no grant "{id}".', "`midwatch grants list` shows them.")

    async def revocations(self) -> list[Revocation]:
        """The oldest first."""
        query = select(grants.c.id, grants.c.revoked_by, grants.c.revoked_at).filter_by(agent=self._agent)
        query = query.where(grants.c.revoked_by.is_not(None)).order_by(grants.c.revoked_at.nulls_first(), "id")
        return await self._database.read(lambda connection: [Revocation(*row) for row in connection.execute(query)])

    def _live(self, now: float) -> ColumnElement[bool]:
        return (grants.c.agent == self._agent) & grants.c.revoked_by.is_(None) & (grants.c.expires_at > now)

    async def _calls(self, *conditions: Any, limit: int | None = None) -> list[CallRow]:
        query = select(*(calls.c[name] for name in CallRow.__struct_fields__))
        query = query.where(calls.c.agent == self._agent, *conditions).order_by(calls.c.at.desc()).limit(limit)
        rows = await self._database.read(lambda connection: connection.execute(query).all())
        return [CallRow(**{**row._asdict(), "input": msgspec.json.decode(row.input)}) for row in rows]

    async def _waits(self, query: Select[Any], **values: Any) -> list[WaitRow]:
        values["agent"] = self._agent
        return [
            WaitRow(
                replace(msgspec.json.decode(row.payload, type=Wait), deadline=row.deadline),
                row.conversation,
                row.at,
                row.decision,
                msgspec.json.decode(row.decided_by or "[]", type=tuple[Principal, ...]),
                row.decided_at,
                row.status or "waiting",
                row.card,
                row.version,
                row.verified,
                bool(row.undo),
            )
            for row in await self._database.read(lambda connection: connection.execute(query, values).all())
        ]
