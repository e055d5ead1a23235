"""The checks of memory, learning and search."""

import asyncio
import os
from collections.abc import AsyncIterator
from pathlib import Path

from midwatch.config import Config
from midwatch.desk import Desk
from midwatch.doctor.check import Check
from midwatch.memory import MAIN, moving
from midwatch.memory.standing import MOST_CHARS
from midwatch.search.loading import open_embeddings


async def examine(desk: Desk) -> AsyncIterator[Check]:
    if not desk.config.settings.skills.has("memory"):
        yield Check("memory", "note", f"The memory skill is off, so {MAIN} is shown to no model.")
        return
    await asyncio.to_thread(moving.check, desk.memory, desk.store.database)
    place = desk.config.memory_place
    size = len((await asyncio.to_thread(lambda: desk.memory.read(MAIN)) or "").strip())
    if size > MOST_CHARS:
        cause = f"{MAIN} has {size:,} characters, so the model is shown only the passages that match a message."
        yield Check("memory", "note", cause, f"Keep it under {MOST_CHARS:,} to have it shown whole.")
    else:
        yield Check(
            "memory", "ok", f"{place}, with " + (f"{size:,} characters in {MAIN}" if size else f"no {MAIN} yet")
        )
    if desk.config.memory_backend == "filesystem" and not await asyncio.to_thread(
        _writable, desk.config.memory_folder
    ):
        cause, fix = f"{place} cannot be written, so nothing can be remembered.", "Check its owner and mode."
        yield Check("memory", "problem", cause, fix, "MEMORY_READ_ONLY")


def _writable(folder: Path) -> bool:
    """It is made when it is first written to."""
    nearest = next(it for it in (folder, *folder.parents) if it.exists())
    return nearest.is_dir() and os.access(nearest, os.W_OK)


async def learning(desk: Desk) -> AsyncIterator[Check]:
    settings = desk.config.settings.learning
    if not settings.enabled:
        yield Check("learning", "note", "It is switched off by learning.enabled, and grants with it.")
        return
    counted, kill = await desk.learning.runs.counters(), await desk.learning.killed()
    active = counted.lessons.get("active", 0)
    yield Check("learning", "ok", f"{active} active lessons; its own turns use {settings.project}/{settings.env}")
    if kill.on:
        cause = f"{kill.actor} has turned the kill switch on, so no lesson is given or drawn."
        yield Check("learning", "warning", cause, "Run `midwatch kill off`.", "LEARNING_KILLED")
    if counted.failing:
        cause = f"Reflection has failed on {counted.failing} runs."
        yield Check("learning", "warning", cause, "`midwatch runs list` says why.", "REFLECTION_FAILED")
    if counted.proposals:
        yield Check(
            "learning", "note", f"{counted.proposals} proposals wait for review.", "`midwatch proposals list`"
        )


async def search(config: Config) -> AsyncIterator[Check]:
    """Only where the config asks for the model, since loading it may download it."""
    if config.settings.search.semantic:
        await asyncio.to_thread(open_embeddings, config, "tools")
        yield Check("search", "ok", f"{config.settings.search.model} is loaded")
