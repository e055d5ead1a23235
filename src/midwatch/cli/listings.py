"""The commands that look up and settle approvals, calls and grants. None needs a skill or a model."""

import asyncio
import codecs
from typing import Any

from msgspec.structs import asdict

from midwatch.cli import card
from midwatch.cli.terminal import Terminal
from midwatch.desk import open_desk
from midwatch.errors import MidwatchError, suggest
from midwatch.records import Pending, when
from midwatch.showing import clip, named_call, visible
from midwatch.store.ledger import WaitRow


async def approvals(terminal: Terminal) -> None:
    async with open_desk(terminal.config) as desk:
        found, now = await desk.approvals(), desk.clock()
    rows = [
        (
            row.wait.id,
            "proposal" if row.wait.kind == "proposal" else row.wait.verdict.level,
            _within(row.wait.deadline - now) if row.wait.deadline else "-",
            row.conversation,
            named_call(row.wait.call.tool, row.wait.prepared.input, 100),
        )
        for row in found
    ]
    heads = "ID LEVEL EXPIRES CONVERSATION CALL"
    terminal.listing([_approval(row) for row in found], heads, rows, "Nothing waits for approval.")
    if found and terminal.is_screen:
        terminal.note(f"To see all of one: {terminal.command('approvals', 'show', found[0].wait.id)}", "dim")


async def approval(terminal: Terminal, id: str) -> None:
    async with open_desk(terminal.config) as desk:
        row = await desk.approval(id)
        pending = Pending.of(row.wait)
        if terminal.json:
            terminal.emit(_approval(row))
        else:
            terminal.say(
                *card.lines(pending, terminal.console.width if terminal.is_screen else None),
                f"Context: {terminal.command('logs', 'show', row.conversation)}",
                desk.closed(row).cause if row.decision else card.how_to_decide(terminal, pending),
            )


async def calls(terminal: Terminal, uncertain: bool, limit: int) -> None:
    async with open_desk(terminal.config) as desk:
        found = await desk.calls(uncertain=uncertain, limit=limit)
    rows = [
        (call.id, when(call.at), call.status, call.conversation, named_call(call.tool, call.input, 100))
        for call in found
    ]
    empty = "No call is uncertain." if uncertain else "Nothing has been called yet."
    terminal.listing(found, "ID WHEN STATUS CONVERSATION CALL", rows, empty)
    for call in (call for call in found if call.status == "uncertain" and not terminal.json):
        late = f" It returned late: {clip(call.late_result, 300)}" if call.late_result else ""
        command = terminal.command("calls", "resolve", call.id)
        terminal.note(f"{call.id} may have run.{late}\nCheck, then: {command} --ran (or --did-not-run)", "yellow")


async def resolve(terminal: Terminal, id: str, ran: bool) -> None:
    async with open_desk(terminal.config) as desk:
        await desk.resolve(id, ran)
    terminal.say(f"Recorded that {id} {'ran' if ran else 'did not run'}. The same call may be made again.")


async def output(terminal: Terminal, conversation: str, handle: str) -> None:
    """Into a pipe or a file it goes byte for byte."""
    async with open_desk(terminal.config) as desk:
        await desk.conversation(conversation)
        if handle not in (handles := await desk.store.results.handles(conversation)):
            fix = suggest(handle, handles, f"`{terminal.command('logs', 'show', conversation)}` shows the handles.")
            raise MidwatchError("RESULT_UNKNOWN", f'{conversation} has no stored result "{handle}".', fix)
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        async for chunk in desk.store.results.chunks(conversation, handle):
            data = visible(decoder.decode(chunk)).encode() if terminal.out.isatty() else chunk
            await asyncio.to_thread(terminal.out.buffer.write, data)
        terminal.out.flush()


async def grants(terminal: Terminal) -> None:
    async with open_desk(terminal.config) as desk:
        found = await desk.grants()
    rows = [
        (each.id, when(each.expires_at), each.asker, each.by, named_call(each.tool, each.input, 100))
        for each in found
    ]
    terminal.listing(found, "ID UNTIL FOR BY CALL", rows, "There are no grants.")


async def revoke(terminal: Terminal, id: str) -> None:
    async with open_desk(terminal.config) as desk:
        await desk.revoke(id)
    terminal.say(f"Revoked {id}. That call asks again.")


def _approval(row: WaitRow) -> dict[str, Any]:
    decided = {"decision": row.decision, "decided_by": [str(each) for each in row.decided_by]}
    return {**asdict(Pending.of(row.wait)), "conversation": row.conversation, "at": row.at, **decided}


def _within(seconds: float) -> str:
    return f"in {seconds / 60:.0f} min" if seconds < 7200 else f"in {seconds / 3600:.0f} h"
