"""Finds documents by their words, their meaning, their phrases and the queries that they have answered."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING

from midwatch.search import terms
from midwatch.search.documents import Document, Hit
from midwatch.search.lexicon import Lexicon, as_learned, key_of

if TYPE_CHECKING:
    from midwatch.search.embeddings import Embeddings
    from midwatch.search.space import Nearness

MOST_QUERY_CHARS = 2000
CANDIDATES = 30
"""Taken by each kind of evidence, and then scored by all."""
RELATED = 0.2
"""Below this cosine, a document that shares no word with the query is no match."""

WORD = 0.015
"""What a point of BM25 adds. Raw points fuse better than ranks or shares of the best: a weak match stays weak."""
TAUGHT_WORD = 0.003
"""The same for a document with many examples, and for a point of theirs."""
PAIR = 0.6
NEXT_EXAMPLE = 0.5
"""Each matching example counts this much of the one before."""
HANDICAP = 0.13
"""Examples bring a document nearer to every query. Without this, those that have none would seldom be found."""
MOST_LOST = 0.25
PLAIN_TAUGHT_WORD, PLAIN_EXAMPLE = 0.006, 0.0075
USUAL_RANK = 8
"""Without embeddings, the handicap is the score that the examples at this rank get by chance."""


class Retriever:
    """It is kept in memory, by each process. Any thread may call; every method blocks."""

    def __init__(self, embeddings: "Embeddings | None" = None) -> None:
        self._lexicon, self._lock, self._space = Lexicon(), threading.Lock(), None
        self._documents: dict[int, Document] = {}
        self._phrases: defaultdict[str, dict[int, list[tuple[str, float]]]] = defaultdict(dict)
        """By first word, then by key."""
        self._taught = False
        if embeddings is not None:
            from midwatch.search.space import Space

            self._space = Space(embeddings)

    def add(self, documents: Iterable[Document]) -> None:
        """Each replaces the document with its id."""
        self._write({key_of(document.id): document for document in documents})

    def remove(self, ids: Iterable[str]) -> None:
        self._write(dict.fromkeys(map(key_of, ids)))

    def search(self, text: str, limit: int = 10, scopes: Collection[str] | None = None) -> list[Hit]:
        """The best first, and none that has nothing in common with `text`. `scopes` leaves out all others."""
        text, most = text[:MOST_QUERY_CHARS], max(limit, CANDIDATES)
        query = self._space.embeddings.encoder.encode(text) if self._space else None
        words = dict.fromkeys(terms.words(text), 1.0)
        with self._lock:
            own = {key: scores[0] for key, scores in self._lexicon.scores(words, scopes, most).items()}
            learned = self._by_examples(text, scopes, most) if self._taught else {}
            usual = sorted(learned.values())[-USUAL_RANK] if len(learned) >= USUAL_RANK else 0
            phrases = self._by_phrases(text, scopes)
            keys = [*{*_best(own, most), *_best(learned, most), *phrases}]
            near: dict[int, Nearness] = {}
            if self._space and query is not None and query.any():
                keys = [*{*keys, *self._space.nearest(query, most, scopes)}]
                near = dict(zip(keys, self._space.nearness(query, keys), strict=True))
            hits = [
                _fuse(
                    self._documents[key],
                    own.get(key, 0),
                    learned.get(key, 0),
                    usual,
                    phrases.get(key, 0),
                    near.get(key),
                )
                for key in keys
                if key in own or key in learned or key in phrases or near[key].cosine >= RELATED
            ]
        return sorted(hits, key=lambda hit: (-hit.score, hit.id))[:limit]

    def _by_examples(self, text: str, scopes: Collection[str] | None, most: int) -> dict[int, float]:
        weights = dict.fromkeys(terms.words(text), 1.0) | dict.fromkeys(terms.pairs(text), PAIR)
        found = self._lexicon.scores({as_learned(term): weight for term, weight in weights.items()}, scopes, most)
        return {key: sum(score * NEXT_EXAMPLE**at for at, score in enumerate(each)) for key, each in found.items()}

    def _by_phrases(self, text: str, scopes: Collection[str] | None) -> dict[int, float]:
        said = terms.phrase(text) if self._phrases else []
        whole, found = f" {' '.join(said)} ", defaultdict[int, float](float)
        for word in self._phrases.keys() & set(said):
            for key, phrases in self._phrases[word].items():
                for phrase, worth in phrases:
                    if phrase in whole and (scopes is None or self._documents[key].scope in scopes):
                        found[key] += 3 * worth if phrase == whole else worth
        return found

    def _write(self, changes: Mapping[int, Document | None]) -> None:
        """None stands for a removal. If embedding fails, nothing has changed."""
        if not changes:
            return
        with self._lock:
            if self._space:
                self._space.update(changes)
            added = {key: document for key, document in changes.items() if document}
            self._lexicon.write(changes.keys() & self._documents.keys(), added)
            for key, document in changes.items():
                for word, _, _ in _phrases_of(self._documents.pop(key, None)):
                    self._phrases[word].pop(key, None)
                for word, phrase, worth in _phrases_of(document):
                    self._phrases[word].setdefault(key, []).append((phrase, worth))
                if document:
                    self._documents[key] = document
                    self._taught |= bool(document.examples)


def _phrases_of(document: Document | None) -> Iterable[tuple[str, str, float]]:
    for text, worth in document.phrases if document else ():
        if words := terms.phrase(text):
            yield words[0], f" {' '.join(words)} ", worth


def _best(scores: Mapping[int, float], count: int) -> list[int]:
    return sorted(scores, key=scores.__getitem__, reverse=True)[:count]


def _fuse(
    document: Document, words: float, examples: float, usual: float, phrases: float, near: "Nearness | None"
) -> Hit:
    experience = len(document.examples) / (len(document.examples) + 2)
    if not near:
        learned = PLAIN_EXAMPLE * (examples - experience * usual) - experience * (WORD - PLAIN_TAUGHT_WORD) * words
        return Hit(document.id, WORD * words, 0, phrases, learned)
    gained = near.taught - near.own + TAUGHT_WORD * examples
    lost = experience * (HANDICAP + (WORD - TAUGHT_WORD) * words)
    return Hit(document.id, WORD * words, near.own, phrases, max(gained - lost, -MOST_LOST))
