"""What a conversation's journal tells the learning loop about one of its runs."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from midwatch import events as e
from midwatch.desk import Desk
from midwatch.engine import lessons
from midwatch.engine.stretches import UNJUDGED, Cause, Stretch, Stretches
from midwatch.errors import MidwatchError
from midwatch.experience import Event, Run
from midwatch.learning.runs import MOST_EVENTS
from midwatch.messages import Message
from midwatch.records import Call, Outcome
from midwatch.store.jobs import QUIET_SECONDS, REFLECT, REVIEW
from midwatch.tutor.tutor import run_of, voice

DENIAL_SIGNAL = -0.5
"""A refusal may be about the moment, and not the plan."""
_NO_RECEIPT = "none"
"""Naming no receipt at all would credit the lessons that were shown only afterwards."""


@dataclass
class Story:
    """Its events are in order. Those that are causes have an id, which is the same on every reading."""

    run: str
    stretches: Stretches
    stretch: Stretch | None = None
    task: str = ""
    busy_at: float = 0
    _events: list[Event] = field(default_factory=list)
    _receipts: tuple[str, ...] = (_NO_RECEIPT,)
    _heard: dict[str, e.Input] = field(default_factory=dict)
    _votes: dict[str, e.Voted] = field(default_factory=dict)
    _calls: dict[str, tuple[Call, tuple[str, ...]]] = field(default_factory=dict)
    """With the receipts that came before each."""
    _answers: dict[int, tuple[int, tuple[str, ...]]] = field(default_factory=dict)
    """By turn: how many events, and which receipts, there were when it ended."""
    _thumbs: dict[tuple[str, int, bool | None], Event] = field(default_factory=dict)
    _undone: set[str] = field(default_factory=set)

    @classmethod
    def read(cls, run: str, entries: Iterable[e.Entry]) -> "Story":
        story = cls(run, Stretches(run.rpartition("#")[0]))
        for entry in entries:
            story._take(entry.at, entry.event)
        return story

    @property
    def events(self) -> list[Event]:
        """A person's latest thumb stands after its answer. A check counts until its write is undone."""
        latest = {person: (self._answers[turn][0] - 0.5, it) for (person, turn, _), it in self._thumbs.items()}
        placed = sorted([*enumerate(self._events), *latest.values()], key=lambda pair: pair[0])
        return [it for _, it in placed if not (it.id in self._undone and it.name == "check held")]

    def _take(self, at: float, event: e.Event) -> None:
        stretch, cause = self.stretches.apply(at, event)
        match event:
            case e.Heard(_, e.Voted(approve=False) as vote):
                self._votes.setdefault(vote.wait, vote)
            case e.Heard(key, e.Said() | e.Announced() as input):
                self._heard[key] = input
            case e.Called(call) | e.Renewed(call):
                self._calls[call.id] = (call, self._receipts)
        if stretch and stretch.run == self.run and not isinstance(event, e.Held | e.Noticed):
            self.stretch, self.busy_at = stretch, at
            self._events += [replace(it, at=at) for it in self._told(at, event, cause)]

    def _told(self, at: float, event: e.Event, cause: Cause | None) -> Iterable[Event]:
        match event:
            case e.TurnStarted(key):
                yield from self._asked(self._heard.get(key), cause)
            case e.Reminded(receipt=receipt):
                self._receipts += (receipt,)
            case e.Answered(completion) if text := Message("assistant", completion.parts).text.strip():
                yield Event("message", text, name="assistant")
            case e.Replied() if self.stretches.answers:
                self._answers.setdefault(
                    next(reversed(self.stretches.answers)), (len(self._events), self._receipts)
                )
            case e.CallFinished(id, outcome):
                yield from self._ran(self._calls[id][0], outcome, cause)
            case e.WaitClosed(id) if cause:
                vote, call = self._votes[id], self._calls[id][0]
                text = (
                    f"{call} was denied. {f'The reason: {vote.reason}' if vote.reason else 'No reason was given.'}"
                )
                yield Event("denial", text, f"denial {id}", call.tool, actor=voice(vote.by))
                yield self._outcome("denied", id, DENIAL_SIGNAL, actor=voice(vote.by))
            case e.Checked(id, held, text) if cause:
                yield self._outcome("check held" if held else "check failed", id, 1 if held else -1, text)
            case e.Heard(key, e.Rated() as rated):
                self._rate(key, rated, at)

    def _asked(self, input: e.Input | None, cause: Cause | None) -> Iterable[Event]:
        if isinstance(input, e.Announced):
            yield Event("note", input.text)
        elif isinstance(input, e.Said):
            self.task = self.task or lessons.task(input, [it.text for it in self._events if it.kind == "note"])
            text, actor = lessons.task(input, []), voice(input.by)
            if cause:
                yield Event("correction", text, f"correction {len(self._events)}", actor=actor)
            else:
                yield Event("message", text, name="user", actor=actor)

    def _ran(self, call: Call, outcome: Outcome, cause: Cause | None) -> Iterable[Event]:
        if cause == "undo":
            while call.origin == "undo" and call.parent in self._calls:  # it may have been asked for again
                undo, call = call, self._calls[call.parent][0]
            if (check := f"check held {call.id}") not in self._undone:
                self._undone.add(check)
                yield self._outcome("undone", call.id, -1, f"{call} was taken back with {undo}.")
        elif call.origin != "check" and outcome.status not in ("denied", "duplicate"):
            text, failed = f"{call}\n{outcome.status}: {outcome.text}", outcome.status != "ok"
            yield Event("tool", text, f"failure {call.id}" if cause else "", call.tool, failed)

    def _outcome(self, name: str, call: str, signal: float, text: str = "", actor: str = "") -> Event:
        receipts = self._calls[call][1]
        return Event("outcome", text, f"{name} {call}", name, signal=signal, receipts=receipts, actor=actor)

    def _rate(self, key: str, rated: e.Rated, at: float) -> None:
        person = voice(rated.by)
        for good in (True, False) if rated.good is None else (rated.good,):
            self._thumbs.pop((person, rated.turn, good), None)
        if rated.good is not None and not rated.removed:
            self._thumbs[person, rated.turn, rated.good] = Event(
                "outcome",
                rated.why,
                key,
                "rated good" if rated.good else "rated bad",
                signal=1 if rated.good else -1,
                receipts=self._answers[rated.turn][1],
                actor=person,
                at=at,
            )


