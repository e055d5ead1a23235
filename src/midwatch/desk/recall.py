"""One search over notes, lessons and past turns."""

import asyncio
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from midwatch.experience import Run, Unit
from midwatch.memory.notes import MOST_FOUND, Notes
from midwatch.noting import CONVERSATION, LESSON, Query, Recalled

if TYPE_CHECKING:
    from midwatch.learning import Loop

POOL = 30
"""A context is fetched before every step, so it weighs fewer matches than `recall` does."""
FAINT = 0.4
"""A note with less than this share of the best score is not worth its tokens."""


async def recall(notes: Notes, loop: "Loop", query: Query) -> list[Recalled]:
    """Past turns are our own agent's, so only a reader in its project and env finds them."""
    query = notes.asked(query)
    searches = [notes.search(query)]
    if query.takes(LESSON, "") and query.text.strip():
        searches.append(_lessons(loop, query))
    if query.takes(CONVERSATION, "") and (query.project, query.env) == (loop.home.project, loop.home.env):
        searches.append(notes.turns(query))
    found = [each for part in await asyncio.gather(*searches) for each in part]
    return sorted(found, key=lambda each: (-each.score, -each.at))[: query.limit]


async def supply(notes: Notes, run: Run, task: str, limit: int, kinds: Collection[str]) -> Sequence[Unit]:
    """The notes for a run's context. Only the loop's gate makes a lesson or a rule, whatever kind a note claims."""
    place, wanted = run.partition, tuple({*kinds} - {LESSON, "rule"})
    query = Query(task, place.project, place.env, run.agent_id, run.id, audience=run.audience, kinds=wanted)
    found = (
        await notes.search(replace(query, limit=min(limit, MOST_FOUND), pool=POOL))
        if wanted and task.strip()
        else []
    )
    return [
        Unit(it.id, it.kind, it.text, it.score, source="note") for it in found if it.score >= FAINT * found[0].score
    ]


async def _lessons(loop: "Loop", query: Query) -> list[Recalled]:
    if not loop.enabled or not await loop.lessons.version() or (await loop.killed()).on:
        return []
    run = Run(query.run, query.project, query.env, query.agent_id, query.actor, query.audience)
    found = await loop.lessons.search(run, query.text, query.limit)
    return [
        Recalled(lesson.id, lesson.text, LESSON, score, lesson.created_at, lesson.run)
        for lesson, score in found
        if query.spans(lesson.created_at)
    ]
