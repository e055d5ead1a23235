"""The loop as its callers see it."""

import time
from collections.abc import Awaitable, Callable, Collection
from typing import TYPE_CHECKING

from midwatch.config import Config
from midwatch.errors import MidwatchError
from midwatch.experience import Kill, Partition
from midwatch.learning import upkeep
from midwatch.learning.base import Base, check_names, kill_of
from midwatch.learning.changes import Changes
from midwatch.learning.context import Contexts
from midwatch.learning.index import Index
from midwatch.learning.lessons import Lessons
from midwatch.learning.policies import Policies
from midwatch.learning.reflection import Reflection
from midwatch.learning.runs import Runs
from midwatch.store import Store
from midwatch.store.notebook import Notebook

if TYPE_CHECKING:
    from midwatch.models import Model


class Loop:
    """It keeps projects, envs, agents and audiences apart. Who may call what is for its caller to decide."""

    def __init__(
        self,
        config: Config,
        store: Store,
        clock: Callable[[], float] = time.time,
        model: "Callable[[], Awaitable[Model]] | None" = None,
    ) -> None:
        settings = config.settings.learning
        self.enabled, self.home = settings.enabled, Partition(settings.project, settings.env)
        self.base = base = Base(config, store, clock)
        self.index, self.runs, self.policy = Index(base), Runs(base), Policies(base)
        self.lessons, self.context = Lessons(base, self.index), Contexts(base, self.index)
        self.reflection = Reflection(base, self.lessons, model)
        self.reflect, self.evidence = self.reflection.reflect, self.reflection.sources
        self.suppliers = self.context.suppliers

    async def killed(self) -> Kill:
        return await self.base.read(kill_of)

    async def kill(self, on: bool, by: str, reason: str = "") -> Kill:
        """While it is on, no agent of this store is given a lesson or reflects. Events are still kept."""
        switch = Kill(on, self.base.clean(reason, 300), self.base.clean(by, 300), self.base.clock())

        def work(book: Notebook) -> Kill:
            return book.kills.put(switch, number=book.kills.count() + 1)

        return await self.base.write(work, even_if_off=True)

    async def promote(
        self,
        project: str,
        from_env: str,
        to_env: str,
        by: str,
        policy: bool = True,
        lessons: bool = True,
        dry_run: bool = False,
    ) -> upkeep.Promotion:
        """Copy an env's overrides and active lessons to another. To do it again changes nothing."""
        check_names(project=project, env=to_env, actor=by)
        if from_env == to_env or not (from_env and to_env):
            raise MidwatchError("PROMOTION_SAME_ENV", "Promotion needs two envs.", "Name two different ones.")
        places = Partition(project, from_env), Partition(project, to_env)
        return await self.base.write(
            lambda book: upkeep.promote(Changes(self.base, book, by), *places, policy, lessons, dry_run)
        )

    async def forget(
        self, runs: Collection[str] = (), session: str = "", actor: str = "", audience: str = ""
    ) -> upkeep.Forgotten:
        """Delete the runs that match any of these, the lessons worded from them, and their part in all others."""
        forgotten = await self.base.write(
            lambda book: upkeep.forget(Changes(self.base, book), runs, session, actor, audience), even_if_off=True
        )
        if self.index.retriever:
            await self.index.ready()
        return forgotten

    async def tidy(self) -> None:
        """Retire what is long unconfirmed, and close the proposals that are overdue."""
        await self.base.write(lambda book: upkeep.tidy(Changes(self.base, book)))
