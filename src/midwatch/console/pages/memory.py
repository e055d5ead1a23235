"""The files of memory with their history, and the notes."""

import asyncio
import difflib
import hashlib
from dataclasses import dataclass
from typing import Annotated

from fastapi import Form, Query, Response

from midwatch.console.paging import Page, Paged, Window
from midwatch.console.section import Section
from midwatch.console.view import View, Viewing
from midwatch.errors import MidwatchError
from midwatch.memory import Memory
from midwatch.memory.notes import MOST_FOUND
from midwatch.records import OPERATOR
from midwatch.showing import visible
from midwatch.store.memory_log import MemoryWrite

section = Section("/memory", "Memory", "memory", "approver", group="Knowledge", key="m")

MOST_SHOWN_CHARS = 40_000
MOST_DIFF_LINES, MOST_LINE_CHARS = 60, 500
MOST_COMPARED_LINES = 300
"""Comparing takes time in the square of this. What differs over a longer stretch is shown as replaced whole."""

Field = Annotated[str, Form()]


@dataclass(frozen=True)
class Change:
    write: MemoryWrite
    diff: str
    added: int
    removed: int


@section.router.get("")
async def files(view: Viewing, window: Paged, q: str = "") -> Response:
    def look() -> Page[tuple[str, bool, str]]:
        memory = view.desk.memory
        paths = [it for it in memory.list_files() if q.casefold() in it.casefold()]
        page = window.cut(sorted(paths, key=lambda path: "/" in path))
        rows = [(it, memory.is_standing(it), _opening(memory, it)) for it in page.items]
        return Page(rows, page.number, page.more)

    return await view.page("memory_files.html", files=await asyncio.to_thread(look), q=q)


@section.router.get("/file")
async def file(view: Viewing, window: Paged, path: Annotated[str, Query(alias="name")]) -> Response:
    memory = view.desk.memory

    def look() -> tuple[str | None, bool, Page[Change]]:
        text = memory.read(path)
        return text and memory.config.redactor.text(text), memory.is_standing(path), _changes(memory, window, path)

    text, standing, changes = await asyncio.to_thread(look)
    if text is None and not changes.items and window.number == 1:
        raise MidwatchError("NOT_FOUND", f'The memory has no file "{path[:200]}".', "It may have been renamed.")
    whole = (text or "").replace("\r\n", "\n")
    return await view.page(
        "memory_file.html",
        path=path,
        text=text and text[:MOST_SHOWN_CHARS],
        left_out=max(len(text or "") - MOST_SHOWN_CHARS, 0),
        # What a page shows as an escape would be saved as that escape.
        editable=view.has("operator") and len(whole) <= MOST_SHOWN_CHARS and visible(whole) == whole,
        version=_version(text),
        standing=standing,
        changes=changes,
    )


@section.router.get("/history")
async def history(view: Viewing, window: Paged) -> Response:
    changes = await asyncio.to_thread(_changes, view.desk.memory, window, None)
    return await view.page("memory_history.html", changes=changes)


@section.router.post("/revert")
async def revert(view: Viewing, id: Annotated[int, Form(ge=0, lt=2**63)]) -> Response:
    write = await asyncio.to_thread(_as_visitor(view).revert, id)
    return view.redirect(view.url("/memory/file", name=write.path), f"Reverted write {id} to {write.path}.")


@section.router.post("/file")
async def save(view: Viewing, path: Field, text: Field = "", version: Field = "") -> Response:
    view.require("operator")
    memory = _as_visitor(view)

    def write() -> None:
        now = memory.read(path)
        if _version(now and memory.config.redactor.text(now)) != version:
            cause = f"{path} has changed since you opened it." if version else f"{path} exists."
            raise MidwatchError("MEMORY_CHANGED", cause, "Copy your text, and open the file again.")
        memory.write(path, text.replace("\r\n", "\n"))

    await asyncio.to_thread(write)
    return view.redirect(view.url("/memory/file", name=path), f"Saved {path}.")


@section.router.post("/delete")
async def delete(view: Viewing, path: Field) -> Response:
    view.require("operator")
    existed = await asyncio.to_thread(_as_visitor(view).delete, path)
    return view.redirect(
        view.url("/memory/history"), f"Deleted {path}." if existed else f"{path} was gone already."
    )


@section.router.get("/notes")
async def notes(view: Viewing, window: Paged, q: str = "") -> Response:
    kept = view.desk.memory.notes
    found = await kept.search(kept.reader(q, OPERATOR, limit=min(window.span.stop, MOST_FOUND)))
    return await view.page("memory_notes.html", notes=window.cut(found), q=q)


@section.router.post("/notes/forget")
async def forget(view: Viewing, id: Field) -> Response:
    view.require("operator")
    erased = await view.desk.forget(note=id)
    return view.redirect(view.url("/memory/notes"), "Deleted the note." if erased.notes else "It was gone already.")


def _as_visitor(view: View) -> Memory:
    return view.desk.memory.as_author(str(view.caller.principal))


def _version(text: str | None) -> str:
    return "" if text is None else hashlib.sha256(text.encode()).hexdigest()


def _opening(memory: Memory, path: str) -> str:
    lines = memory.config.redactor.text(memory.read(path) or "")[:4000].splitlines()
    return " · ".join([text for line in lines if (text := line.strip("#-* \t"))][:4])


def _changes(memory: Memory, window: Window, path: str | None) -> Page[Change]:
    return window.page([_change(it) for it in memory.history(path, window.limit, window.offset)])


def _change(write: MemoryWrite) -> Change:
    old, new = (write.before or "").splitlines(), (write.text or "").splitlines()
    start, end = _alike(old, new), _alike(old[::-1], new[::-1])
    end = min(end, len(old) - start, len(new) - start)
    start, end = max(start - 2, 0), max(end - 2, 0)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(old), len(new)) > MOST_COMPARED_LINES:
        lines = [*(f"-{it}" for it in old), *(f"+{it}" for it in new)]
    else:
        lines = list(difflib.unified_diff(old, new, lineterm="", n=2))[3:]
    shown = [
        "@@" if it[0] == "@" else f"{it[0]} {it[1:MOST_LINE_CHARS]}" + "…" * (len(it) > MOST_LINE_CHARS)
        for it in lines[:MOST_DIFF_LINES]
    ]
    if len(lines) > MOST_DIFF_LINES:
        shown.append(f"@@ and {len(lines) - MOST_DIFF_LINES:,} more lines")
    signs = [it[0] for it in lines]
    return Change(write, "\n".join(shown), signs.count("+"), signs.count("-"))


def _alike(old: list[str], new: list[str]) -> int:
    """How many lines they begin with in common."""
    return next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
