"""Orders what the retriever found by what it cannot know: whom or what a note is about, when, and in which run."""

import re
from collections.abc import Sequence

from midwatch.memory.dates import Span
from midwatch.noting import Note, Query
from midwatch.plumbing.times import DAY
from midwatch.search import Hit, terms

WORDS = 2.2
"""Notes are about particulars, so their words count for more than a tool's do."""
LABEL = 0.3
"""What a note gains if it opens with a name that the query holds, as in "checkout: ..." or "Sam: ..."."""
ON_TIME, SOON_AFTER = 0.5, 0.3
"""What it gains for a time that the query names, or for the week after, when such things are told."""
RUN = 0.5
"""The share that it gets of the best score in its run."""
LENGTH = 0.08
"""The power of its length, up to a point. BM25 favours "thanks!" beside a match over the match."""
HALF_LIFE = 30 * DAY

_LABEL = re.compile(r"([^\W\d][\w .-]{0,39}):\s")


def rank(
    found: Sequence[tuple[Note, Hit]], query: Query, span: Span | None, now: float
) -> list[tuple[Note, float]]:
    """The best first, with scores on about the retriever's scale."""
    scores = [max(WORDS * hit.words + hit.meaning, 0) for _, hit in found]
    best: dict[str, float] = {}
    for (note, _), score in zip(found, scores, strict=True):
        best[note.run] = max(best.get(note.run, 0), score)
    asked, named, ranked = set(terms.words(query.text)), dict[str, bool](), []
    for (note, _), score in zip(found, scores, strict=True):
        score = (score + RUN * (best[note.run] if note.run else score)) / (1 + RUN)
        if label := _LABEL.match(note.text):
            if label[1] not in named:
                named[label[1]] = not asked.isdisjoint(terms.words(label[1]))
            score *= 1 + LABEL * named[label[1]]
        if span and span.start <= note.at < span.end + 7 * DAY:
            score *= 1 + (ON_TIME if note.at < span.end else SOON_AFTER)
        score *= (min(len(note.text), 300) / 300) ** LENGTH
        score *= 1 - query.freshness * (1 - 0.5 ** (max(now - note.at, 0) / HALF_LIFE))
        ranked.append((note, score))
    return sorted(ranked, key=lambda each: (-each[1], -each[0].at))