async def story_of(desk: Desk, run: str) -> Story:
    entries = await desk.store.journal.read(run.rpartition("#")[0])
    return await asyncio.to_thread(Story.read, run, entries)


async def review(desk: Desk, id: str, *, patient: bool = True) -> None:
    """Bring the loop's record of a run up to the journal's, which credits its lessons and has it reflected on."""
    story = await story_of(desk, id)
    place = await desk.store.journal.conversation(story.stretches.conversation)
    if not (place and story.stretch and story.stretch.asker):
        return  # it was deleted
    if patient and desk.clock() < story.busy_at + QUIET_SECONDS:
        await desk.store.jobs.add(REVIEW, id, story.busy_at + QUIET_SECONDS)
        return
    runs, run = desk.learning.runs, run_of(desk, place, story.stretch, story.task)
    if earlier := await runs.get(id):  # the config may have named another project or env since
        run = replace(run, project=earlier.project, env=earlier.env) if earlier.source == run.source else run
    reflects = desk.reflects and desk.config.settings.learning.reflection
    causes = [it for it in story.events if it.id and (reflects or it.id.split()[0] not in UNJUDGED)]
    await runs.retract(run, keep={it.id for it in causes})
    if causes and reflects:
        in_time = sorted(causes, key=lambda it: it.at)
        signal = next((it.signal for it in reversed(in_time) if it.signal), 0)
        status = "success" if signal > 0 else "failure" if signal < 0 else "unknown"
        causes.append(Event("end", id=f"end {len(causes)} {in_time[-1].id}", name=status))
    for start in range(0, len(causes), MOST_EVENTS):
        await runs.emit(run, causes[start : start + MOST_EVENTS])


async def catch_up(desk: Desk) -> list[Run]:
    """Returns the runs that were reflected on. One that fails keeps its job, and raises once the rest are done."""
    store, done, errors = desk.store, list[Run](), list[MidwatchError]()
    for kind in (REVIEW, REFLECT):
        for job in await store.jobs.of_kind(kind):
            async with store.holds.take(job.hold):
                try:
                    if kind == REVIEW:
                        await review(desk, job.key, patient=False)
                    elif (run := await desk.learning.runs.get(job.key)) and run.cause:
                        done.append(replace(run, stored=len(await desk.learning.reflect(run.id))))
                    await store.jobs.finish(job)
                except MidwatchError as error:
                    errors.append(error)
    if errors:
        raise errors[0]
    return done
