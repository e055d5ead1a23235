"""Changes to many lessons at once: ageing, copying between envs, and forgetting."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from midwatch.experience import Lesson, Partition, Tally
from midwatch.learning import policies, runs
from midwatch.learning.base import policy_of
from midwatch.learning.changes import LIVE, Changes
from midwatch.learning.credit import recount
from midwatch.learning.gate import independent
from midwatch.learning.likeness import fingerprint
from midwatch.messages import Record
from midwatch.plumbing.times import DAY, HOUR
from midwatch.store.jobs import REFLECT, TIDY
from midwatch.store.shelf import Between, Not

T = TypeVar("T")
AT_ONCE = 500


class Promotion(Record, frozen=True, omit_defaults=False):
    overrides: dict[str, Any]
    lessons: tuple[Lesson, ...]
    skipped: int
    """The target has these already, or has retired or rejected them."""


class Forgotten(Record, frozen=True, omit_defaults=False):
    runs: tuple[str, ...]
    lessons: tuple[str, ...]


def tidy(changes: Changes) -> None:
    book, now = changes.book, changes.base.clock()
    deadlines = [now + HOUR]
    for proposal in book.proposals.find(state="open"):
        if proposal.deadline and proposal.deadline > now:
            deadlines.append(proposal.deadline)
        elif proposal.deadline:
            book.proposals.put(replace(proposal, state="expired"))
            lesson = changes.get(proposal.lesson)
            if lesson.status == "pending" and changes.policy(lesson)["gate.on_timeout"] == "reject":
                changes.move(lesson, "timed_out", status="rejected")
    for project in book.lessons.count_by("project", status=LIVE):
        for env in book.lessons.count_by("env", project=project, status=LIVE):
            if days := policy_of(book, Partition(project, env))["retire.unconfirmed_days"]:
                stale = {"confirmed_at": Between(None, now - days * DAY), "source": Not("person")}
                found = book.lessons.find("", AT_ONCE, 0, project=project, env=env, status=LIVE, **stale)
                for lesson in found:
                    changes.move(lesson, "unconfirmed", f"for {days} days", status="retired")
                deadlines += [now] * (len(found) == AT_ONCE)
    book.enqueue(TIDY, "", min(deadlines))


def promote(
    changes: Changes, source: Partition, target: Partition, policy: bool, lessons: bool, dry_run: bool
) -> Promotion:
    """A copy keeps its audience and its actors, and starts with no record."""
    base, book, now = changes.base, changes.book, changes.base.clock()
    overrides = policies.layer(book, source.project, source.env) if policy else {}
    if overrides and not dry_run:
        merged = policies.layer(book, target.project, target.env) | overrides
        policies.revise(base, book, target, merged, changes.actor, f"promoted from {source.env}")
    filters = {"project": source.project, "env": source.env, "status": "active", "scope": Not("run")}
    active, copies = book.lessons.find("created_at", None, 0, **filters) if lessons else [], []
    for lesson in active:
        copy = replace(lesson, id=base.new_id("les"), env=target.env, tally=Tally(), replaces="")
        copy = replace(copy, created_at=now, confirmed_at=now)
        there = book.lessons.find(fingerprint=fingerprint(copy))
        if any((it.audience, it.agent_id) == (copy.audience, copy.agent_id) for it in there):
            continue
        copies.append(copy if dry_run else changes.create(copy, "promoted", f"{lesson.id} in {source.env}"))
        for witness in () if dry_run else book.witnesses.find(lesson=lesson.id):
            book.witnesses.put(replace(witness, lesson=copy.id))
    return Promotion(overrides, tuple(copies), len(active) - len(copies))


def forget(changes: Changes, ids: Collection[str], session: str, actor: str, audience: str) -> Forgotten:
    book = changes.book
    named = {"session": session, "actor": actor, "audience": audience}
    found = {id for some in _pieces(list(ids)) for id in book.runs.values("id", id=some)}
    found.update(id for name, it in named.items() if it for id in book.runs.values("id", "", None, **{name: it}))
    doomed = {
        lesson.id: lesson
        for name in ("actor", "audience")
        if named[name]
        for lesson in book.lessons.find("", None, 0, **{name: named[name]})
    }
    witnessed, tried = set[str](), set[str]()
    for some in _pieces(sorted(found)):
        doomed |= {lesson.id: lesson for lesson in book.lessons.find(run=some)}
        witnessed.update(book.witnesses.values("lesson", run=some))
        tried.update(book.trials.values("lesson", run=some))
        for run in book.runs.find(id=some):
            book.drop(REFLECT, run.id)
            for linked in book.runs.find(id=run.links):
                runs.save(book, replace(linked, links=tuple(it for it in linked.links if it not in found)))
        for transition in book.transitions.find(run=some):
            book.transitions.put(replace(transition, run="", actor=""))
        for shelf in (book.events, book.receipts, book.trials, book.witnesses):
            shelf.remove(run=some)
        book.runs.remove(id=some)
    if actor:  # what they said in the runs of others
        book.events.remove(actor=actor)
        for witness in book.witnesses.find():
            if actor in witness.voices:
                book.witnesses.remove(lesson=witness.lesson, run=witness.run)
                witnessed.add(witness.lesson)
                doomed |= {it.id: it for it in book.lessons.find(id=witness.lesson, run=witness.run)}
    for lesson in doomed.values():
        changes.delete(lesson, "forgotten")
    for id in sorted((witnessed | tried) - doomed.keys()):
        if not (left := book.lessons.first(id=id, status=Not("deleted"))):
            continue  # it was deleted while a run was being given it
        lesson = changes.keep(replace(left, tally=recount(book, id)))
        if id in witnessed:
            _without_witnesses(changes, lesson)
    return Forgotten(tuple(sorted(found)), tuple(sorted(doomed)))


def _without_witnesses(changes: Changes, lesson: Lesson) -> None:
    """What only their word had shared is no longer shared."""
    witnesses = changes.book.witnesses.find("at", lesson=lesson.id)
    actors = tuple(dict.fromkeys(voice for witness in witnesses for voice in witness.voices))
    reviewed = lesson.source == "person" or any(
        it.reason in ("accepted", "reviewed") and it.after.shared and it.before and not it.before.shared
        for it in changes.book.transitions.find(lesson=lesson.id)
    )
    enough = reviewed or independent(witnesses) >= changes.policy(lesson)["gate.min_actors"]
    changes.move(lesson, "forgotten", actors=actors, recurrence=len(witnesses), shared=lesson.shared and enough)


def _pieces(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + AT_ONCE] for start in range(0, len(items), AT_ONCE))
