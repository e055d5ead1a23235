"""Compares the journals with the record. Each check yields the breaches of one promise."""

import math
import re
import time
from collections import Counter, defaultdict
from dataclasses import dataclass

from faults.plan import TAKEOVER_SECONDS
from midwatch import events as e
from midwatch.config.schema import Settings
from midwatch.engine.state import State
from midwatch.engine.steps import Rest, next_step


@dataclass
class Write:
    """One call of a tool that writes, as its journal tells it."""

    conversation: str
    id: str
    change: str
    approved: bool = False
    starts: int = 0
    started_unapproved: bool = False
    orphaned: bool = False
    """Another holder took the conversation while it ran."""
    status: str | None = None
    ended_at: float | None = None


def writes_of(stored):
    for conversation, journal in stored.journals.items():
        writes = {}
        for entry in journal:
            match entry.event:
                case e.Called(call) | e.Renewed(call) if call.tool.endswith("__apply"):
                    writes[call.id] = Write(conversation, call.id, str(call.input.get("change")))
                case e.WaitClosed(id, "approval", "approved") if id in writes:
                    writes[id].approved = True
                case e.CallStarted(id) if write := writes.get(id):
                    write.starts += 1
                    write.started_unapproved |= not write.approved
                case e.CallFinished(id, outcome) if write := writes.get(id):
                    write.status, write.ended_at = outcome.status, entry.at
                case e.Held():
                    for write in writes.values():
                        write.orphaned |= bool(write.starts and not write.status)
        yield from writes.values()


def events_of(journal, kind):
    return [entry.event for entry in journal if isinstance(entry.event, kind)]


def lost(record, stored):
    for message, conversation in record.acknowledged.items():
        journal = stored.journals.get(conversation, [])
        said = [it for it in events_of(journal, e.Heard) if isinstance(it.input, e.Said)]
        keys = [it.key for it in said if message in _words(it.input.text)]
        answers = sum(key in it.keys for it in events_of(journal, e.Replied) for key in keys)
        if (len(keys), answers) != (1, 1):
            yield f"{message} in {conversation} was heard {len(keys)} times and answered {answers} times"


def twice(record, stored):
    """Once a person has resolved an uncertain call, the same may be approved and made again."""
    for change, arrivals in record.arrivals.items():
        before = sum(it.at < record.resolved.get(change, math.inf) for it in arrivals)
        if before > 1:
            yield f"{change} reached the service {before} times"
    starts = Counter()
    for write in writes_of(stored):
        starts[write.change] += bool(write.starts)
        if write.starts > 1:
            yield f"{write.change} ({write.id}) was started {write.starts} times"
    for change, arrivals in record.arrivals.items():
        if len(arrivals) > starts[change]:
            yield f"{change} arrived {len(arrivals)} times, and the journal has {starts[change]} calls that began"


def unapproved(record, stored):
    for change, arrivals in record.arrivals.items():
        if any(it.at < record.approved.get(change, math.inf) for it in arrivals):
            yield f"{change} reached the service before anyone approved it"
    for write in writes_of(stored):
        if write.started_unapproved:
            yield f"{write.change} ({write.id}) began with no approval in the journal"


def misreported(record, stored):
    """A write is `ok` or `failed` only on the service's word, or `failed` if nothing was sent."""
    for write in (it for it in writes_of(stored) if it.starts):
        answers = {it.answer for it in record.arrivals.get(write.change, ())}
        name = f"{write.change} ({write.id}) in {write.conversation}"
        if write.status == "uncertain":
            if not any(f"calls resolve {write.id}" in text for text in record.shown.get(write.conversation, ())):
                yield f"{name} is uncertain, and nobody was told"
        elif write.orphaned:
            yield f"{name} was cut off, and is recorded as {write.status}"
        elif not ("bad" in answers or ("ok" in answers if write.status == "ok" else not answers)):
            yield f"{name} is recorded as {write.status}, and the service's answers were {sorted(answers)}"


def stuck(record, stored):
    yield from record.gave_up
    yield from stored.left
    settings = Settings()
    for id, journal in stored.journals.items():
        state = State(id)
        for entry in journal:
            state.apply(entry.at, entry.event)
        if not isinstance(step := next_step(state, settings, time.time()), Rest):
            yield f"{id} stopped before its step {type(step).__name__}"
        yield from (f"{id} still has the {wait.kind} {wait.id}" for wait in state.waits.values())


def not_taken_over(record, stored):
    ended = {it.change: it.ended_at for it in writes_of(stored) if it.orphaned and it.ended_at}
    for strike, change, at in record.cut:
        if strike == "long freeze" and ended.get(change, math.inf) > at + TAKEOVER_SECONDS:
            yield f"{change} was still with its frozen replica after {TAKEOVER_SECONDS} seconds"


def undelivered(record, stored):
    """Slack may show a reply twice. Its markup differs from the journal's, so the words are compared."""
    for id, journal in stored.journals.items():
        shown = Counter(tuple(_words(text)) for text in record.shown.get(id, ()))
        made = Counter(tuple(_words(it.reply.text)) for it in events_of(journal, e.Replied))
        yield from (f'{id} was never shown "{" ".join(words)[:200]}"' for words in made - shown if words)


def mishaps(record, stored):
    return record.mishaps


CHECKS = {
    "acknowledged messages lost or doubled": lost,
    "writes sent twice": twice,
    "writes sent without approval": unapproved,
    "cut-off writes not reported as uncertain": misreported,
    "stuck": stuck,
    "work left with a frozen replica": not_taken_over,
    "replies not delivered": undelivered,
    "crashes and internal errors": mishaps,
}


def check(record, stored):
    """The breaches, by promise. Empty for a clean run."""
    return {name: found for name, each in CHECKS.items() if (found := list(each(record, stored)))}


def figures(record, stored):
    entries = [entry for journal in stored.journals.values() for entry in journal]
    writes, replies = list(writes_of(stored)), events_of(entries, e.Replied)
    uncertain = {it.change: it for it in writes if it.status == "uncertain"}
    delays = defaultdict(list)
    for strike, change, at in record.cut:
        if change in uncertain:
            delays[strike].append(uncertain[change].ended_at - at)
    return {
        "conversations": len(stored.journals),
        "turns (messages acknowledged)": len(record.acknowledged),
        "replies": len(replies),
        "replies that report an error": sum(it.reply.status == "error" for it in replies),
        "writes approved": sum(it.approved for it in writes),
        "writes denied": sum(it.status == "denied" for it in writes),
        "writes counted by the service": sum(map(len, record.arrivals.values())),
        "uncertain calls": len(uncertain),
        "uncertain calls that had reached the service": sum(bool(record.arrivals.get(it)) for it in uncertain),
        "uncertain calls that lost their holder": sum(it.orphaned for it in uncertain.values()),
        "repeats of an uncertain call refused": sum(it.status == "refused" for it in writes),
        **{f"most seconds from a {name} to its uncertain call": round(max(it), 1) for name, it in delays.items()},
    }


def _words(text):
    return re.findall(r"[A-Za-z0-9]+", text)
