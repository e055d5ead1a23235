"""The agent's notes, as files."""

import asyncio
from difflib import unified_diff
from typing import Any, Literal

from midwatch.errors import MidwatchError
from midwatch.memory import Memory
from midwatch.memory.files import Match
from midwatch.memory.profiles import PROFILE, Profile
from midwatch.records import when
from midwatch.showing import clip
from midwatch.tools import Context, Plan, tool

MOST_CHARS = 200_000
MOST_PASSAGES = 8

Mode = Literal["append", "overwrite"]


def _profile(path: str, ctx: Context) -> Profile | None:
    """The asker's, if that is what `path` names. No path names another person's."""
    memory: Memory = ctx["memory"]
    if memory.name(path).casefold() != PROFILE:
        return None
    if ctx.asker.kind != "person" or not ctx.conversation.is_private_to(ctx.asker):
        cause = "A profile is used only in a private conversation with its person."
        raise MidwatchError("PROFILE_NOT_PRIVATE", cause, "Ask them to write to you directly.")
    return memory.profile(ctx.asker.identity)


def _plan_read(path: str, ctx: Context) -> Plan:
    # Anything may have been copied into a note unasked; standing text has passed an approver.
    return Plan(outside=not (_profile(path, ctx) or ctx["memory"].is_standing(path)))


@tool(read_only=True, prepare=_plan_read)
def memory_read(path: str, ctx: Context) -> dict[str, Any]:
    """Read a file from memory."""
    memory: Memory = ctx["memory"]
    if profile := _profile(path, ctx):
        return {"path": path, "content": profile.read()}
    content = memory.read(path)
    if content is None:
        return {
            "path": path,
            "content": None,
            "note": "no such file",
            "files": _standing_or_all(memory, path),
        }
    return {"path": path, "content": content}


def _standing_or_all(memory: Memory, path: str) -> list[str]:
    """A file's name is text too, so a read that counts as trusted lists only trusted names."""
    trusted = memory.is_standing(path)
    return [name for name in memory.list_files() if not trusted or memory.is_standing(name)][:50]


def _plan_write(path: str, content: str, mode: Mode, ctx: Context) -> Plan:
    memory: Memory = ctx["memory"]
    if len(content) > MOST_CHARS:
        raise MidwatchError("MEMORY_TOO_LARGE", f"A write takes up to {MOST_CHARS:,} characters.", "Write less.")
    profile, reviewed = _profile(path, ctx), memory.is_reviewed(path)
    if not (profile or memory.is_standing(path)):
        return Plan(reason="it writes a note that enters no prompt", outside=False)
    before = (profile.read() if profile else memory.read(path)) or ""
    after = before + _appended(before, content) if mode == "append" else content
    if profile:
        profile.check(after)
    if mode == "append" and not reviewed:  # with no context, another write in between does not void its approval
        before, after = "", content
    return Plan(
        reason="an approver asked for it",
        preview="\n".join(unified_diff(before.splitlines(), after.splitlines(), path, path, lineterm="")),
        matters=after if reviewed and mode == "append" else None,
        standing=True,
        reviewed=reviewed,
        personal=bool(profile),
        outside=False,
    )


def _appended(before: str, content: str) -> str:
    """As whole lines."""
    return "\n" * ((before or "\n")[-1] != "\n") + content.removesuffix("\n") + "\n"


@tool(read_only=False, prepare=_plan_write)
def memory_write(path: str, content: str, ctx: Context, mode: Mode = "append") -> dict[str, Any]:
    """Write to a file in memory."""
    memory: Memory = ctx["memory"]
    append = mode == "append"
    if profile := _profile(path, ctx):
        profile.write(_appended(profile.read() or "", content) if append else content, append=append)
    else:
        memory.write(path, _appended(memory.read(path) or "", content) if append else content, append=append)
    return {"written": path, "mode": mode}


@tool(read_only=True)
async def memory_search(query: str, ctx: Context) -> dict[str, Any]:
    """Search memory's files and notes."""
    memory: Memory = ctx["memory"]
    files = await asyncio.to_thread(_in_files, memory, query)
    notes = await memory.notes.search(memory.notes.reader(query, ctx.conversation.audience))
    return {
        "results": [{"file": path, "matches": matches} for path, matches in files.items()],
        **({"notes": [{"at": when(it.at), "text": clip(it.text, 2000)} for it in notes]} if notes else {}),
        "query": query,
    }


def _in_files(memory: Memory, query: str) -> dict[str, list[Match]]:
    """The lines that hold the very text, and then the passages that are most like it."""
    found = {each.path: each.matches for each in memory.search(query)}
    if files := {path: memory.read(path) or "" for path in memory.list_files(glob="*.md")}:
        for passage in memory.notes.library().passages(files, query, MOST_PASSAGES):
            matches, line = found.setdefault(passage.kind, []), passage.metadata["line"]
            if all(match.line != line for match in matches):
                matches.append(Match(line, passage.text))
    return found
