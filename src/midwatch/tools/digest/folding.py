"""Sorts the lines of a log into a bounded number of kinds."""

import heapq
import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, compress

from midwatch.tools.digest import trouble
from midwatch.tools.digest.lines import Block, excerpt

WIDTH = 300
"""How much of a line is kept."""

_MOST_KINDS = 4000
_MOST_WORDS = 50_000
_CROWD = 16
"""A word in this many kinds is common, and this many kinds that differ only in uncommon words are one."""

_FIRST_SORTED = 50_000
_BYTES_A_SORTED = 2000
"""Sorting a line takes 10 µs. After the first, one more distinct line is sorted for each so many bytes."""
_FEW = 3

_NO_PUNCTUATION = (string.ascii_letters + string.digits + "-_+/").encode() + bytes(range(128, 256))
_SIGNS = string.punctuation.encode()
# Bytes past ASCII become letters, so that the words of any language count as words.
_TO_WORDS = bytes.maketrans(
    _SIGNS + bytes(range(128, 256)), b" " * len(_SIGNS) + (b"ghijklmnopqrstuvwxyz" * 7)[:128]
)

_Key = tuple[int, tuple[bytes | None, ...]]
"""A severity and a line's words, with None for one that varies."""


@dataclass(slots=True)
class Kind:
    example: bytes
    """Its first line."""
    severity: int
    count: int
    first: int
    last: int
    novelty: float = 0
    """How much it says that other kinds do not."""

    def absorb(self, other: "Kind") -> None:
        if other.first < self.first:
            self.example, self.first = other.example, other.first
        self.count += other.count
        self.last = max(self.last, other.last)


class Folding:
    """Lines are of one kind if they differ only in words with a digit, or where very many lines differ."""

    def __init__(self) -> None:
        self.forgot = False
        """There were too many kinds to keep, so a count may be too low."""
        self.skimmed_from = 0
        """The line from which there were too many distinct ones to sort them all."""
        self._room = _FIRST_SORTED
        self._kinds: dict[_Key, Kind] = {}
        self._seen: dict[bytes, Kind] = {}
        """The kind of a line without its hex digits, so that what recurs is sorted once."""
        self._crowds: dict[_Key, Kind] = {}
        self._common: dict[bytes | None, bytes | None] = {}
        self._forgotten: Counter[bytes | None] = Counter()

    def feed(self, block: Block, cost: int = 1) -> None:
        """The higher `cost`, the sooner its lines are sampled."""
        # Python sees only one of the lines that are the same without their hex digits: in most logs, very few.
        rough = trouble.SERVER_ERROR.sub(b"\0", block.data).translate(None, b"0123456789abcdef").split(b"\n")[:-1]
        lines, counts = block.lines(), Counter(rough)
        firsts = dict(zip(reversed(rough), reversed(range(len(rough))), strict=True))
        lasts = dict(zip(rough, range(len(rough)), strict=True)) if len(counts) < len(rough) else firsts
        for alike in counts.keys() & self._seen.keys():
            known = self._seen[alike]
            known.count, known.last = known.count + counts.pop(alike), max(known.last, block.first + lasts[alike])
        self._room += len(block.data) // _BYTES_A_SORTED
        chosen = list(counts)
        if len(chosen) * cost > self._room:
            self.forgot, self.skimmed_from = True, self.skimmed_from or block.first
            chosen = sorted(counts.keys() & _skim(block, rough, counts, self._room // cost), key=firsts.__getitem__)
        self._room = max(0, self._room - len(chosen) * cost)
        for alike in chosen:
            line = lines[firsts[alike]]
            severity = trouble.severity(line)
            if len(line) > WIDTH:
                line = excerpt(line, WIDTH, trouble.position(line, severity))
            key = severity, tuple(filter(bytes.isalpha, line.translate(_TO_WORDS).split()))
            kind = Kind(line, severity, counts[alike], block.first + firsts[alike], block.first + lasts[alike])
            known = self._kinds.setdefault(key, kind)
            if len(self._seen) < 2 * _MOST_KINDS and len(alike) <= 2 * WIDTH:
                self._seen[alike] = known
            if known is not kind:
                known.absorb(kind)
            elif len(self._kinds) > _MOST_KINDS:
                self._thin()

    def kinds(self) -> list[Kind]:
        self._fold_crowds()
        self._rate()
        return [*self._crowds.values(), *self._kinds.values()]

    def _thin(self) -> None:
        self._fold_crowds()
        if max(len(self._kinds), len(self._crowds)) > _MOST_KINDS // 2:
            self._rate()
            kept = _notable(self._kinds)
            if len(self._forgotten) < _MOST_WORDS:
                self._forgotten.update(_words(self._kinds.keys() - kept.keys()))
            self._kinds, self._crowds, self.forgot = kept, _notable(self._crowds), True

    def _fold_crowds(self) -> None:
        self._seen.clear()
        if len(self._common) < _MOST_WORDS:
            counts = Counter(_words(self._kinds))
            self._common.update((word, word) for word, count in counts.items() if count >= _CROWD)
        groups: defaultdict[_Key, list[_Key]] = defaultdict(list)
        for key in self._kinds:
            groups[key[0], tuple(map(self._common.get, key[1]))].append(key)
        for pattern, keys in groups.items():
            severity, words = pattern
            # An error that is mostly in its own words may be the cause, however many others are as long.
            says_its_own = severity >= trouble.ERROR and words.count(None) > max(1, len(words) // 3)
            if (len(keys) >= _CROWD or pattern in self._crowds) and not says_its_own:
                for kind in map(self._kinds.pop, keys):
                    if (crowd := self._crowds.setdefault(pattern, kind)) is not kind:
                        crowd.absorb(kind)

    def _rate(self) -> None:
        # Squared, so that a few words seen once outweigh a long line of words seen now and then.
        weights = {
            word: 0 if word in self._common else (count + self._forgotten[word]) ** -2
            for word, count in Counter(_words(self._kinds)).items()
        }
        for (_, words), kind in self._kinds.items():
            kind.novelty = sum(map(weights.__getitem__, words))


def _skim(block: Block, rough: list[bytes], counts: Counter[bytes], room: int) -> set[bytes]:
    """All with a sign of trouble, and `room` others: those with rare punctuation, and the most frequent."""
    marks = block.data.translate(None, _NO_PUNCTUATION).split(b"\n")[:-1]
    rare = {mark for mark, count in Counter(marks).items() if count <= _FEW}
    odd = list(compress(rough, map(rare.__contains__, marks)))
    return {
        *map(rough.__getitem__, trouble.lines_in(block.data)),
        *odd[: room // 2],
        *sorted(counts, key=counts.__getitem__, reverse=True)[: room // 2],
    }


def _words(keys: Iterable[_Key]) -> Iterator[bytes | None]:
    return chain.from_iterable(words for _, words in keys)


def _notable(kinds: dict[_Key, Kind]) -> dict[_Key, Kind]:
    """The worst, the most frequent and the most novel."""
    some = _MOST_KINDS // 20
    return dict(
        heapq.nlargest(some, kinds.items(), key=lambda item: (item[1].severity, item[1].novelty))
        + heapq.nlargest(some, kinds.items(), key=lambda item: item[1].count)
        + heapq.nlargest(some, kinds.items(), key=lambda item: item[1].novelty)
    )
