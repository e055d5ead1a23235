"""Vectors cached by their text's digest, in a file of fixed-size records that processes append to."""

import hashlib
import os
import zlib
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from midwatch.errors import MidwatchError
from midwatch.search.encoder import Encoder, Vectors
from midwatch.search.locking import writing

BATCH = 64
"""Saved this often, so that a first start which is interrupted keeps its work."""
_DIGEST, _CHECK = 16, 4


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=_DIGEST).digest()


def _check(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECK)


class Embeddings:
    def __init__(self, encoder: Encoder, folder: Path) -> None:
        self.encoder = encoder
        self._path = folder / f"vectors-{encoder.identity}"
        self._width = _DIGEST + 2 * encoder.size + _CHECK
        self._known: dict[bytes, bytes] = {}
        self._read = (0, 0)
        """The file's inode, and how far it has been read."""
        self.stopped = False
        """Set from another thread, it ends `prepare` at the next batch."""

    def __len__(self) -> int:
        return len(self._known)

    def prepare(self, texts: Iterable[str]) -> None:
        """Embed those that no process has embedded yet."""
        new = [(digest, text) for text in dict.fromkeys(texts) if (digest := _digest(text)) not in self._known]
        for start in range(0, len(new), BATCH):
            if self.stopped:
                raise MidwatchError("SEARCH_STOPPED", "Embedding was stopped.", "It goes on at the next start.")
            self._catch_up()
            batch = [(digest, text) for digest, text in new[start : start + BATCH] if digest not in self._known]
            if made := {digest: self.encoder.encode(text).astype("<f2").tobytes() for digest, text in batch}:
                with writing(self._path), self._path.open("ab") as file:
                    file.truncate(file.tell() - file.tell() % self._width)  # a crash may have left half a record
                    file.write(_records(made))
                self._known.update(made)

    def get(self, texts: Collection[str]) -> Vectors:
        """A row for each, of texts that were prepared."""
        packed = b"".join(self._known[_digest(text)] for text in texts)
        return np.frombuffer(packed, "<f2").reshape(len(texts), self.encoder.size).astype(np.float32)

    def keep_only(self, texts: Iterable[str]) -> None:
        """Erase all other vectors. A process that still needs one makes it again."""
        wanted = set(map(_digest, texts))
        with writing(self._path):
            self._catch_up()
            known = self._known  # not iterated, since another thread may be in `prepare`
            kept = {digest: known[digest] for digest in wanted if digest in known}
            draft = self._path.with_suffix(".new")
            draft.write_bytes(_records(kept))
            draft.replace(self._path)
            self._known = kept

    def _catch_up(self) -> None:
        if not self._path.exists():
            return
        with self._path.open("rb") as file:
            inode = os.fstat(file.fileno()).st_ino
            place = file.seek(self._read[1] if inode == self._read[0] else 0)
            while len(record := file.read(self._width)) == self._width:
                place += self._width
                if _check(record[:-_CHECK]) == record[-_CHECK:]:
                    self._known[record[:_DIGEST]] = record[_DIGEST:-_CHECK]
        self._read = inode, place


def _records(vectors: dict[bytes, bytes]) -> bytes:
    return b"".join(digest + vector + _check(digest + vector) for digest, vector in vectors.items())
