"""One route takes notes, stated lessons, and the turns that the SDK captures. It stores all before it answers."""

import hashlib
from collections import defaultdict
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from midwatch.api.mubit import wire
from midwatch.api.mubit.events import tool_result
from midwatch.api.mubit.reach import Reach
from midwatch.api.mubit.wire import About, Id, Name
from midwatch.errors import MidwatchError
from midwatch.experience import Draft, Event, Lesson, Partition, Run
from midwatch.noting import Note

NO_AGENT = "sdk-client"
"""What the SDK writes with where no agent is named. It reads with none."""


class Item(Struct):
    text: str
    item_id: Name = ""
    intent: Name = ""
    metadata_json: str = ""
    hints_json: str = ""
    lesson_type: str = ""
    lesson_scope: str = ""
    lesson_importance: Name = ""
    lesson_conditions_json: str = ""
    user_id: Name = ""
    upsert_key: Name = ""
    lane: Name = ""
    occurrence_time: float = 0
    env_tags: tuple[Name, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self.item_id, self.intent, self.user_id, self.upsert_key, self.lane


class Ingest(About, kw_only=True):
    items: Annotated[list[Item], Meta(min_length=1, max_length=1000)]
    idempotency_key: Name = ""


class Hints(Struct):
    lesson_confidence: float | None = None
    lesson_condition: str = ""
    lesson_fields: dict[str, Any] = {}


class OfRun(Struct):
    run_id: Id


async def ingest(reach: Reach, body: Ingest) -> object:
    reach.desk.config.settings.learning.require_enabled()
    turns, drafts = defaultdict[tuple[str, str], list[Event]](list), defaultdict[str, list[Draft]](list)
    notes = []
    reach.check_names(*body.names, *{name for item in body.items for name in item.names})
    for at, item in enumerate(body.items):
        metadata = wire.embedded("metadata_json", item.metadata_json, dict[str, Any], {})
        user, once = item.user_id or body.user_id, body.idempotency_key and f"{body.idempotency_key}#{at}"
        if metadata.get("source") == "mubit.auto":
            env = next((tag[4:] for tag in item.env_tags if tag.startswith("env:")), "")
            turns[user, body.env or env].append(replace(_turn(item, metadata), id=item.item_id, actor=reach.actor))
        elif item.intent in wire.LESSON_INTENTS:
            drafts[user].append(_draft(item, metadata))
        else:
            notes.append(_note(item, metadata, user, once))
    entries, repeated = await _store(reach, body, notes, drafts) if notes or drafts else [], False
    for (user, env), events in turns.items():
        run = await reach.run(replace(body, user_id=user, env=env), late=True)
        repeated = not (await reach.loop.runs.emit(run, events)).accepted
    id = _job(reach, body.run_id, round(reach.desk.clock() * 1000))
    return {"accepted": True, "job_id": id, "deduplicated": repeated, "status": "completed", "entries": entries}


async def job(reach: Reach, id: str, query: OfRun) -> object:
    """A job is done before its id is given out, so the id alone can tell all there is to know."""
    time = id.removeprefix("ing_").partition("_")[0]
    if not (time.isdecimal() and len(time) < 15 and id == _job(reach, query.run_id, int(time))):
        raise MidwatchError("JOB_UNKNOWN", f'This run has no job "{id[:80]}".', "Use the job_id that ingest gave.")
    times = dict.fromkeys(("created_at", "started_at", "finished_at"), wire.stamp(int(time) / 1000))
    return {"job_id": id, "run_id": query.run_id, "status": "completed", "done": True, "error": "", **times}


async def loop_job(reach: Reach, id: str) -> object:
    """The SDK looks here first for an ingest's job, and goes on only after a 404."""
    raise MidwatchError("JOB_UNKNOWN", f'The loop has no job "{id[:80]}".', "It hands no jobs to other workers.")


def stand_in(reach: Reach, run: str, place: Partition, user: str) -> Run:
    """Teaches the lessons of a run id that another user, env or key has taken. `session` leads back to that id."""
    id = f"{run}~{_digest(reach.owner, str(place), user)}"
    about = About(run_id=id, user_id=user, session_id=f"~{run}")
    return reach.described(about, place.project, place.env)


async def _store(reach: Reach, body: Ingest, notes: list[Note], drafts: dict[str, list[Draft]]) -> list[object]:
    place, stored = await reach.beside(body)
    agent = body.agent_id or (stored and stored.agent_id) or NO_AGENT
    taken = not stored and await reach.stored(body.run_id)
    lessons = list[Lesson]()
    for user, each in drafts.items():
        run = reach.described(replace(body, user_id=user), place.project, place.env)
        if taken or (stored and stored.audience not in ("", run.audience)):
            run = stand_in(reach, body.run_id, place, user)
        lessons += await reach.loop.lessons.add(replace(run, agent_id=agent), each)
        stored = stored or await reach.stored(body.run_id)
    unplaced = not taken and not (stored and stored.project and stored.env)
    if unplaced and (body.project or body.env or await reach.roams(body.agent_id)):
        # A query names no project or env, and finds them through its run.
        await reach.loop.runs.open(reach.described(replace(body, user_id=""), place.project, place.env))
    within = {"project": place.project, "env": place.env, "agent_id": agent, "run": body.run_id}
    added = (
        await reach.desk.memory.notes.add([replace(it, actor=reach.actor, **within) for it in notes])
        if notes
        else []
    )
    return [*({"id": it.id, "status": it.status} for it in lessons), *({"id": it.id} for it in added)]


def _turn(item: Item, metadata: dict[str, Any]) -> Event:
    if (role := str(metadata.get("role", "user"))) == "tool":
        return tool_result(str(metadata.get("tool_name", "tool")), item.text)
    return Event("message", item.text, name=role)


def _draft(item: Item, metadata: dict[str, Any]) -> Draft:
    hints = wire.embedded("hints_json", item.hints_json, Hints, Hints())
    extra = {
        "importance": item.lesson_importance,
        "conditions": wire.embedded("lesson_conditions_json", item.lesson_conditions_json, list[str], []),
        "fields": hints.lesson_fields,
        "metadata": metadata,
    }
    more = {"confidence": hints.lesson_confidence, "condition": hints.lesson_condition}
    kept = {name: value for name, value in extra.items() if value}
    return wire.draft(item.text, item.intent, item.lesson_type, item.lesson_scope, extra=kept, **more)


def _note(item: Item, metadata: dict[str, Any], user: str, once: str) -> Note:
    """A request that is sent again replaces the notes that it made the first time."""
    return Note(
        item.text,
        item.intent or "fact",
        visibility=wire.scope(item.lesson_scope) or "run",
        audience=wire.audience(user),
        lane=item.lane,
        at=item.occurrence_time,
        upsert_key=item.upsert_key or (once and _digest(once, item.text)),
        metadata=metadata,
    )


def _job(reach: Reach, run: str, milliseconds: int) -> str:
    return f"ing_{milliseconds}_{_digest(reach.owner, run, str(milliseconds))}"


def _digest(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=8).hexdigest()
