"""Notes, recall and deletion from the terminal. None needs a skill or a model."""

import asyncio
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from midwatch.cli.terminal import Terminal
from midwatch.desk import open_desk
from midwatch.errors import MidwatchError
from midwatch.memory import Memory, moving
from midwatch.memory.dates import seconds
from midwatch.records import OPERATOR, when
from midwatch.showing import clip
from midwatch.store.erasure import Erasure

MOST_WRITTEN = 10_000_000


async def remember(terminal: Terminal, /, text: str, at: str | None, **fields: Any) -> None:
    async with open_desk(terminal.config) as desk:
        [note] = await desk.memory.notes.add([replace(desk.note(text, at, desk.operator, OPERATOR), **fields)])
    if terminal.json:
        terminal.emit({"id": note.id})
    else:
        terminal.say(note.id)


async def recall(
    terminal: Terminal, /, text: str, audience: str, since: str | None, until: str | None, **filters: Any
) -> None:
    async with open_desk(terminal.config) as desk:
        query = desk.memory.notes.reader(text, audience, actor=desk.operator.identity, **filters)
        found = await desk.recall(replace(query, since=seconds(since), until=seconds(until)))
    rows = [(each.id, when(each.at), each.kind, clip(each.text, 200)) for each in found]
    terminal.listing(found, "ID WHEN KIND TEXT", rows, "Nothing matches.")


async def forget(terminal: Terminal, note: str, run: str, conversation: str, person: str, sure: bool) -> None:
    async with open_desk(terminal.config) as desk:
        if person and not sure:
            names = desk.forgetting.names(person)
            ids = await Erasure(desk.store).conversations_of(names)
            cause = (
                f"This would delete all that is kept of {', '.join(names)}, and every conversation in which they "
                f"spoke, shared ones too ({len(ids)}): {clip(', '.join(ids), 1000) or 'none'}."
            )
            raise MidwatchError("FORGET_UNCONFIRMED", cause, "It cannot be undone. To go on, add --yes.")
        erased = await desk.forget(note=note, run=run, conversation=conversation, person=person)
    if terminal.json:
        return terminal.emit(erased)
    counts = {"conversations": len(erased.conversations), "runs": erased.runs, "notes": erased.notes}
    counts |= {"lessons": erased.lessons, "profiles": int(erased.profile)}
    gone = ", ".join(f"{name}: {count}" for name, count in counts.items() if count)
    return terminal.say(f"Deleted {gone}." if gone else "Found no conversation, run, note or lesson by that name.")


async def files(terminal: Terminal) -> None:
    async with open_desk(terminal.config) as desk:
        names = await asyncio.to_thread(desk.memory.list_files)
        terminal.listing(names, "FILE", [(name,) for name in names], f"There is no file in {desk.memory.backend}.")


async def read(terminal: Terminal, path: str) -> None:
    async with open_desk(terminal.config) as desk:
        text = await asyncio.to_thread(desk.memory.read, path)
    if text is None:
        raise MidwatchError("MEMORY_FILE_UNKNOWN", f"Memory has no {path}.", "See `midwatch memory files`.")
    terminal.say(terminal.redactor.text(text).removesuffix("\n"))


async def write(terminal: Terminal, path: str, file: Path) -> None:
    def work(memory: Memory) -> None:
        with file.open(encoding="utf-8-sig", errors="replace") as opened:
            if len(text := opened.read(MOST_WRITTEN + 1)) > MOST_WRITTEN:
                raise MidwatchError("MEMORY_TOO_LARGE", f"{file} is over {MOST_WRITTEN:,} characters.", "Split it.")
        memory.write(path, text)

    async with open_desk(terminal.config) as desk:
        await asyncio.to_thread(work, desk.memory)
    terminal.say(f"Wrote {path}.")


async def move(terminal: Terminal, replace: bool) -> None:
    async with open_desk(terminal.config) as desk:
        moved = await asyncio.to_thread(moving.move, desk.memory, desk.store.database, replace)
    if terminal.json:
        return terminal.emit(moved)
    for name, beside in moved.beside.items():
        terminal.note(f"Memory has another {name}, so this machine's is now {beside}.", "yellow")
    counts = f"files: {len(moved.files) + len(moved.beside)}, profiles: {moved.profiles}"
    terminal.say(f"Moved {counts}. Memory is in {desk.memory.backend}.")
    if moved.files or moved.beside:
        terminal.note(f"{desk.config.memory_folder} is no longer read. Its hidden files were not moved.")
    return None


async def history(terminal: Terminal, path: str | None, limit: int) -> None:
    async with open_desk(terminal.config) as desk:
        found = await asyncio.to_thread(desk.memory.history, path, limit)
    rows = [
        (each.id, when(each.at), each.author, each.mode, each.path, clip(each.text or "", 60)) for each in found
    ]
    terminal.listing(found, "ID WHEN AUTHOR MODE FILE TEXT", rows, "Nothing has been written to memory.")


async def revert(terminal: Terminal, id: int) -> None:
    async with open_desk(terminal.config) as desk:
        write = await asyncio.to_thread(desk.memory.revert, id)
    terminal.say(f"Reverted write {id} to {write.path}.")
