"""Results on their way in: redacted, and if large stored whole and digested."""

import asyncio
import codecs
import re
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import aclosing, suppress
from dataclasses import dataclass
from functools import partial

from midwatch.errors import MidwatchError
from midwatch.records import new_id
from midwatch.secrets import Redactor
from midwatch.store.results import StoredResults
from midwatch.tools.digest import Digest, compact

__all__ = ["MOST_BYTES", "SHOWN_BYTES", "Captured", "Results", "compact"]

SHOWN_BYTES = 8192
"""A result up to this size is shown whole."""
MOST_BYTES = 1 << 30
"""Reading one result stops here."""

_CHUNK_BYTES = 1 << 20
# Removed before redacting, since a colour code in the middle of a secret would hide it from the search.
_COLOUR = re.compile(r"\x1b\[[0-9;?]{,32}[A-Za-z]")
_COLOUR_IN_JSON = re.compile(r"\\u001[bB](?<!\\\\u001[bB])\[[0-9;?]{,32}[A-Za-z]")
_LONGEST_COLOUR = 48


@dataclass(frozen=True)
class Captured:
    text: str
    """The whole redacted text if `handle` is None, else its digest."""
    handle: str | None = None
    cut_short: bool = False
    """The source had more than `MOST_BYTES`. Whatever writes it should be stopped, not waited for."""


class Results:
    """The results of one conversation."""

    def __init__(self, stored: StoredResults, conversation: str, redactor: Redactor) -> None:
        self._stored, self._conversation, self._redactor = stored, conversation, redactor

    async def capture(self, source: str | AsyncIterable[bytes]) -> Captured:
        """Read `source` to its end or to `MOST_BYTES`, holding a few chunks of it at a time.

        What is kept is redacted UTF-8 with no BOM, NUL or colour codes. If reading fails, nothing is kept.
        """
        if isinstance(source, str) and (small := self._whole(source)):
            return small
        async with aclosing(_batches(_encoded(source) if isinstance(source, str) else source)) as batches:
            first = await anext(batches, b"")
            if len(first) <= SHOWN_BYTES and (small := self._whole(first.decode(errors="replace"))):
                return small
            handle = new_id()
            # Not the threads of the loop: they serve the store, and each would keep the memory that it used.
            thread = ThreadPoolExecutor(1, "midwatch-digest")
            try:
                return await self._store(handle, first, batches, thread)
            except BaseException:
                with suppress(MidwatchError):  # the store may be what failed
                    await self._stored.discard(self._conversation, handle)
                raise
            finally:
                thread.shutdown(wait=False)

    def chunks(self, handle: str) -> AsyncIterator[bytes]:
        """None at all for a handle that this conversation does not have."""
        return self._stored.chunks(self._conversation, handle)

    def clean(self, text: str) -> str:
        return self._redactor.text(_colourless(text.removeprefix("\ufeff")))

    def _whole(self, text: str) -> Captured | None:
        if len(text) > SHOWN_BYTES:
            return None
        clean = self.clean(text)
        return Captured(clean) if len(clean.encode()) <= SHOWN_BYTES else None

    async def _store(self, handle: str, batch: bytes, batches: AsyncIterator[bytes], thread: Executor) -> Captured:
        aside = partial(asyncio.get_running_loop().run_in_executor, thread)
        cleaner, digest, number, room = _Cleaner(self._redactor), Digest(), 0, MOST_BYTES
        while batch:
            following = await anext(batches, b"")
            cut_short = len(batch) + bool(following) > room
            last = cut_short or not following
            chunk = await aside(cleaner.feed, batch[:room], last, cut_short)
            if last and not cut_short and not number and len(chunk) <= SHOWN_BYTES:
                return Captured(chunk.decode())
            if chunk:
                adding = self._stored.add(self._conversation, handle, number, chunk)
                await asyncio.gather(adding, aside(digest.feed, chunk))
                number += 1
            batch, room = b"" if last else following, room - len(batch)
        note = f"INCOMPLETE: reading stopped at the limit of {MOST_BYTES >> 20} MB; ask for less." * cut_short
        # Again, since the digest shows what JSON's escapes stood for.
        text = self._redactor.text(await aside(digest.text, handle, note))
        return Captured(text, handle, cut_short)


class _Cleaner:
    """Does to a stream what `Results._whole` does to a text."""

    def __init__(self, redactor: Redactor) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
        self._stream, self._held = redactor.stream(), ""

    def feed(self, batch: bytes, last: bool, cut_short: bool) -> bytes:
        text = _colourless(self._held + self._decoder.decode(batch, last))
        cut = len(text) if last else max(0, len(text) - _LONGEST_COLOUR)
        if text[cut - 1 : cut + 1] == "\\\\":
            cut -= 1
        self._held = text[cut:]
        clean = self._stream.feed(text[:cut].encode())
        # What the stream holds back of a result that was cut short may be half a secret.
        return (clean + self._stream.close() if last and not cut_short else clean).replace(b"\0", "␀".encode())


def _colourless(text: str) -> str:
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    return _COLOUR_IN_JSON.sub("", text) if "\\u001" in text else text


async def _encoded(text: str) -> AsyncIterator[bytes]:
    for at in range(0, len(text), _CHUNK_BYTES):
        yield text[at : at + _CHUNK_BYTES].encode(errors="replace")


async def _batches(source: AsyncIterable[bytes]) -> AsyncGenerator[bytes, None]:
    """Full chunks, and then the rest. Closing it closes `source`, which lets that stop its own work."""
    pieces, batch = aiter(source), bytearray()
    try:
        async for piece in pieces:
            for at in range(0, len(piece), _CHUNK_BYTES):
                batch += piece[at : at + _CHUNK_BYTES]
                if len(batch) >= _CHUNK_BYTES:
                    yield bytes(batch[:_CHUNK_BYTES])
                    del batch[:_CHUNK_BYTES]
        if batch:
            yield bytes(batch)
    finally:
        if isinstance(pieces, AsyncGenerator):
            await pieces.aclose()
