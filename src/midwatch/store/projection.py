"""Keeps the tables for listing, and the jobs, in step with the journal."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import asdict
from sqlalchemy import Connection, bindparam, func, select, text

from midwatch import events as e
from midwatch.messages import Usage
from midwatch.plumbing.times import DAY
from midwatch.records import Call, Conversation, Wait
from midwatch.store.chain import to_json
from midwatch.store.jobs import CHECK, DELIVER, EXPIRE, QUIET_SECONDS, REMIND, REVIEW, CheckKey, Jobs, on
from midwatch.store.schema import calls, grants, inbox, outbox, turns, usage, waits
from midwatch.store.statement import Statement

_INBOX = Statement(
    inbox.update().filter_by(agent=bindparam("whose"), conversation=bindparam("within"), key=bindparam("input"))
)
_NEW_CALL = Statement(calls.insert())
_NEW_TURN = Statement(turns.insert())
_NEW_LETTER = Statement(outbox.insert())
_CALL = Statement(calls.update().where(calls.c.id == bindparam("call")))
_AMOUNTS = [column.name for column in usage.c if not column.primary_key]
_SPEND = Statement(
    text(
        f"INSERT INTO usage (agent, day, model, {', '.join(_AMOUNTS)})"
        f" VALUES (:agent, :day, :model, {', '.join(f':{name}' for name in _AMOUNTS)})"
        " ON CONFLICT (agent, day, model) DO UPDATE"
        f" SET {', '.join(f'{name} = usage.{name} + excluded.{name}' for name in _AMOUNTS)}"
    )
)
_SPENT = Statement(
    select(func.sum(usage.c.cost)).where(usage.c.agent == bindparam("agent"), usage.c.day == bindparam("day"))
)


def spend(connection: Connection, agent: str, model: str, amounts: Usage, at: float) -> None:
    _SPEND.run(connection, {"agent": agent, "day": int(at // DAY), "model": model, **asdict(amounts)})


def spent_on_day(connection: Connection, agent: str, at: float) -> float:
    return _SPENT.run(connection, {"agent": agent, "day": int(at // DAY)}).fetchall()[0][0] or 0.0


class Projection:
    def __init__(self, connection: Connection, conversation: Conversation, jobs: Jobs) -> None:
        self._connection, self._conversation, self._jobs = connection, conversation, jobs
        self._owner = {"agent": conversation.agent, "conversation": conversation.id}
        # A commit often takes a call through several states; only the last is written.
        self._calls: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        self._posts = False

    def apply(self, first: int, entries: Sequence[e.Entry]) -> bool:
        """True if there is now something to deliver."""
        for seq, entry in enumerate(entries, first):
            self._apply(seq, entry.at, entry.event)
        alike = defaultdict(list)
        for id, row in self._calls.items():
            alike[frozenset(row)].append(row if "id" in row else {**row, "call": id})
        for columns, rows in alike.items():
            (_NEW_CALL if "id" in columns else _CALL).run_each(self._connection, rows)
        if self._posts:
            self._jobs.enqueue(self._connection, self._on(DELIVER), self._conversation.id, entries[-1].at)
        return self._posts

    def _apply(self, seq: int, at: float, event: e.Event) -> None:
        match event:
            case e.Heard(key, input):
                self._inbox([key], payload=None)
                if isinstance(input, e.ReturnedLate):
                    self._calls[input.call.id]["late_result"] = f"{input.outcome.status}: {input.outcome.text}"
                elif isinstance(input, e.Shown):
                    self._start_clock(input)
                elif isinstance(input, e.Voted) and input.approve:
                    self._count(input)
            case e.Called(call):
                self._new_call(call, at)
            case e.Renewed(call):
                self._calls[str(call.parent)]["status"] = "void"
                self._new_call(call, at)
                self._redraw(str(call.parent))
            case e.Judged(id, prepared):
                self._calls[id]["action"] = prepared.action
            case e.CallStarted(id):
                self._calls[id]["status"] = "running"
            case e.CallFinished(id, outcome):
                self._calls[id]["status"] = outcome.status
                if outcome.undo:
                    self._calls[id]["undo"] = to_json(outcome.undo)
                self._redraw(id)
            case e.CheckPutOff(id, until):
                self._jobs.enqueue(self._connection, CHECK, str(CheckKey(id, self._conversation.id)), until)
            case e.Checked(id, held):
                self._calls[id]["verified"] = held
                self._jobs.drop(self._connection, CHECK, str(CheckKey(id, self._conversation.id)))
                self._redraw(id)
            case e.WaitOpened(wait):
                self._open_wait(wait, seq, at)
            case e.WaitClosed():
                self._close_wait(event, at)
            case e.Granted(grant):
                row = {**asdict(self._conversation), **asdict(grant), "at": at, "payload": to_json(grant)}
                self._connection.execute(grants.insert(), row)
            case e.Spent(model, amounts):
                spend(self._connection, self._conversation.agent, model, amounts, at)
            case e.Noticed(run, wanted=True):
                self._jobs.enqueue(self._connection, REVIEW, run, at + QUIET_SECONDS)
            case e.Replied():
                self._post(event, seq, at)

    def _inbox(self, keys: Sequence[str], **values: Any) -> None:
        place = {"whose": self._conversation.agent, "within": self._conversation.id}
        _INBOX.run_each(self._connection, [{**place, "input": key, **values} for key in keys])

    def _on(self, kind: str) -> str:
        return on(self._conversation.platform, kind)

    def _redraw(self, id: str) -> None:
        if self._conversation.has_cards:
            statement = waits.update().filter_by(id=id).values(version=waits.c.version + 1)
            self._posts |= self._connection.execute(statement).rowcount > 0

    def _count(self, vote: e.Voted) -> None:
        """While a wait is open, `decided_by` holds those who have approved so far."""
        open = (waits.c.id == vote.wait) & waits.c.decision.is_(None)
        earlier = msgspec.json.decode(self._connection.scalar(select(waits.c.decided_by).where(open)) or "[]")
        self._connection.execute(waits.update().where(open).values(decided_by=to_json([*earlier, vote.by])))
        self._redraw(vote.wait)

    def _start_clock(self, shown: e.Shown) -> None:
        statement = waits.update().filter_by(id=shown.wait, decision=None, deadline=None)
        statement = statement.where(waits.c.kind != "reconciliation").values(deadline=shown.deadline)
        if self._connection.execute(statement).rowcount:
            if shown.deadline:
                self._jobs.enqueue(self._connection, EXPIRE, shown.wait, shown.deadline)
            if shown.remind_at:
                self._jobs.enqueue(self._connection, self._on(REMIND), shown.wait, shown.remind_at)

    def _new_call(self, call: Call, at: float) -> None:
        self._calls[call.id].update(
            self._owner,
            id=call.id,
            at=at,
            tool=call.tool,
            input=to_json(call.input),
            asker=str(call.asker),
            status="waiting",
        )

    def _open_wait(self, wait: Wait, seq: int, at: float) -> None:
        statement = waits.insert().values(
            **self._owner,
            id=wait.id,
            kind=wait.kind,
            seq=seq,
            at=at,
            audience=self._conversation.audience,
            asker=wait.call.asker.identity,
            fingerprint=wait.prepared.fingerprint,
            deadline=wait.deadline,
            payload=to_json(wait),
            version=0,
            drawn=0,
        )
        self._connection.execute(statement)
        if wait.deadline:
            self._jobs.enqueue(self._connection, EXPIRE, wait.id, wait.deadline)

    def _close_wait(self, event: e.WaitClosed, at: float) -> None:
        statement = waits.update().where(waits.c.id == event.id, waits.c.kind == event.kind)
        self._connection.execute(
            statement.values(decision=event.decision, decided_by=to_json(event.by), decided_at=at)
        )
        self._jobs.drop(self._connection, EXPIRE, event.id)
        self._redraw(event.id)
        if event.kind == "reconciliation":
            self._calls[event.id]["status"] = event.decision

    def _post(self, event: e.Replied, seq: int, at: float) -> None:
        reply, place = event.reply, {**self._owner, "seq": seq}
        turn = {
            "asker": event.asker,
            "question": event.question,
            "answer": reply.text,
            "status": reply.status,
        }
        _NEW_TURN.run(self._connection, {**place, **turn, "at": at, "cost": reply.usage.cost})
        _NEW_LETTER.run(self._connection, place)
        self._inbox(event.keys, reply_seq=seq)
        self._posts |= bool(self._conversation.address)
