"""The pause, the audit record, and replaying rules."""

from contextlib import nullcontext
from pathlib import Path

from midwatch.cli.terminal import Terminal
from midwatch.desk import open_desk
from midwatch.records import when
from midwatch.showing import named_call
from midwatch.upkeep import audit


async def switch(terminal: Terminal, paused: bool, reason: str) -> None:
    async with open_desk(terminal.config) as desk:
        terminal.say(await desk.pause(paused, reason=reason))


async def replay(terminal: Terminal) -> None:
    async with open_desk(terminal.config) as desk:
        count, changes = await audit.replay(desk)
    rows = [(it.id, when(it.at), it.then, it.now, named_call(it.tool, it.input, 70)) for it in changes]
    terminal.listing(changes, "ID WHEN THEN NOW CALL", rows, "No decision would have been different.")
    terminal.note(f"Calls judged again: {count:,}. Different: {len(changes):,}.", "dim")


async def export(terminal: Terminal) -> None:
    async with open_desk(terminal.config) as desk:
        async for line in audit.export(desk):
            terminal.out.buffer.write(line)
    terminal.out.flush()


async def verify(terminal: Terminal, file: Path | None, file_only: bool) -> None:
    async with open_desk(terminal.config) as desk:
        with file.open("rb") if file else nullcontext() as lines:
            count, head = await audit.verify(desk, lines, against_store=not (file and file_only))
    terminal.say(f"Records that hold: {count:,}.", *([f"The SHA-256 of its last line is {head}."] if head else []))
