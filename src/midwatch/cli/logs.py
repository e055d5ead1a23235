"""Past conversations, read from the journal."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import groupby

from midwatch import events as e
from midwatch.cli.terminal import Terminal
from midwatch.desk import Desk, open_desk
from midwatch.messages import Message, Record, Usage
from midwatch.records import when
from midwatch.showing import as_json, clip, dollars, spent


class Moment(Record, frozen=True, omit_defaults=False):
    at: float
    kind: str
    text: str
    call: str | None = None
    usage: Usage | None = None


async def conversations(terminal: Terminal, limit: int) -> None:
    async with open_desk(terminal.config) as desk:
        await show_conversations(terminal, desk, limit)


async def show_conversations(terminal: Terminal, desk: Desk, limit: int) -> None:
    found = await desk.store.history.conversations(limit)
    rows = [
        (each.id, when(each.updated_at), each.turns, dollars(each.cost), clip(each.last_question, 60))
        for each in found
    ]
    terminal.listing(found, "ID UPDATED TURNS COST QUESTION", rows, "There are no conversations yet.")


async def search(terminal: Terminal, query: str, limit: int) -> None:
    async with open_desk(terminal.config) as desk:
        found = await desk.store.history.search(terminal.redactor.text(query), limit)
    rows = [
        (turn.conversation, when(turn.at), _around(turn.question, query, 40), _around(turn.answer, query, 60))
        for turn in found
    ]
    terminal.listing(found, "CONVERSATION WHEN QUESTION ANSWER", rows, f'No turn holds "{query}".')


async def show(terminal: Terminal, id: str, last: int | None) -> None:
    async with open_desk(terminal.config) as desk:
        await desk.conversation(id)
        await desk.settle()
        moments = list(_timeline(await desk.store.journal.read(id)))
    if last:
        starts = [at for at, moment in enumerate(moments) if moment.kind in ("asked", "invoked")]
        moments = moments[min(starts[-last:], default=0) :]
    if terminal.json:
        terminal.emit(moments)
        return
    for day, of_day in groupby(moments, lambda moment: datetime.fromtimestamp(moment.at, UTC).date()):
        terminal.say(f"{id}, {day} (UTC)")
        for moment in of_day:
            text = moment.text.replace("\n", f"\n{'':19}┆ ")  # a line of a result must not pass for an event
            terminal.say(f"{datetime.fromtimestamp(moment.at, UTC):%H:%M:%S}  {moment.kind:<11}{text}")
    terminal.say(f"Total: {spent(sum((moment.usage for moment in moments if moment.usage), Usage()))}")


def _timeline(entries: Iterable[e.Entry]) -> Iterator[Moment]:
    for entry in entries:
        match entry.event:
            case e.Heard(_, e.Said(by, text, images, attachment)):
                extra = " (with an attachment)" if attachment or images else ""
                yield Moment(entry.at, "asked", f"{by}{extra}: {text}")
            case e.Heard(_, e.Invoked(calls)):
                for call in calls:
                    text = f"{call.id} {call.tool} {as_json(call.input)} by {call.asker}"
                    yield Moment(entry.at, "invoked", text, call.id)
            case e.Heard(_, e.Voted(by, id, False, _, reason)) if reason:
                yield Moment(entry.at, "reason", f"{id} {by}: {reason}", id)
            case e.Heard(_, e.Cancelled(by)):
                yield Moment(entry.at, "cancel", f"by {by}")
            case e.Heard(_, e.ReturnedLate(call, outcome)):
                yield Moment(entry.at, "late", f"{call.id} {outcome.status}: {clip(outcome.text, 200)}", call.id)
            case e.Answered(completion) if (said := Message("assistant", completion.parts)).uses and said.text:
                yield Moment(entry.at, "said", said.text)
            case e.Called(call) if call.origin != "check":
                yield Moment(entry.at, "called", f"{call.id} {call.tool} {as_json(call.input)}", call.id)
            case e.Judged(id, prepared, verdict) if verdict.level != "auto" or prepared.effect == "write":
                yield Moment(entry.at, "gate", f"{id} {verdict.level}: {verdict.reason}", id)
            case e.Renewed(call, why):
                yield Moment(entry.at, "renewed", f"{call.id} replaces {call.parent}, since {why}", call.id)
            case e.WaitClosed(id, _, decision, people):
                yield Moment(entry.at, decision, f"{id} by {', '.join(map(str, people))}" if people else id, id)
            case e.CallFinished(id, outcome) if "." not in id:  # a check's tries are numbered after a dot
                stored = f" (stored as {outcome.handle})" if outcome.handle else ""
                yield Moment(entry.at, "result", f"{id} {outcome.status}{stored}: {clip(outcome.text, 200)}", id)
            case e.Checked(id, held):
                yield Moment(entry.at, "verified" if held else "unverified", id, id)
            case e.Reminded(_, receipt, units) if units:
                yield Moment(entry.at, "lessons", f"{', '.join(units)} (receipt {receipt})")
            case e.Heard(_, e.Rated(by, turn, good, removed, why)):
                thumb = "taken back" if removed or good is None else "good" if good else "bad"
                yield Moment(entry.at, "rated", f"turn {turn} by {by}: {thumb}{f': {why}' * bool(why)}")
            case e.Granted(grant):
                yield Moment(
                    entry.at, "granted", f"{grant.id} by {grant.by}, until {when(grant.expires_at)}", grant.id
                )
            case e.EpochStarted(_, "compaction"):
                yield Moment(entry.at, "compacted", "the earlier turns were summarised")
            case e.Erased():
                yield Moment(entry.at, "deleted", "all that came before")
            case e.Replied(reply):
                cost = f" ({dollars(reply.usage.cost)})" if reply.usage.tokens else ""
                text = "" if reply.status == "needs_approval" else f": {reply.text}"
                yield Moment(entry.at, "replied", f"{reply.status}{cost}{text}", usage=reply.usage)


def _around(text: str, query: str, width: int) -> str:
    start = max(text.lower().find(query.lower()) - width // 3, 0)
    return clip(f"…{text[start:]}" if start else text, width)
