"""The record of who asked, what was shown, who decided and what ran, and what other rules would have made of it."""

import hashlib
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Iterator
from contextlib import aclosing
from typing import Any

import msgspec

from midwatch import events as e
from midwatch.desk import Desk
from midwatch.errors import MidwatchError
from midwatch.messages import Record
from midwatch.records import Call, Pending, Verdict, when

FORMAT = 1
STORED_WITHIN = 600
"""Seconds from an event's time until an export is sure to find it."""


class Change(Record, frozen=True, omit_defaults=False):
    """A past call on which the rules as they are now would have decided otherwise."""

    id: str
    at: float
    conversation: str
    tool: str
    input: dict[str, Any]
    then: str
    now: str
    reason: str


async def replay(desk: Desk) -> tuple[int, list[Change]]:
    """How many calls were judged again, and the differences. Grants, the pause and refusals are left aside."""
    from midwatch.gate.rules import Case, Rulebook

    book, count, changes = Rulebook(desk.config), 0, []
    for id in await desk.store.history.ids():
        place, calls, judged = await desk.conversation(id), dict[str, Call](), dict[str, tuple[float, e.Judged]]()
        for entry in await desk.store.journal.read(id):
            match entry.event:
                case e.Called(call) | e.Renewed(call):
                    calls[call.id] = call
                case e.Judged() as event:
                    judged.setdefault(event.id, (entry.at, event))
        count += len(judged)
        for at, event in judged.values():
            call, was = calls[event.id], event.verdict
            now = book.apply(
                Verdict(was.before_rules, "its level without rules"), Case.of(call, event.prepared, place, at)
            )
            if (ruling := now.ruling) != (then := was.ruled or was.before_rules):
                changes.append(Change(call.id, at, id, call.tool, call.input, then, ruling, now.reason))
    return count, sorted(changes, key=lambda change: change.at)


async def export(desk: Desk) -> AsyncIterator[bytes]:
    """Lines of JSON. Each holds the SHA-256 of the line before, and the last says that it is the last."""
    last, count = b"", 0

    def line(record: dict[str, Any]) -> bytes:
        nonlocal last, count
        last, count = msgspec.json.encode({**record, "previous": _hash(last)}), count + 1
        return last + b"\n"

    yield line({"kind": "start", "format": FORMAT, "agent": desk.store.agent, "at": desk.clock()})
    async for record in _records(desk):
        yield line(record)
    yield line({"kind": "end", "lines": count + 1})


async def verify(desk: Desk, lines: Iterable[bytes] | None, against_store: bool = True) -> tuple[int, str | None]:
    """How many records hold, and the hash of an export's last line. Raises at the first that does not."""
    if lines is None:
        return sum([1 async for _ in _records(desk)]), None
    last, record, count, made = b"", dict[str, Any](), 0, 0.0
    async with aclosing(_records(desk)) as stored:
        for count, line in enumerate((line.rstrip(b"\r\n") for line in lines if line.strip()), 1):
            try:
                record = msgspec.json.decode(line, type=dict[str, Any])
            except (msgspec.DecodeError, UnicodeDecodeError):
                raise _broken(f"Line {count} is not a record of an export") from None
            if record.pop("previous", None) != _hash(last):
                raise _broken(
                    f"Line {count} does not follow from the line before: one was changed, added or taken out"
                )
            if count == 1:
                if record.get("kind") != "start" or not isinstance(made := record.get("at", ""), int | float):
                    raise _broken("Its start is missing")
            elif against_store:
                await _find(stored, record, count, made)
            last = line
    if record != {"kind": "end", "lines": count}:
        raise _broken("Its end is missing")
    return count - 2, _hash(last)


