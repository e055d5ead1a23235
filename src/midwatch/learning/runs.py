"""Runs and their events."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from midwatch.errors import MidwatchError
from midwatch.experience import Event, Lesson, Partition, Receipt, Run
from midwatch.learning.base import Base, check_names, policy_of
from midwatch.learning.changes import Changes
from midwatch.learning.counters import Counters, count
from midwatch.learning.credit import credit, retract
from midwatch.messages import Record
from midwatch.store.jobs import REFLECT
from midwatch.store.notebook import Notebook
from midwatch.store.shelf import Between
from midwatch.wording import is_correction

MOST_TEXT_CHARS, MOST_TASK_CHARS, MOST_EVENTS, MOST_LINKS = 8000, 2000, 1000, 100

_NAMES = ("project", "env", "agent_id", "actor", "audience", "owner", "session", "parent", "source")
_WALLS = ("project", "env", "audience")


class Emitted(Record, frozen=True, omit_defaults=False):
    run: Run
    accepted: int
    duplicates: int
    created: bool
    scheduled: bool
    credited: tuple[Lesson, ...]


def bound(book: Notebook, given: Run, now: float) -> Run:
    """The stored run with its blanks filled from `given`, or a new one. Nothing is written."""
    if not given.id:
        raise MidwatchError("LEARNING_BAD_NAME", "A run has no id.", "Give it one.")
    check_names(id=given.id, **{name: getattr(given, name) for name in _NAMES})
    run = book.runs.first(id=given.id) or Run(given.id, started_at=given.started_at or now)
    blanks = {name: it for name in (*_NAMES, "task") if (it := getattr(given, name)) and not getattr(run, name)}
    for name in _WALLS:
        foreign = name in blanks and run.owner and run.owner != given.owner
        if foreign or (name not in blanks and getattr(given, name) not in ("", getattr(run, name))):
            cause = f'The run "{run.id}" belongs to another {name}.'
            raise MidwatchError("RUN_ELSEWHERE", cause, "Give each run an id of its own.")
    return replace(run, urgent=run.urgent or given.urgent, **blanks)


def cleaned(base: Base, run: Run) -> Run:
    return replace(run, task=base.clean(run.task, MOST_TASK_CHARS))


def settled(run: Run) -> Run:
    """Once a run has read or taught a lesson, its project and env can no longer be named otherwise."""
    return replace(run, project=run.partition.project, env=run.partition.env)


def save(book: Notebook, run: Run) -> Run:
    return book.runs.put(run, project=run.partition.project, env=run.partition.env)


def required(book: Notebook, id: str) -> Run:
    if run := book.runs.first(id=id):
        return run
    raise MidwatchError("RUN_UNKNOWN", f'There is no run "{id[:100]}".', "See `midwatch runs list`.")


@dataclass
class Runs:
    base: Base

    async def open(self, run: Run) -> Run:
        return (await self.emit(run, ())).run

    async def get(self, id: str) -> Run | None:
        return await self.base.read(lambda book: book.runs.first(id=id))

    async def require(self, id: str) -> Run:
        return await self.base.read(lambda book: required(book, id))

    async def emit(self, run: Run, events: Sequence[Event]) -> Emitted:
        """All or none. The credit for an outcome, and the job to reflect, are stored with the events."""
        if len(events) > MOST_EVENTS:
            cause = f"{len(events)} events came at once."
            raise MidwatchError("TOO_MANY_EVENTS", cause, f"Send at most {MOST_EVENTS}.")
        emitted = await self.base.write(lambda book: self._take(book, cleaned(self.base, run), events))
        if emitted.scheduled:
            self.base.store.jobs.nudge()
        return emitted

    async def retract(self, given: Run, keep: Collection[str]) -> None:
        """Take back the run's outcomes that name receipts, but for those with these ids."""

        def work(book: Notebook) -> None:
            run = bound(book, given, self.base.clock())
            for event in book.events.find(run=run.id, kind="outcome"):
                if event.receipts and not event.step and event.id not in keep:
                    changes = Changes(self.base, book, event.actor or run.actor, run.id)
                    run = save(book, retract(changes, run, event))

        await self.base.write(work)

    async def events(self, id: str, limit: int = 200) -> list[Event]:
        """The newest, in order."""
        return (await self.base.read(lambda book: book.events.find("-number", limit, run=id)))[::-1]

    async def receipts(self, id: str) -> list[Receipt]:
        return sorted(await self.base.read(lambda book: book.receipts.find(run=id)), key=lambda it: it.at)

    async def link(self, one: str, other: str, on: bool = True) -> None:
        """Both ways. Runs of different projects, envs or audiences cannot be linked."""

        def work(book: Notebook) -> None:
            first, second = required(book, one), required(book, other)
            if on and (first.partition, first.audience) != (second.partition, second.audience):
                cause = "These runs differ in their project, env or audience."
                raise MidwatchError("RUN_ELSEWHERE", cause, "Link runs that have all three in common.")
            for run, to in ((first, other), (second, one)):
                links = (*(it for it in run.links if it != to), *[to] * (on and one != other))
                if len(links) > MOST_LINKS:
                    raise MidwatchError("TOO_MANY_LINKS", f"A run has {MOST_LINKS} links.", "Unlink one first.")
                save(book, replace(settled(run), links=links))

        await self.base.write(work)

    async def page(
        self,
        limit: int = 50,
        offset: int = 0,
        *,
        since: float | None = None,
        until: float | None = None,
        injected: bool | None = None,
        **equal: Any,
    ) -> tuple[list[Run], int]:
        """The newest first, and how many there are. `equal` takes a value, or several, for each of: project, env,
        agent_id, session, actor, audience, status and outcome."""
        injections = None if injected is None else Between(1) if injected else 0
        filters = {"started_at": Between(since, until), "injections": injections, **equal}
        return await self.base.read(
            lambda book: (book.runs.find("-started_at", limit, offset, **filters), book.runs.count(**filters))
        )

    async def places(self, actor: str, agent_id: str) -> set[Partition]:
        """Those of their newest runs."""
        found = await self.base.read(
            lambda book: book.runs.pairs("project", "env", "-started_at", 200, actor=actor, agent_id=agent_id)
        )
        return {Partition(*each) for each in found}

    async def counters(self, run: str | None = None, **equal: Any) -> Counters:
        """Of one run, or of those with this project, env or agent_id, or of all."""
        return await self.base.read(lambda book: count(book, run, equal))

    def _take(self, book: Notebook, given: Run, events: Sequence[Event]) -> Emitted:
        before, created = bound(book, given, self.base.clock()), not book.runs.count(id=given.id)
        seen = set(book.events.values("id", run=given.id, id=[it.id for it in events])) if events else set()
        run, policy, credited, fresh = before, policy_of(book, before.partition), [], False
        for event in events:
            if event.id in seen:
                continue
            event = self._cleaned(event, policy["attribute.signal_map"])
            if not event.actor and given.actor != run.actor:
                event = replace(event, actor=given.actor)
            seen.add(event.id)
            cause = cause_in(event)
            fresh |= bool(cause) or event.kind == "end"
            run = _after(replace(run, cause=run.cause or cause), event)
            book.events.put(event, run=run.id, number=run.events)
            if event.kind == "outcome":
                credited += credit(Changes(self.base, book, event.actor or run.actor, run.id), run, event)
        due = fresh and bool(run.cause) and run.ended_at is not None and policy["distill.trigger.on_run_end"]
        if due:
            book.enqueue(REFLECT, run.id, self.base.clock())
            run = replace(run, scheduled=run.reflections + 1)
        accepted, run = run.events - before.events, settled(run) if credited else run
        return Emitted(save(book, run), accepted, len(events) - accepted, created, due, tuple(credited))

    def _cleaned(self, event: Event, signals: dict[str, float]) -> Event:
        check_names(id=event.id, actor=event.actor)
        clean, signal = self.base.clean, event.signal
        if signal is not None and math.isnan(signal):
            raise MidwatchError("BAD_SIGNAL", "An outcome's signal is not a number.", "Give one from -1 to 1.")
        if event.kind == "outcome":
            signal = max(-1, min(signals.get(event.name, 0) if signal is None else signal, 1))
        return replace(
            event,
            id=event.id or self.base.new_id("evt"),
            text=clean(event.text, MOST_TEXT_CHARS),
            name=clean(event.name, 200),
            step=clean(event.step, 200),
            lessons=tuple(clean(it, 100) for it in event.lessons[:200]),
            receipts=tuple(clean(it, 100) for it in event.receipts[:200]),
            signal=signal,
            at=event.at or self.base.clock(),
        )


def cause_in(event: Event) -> str:
    if event.kind in ("outcome", "correction", "denial"):
        return event.kind
    if event.failed or (event.kind, event.name) == ("end", "failure"):
        return "failure"
    if (event.kind, event.name) == ("message", "user") and is_correction(event.text):
        return "correction"
    return ""


def _after(run: Run, event: Event) -> Run:
    run = replace(run, events=run.events + 1)
    if event.actor and event.actor not in (run.actor, *run.voices) and event.text:
        run = replace(run, voices=(*run.voices, event.actor))
    if event.kind == "start":
        return replace(run, task=run.task or event.text[:MOST_TASK_CHARS])
    if event.kind == "end":
        return replace(
            run, ended_at=event.at, status=event.name if event.name in ("success", "failure") else "unknown"
        )
    if event.kind == "outcome" and not event.step:
        mean = (run.signal * run.outcomes + (event.signal or 0)) / (run.outcomes + 1)
        return replace(run, outcomes=run.outcomes + 1, signal=mean)
    return run
