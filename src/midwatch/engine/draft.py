"""A reply as it streams in: its text goes redacted to a watcher, and its calls wait to be prefetched."""

import codecs
from collections import deque
from collections.abc import Callable

from midwatch.messages import ToolUse
from midwatch.progress import CallWritten, Progress, Retrying, Token, Watcher, ignore
from midwatch.records import Call
from midwatch.secrets import Redactor


class Draft:
    def __init__(self, watch: Watcher, redactor: Redactor, ring: Callable[[], None], prefetches: bool) -> None:
        self._watch, self._redactor, self._ring, self._prefetches = watch, redactor, ring, prefetches
        self._stream = redactor.stream()
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self.written = deque[ToolUse]()
        self.calls: list[Call] = []
        """Made of those that were taken from `written`."""

    def __call__(self, progress: Progress | CallWritten) -> None:
        match progress:
            case Token(text) if self._watch is not ignore:
                self._show(self._stream.feed(text.encode(errors="replace")))
            case CallWritten(use) if self._prefetches:
                self.written.append(use)
                self._ring()
            case Retrying(reason, delay):
                self._stream, self.calls = self._redactor.stream(), []
                self.written.clear()
                self._watch(Retrying(self._redactor.text(reason), delay))

    def stop_prefetching(self) -> None:
        self._prefetches = False
        self.written.clear()

    def end(self) -> None:
        self._show(self._stream.close())

    def _show(self, data: bytes) -> None:
        if text := self._decoder.decode(data):
            self._watch(Token(text))
