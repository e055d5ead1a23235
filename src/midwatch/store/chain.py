"""An event as a row. Each row's hash covers the one before, and outlives the erasure of its payload."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Row

from midwatch.errors import PermanentError, Unavailable
from midwatch.events import VERSION, Entry, Event
from midwatch.messages import Record
from midwatch.records import Conversation

SALT_BYTES = 16

_decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)


class Tail(Record, frozen=True):
    """The end of a journal, as its holder knows it."""

    seq: int = 0
    chain: bytes = b""


class EventRow(NamedTuple):
    """In the order of the table's columns."""

    agent: str
    conversation: str
    seq: int
    at: float
    kind: str
    version: int
    digest: bytes
    chain: bytes
    salt: Any
    payload: Any


def to_json(value: Any) -> str:
    """Keeps the order of keys: a provider's cache and its thinking blocks depend on it."""
    return msgspec.json.encode(value).decode()


def _link(tail: Tail, at: float, kind: str, digest: bytes) -> Tail:
    return Tail(
        tail.seq + 1, sha256(b"%b%b%d %r %b" % (tail.chain, digest, tail.seq + 1, at, kind.encode())).digest()
    )


def to_rows(conversation: Conversation, tail: Tail, entries: Sequence[Entry]) -> tuple[list[dict[str, Any]], Tail]:
    rows, owner = [], {"agent": conversation.agent, "conversation": conversation.id, "version": VERSION}
    salts = os.urandom(SALT_BYTES * len(entries))
    for place, entry in enumerate(entries):
        kind, at = str(entry.event.__struct_config__.tag), float(entry.at)
        salt, payload = salts[place * SALT_BYTES : (place + 1) * SALT_BYTES], msgspec.json.encode(entry.event)
        digest = sha256(salt + payload).digest()
        tail = _link(tail, at, kind, digest)
        link = {"seq": tail.seq, "at": at, "kind": kind, "digest": digest, "chain": tail.chain}
        rows.append({**owner, **link, "salt": salt, "payload": payload.decode()})
    return rows, tail


def from_rows(tail: Tail, rows: Iterable[tuple[Any, ...]]) -> tuple[list[Entry], Tail]:
    """Decode the rows that follow `tail`, refusing any that were changed or that follow a gap."""
    entries = []
    for row in map(EventRow._make, rows):
        tail = _link(tail, row.at, row.kind, row.digest)
        erased = row.payload is None
        if tail.chain != row.chain or not (
            erased or sha256(row.salt + row.payload.encode()).digest() == row.digest
        ):
            cause = f"Event {row.seq} of conversation {row.conversation} does not match the journal's hashes."
            raise PermanentError("JOURNAL_DAMAGED", cause, "Restore the store, or use another conversation.")
        if not erased:
            entries.append(Entry(row.at, decode(row)))
    return entries, tail


def decode(row: EventRow | Row[Any]) -> Event:
    if row.version <= VERSION:
        with suppress(msgspec.ValidationError):  # a kind of event that this release does not have
            return _decoder.decode(row.payload)
    raise too_new(row.conversation)


def too_new(conversation: str) -> Unavailable:
    """Not permanent, or an old replica would set aside a job that a new one can do."""
    cause = f"Conversation {conversation} was written by a newer midwatch."
    return Unavailable("STORE_TOO_NEW", cause, "Upgrade midwatch, or ask a replica that has been upgraded.")
