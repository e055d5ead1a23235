"""Finds turns by the beginnings of their words. The index is in memory, so a turn pays nothing for it."""

import asyncio
import math
import re
from dataclasses import dataclass, field

import tantivy
from tantivy import Occur, Query

from midwatch.search import terms
from midwatch.store import Store
from midwatch.store.spoken import Place, Spoken, SpokenTurn

PATIENCE_SECONDS = 0.05
LATE_SECONDS = 300
"""A turn may be committed this long after its time, or by a replica whose clock is behind."""
SHORTEST_PREFIX = 3
MOST_WORDS = 12


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_unsigned_field("number", fast=True)
    builder.add_text_field("audience", tokenizer_name="raw", index_option="basic")
    builder.add_text_field("text", tokenizer_name="unstemmed", index_option="basic")
    return builder.build()


@dataclass
class _Index:
    words: tantivy.Index = field(default_factory=lambda: tantivy.Index(_schema()))
    places: list[Place] = field(default_factory=list)
    """In the order of their numbers, which is that of their times."""
    since: float = -math.inf
    recent: dict[Place, float] = field(default_factory=dict)
    """Those from `since` on, which are read again."""

    def __post_init__(self) -> None:
        self.words.register_tokenizer("unstemmed", terms.UNSTEMMED)
        self.words.config_reader("manual")

    def catch_up(self, spoken: Spoken) -> None:
        writer: tantivy.IndexWriter | None = None

        def take(it: SpokenTurn) -> None:
            nonlocal writer
            if (place := (it.conversation, it.seq)) not in self.recent:
                writer, document = writer or self.words.writer(30_000_000, 1), tantivy.Document()
                document.add_unsigned("number", len(self.places))
                document.add_text("audience", it.audience)
                document.add_text(
                    "text", terms.analysable(f"{it.conversation} {it.asker} {it.question} {it.answer}")
                )
                writer.add_document(document)
                self.places.append(place)
                self.recent[place] = it.at

        spoken.each(self.since, take)
        if writer:
            writer.commit()
            writer.wait_merging_threads()
            self.words.reload()
            self.since = max(self.recent.values()) - LATE_SECONDS
            self.recent = {place: at for place, at in self.recent.items() if at >= self.since}


@dataclass(frozen=True)
class Found:
    turns: list[SpokenTurn]
    """The latest match of each conversation, the newest first."""
    more: bool
    whole: bool
    """False while the index is still being made."""


class TurnSearch:
    def __init__(self, store: Store) -> None:
        self._spoken, self._index = Spoken(store), _Index()
        self._reading: asyncio.Task[None] | None = None
        self._whole = False

    async def find(self, text: str, audience: str | None, limit: int, skip: int = 0) -> Found:
        """Turns that have every word. What it finds is read from the store, so nothing deleted is shown."""
        if (ended := self._reading) and ended.done():
            self._reading = None
            ended.result()
        self._reading = self._reading or asyncio.create_task(asyncio.to_thread(self._read))
        await asyncio.wait([self._reading], timeout=PATIENCE_SECONDS)
        whole = self._whole
        places = await asyncio.to_thread(_search, self._index, words_of(text), audience, skip + limit + 1)
        return Found(await self._spoken.at(places[skip : skip + limit]), len(places) > skip + limit, whole)

    def _read(self) -> None:
        """Older turns come with an import and go with a deletion, and then all is read again."""
        index = self._index
        if not self._whole or len(index.places) - len(index.recent) != self._spoken.count(index.since):
            index, self._whole = _Index(), False
        try:
            index.catch_up(self._spoken)
        except Exception:
            self._whole = False  # it lists what was never committed
            raise
        self._index, self._whole = index, True


def words_of(text: str) -> list[str]:
    return terms.UNSTEMMED.analyze(terms.analysable(text))[:MOST_WORDS]


def _search(index: _Index, words: list[str], audience: str | None, wanted: int) -> list[Place]:
    schema, searcher = index.words.schema, index.words.searcher()
    clauses = [
        Query.regex_query(schema, "text", f"{re.escape(word)}.*")
        if len(word) >= SHORTEST_PREFIX
        else Query.term_query(schema, "text", word, "basic")
        for word in words
    ]
    if clauses and audience is not None:
        clauses.append(Query.term_query(schema, "audience", audience, "basic"))
    query, most = Query.boolean_query([(Occur.Must, clause) for clause in clauses]), wanted * 4
    while True:  # one conversation may hold many of the hits
        hits, latest = searcher.search(query, most, False, order_by_field="number").hits, dict[str, int]()
        for number, _ in hits:
            latest.setdefault(*index.places[int(number or 0)])
        if len(latest) >= wanted or len(hits) < most:
            return list(latest.items())[:wanted]
        most *= 4
