"""The work of `midwatch lessons` and `midwatch proposals`."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict

from midwatch.cli.learning import Layer
from midwatch.cli.terminal import Terminal
from midwatch.desk import open_desk
from midwatch.experience import Draft, Kind, Lesson, Run, Scope, Transition
from midwatch.learning import proof, words
from midwatch.learning.lessons import REVIEWS, Review
from midwatch.records import when
from midwatch.showing import clip, pairs, table


async def listing(terminal: Terminal, /, **filters: Any) -> None:
    async with open_desk(terminal.config) as desk:
        show_lessons(terminal, await desk.learning.lessons.find(**filters), "There are no such lessons.")


def show_lessons(terminal: Terminal, lessons: Sequence[Lesson], empty: str) -> None:
    rows = [
        (it.id, it.status, it.partition, clip(words.readers(it), 40), words.record(it), clip(it.text, 70))
        for it in lessons
    ]
    terminal.listing([_facts(it) for it in lessons], "ID STATUS WHERE FOR RUNS LESSON", rows, empty)


async def show(terminal: Terminal, id: str) -> None:
    async with open_desk(terminal.config) as desk:
        lesson = await desk.learning.lessons.get(id)
        history = await desk.learning.lessons.transitions(lesson=id, limit=20)
    if terminal.json:
        terminal.emit({**_facts(lesson), "transitions": history})
        return
    facts = {
        "lesson": lesson.text,
        "condition": lesson.condition,
        "status": f"{lesson.status} ({lesson.reason})",
        "kind": lesson.kind,
        "where": str(lesson.partition),
        "for": words.readers(lesson),
        "from": ", ".join(filter(None, (lesson.source, lesson.run and f"run {lesson.run}", lesson.actor))),
        "taught": f"{lesson.recurrence}, first at {when(lesson.created_at)}",
        "confirmed": when(lesson.confirmed_at),
        "confidence": f"{lesson.confidence:.2f}",
        "runs": words.record(lesson),
        "effect": words.effect(lesson),
    }
    terminal.say(*pairs({name: it for name, it in facts.items() if it}), "")
    terminal.say(*table([(when(it.at), *_told(it)) for it in reversed(history)]))


async def add(
    terminal: Terminal, text: str, kind: Kind, condition: str, project: str | None, env: str | None
) -> None:
    async with open_desk(terminal.config) as desk:
        place = Layer(project, env).within(desk)
        run = Run("", place.project, place.env, actor=desk.operator.identity)
        (lesson,) = await desk.learning.lessons.add(
            run, [Draft(text, kind, "global", condition=condition)], "person"
        )
    _report(terminal, lesson)


async def change(terminal: Terminal, id: str, reason: str, review: Review) -> None:
    async with open_desk(terminal.config) as desk:
        _report(terminal, await desk.learning.lessons.change(id, desk.operator.identity, reason, **REVIEWS[review]))


async def remove(terminal: Terminal, id: str) -> None:
    async with open_desk(terminal.config) as desk:
        await desk.learning.lessons.delete(id, desk.operator.identity)
    terminal.say(f"Deleted {id}.")


async def transitions(terminal: Terminal, /, **filters: Any) -> None:
    async with open_desk(terminal.config) as desk:
        found = await desk.learning.lessons.transitions(**filters)
    rows = [(when(it.at), it.lesson, *_told(it)) for it in found]
    terminal.listing(found, "WHEN LESSON BY POLICY CHANGE WHY", rows, "No lesson has changed.")


async def proposals(terminal: Terminal, /, state: str, **filters: Any) -> None:
    """A reviewer must read every word that they accept, so nothing is cut."""
    async with open_desk(terminal.config) as desk:
        found = await desk.learning.lessons.proposals(state, **filters)
    if terminal.json or not found:
        terminal.listing(found, "", (), "There are no such proposals.")
        return
    for it in found:
        facts = {
            "proposal": f"{it.id} ({it.state}), by {it.actor or 'nobody'} in {it.project}/{it.env}, {when(it.at)}",
            "change": f"{words.difference(it.before, it.after)} ({it.reason})",
            it.lesson: it.text,
        }
        terminal.say(*pairs(facts), "")


async def resolve(terminal: Terminal, id: str, accept: bool, reason: str, scope: Scope | None) -> None:
    async with open_desk(terminal.config) as desk:
        _report(terminal, await desk.learning.lessons.resolve(id, accept, desk.operator.identity, reason, scope))


def _report(terminal: Terminal, lesson: Lesson) -> None:
    if terminal.json:
        terminal.emit(_facts(lesson))
        return
    terminal.say(f"{lesson.id} is {words.standing(lesson)}.")
    if lesson.status == "pending":
        terminal.note(f"Someone else must accept it: {terminal.command('proposals', 'list')}", "dim")


def _facts(lesson: Lesson) -> dict[str, Any]:
    facts, tally = asdict(lesson), lesson.tally
    del facts["tally"]
    return facts | {
        "runs": tally.runs,
        "good": tally.good,
        "doubted": bool(tally.audition),
        "effect": proof.effect(tally),
    }


def _told(it: Transition) -> tuple[str, ...]:
    return it.actor or "-", it.policy_version, words.change(it), clip(f"{it.reason} {it.detail}", 100)
