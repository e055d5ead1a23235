"""Finds the tools for a request, and learns from those that served one."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from midwatch.config import Config
from midwatch.errors import MidwatchError
from midwatch.messages import Record, ToolSpec
from midwatch.records import Conversation, Principal
from midwatch.store import Store
from midwatch.store.tool_uses import ToolUses, Use
from midwatch.tools.catalogue import Catalogue
from midwatch.tools.contract import Context, Result, Tool
from midwatch.tools.offers import SEARCH, Offer, definition, paragraphs
from midwatch.tools.skill import BUNDLED, Skill

if TYPE_CHECKING:
    from midwatch.search import Hit
    from midwatch.tools.index import ToolIndex

logger = logging.getLogger(__name__)

MOST_REQUEST_CHARS = 500
FRESH_SECONDS = 300
"""How soon what another process has learned is taken in, on one machine. Replicas look at each search."""


class Match(Record, frozen=True, omit_defaults=False):
    """`score` is the sum of the four numbers after it."""

    name: str
    description: str
    score: float
    words: float
    meaning: float
    hints: float
    learned: float
    query: str
    """What was searched for: the request, or the model's words for it."""


@dataclass
class Finder:
    """Costs nothing until its first search."""

    config: Config
    skills: Mapping[str, Skill]
    catalogue: Callable[[Principal, Conversation], Awaitable[Catalogue]]
    clock: Callable[[], float] = field(init=False)
    _uses: ToolUses = field(init=False)
    _index: "ToolIndex | None" = None
    _opening: asyncio.Lock = field(default_factory=asyncio.Lock)
    _unsaved: list[Use] = field(default_factory=list)
    _saving: asyncio.Task[None] | None = None
    _chores: set[asyncio.Task[None]] = field(default_factory=set)
    _read_at: float = 0
    _shared: bool = False

    def start(self, store: Store, clock: Callable[[], float]) -> None:
        self._uses, self.clock, self._shared = ToolUses(store.database, store.agent), clock, store.shared

    def unlisted(self, name: str) -> Tool | None:
        return self._tool if name == SEARCH.name else None

    @cached_property
    def guides(self) -> dict[str, str]:
        """The prompts of skills that have no tools, if they are too many for the prefix."""
        alone = {name: it.prompt for name, it in self.skills.items() if it.prompt and not (it.tools or it.partial)}
        return alone if len(alone) > self.config.settings.tools.limit else {}

    def is_needed(self, catalogue: Catalogue) -> bool:
        settings = self.config.settings
        # The bundled ones are left out, or a release that adds one would tip a project over the limit.
        own = len(catalogue.tools) - sum(
            len(it.tools) for it in self.skills.values() if it.folder.parent == BUNDLED
        )
        return settings.routing.mode == "single" or own > settings.tools.limit or bool(self.guides)

    def prepare(self, catalogue: Catalogue) -> None:
        """Build the index now, and not while the first to ask waits."""
        if self.is_needed(catalogue):
            self._start(self._search(catalogue, "", 1, guides=False))

    async def matches(self, catalogue: Catalogue, text: str, limit: int) -> list[Match]:
        return [
            Match(
                hit.id,
                self._description(catalogue.tools[hit.id]),
                hit.score,
                hit.words,
                hit.meaning,
                hit.phrases,
                hit.learned,
                text,
            )
            for hit in await self._search(catalogue, text, limit, guides=False)
        ]

    async def offers(self, catalogue: Catalogue, text: str, limit: int) -> list[Offer]:
        """The best matches, with skills that have only a prompt among them."""
        hits = await self._search(catalogue, text, limit, guides=True)
        return [
            self.offer(tool)
            if (tool := catalogue.tools.get(hit.id))
            else Offer(None, self.guide(hit.id.partition(":")[2]))
            for hit in hits
        ]

    def offer(self, tool: Tool) -> Offer:
        return Offer(self.spec(tool), self.guide(tool.source))

    def spec(self, tool: Tool) -> ToolSpec:
        return ToolSpec(tool.name, self._description(tool), self.config.redactor.data(tool.schema))

    def guide(self, skill: str) -> str:
        prompt = self.skills[skill].prompt if skill in self.skills else ""
        return prompt and self.config.redactor.text(f"### {skill}\n{prompt}")

    def learn(self, tool: str, request: str, audience: str) -> None:
        """Returns at once. The next search of this process has learned it."""
        if not self._unsaved:
            self._saving = self._start(self._save(self._saving))
        text = self.config.redactor.text(request).replace("\0", " ")[:MOST_REQUEST_CHARS]
        self._unsaved.append(Use(tool, text.encode(errors="replace").decode(), audience, self.clock()))

    async def relearn(self) -> None:
        """Take in now what the store says, where otherwise that may take some seconds."""
        if self._index:
            await asyncio.to_thread(self._index.learn)

    async def aclose(self) -> None:
        if self._index and self._index.embeddings is not None:
            self._index.embeddings.stopped = True
        for chore in self._chores - {self._saving}:
            chore.cancel()
        await asyncio.gather(*self._chores, return_exceptions=True)

    @cached_property
    def _tool(self) -> Tool:
        return Tool(SEARCH.name, SEARCH.description, SEARCH.schema, "tools", self._run, read_only=True)

    def _description(self, tool: Tool) -> str:
        return self.config.redactor.text(tool.description)

    async def _search(self, catalogue: Catalogue, text: str, limit: int, guides: bool) -> "list[Hit]":
        if self._saving and not self._saving.done():
            await asyncio.wait([self._saving])
        async with self._opening:
            if not self._index:
                self._index, self._read_at = await asyncio.to_thread(self._open), self.clock()
        if self._shared:
            if changed := await asyncio.to_thread(self._uses.changed):
                await asyncio.to_thread(self._index.learn, changed)
        elif self.clock() - self._read_at > FRESH_SECONDS:
            self._read_at = self.clock()
            self._start(asyncio.to_thread(self._index.learn))
        return await asyncio.to_thread(self._index.search, catalogue, text, limit, guides)

    def _open(self) -> "ToolIndex":
        from midwatch.tools.index import ToolIndex

        return ToolIndex(self.config, self._uses, self.guides)

    async def _save(self, earlier: asyncio.Task[None] | None) -> None:
        if earlier:
            await asyncio.wait([earlier])
        uses, self._unsaved = self._unsaved, []
        await self._uses.add(uses)
        if self._index:
            await asyncio.to_thread(self._index.learn, [*{use.tool for use in uses}])

    def _start(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[None]:
        def ended(task: asyncio.Task[Any]) -> None:
            self._chores.discard(task)
            error = None if task.cancelled() else task.exception()
            if error and not (isinstance(error, MidwatchError) and error.code == "SEARCH_STOPPED"):
                logger.warning("The search for tools could not be brought up to date: %s", error)

        task: asyncio.Task[Any] = asyncio.create_task(work)
        self._chores.add(task)
        task.add_done_callback(ended)
        return task

    async def _run(self, input: dict[str, Any], ctx: Context) -> Result:
        catalogue = await self.catalogue(ctx.asker, ctx.conversation)
        if tool := catalogue.tools.get(input["query"].strip()):
            return Result("\n".join(filter(None, (self.guide(tool.source), definition(self.spec(tool))))))
        found = await self.offers(catalogue, input["query"], self.config.settings.routing.candidate_limit)
        sources = sorted({tool.source for tool in catalogue.tools.values()})
        nothing = (
            f"No tool matches. Try other English words. The tools' sources include: {', '.join(sources[:40])}."
        )
        return Result("\n".join(paragraphs(found)) or nothing)
