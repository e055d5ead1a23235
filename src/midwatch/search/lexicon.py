"""The BM25 index, in memory."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import lru_cache

import tantivy
from tantivy import Occur, Query

from midwatch.search import terms
from midwatch.search.documents import Document

MOST_HITS = 200


def key_of(id: str) -> int:
    return int.from_bytes(hashlib.blake2b(id.encode(errors="replace"), digest_size=7).digest())


def _schema() -> tantivy.Schema:
    """One field holds all text, since BM25 divides by a field's mean length, which is near 0 for a rare field."""
    builder = tantivy.SchemaBuilder()
    builder.add_unsigned_field("key", indexed=True, fast=True)
    builder.add_text_field("scope", tokenizer_name="raw", index_option="basic")
    builder.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    return builder.build()


class Lexicon:
    """Each example is an entry of its own, under its document's key."""

    def __init__(self) -> None:
        self._schema = _schema()
        self._index = tantivy.Index(self._schema)
        self._index.config_reader("manual")
        self._searcher = self._index.searcher()

    def write(self, removed: Iterable[int], added: Mapping[int, Document]) -> None:
        # A note's text comes again in its neighbours' documents.
        spelt = lru_cache(16)(lambda text: " ".join(terms.words(text)))
        with self._index.writer(30_000_000, 1) as writer:
            for key in removed:
                writer.delete_documents_by_query(Query.term_query(self._schema, "key", key))
            for key, document in added.items():
                for entry in _entries(key, document, spelt):
                    writer.add_document(entry)
        self._index.reload()
        self._searcher = self._index.searcher()

    def scores(
        self, weights: Mapping[str, float], scopes: Collection[str] | None, most: int
    ) -> dict[int, list[float]]:
        """By key, the BM25 scores of its entries that match best, highest first."""
        clauses = [
            (Occur.Should, Query.boost_query(Query.term_query(self._schema, "terms", term, "freq"), weight))
            for term, weight in weights.items()
        ]
        query = Query.boolean_query(clauses)
        if scopes is not None:
            within = Query.term_set_query(self._schema, "scope", [f"={scope}" for scope in scopes])
            query = query.and_must_match(Query.const_score_query(within, 0))
        searcher = self._searcher
        hits = searcher.search(query, max(most, MOST_HITS), False).hits
        found = defaultdict(list)
        for (score, _), key in zip(hits, searcher.fast_field_values("key", [at for _, at in hits]), strict=True):
            found[int(key or 0)].append(score)
        return found


def as_learned(term: str) -> str:
    """Examples have terms of their own, so that a search can tell them from their document's."""
    return f"~{term}"


def _entries(key: int, document: Document, spelt: Callable[[str], str]) -> Iterator[tantivy.Document]:
    def entry(words: Iterable[str]) -> tantivy.Document:
        made = tantivy.Document()
        made.add_unsigned("key", key)
        made.add_text("scope", f"={document.scope}")
        made.add_text("terms", " ".join(words))
        return made

    yield entry(spelt(field.text) for field in document.fields for _ in range(field.words))
    for example in document.examples:
        yield entry(map(as_learned, [*terms.words(example), *terms.pairs(example)]))
