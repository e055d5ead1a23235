"""The digest of a large result, built as its chunks arrive."""

from collections.abc import Iterable

import msgspec

from midwatch.tools.digest import trouble
from midwatch.tools.digest.folding import WIDTH, Folding, Kind
from midwatch.tools.digest.lines import Block, Lines, excerpt
from midwatch.tools.digest.shape import Shape

DIGEST_BYTES = 3500

_EDGE_LINES = 3
_LAST_WIDTH = 160
_RARE = 3
_COST_OF_A_ROW = 10
"""Of the rows of a document only the errors are shown, so few others are worth sorting."""


class Digest:
    """Give it the chunks of a result as they are stored, and then ask for its text, once."""

    def __init__(self) -> None:
        self.size = 0
        self._shape, self._folding = Shape(), Folding()
        self._lines, self._json_lines = Lines(self._shape), False
        self._head: list[tuple[int, bytes]] = []
        self._tail: list[tuple[int, bytes]] = []

    def feed(self, chunk: bytes) -> None:
        self.size += len(chunk)
        rows, block = self._shape.rows, self._lines.feed(chunk)
        are_rows = 2 * (self._shape.rows - rows) > self._lines.count + 1 - block.first
        self._folding.feed(block, _COST_OF_A_ROW if are_rows else 1)
        first = block.data.split(b"\n", _EDGE_LINES)[:-1]
        last = block.data.rsplit(b"\n", _EDGE_LINES + 1)[-_EDGE_LINES - 1 : -1]
        self._head = [*self._head, *enumerate(first, block.first)][:_EDGE_LINES]
        self._tail = [*self._tail, *enumerate(last, self._lines.count + 1 - len(last))][-_EDGE_LINES:]
        if not self._lines.document and (self._json_lines or block.first == 1):
            self._shape_lines(block)

    def text(self, handle: str, note: str = "") -> str:
        self.feed(b"")
        is_json = bool(self._lines.document or self._json_lines)
        kinds = self._folding.kinds()
        # Rows are alike in their words, and their shape says more than folding them would.
        is_rows = bool(self._lines.document) and 2 * self._shape.rows > self._lines.count
        page = _Page(self._heading(handle, is_json, note, 0 if is_rows else self._folding.skimmed_from))
        if is_json:
            room = 1100 if is_rows else 500
            title = f"Shape of the first {self._shape.counted_rows} lines" if self._shape.partial else "Shape"
            page.section(title, [excerpt(self._shape.outline(room).encode(), room).decode()], room + 50)
            unusual = (excerpt(row.encode(errors="replace"), 400).decode() for row in self._shape.unusual())
            page.section("Unusual", unusual, 900 if is_rows else 420)
        by_first = {kind.first: kind for kind in kinds}
        tail = self._tail[-1:] if is_rows else self._tail
        ending = [f"{number}: {excerpt(line, _LAST_WIDTH).decode(errors='ignore')}" for number, line in tail]
        opening = (_numbered(number, line, by_first.get(number)) for number, line in self._head)
        page.shown.update(range(1, 1 + page.section("First", opening, 700 if is_rows else 450)))
        page.shown.update(number for number, line in tail if len(line) <= _LAST_WIDTH)
        page.room -= (reserved := _bytes(ending) + len("Last:\n"))
        page.kinds("Errors", _errors(kinds), page.room if is_rows else page.room * 3 // 5)
        if not is_rows:
            rare = sorted((kind for kind in kinds if kind.count <= _RARE), key=lambda kind: -kind.novelty)
            repeated = sorted((kind for kind in kinds if kind.count > _RARE), key=lambda kind: -kind.count)
            warnings = [kind for kind in (*rare, *reversed(repeated)) if kind.severity == trouble.WARNING]
            page.kinds("Rare", _in_turns(rare, warnings), page.room * 2 // 3 if repeated else page.room)
            page.kinds("Repeated", _in_turns(repeated, reversed(repeated)), page.room)
        page.room += reserved
        page.section("Last", ending, reserved)
        return "\n".join(page.lines)

    def _heading(self, handle: str, is_json: bool, note: str, skimmed: int) -> str:
        count = self._lines.count
        facts = [
            f"[{_size(self.size)}{' of JSON' * is_json}, {count} line{'s' * (count != 1)},",
            f"stored as handle {handle}.",
            f"Read it with results__grep, results__page{', results__jq' * is_json}.",
            note,
            "A line over 1 MB counts as several." * self._lines.broken_up,
            f"Lines vary much, so from line {skimmed} those that show no trouble were sampled." * bool(skimmed),
            "Digest, by line number; xN counts similar lines" + ", at least" * self._folding.forgot + ".]",
        ]
        return " ".join(filter(None, facts))

    def _shape_lines(self, block: Block) -> None:
        if self._shape.partial:
            return
        for index, line in enumerate(block.lines(), block.first - 1):
            try:
                self._shape.add((index,), msgspec.json.decode(line, type=dict))
                self._json_lines = True
            except (msgspec.DecodeError, RecursionError):
                if not self._json_lines:
                    return


class _Page:
    """Sections within a budget of bytes. No kind of line is shown twice."""

    def __init__(self, heading: str) -> None:
        self.lines, self.room = [heading], DIGEST_BYTES - _bytes([heading])
        self.shown: set[int] = set()

    def section(self, title: str, lines: Iterable[str], room: int) -> int:
        """Adds as many lines as fit, and says how many."""
        taken = [f"{title}:"]
        for line in lines:
            if _bytes([*taken, line]) > min(room, self.room):
                break
            taken.append(line)
        if len(taken) > 1:
            self.lines += taken
            self.room -= _bytes(taken)
        return len(taken) - 1

    def kinds(self, title: str, kinds: Iterable[Kind], room: int) -> None:
        fresh = list({kind.first: kind for kind in kinds if kind.first not in self.shown}.values())
        more = "(+0000 more kinds)\n"
        count = self.section(title, (_numbered(kind.first, kind.example, kind) for kind in fresh), room - len(more))
        self.shown.update(kind.first for kind in fresh[:count])
        if 0 < count < len(fresh):
            self.lines.append(f"(+{len(fresh) - count} more kinds)")
            self.room -= len(more)


def _numbered(number: int, line: bytes, kind: Kind | None) -> str:
    repeats = f" [x{kind.count}, last {kind.last}]" if kind and kind.count > 1 else ""
    return f"{number}: {(kind.example if kind else excerpt(line, WIDTH)).decode(errors='ignore')}{repeats}"


def _errors(kinds: list[Kind]) -> list[Kind]:
    """A cause may be the worst, the strangest, the most frequent or the earliest, so each gets its turn."""
    errors = [kind for kind in kinds if kind.severity >= trouble.ERROR]
    return _in_turns(
        sorted(errors, key=lambda kind: (-kind.severity, kind.count, -kind.novelty)),
        sorted(errors, key=lambda kind: (kind.count, -kind.novelty)),
        sorted(errors, key=lambda kind: -kind.count),
        sorted(errors, key=lambda kind: kind.first),
    )


def _in_turns(*rankings: Iterable[Kind]) -> list[Kind]:
    placed = [(place, kind) for ranking in rankings for place, kind in enumerate(ranking)]
    return [kind for _, kind in sorted(placed, key=lambda each: each[0])]


def _bytes(lines: list[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)


def _size(size: int) -> str:
    return f"{size / (1 << 20):.1f} MB" if size >= 1 << 20 else f"{size / 1024:.0f} KB"