async def _find(stored: AsyncIterator[dict[str, Any]], record: dict[str, Any], line: int, made: float) -> None:
    """Read on to `record`. Anyone can hash a file anew, so what is passed over must be newer than the export."""
    ends, wanted, lacking = record == {"kind": "end", "lines": line}, msgspec.json.encode(record), None
    async for each in stored:
        if msgspec.json.encode(each) == wanted:
            break
        before = not ends and _series(each) == _series(record)
        if before or (each["at"] or made) < made - STORED_WITHIN:
            lacking = lacking or each
    else:
        if not ends:
            raise _broken(f"Line {line} is not in the store: it was changed there, or here")
    if lacking:
        raise _broken(f'Before line {line} it lacks the store\'s "{lacking["kind"]}" of {when(lacking["at"] or 0)}')


def _series(record: dict[str, Any]) -> object:
    """Records of one series only ever come after each other: a conversation's, the pauses, the revocations."""
    return record.get("conversation"), record.get("kind") == "revoked"


async def _records(desk: Desk) -> AsyncGenerator[dict[str, Any], None]:
    for switch in await desk.store.pauses.all():
        yield {
            "kind": "paused" if switch.paused else "resumed",
            "at": switch.at,
            "by": switch.by,
            "reason": switch.reason,
        }
    for id in await desk.store.history.ids():
        for number, entry in enumerate(await desk.store.journal.read(id), 1):  # which checks the journal's hashes
            for kind, fields in _told(entry.event):
                yield {
                    "kind": kind,
                    "at": entry.at,
                    "conversation": id,
                    "event": number,
                    **msgspec.to_builtins(fields),
                }
    for it in await desk.store.ledger.revocations():
        yield {"kind": "revoked", "at": it.at, "call": it.grant, "by": it.by}


def _told(event: e.Event) -> Iterator[tuple[str, dict[str, Any]]]:
    match event:
        case e.Heard(_, e.Said(by, text)):
            yield "asked", {"by": by, "text": text}
        case e.Called(call) | e.Renewed(call):
            if isinstance(event, e.Renewed):
                yield "voided", {"call": call.parent, "reason": event.why}
            origin = {"origin": call.origin, "parent": call.parent}
            yield "called", {"call": call.id, "by": call.asker, "tool": call.tool, "input": call.input, **origin}
        case e.Prefetched(call):  # it ran, even if the reply broke off and it was never called
            yield "prefetched", {"call": call.id, "by": call.asker, "tool": call.tool, "input": call.input}
        case e.Judged(id, prepared, verdict):
            seen = {"effect": prepared.effect, "target": prepared.target, "fingerprint": prepared.fingerprint}
            yield "judged", {"call": id, "level": verdict.level, "reason": verdict.reason, **seen}
        case e.WaitOpened(wait):
            yield "shown", {"call": wait.id, "card": Pending.of(wait)}
        case e.Heard(_, e.Voted(by, id, approve, _, reason)):
            yield "voted", {"call": id, "by": by, "approve": approve, "reason": reason}
        case e.Heard(_, e.Chose(by, id, option)):
            yield "chose", {"call": id, "by": by, "option": option}
        case e.Heard(_, e.Cancelled(by)):
            yield "cancelled", {"by": by}
        case e.Heard(_, e.Withdrew(by, why)):
            yield "withdrew", {"by": by, "reason": why}
        case e.Heard(_, e.Doubted(since)):
            yield "restored", {"since": since}
        case e.Heard(_, e.ReturnedLate(call, outcome)):
            yield "returned late", {"call": call.id, "status": outcome.status, "code": outcome.code}
        case e.WaitClosed(id, _, decision, people):
            yield "decided", {"call": id, "decision": decision, "by": people}
        case e.Erased():
            yield "erased", {}
        case e.Granted(grant):
            yield "granted", {"call": grant.id, "by": grant.by, "until": grant.expires_at}
        case e.CallStarted(id):
            yield "started", {"call": id}
        case e.CallFinished(id, outcome):
            yield "finished", {"call": id, "status": outcome.status, "code": outcome.code}
        case e.Checked(id, held):
            yield "checked", {"call": id, "held": held}


def _hash(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()


def _broken(cause: str) -> MidwatchError:
    return MidwatchError(
        "AUDIT_BROKEN", f"{cause}.", "Compare it with another copy, or with a backup of the store."
    )
