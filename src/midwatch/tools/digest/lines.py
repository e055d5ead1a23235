"""A result as numbered lines: the same for its digest, for grep and for paging."""

import re
from dataclasses import dataclass

from midwatch.tools.digest.document import Document, Visitor, starts_a_document

LONGEST_LINE = 1 << 20

_LAST_GAP = re.compile(rb"(?s).*[ ,\t]")
_LAST_CHARACTER = re.compile(rb"(?s).*(?=[^\x80-\xbf])")


@dataclass(frozen=True)
class Block:
    first: int
    """The number of its first line, from 1."""
    data: bytes
    """Whole lines, each with its newline."""

    def lines(self) -> list[bytes]:
        return self.data.split(b"\n")[:-1]


class Lines:
    """Give it the chunks of a result as they were stored, and then an empty one."""

    def __init__(self, visitor: Visitor | None = None) -> None:
        self.count = 0
        self.broken_up = False
        """A line was too long to hold, and counts as several."""
        self.document: Document | None = None
        self._visitor, self._begun, self._rest = visitor or Visitor(), False, b""

    def feed(self, chunk: bytes) -> Block:
        if not self._begun and starts_a_document(chunk):
            self.document = Document(self._visitor)
        self._begun, last = True, not chunk
        data = self._rest + (self.document.feed(chunk, last) if self.document else chunk)
        end = len(data) if last else data.rfind(b"\n") + 1
        if len(data) - end > LONGEST_LINE:
            self.broken_up, near = True, len(data) - 1000
            cut = _LAST_GAP.match(data, near) or _LAST_CHARACTER.match(data, near)
            end = cut.end() if cut else len(data)
        whole, self._rest = data[:end].replace(b"\r\n", b"\n"), data[end:]
        block = Block(self.count + 1, whole + b"\n" if whole and not whole.endswith(b"\n") else whole)
        self.count += block.data.count(b"\n")
        return block


def excerpt(line: bytes, width: int, around: int = 0) -> bytes:
    """About `width` bytes of a line: its start, which says what it is about, and what stands at `around`."""
    if len(line) <= width:
        return line
    third = width // 3
    if around < 2 * third:
        kept = line[:width] + "…".encode()
    else:
        start = max(third, around - third)
        end = start + 2 * third
        kept = "…".encode().join([line[:third], line[start:end], *([b""] if end < len(line) else [])])
    return kept.decode(errors="ignore").encode()
