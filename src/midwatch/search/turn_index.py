"""An index of all turns. It is in memory and follows the store, so a turn pays nothing for it."""

import asyncio
import logging
import math
from collections.abc import Callable

import tantivy

from midwatch.store import Store
from midwatch.store.spoken import Place, Spoken, SpokenTurn

logger = logging.getLogger(__name__)

LATE_SECONDS = 300
"""A turn may be committed this long after its time, or by a replica whose clock is behind."""


class Index:
    def __init__(self, analyzer: tantivy.TextAnalyzer, spelt: Callable[[SpokenTurn], str]) -> None:
        builder = tantivy.SchemaBuilder()
        builder.add_unsigned_field("number", fast=True)
        builder.add_float_field("at", fast=True)
        builder.add_text_field("audience", tokenizer_name="raw", index_option="basic")
        builder.add_text_field("text", tokenizer_name="own", index_option="basic")
        self.schema, self._spelt = builder.build(), spelt
        self._words = tantivy.Index(self.schema)
        self._words.register_tokenizer("own", analyzer)
        self._words.config_reader("manual")
        self._places: list[Place] = []
        self.settled = -math.inf, 0
        """A time, and how many turns it has from before that. Those from then on are read again."""
        self._recent: dict[Place, float] = {}

    def catch_up(self, spoken: Spoken) -> None:
        writer: tantivy.IndexWriter | None = None
        for it in spoken.each(self.settled[0]):
            if (place := (it.conversation, it.seq)) not in self._recent:
                writer, document = writer or self._words.writer(30_000_000, 1), tantivy.Document()
                document.add_unsigned("number", len(self._places))
                document.add_float("at", it.at)
                document.add_text("audience", it.audience)
                document.add_text("text", self._spelt(it))
                writer.add_document(document)
                self._places.append(place)
                self._recent[place] = it.at
        if writer:
            writer.commit()
            writer.wait_merging_threads()
            self._words.reload()
            since = max(self._recent.values()) - LATE_SECONDS
            self._recent = {place: at for place, at in self._recent.items() if at >= since}
            self.settled = since, len(self._places) - len(self._recent)

    def newest(self, query: tantivy.Query, most: int) -> dict[Place, float]:
        """With their times."""
        searcher = self._words.searcher()
        hits = searcher.search(query, most, False, order_by_field="at").hits
        numbers = searcher.fast_field_values("number", [address for _, address in hits])
        return {self._places[int(number or 0)]: at for number, (at, _) in zip(numbers, hits, strict=True)}


class Follower:
    def __init__(self, store: Store, new: Callable[[], Index]) -> None:
        self._spoken, self._new = Spoken(store), new
        self._index, self._whole = self._new(), False
        self._reading: asyncio.Task[None] | None = None

    async def current(self, patience: float) -> tuple[Index, bool]:
        """The index, and whether it has every turn from before its settled time. Waits so long for later ones.

        Older turns come with an import and go with a deletion, and then all is read again.
        """
        if self._whole:
            since, count = (index := self._index).settled
            if count != await self._spoken.count(since) and index is self._index:
                self._whole = False
        if not self._reading or self._reading.done():
            self._reading = asyncio.create_task(self._read())
        await asyncio.wait([self._reading], timeout=patience)
        return self._index, self._whole

    async def _read(self) -> None:
        index = self._index if self._whole else self._new()
        try:
            await asyncio.to_thread(index.catch_up, self._spoken)
        except Exception as error:  # nobody may be waiting for it
            logger.warning("The history could not be indexed. The next search tries again. %s", error)
            self._whole = False  # it lists what was never committed
            return
        if index is not self._index:
            self._index, self._whole = index, True
