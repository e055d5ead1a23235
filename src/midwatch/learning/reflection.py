"""Draws lessons from a run with the agent's model. Until they are stored, the run and its job stay as they are."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from msgspec.structs import replace

from midwatch.errors import MidwatchError, PermanentError, Unavailable
from midwatch.experience import Event, Lesson, Run
from midwatch.learning import evidence, runs
from midwatch.learning.base import Base, kill_of, policy_of
from midwatch.learning.lessons import Lessons
from midwatch.learning.policy import Policy
from midwatch.progress import ignore
from midwatch.store.jobs import REFLECT
from midwatch.store.notebook import Notebook
from midwatch.store.shelf import Between

if TYPE_CHECKING:
    from midwatch.models import Model

logger = logging.getLogger(__name__)

Source = Callable[[Run], Awaitable[Sequence[Event]]]
"""Tells what happened in a run whose record is kept elsewhere."""

AT_ONCE, SECONDS, LONGEST_WAIT, MOST_EVENTS = 2, 180, 900, 2000


class Postponed(Unavailable):
    """Nothing was tried, so nothing has failed."""


@dataclass
class Reflection:
    base: Base
    lessons: Lessons
    model: "Callable[[], Awaitable[Model]] | None"
    sources: dict[str, Source] = field(default_factory=dict)
    _slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(AT_ONCE))

    async def job(self, id: str) -> None:
        """An outage is waited out. Other failures may cost money each time, so after a few the job is set aside."""
        try:
            await self.reflect(id, only_if_due=True)
        except Postponed as error:
            await self.base.store.jobs.add(REFLECT, id, self.base.clock() + error.seconds)
        except Exception as error:
            said = f"{error.code}: {error}" if isinstance(error, MidwatchError) else repr(error)
            passing = isinstance(error, Unavailable | TimeoutError) or getattr(error, "retry", False)
            if not await self.base.write(lambda book: self._failed(book, id, self.base.clean(said, 500), passing)):
                raise PermanentError("REFLECTION_FAILED", f"Reflection keeps failing. {said}") from None
            logger.warning("Reflection on the run %s failed, and will be tried again. %s", id, said)

    async def reflect(self, id: str, *, only_if_due: bool = False) -> list[Lesson]:
        async with self._slots:
            if not (found := await self.base.read(lambda book: self._gather(book, id, only_if_due))):
                return []
            run, events, policy = found
            if run.source:
                told = await self.sources[run.source](run)
                ids = {it.id for it in told}
                events = [*told, *(it for it in events if it.id not in ids)]
            others = {it.actor for it in events if it.actor and it.text} - {run.actor, *run.voices}
            run = replace(run, voices=(*run.voices, *sorted(others)))
            about = " ".join([run.task[:500], *(it.text[:200] for it in reversed(events[-8:]))])
            known = [lesson for lesson, _ in await self.lessons.search(run, about, 10)]
            if not self.model:
                raise MidwatchError("NO_MODEL", "There is no model to reflect with.", "Use `midwatch run`.")
            model = await self.model()
            request = await asyncio.to_thread(evidence.request, self.base, run, events, known, policy, model.window)
            async with asyncio.timeout(SECONDS):
                answer = await model.complete(request, ignore)
            await self.base.write(
                lambda book: book.spend(answer.model or model.name, answer.usage, self.base.clock())
            )
            prepared = await self.lessons.prepare(run, evidence.drafts(answer, known, policy))

            def store(book: Notebook) -> list[Lesson]:
                now = book.runs.first(id=id)
                if not now or now.started_at != run.started_at:  # it was deleted meanwhile
                    return []
                now = runs.settled(replace(now, voices=tuple(dict.fromkeys(now.voices + run.voices))))
                stored = self.lessons.admit(book, now, prepared, "reflection")
                done = now.reflections + 1
                later = book.events.find(run=id, number=Between(run.events + 1))
                cause = next(filter(None, map(runs.cause_in, later)), "")
                now = replace(
                    now, reflections=done, scheduled=done + bool(cause), cause=cause, attempts=0, error=""
                )
                runs.save(book, replace(now, reflected=run.events, stored=len(stored)))
                return stored

            return await self.base.write(store)

    def _gather(self, book: Notebook, id: str, only_if_due: bool) -> tuple[Run, list[Event], Policy] | None:
        run = book.runs.first(id=id) if only_if_due else runs.required(book, id)
        if not run or (only_if_due and not run.cause):
            return None
        settings, policy = self.base.config.settings, policy_of(book, run.partition)
        settings.learning.require_enabled()
        if kill_of(book).on:
            raise Postponed("LEARNING_KILLED", "The kill switch is on.", "Run `midwatch kill off`.", 30)
        if book.spent(self.base.clock()) >= settings.limits.day_usd:
            cause = f"Today's model spend has reached its limit of ${settings.limits.day_usd:g}."
            raise Postponed(
                "DAY_SPEND_LIMIT", cause, "Raise limits.day_usd, or wait until 00:00 UTC.", LONGEST_WAIT
            )
        events = book.events.find("-number", MOST_EVENTS, run=id)[::-1]
        if policy["distill.evidence.include_linked_runs"]:
            for linked in book.runs.find(id=run.links):
                theirs = book.events.find("-number", 50, run=linked.id)[::-1]
                events = [*(replace(it, actor=it.actor or linked.actor) for it in theirs), *events]
        return run, events, policy

    def _failed(self, book: Notebook, id: str, error: str, passing: bool) -> bool:
        """Whether it is to be tried again."""
        if not (run := book.runs.first(id=id)):
            return True
        run = runs.save(book, replace(run, attempts=run.attempts + 1, error=error))
        if not passing and run.attempts % policy_of(book, run.partition)["distill.job_max_attempts"] == 0:
            return False
        book.enqueue(REFLECT, id, self.base.clock() + min(2 ** min(run.attempts - 1, 16), LONGEST_WAIT))
        return True
