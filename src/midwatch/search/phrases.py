"""Finds turns by any piece of their text."""

import asyncio

from tantivy import Occur, Query, TextAnalyzerBuilder, Tokenizer

from midwatch.search.turn_index import Follower, Index
from midwatch.store import Store
from midwatch.store.history import TurnRow
from midwatch.store.spoken import SpokenTurn

PIECE = 3
TRIES = (100, 2000)
"""How many of the turns that may hold a phrase are looked at, before all are."""


class PhraseSearch:
    """Gives what `History.search` gives. The index only spares the store the turns that cannot match."""

    def __init__(self, store: Store) -> None:
        pieces = TextAnalyzerBuilder(Tokenizer.ngram(PIECE, PIECE, False)).build()
        self._history, self._follower = store.history, Follower(store, lambda: Index(pieces, _spelt))

    async def find(self, text: str, limit: int) -> list[TurnRow]:
        index, whole = await self._follower.current(0)
        since, _ = index.settled
        for most in TRIES if whole else ():
            places = await asyncio.to_thread(index.newest, _holding(index, _caseless(text)), most)
            found = await self._history.search_among(text, limit, places, since)
            if len(places) < most or (len(found) == limit and found[-1].at > min(places.values())):
                return found
        return await self._history.search(text, limit)


def _caseless(text: str) -> str:
    """Makes alike whatever a database does, in any locale."""
    return text.replace("İ", "i").replace("\N{LATIN SMALL LETTER DOTLESS I}", "i").casefold()


def _spelt(turn: SpokenTurn) -> str:
    return _caseless(f"{turn.question} {turn.answer}  ")  # so that its last letters begin a piece too


def _holding(index: Index, text: str) -> Query:
    if len(text) < PIECE:
        letters = "".join(f"\\x{{{ord(it):x}}}" for it in text)
        return Query.regex_query(index.schema, "text", f"(?s){letters}.*")
    pieces = {text[start : start + PIECE] for start in range(len(text) - PIECE + 1)}
    return Query.boolean_query([(Occur.Must, Query.term_query(index.schema, "text", it, "basic")) for it in pieces])
