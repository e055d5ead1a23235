"""Which memory and lessons the model was shown, or why none."""

import re
from collections.abc import Iterator

from midwatch import events as e
from midwatch.config import Config
from midwatch.desk import Desk
from midwatch.engine import prompt
from midwatch.experience import Partition
from midwatch.explain.records import Finding
from midwatch.explain.turns import Turn
from midwatch.memory.profiles import PROFILE
from midwatch.memory.standing import OUTGROWN
from midwatch.showing import clip, counted

_RETRIEVED = re.compile(re.escape(prompt.MARK) + r"(MEMORY\.md (now also )?says|A playbook may apply):")
_PROFILE = f"## {PROFILE}, of "


def standing(turn: Turn, config: Config) -> Iterator[Finding]:
    if not (turn.prefix and turn.opening):
        return
    yield _history(turn)
    main, _, profile = turn.memory.partition(_PROFILE)
    if main.startswith(OUTGROWN):
        yield Finding("note", "MEMORY.md is too long to show whole, so only the passages that matched were.")
    elif main.strip():
        yield Finding("ok", f"MEMORY.md was shown whole, {len(main.strip()):,} characters: {clip(main, 100)}")
    elif not config.settings.skills.has("memory"):
        yield Finding("note", "None: the memory skill is off.", "See skills.allowed and skills.disabled.")
    else:
        yield Finding("note", f"MEMORY.md was empty or missing. It belongs in {config.memory_place}.")
    if profile:
        yield Finding("ok", f"The profile of {turn.asker} was shown, since the conversation is private.")
    if "\n\n## persona.md\n" in turn.prefix.instructions:
        yield Finding("ok", "persona.md was shown.")
    for note in filter(_RETRIEVED.match, turn.notes):
        yield Finding("ok", f"With the message: {clip(note.removeprefix(prompt.MARK), 200)}")


def _history(turn: Turn) -> Finding:
    if turn.earlier:
        summary = ", the older ones as a summary" * turn.summarised
        return Finding("ok", f"The model had the {counted(turn.earlier, 'earlier turn')}{summary}.")
    if any(it.reason == "no_history" for it in turn.each(e.EpochStarted)):
        fix = "See sessions.max_history and sessions.keep_history."
        return Finding("warning", "The model had no earlier turn, since the config keeps no history.", fix)
    return Finding("note", "No history: a new thread, or a message that names no conversation, starts afresh.")


async def lessons(turn: Turn, desk: Desk) -> list[Finding]:
    if not turn.opening:
        return []
    reminded = next(turn.each(e.Reminded), None)
    found = [Finding("ok", f"Still in the history from earlier turns: {', '.join(turn.kept)}.")] * bool(turn.kept)
    if reminded:
        return [*await _given(reminded, desk), *found]
    return found or [_why_none(turn.opening.no_lessons, desk.config)]


async def _given(reminded: e.Reminded, desk: Desk) -> list[Finding]:
    """Their text is looked up, so that what was deleted stays so."""
    receipts = await desk.learning.base.read(lambda book: book.receipts.find(id=reminded.receipt))
    withheld = [id for receipt in receipts for id in receipt.withheld]
    ids = [*reminded.units, *withheld]
    learned = {it.id: it for it in await desk.learning.base.read(lambda book: book.lessons.find(id=ids))}
    notes = {it.id: it for it in await desk.memory.notes.stored.many(ids)}
    found = []
    for id in ids:
        how = "Withheld, to measure its effect" if id in withheld else "Shown"
        if (lesson := learned.get(id)) and lesson.status != "deleted":
            since = f" (it is now {lesson.status})" * (lesson.status != "active")
            text = f"{how}: lesson {id}{since}: {clip(lesson.text, 200)}"
            found.append(Finding("note" if id in withheld else "ok", text, lesson=id))
        else:
            said = f"note {id}: {clip(notes[id].text, 200)}" if id in notes else f"{id}, which has been deleted."
            found.append(Finding("ok", f"{how}: {said}"))
    return found


def _why_none(reason: str, config: Config) -> Finding:
    from midwatch.learning.reasons import DETAILS

    home = config.settings.learning
    detail = DETAILS.get(reason, "The journal does not say why.").format(place=Partition(home.project, home.env))
    return Finding("warning" if reason in ("killed", "failed") else "note", f"None was shown. {detail}")
