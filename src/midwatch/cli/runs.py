"""The work of `midwatch runs` and `midwatch reflect`."""

from typing import Any

from msgspec.structs import asdict

import midwatch
from midwatch.cli.lessons import show_lessons
from midwatch.cli.terminal import Terminal
from midwatch.desk import open_desk
from midwatch.experience import Run
from midwatch.records import when
from midwatch.showing import clip, counted, pairs, table


async def listing(terminal: Terminal, /, limit: int, **filters: Any) -> None:
    async with open_desk(terminal.config) as desk:
        runs, total = await desk.learning.runs.page(limit, **filters)
    rows = [
        (it.id, when(it.started_at), it.partition, it.injections, it.outcome or "-", _stage(it), clip(it.task, 50))
        for it in runs
    ]
    heads = "ID STARTED WHERE INJECTIONS OUTCOME REFLECTION TASK"
    terminal.listing([_facts(it) for it in runs], heads, rows, "There are no such runs.")
    if total > len(runs):
        terminal.note(f"These are {len(runs):,} of {total:,}. --limit shows more.", "dim")


async def show(terminal: Terminal, id: str, limit: int) -> None:
    async with open_desk(terminal.config) as desk:
        loop = desk.learning
        run = await loop.runs.require(id)
        events, receipts = await loop.runs.events(id, limit), await loop.runs.receipts(id)
        changes = await loop.lessons.transitions(run=id, limit=limit)
    if terminal.json:
        terminal.emit({**_facts(run), "timeline": events, "receipts": receipts, "transitions": changes})
        return
    facts = {
        "task": run.task,
        "where": str(run.partition),
        "agent": run.agent_id,
        "actor": run.actor,
        "audience": run.audience,
        "session": run.session,
        "linked": ", ".join(run.links),
        "status": run.status,
        "outcome": run.outcome,
        "reflection": _stage(run),
        "error": run.error,
    }
    lines = [
        (it.at, "given", ", ".join([*it.units, *(f"{id} (withheld)" for id in it.withheld)])) for it in receipts
    ]
    for event in events:
        marks = (event.name, "failed" * event.failed, "" if event.signal is None else f"{event.signal:+g}")
        lines.append((event.at, event.kind, clip(" ".join([*marks, event.text]), 200)))
    lines += [(it.at, it.reason, f"{it.lesson} {it.detail}") for it in reversed(changes)]
    timeline = [(when(at), *rest) for at, *rest in sorted(lines, key=lambda line: line[0])]
    terminal.say(*pairs({name: it for name, it in facts.items() if it}), "", *table(timeline))


async def reflect(terminal: Terminal, id: str) -> None:
    async with midwatch.open(terminal.config, background=False) as agent:
        await agent.desk.learning.runs.require(id)
        show_lessons(terminal, await agent.desk.learning.reflect(id), "The model found nothing to learn.")


async def reflect_on_all(terminal: Terminal) -> None:
    async with midwatch.open(terminal.config, background=False) as agent:
        runs = await agent.reflect()
    if terminal.json:
        terminal.emit([{"run": run.id, "lessons": run.stored} for run in runs])
    elif runs:
        terminal.say(*(f"{run.id}: {counted(run.stored, 'lesson')}" for run in runs))
    else:
        terminal.note("There was nothing to reflect on.")


async def remove(terminal: Terminal, id: str) -> None:
    async with open_desk(terminal.config) as desk:
        await desk.forget(run=id, within=(await desk.learning.runs.require(id)).partition)
    terminal.say("Deleted the run, and the lessons and notes that came from it.")


def _facts(run: Run) -> dict[str, Any]:
    return asdict(run) | asdict(run.partition) | {"outcome": run.outcome}


def _stage(run: Run) -> str:
    if run.error:
        return f"failed {run.attempts}x"
    if run.cause:
        return "waiting" if run.ended_at else "run not ended"
    return f"lessons: {run.stored}" if run.reflections else "nothing to learn"
