"""Finds turns by the beginnings of their words."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

from tantivy import Occur, Query

from midwatch.search import terms
from midwatch.search.turn_index import Follower, Index
from midwatch.store import Store
from midwatch.store.spoken import Place, Spoken, SpokenTurn

PATIENCE_SECONDS = 0.05
SHORTEST_PREFIX = 3
MOST_WORDS = 12
HITS_A_CONVERSATION = 4
"""A guess, for how many to ask for at first."""
SAMPLE, WIDE = 50, 2000
"""A prefix is wide if it begins `WIDE` different words in every `SAMPLE`th turn."""
MOST_READ = 500


@dataclass(frozen=True)
class Found:
    turns: list[SpokenTurn]
    """The latest match of each conversation, the newest first."""
    more: bool
    whole: bool
    """False while the index is still being made."""


class TurnSearch:
    def __init__(self, store: Store) -> None:
        self._spoken, self._follower = Spoken(store), Follower(store, self._afresh)

    async def find(self, text: str, audience: str | None, limit: int, skip: int = 0) -> Found:
        """Turns that have every word. What it finds is read from the store, so nothing deleted is shown."""
        index, whole = await self._follower.current(PATIENCE_SECONDS)
        words, wanted = words_of(text), skip + limit + 1
        if (places := await self._by_reading(index, words, audience, wanted)) is None:
            places = await asyncio.to_thread(_search, index, words, audience, wanted)
        return Found(await self._spoken.at(places[skip : skip + limit]), len(places) > skip + limit, whole)

    async def _by_reading(
        self, index: Index, words: list[str], audience: str | None, wanted: int
    ) -> list[Place] | None:
        """The index would visit every word that a wide prefix begins. The newest few turns mostly settle it."""
        wide, most = [it for it in words if self._begun[hash(it)] >= WIDE], wanted * HITS_A_CONVERSATION
        if not wide or most > MOST_READ:
            return None
        query = _query(index, [it for it in words if it not in wide], audience)
        hits = await asyncio.to_thread(index.newest, query, most)
        matches = await asyncio.to_thread(_having, wide, await self._spoken.at(hits))
        places = _latest(place for place in hits if place in matches)
        return places[:wanted] if len(places) >= wanted or len(hits) < most else None

    def _afresh(self) -> Index:
        self._indexed, self._sampled, self._begun = count(), set[int](), Counter[int]()
        return Index(terms.UNSTEMMED, self._spelt)

    def _spelt(self, turn: SpokenTurn) -> str:
        """The sample is of hashes, so that no deleted word stays in it."""
        text = _text(turn)
        for word in () if next(self._indexed) % SAMPLE else terms.UNSTEMMED.analyze(text):
            if hash(word) not in self._sampled:
                self._sampled.add(hash(word))
                self._begun.update(hash(word[:size]) for size in range(SHORTEST_PREFIX, min(len(word), 9)))
        return text


def words_of(text: str) -> list[str]:
    return terms.UNSTEMMED.analyze(terms.analysable(text))[:MOST_WORDS]


def _text(turn: SpokenTurn) -> str:
    return terms.analysable(f"{turn.conversation} {turn.asker} {turn.question} {turn.answer}")


def _having(prefixes: list[str], turns: list[SpokenTurn]) -> set[Place]:
    spelt = {(it.conversation, it.seq): " ".join(["", *terms.UNSTEMMED.analyze(_text(it))]) for it in turns}
    return {place for place, text in spelt.items() if all(f" {prefix}" in text for prefix in prefixes)}


def _query(index: Index, words: list[str], audience: str | None) -> Query:
    clauses = [
        Query.regex_query(index.schema, "text", f"{re.escape(word)}.*")
        if len(word) >= SHORTEST_PREFIX
        else Query.term_query(index.schema, "text", word, "basic")
        for word in words
    ]
    if audience is not None:
        clauses.append(Query.term_query(index.schema, "audience", audience, "basic"))
    return Query.boolean_query([(Occur.Must, clause) for clause in clauses or [Query.all_query()]])


def _search(index: Index, words: list[str], audience: str | None, wanted: int) -> list[Place]:
    query, most = _query(index, words, audience), wanted * HITS_A_CONVERSATION
    while words:  # one conversation may hold many of the hits
        places = _latest(hits := index.newest(query, most))
        if len(places) >= wanted or len(hits) < most:
            return places[:wanted]
        most *= 4
    return []


def _latest(hits: Iterable[Place]) -> list[Place]:
    latest: dict[str, int] = {}
    for place in hits:
        latest.setdefault(*place)
    return list(latest.items())
