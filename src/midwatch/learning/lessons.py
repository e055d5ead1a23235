"""Lessons as a caller adds, looks up and reviews them."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from msgspec.structs import asdict, replace

from midwatch.errors import MidwatchError
from midwatch.experience import Draft, Lesson, Origin, Partition, Proposal, Run, Scope, Tally, Transition
from midwatch.learning import runs
from midwatch.learning.base import Base, check_names, kill_of
from midwatch.learning.changes import Changes
from midwatch.learning.drafts import checked, one_of
from midwatch.learning.gate import LADDER, Gate, retire_replaced
from midwatch.learning.index import Index
from midwatch.learning.reach import reaches
from midwatch.store.notebook import Notebook
from midwatch.store.shelf import Between, Not

STATUSES = ("pending", "active", "rejected", "retired")
_STATES = {"open": "open", "resolved": ("accepted", "rejected"), "expired": "expired", "all": None}

Review = Literal["share", "retire", "restore"]
REVIEWS: dict[Review, dict[str, Any]] = {
    "share": {"scope": "global", "shared": True, "audience": ""},
    "retire": {"status": "retired"},
    "restore": {"status": "active"},
}
"""What each gives to `Lessons.change`."""


def changes_of(proposal: Proposal) -> dict[str, Any]:
    before = asdict(proposal.before)
    return {name: it for name, it in asdict(proposal.after).items() if it != before[name]}


@dataclass
class Lessons:
    base: Base
    index: Index

    async def add(self, run: Run, drafts: Sequence[Draft], source: Origin = "explicit") -> list[Lesson]:
        """For each draft the lesson that it became, or that it was merged into. A person needs no `run.id`."""
        prepared = await self.prepare(run if not run.id else await self._bound(run), drafts)
        given = runs.cleaned(self.base, run)

        def work(book: Notebook) -> list[Lesson]:
            check_names(project=run.project, env=run.env, actor=run.actor, audience=run.audience)
            within = runs.save(book, runs.settled(runs.bound(book, given, self.base.clock()))) if run.id else run
            if run.actor and run.actor not in (within.actor, *within.voices):
                within = replace(within, actor=run.actor, voices=(within.actor, *within.voices))
            return self.admit(book, within, prepared, source)

        return await self.base.write(work)

    async def prepare(self, run: Run, drafts: Sequence[Draft]) -> list[tuple[Draft, list[str]]]:
        """Each draft checked, with the ids of the lessons that it may repeat."""
        ready = await asyncio.to_thread(lambda: [checked(self.base, draft) for draft in drafts])
        await self.index.ready()
        return [(draft, await self.index.nearest(run.partition, draft.text, 20, 0)) for draft in ready]

    def admit(
        self, book: Notebook, run: Run, prepared: Sequence[tuple[Draft, list[str]]], source: Origin
    ) -> list[Lesson]:
        gate, stored = Gate(Changes(self.base, book, run.actor, run.id), run, source), list[Lesson]()
        for draft, alike in prepared:
            stored.append(gate.admit(draft, [*alike, *(it.id for it in stored[-10:])]))
        return stored

    async def get(self, id: str) -> Lesson:
        return await self.base.read(lambda book: Changes(self.base, book).get(id))

    async def version(self) -> int:
        return await self.base.read(lambda book: book.version)

    async def find(
        self,
        *,
        status: str | None = None,
        scope: str | None = None,
        limit: int | None = 100,
        as_of: float | None = None,
        **equal: Any,
    ) -> list[Lesson]:
        """The newest first. `equal` takes project, env, run, actor and audience; `as_of` looks back."""
        one_of("status", status, STATUSES)
        one_of("scope", scope, LADDER)

        def then(book: Notebook) -> list[Lesson]:
            found: list[Lesson] = []
            for it in book.lessons.find(
                "-created_at", status=Not("deleted"), created_at=Between(None, as_of), **equal
            ):
                last = book.transitions.first("-version", lesson=it.id, at=Between(None, as_of))
                if last and status in (None, last.after.status) and scope in (None, last.after.scope):
                    found.append(replace(it, **asdict(last.after)))
                if len(found) == limit:
                    break
            return found

        def now(book: Notebook) -> list[Lesson]:
            return book.lessons.find("-created_at", limit, status=status or Not("deleted"), scope=scope, **equal)

        return await self.base.read(now if as_of is None else then)

    async def count(self, where: Partition) -> dict[str, int]:
        """By status."""
        return await self.base.read(
            lambda book: book.lessons.count_by("status", status=Not("deleted"), **asdict(where))
        )

    async def count_proposals(self, where: Partition) -> int:
        """The open ones."""
        return await self.base.read(lambda book: book.proposals.count(state="open", **asdict(where)))

    async def partitions(self, project: str | None = None) -> list[Partition]:
        """Those that have had a lesson."""

        def work(book: Notebook) -> list[Partition]:
            projects = [project] if project else sorted(book.lessons.count_by("project"))
            return [
                Partition(it, env) for it in projects for env in sorted(book.lessons.count_by("env", project=it))
            ]

        return await self.base.read(work)

    async def search(self, run: Run, text: str, limit: int = 5) -> list[tuple[Lesson, float]]:
        """The active lessons that `run` may read, the best first. None while learning is off or killed."""
        version, killed = await self.base.read(lambda book: (book.version, kill_of(book).on))
        if killed or not version or not self.base.config.settings.learning.enabled:
            return []
        scores = await self.index.matches(run, text, limit, version)
        found = await self.base.read(lambda book: book.lessons.find(id=scores.keys()))
        found = [it for it in found if it.status == "active" and reaches(it, run)]
        return sorted(((it, scores[it.id]) for it in found), key=lambda pair: -pair[1])

    async def transitions(
        self, *, since: float | None = None, until: float | None = None, limit: int = 200, **equal: Any
    ) -> list[Transition]:
        """The newest first. `equal` takes lesson, run, project and env."""
        return await self.base.read(
            lambda book: book.transitions.find("-version", limit, at=Between(since, until), **equal)
        )

    async def change(self, id: str, by: str, detail: str = "", **standing: Any) -> Lesson:
        """A reviewer sets its status, scope, shared or audience. Anyone may retire or reject their own."""
        values = {name: value for name, value in standing.items() if value is not None}
        one_of("status", values.get("status"), STATUSES[1:])
        one_of("scope", values.get("scope"), LADDER)

        def work(book: Notebook) -> Lesson:
            changes = Changes(self.base, book, by)
            lesson = changes.get(id)
            gated = changes.policy(lesson)["gate.mode"] != "auto" or lesson.status == "pending"
            if gated and by == lesson.actor and values.get("status", "active") == "active":
                raise _own(by)
            return self._reviewed(changes, lesson, "reviewed", detail, values)

        return await self.base.write(work, even_if_off=True)

    async def delete(self, id: str, by: str) -> None:
        def work(book: Notebook) -> None:
            changes = Changes(self.base, book, by)
            changes.delete(changes.get(id), "deleted")

        await self.base.write(work, even_if_off=True)

    async def proposals(self, state: str = "open", *, limit: int = 100, **equal: Any) -> list[Proposal]:
        """The newest first. `equal` takes project, env and lesson."""
        one_of("state", state, list(_STATES))

        def work(book: Notebook) -> list[Proposal]:
            found = book.proposals.find("-at", limit, state=_STATES[state], **equal)
            texts = {it.id: it.text for it in book.lessons.find(id={it.lesson for it in found})}
            return [replace(it, text=texts.get(it.lesson, "")) for it in found]

        return await self.base.read(work)

    async def proposal(self, id: str) -> Proposal:
        if found := await self.proposals("all", id=id):
            return found[0]
        raise MidwatchError(
            "PROPOSAL_UNKNOWN", f'There is no proposal "{id[:60]}".', "See `midwatch proposals list`."
        )

    async def resolve(self, id: str, accept: bool, by: str, detail: str = "", scope: Scope | None = None) -> Lesson:
        """To accept one at `scope` global is to give it to every actor."""
        one_of("scope", scope, LADDER)
        await self.proposal(id)

        def work(book: Notebook) -> Lesson:
            proposal, changes = book.proposals.first(id=id, state="open"), Changes(self.base, book, by)
            if not proposal or (proposal.deadline or math.inf) <= self.base.clock():
                cause = f"Proposal {id} is no longer open."
                raise MidwatchError("PROPOSAL_CLOSED", cause, "See `midwatch proposals list --state all`.")
            if by == proposal.actor:
                raise _own(by)
            book.proposals.put(replace(proposal, state="accepted" if accept else "rejected", resolved_by=by))
            lesson = changes.get(proposal.lesson)
            if not accept:
                refused = {"status": "rejected"} if lesson.status == "pending" else {}
                return self._reviewed(changes, lesson, "rejected", detail, refused)
            values = changes_of(proposal)
            if scope and scope != proposal.after.scope:
                values["scope"] = scope
                if "global" in (scope, proposal.after.scope):
                    values["shared"] = lesson.shared or scope == "global"
            return self._reviewed(changes, lesson, "accepted", detail, values)

        return await self.base.write(work, even_if_off=True)

    def _reviewed(self, changes: Changes, old: Lesson, reason: str, detail: str, values: dict[str, Any]) -> Lesson:
        if values.get("status") == "active":
            values = {**values, "confirmed_at": self.base.clock()}
            if old.status == "retired":  # or the evidence that the reviewer has overruled would retire it again
                changes.book.trials.remove(lesson=old.id)
                values["tally"] = Tally()
        lesson = changes.move(old, reason, self.base.clean(detail, 500), **values)
        if reason != "rejected":
            retire_replaced(changes, lesson, reviewed=True)
        return lesson

    async def _bound(self, run: Run) -> Run:
        return await self.base.read(lambda book: runs.bound(book, run, 0))


def _own(by: str) -> MidwatchError:
    return MidwatchError("PROPOSAL_OWN", f"{by} proposed this, and cannot decide it.", "Ask another reviewer.")
