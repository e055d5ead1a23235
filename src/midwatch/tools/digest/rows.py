"""Splits many members of a long list or object at once, which is five times as fast as decoding each."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from msgspec import Raw, json

_TRIES = 16
_ITEMS, _MEMBERS = json.Decoder(list[Raw]), json.Decoder(dict[str, Raw])


@dataclass(frozen=True)
class Rows:
    steps: Sequence[str | int]
    values: Sequence[Raw]
    end: int


def split(text: str, start: int, end: int, joint: str, first: int | None) -> Rows | None:
    """Members from `start` up to some `joint`, which is the last character of one and what follows it.

    `first` is the index of the first item, or None in an object. A joint may also stand within a member, or past
    the last one. What comes before it is then no JSON, so a wrong guess costs only time.
    """
    for _ in range(_TRIES):
        if (end := text.rfind(joint, start, end)) < 0:
            break
        part = text[start : end + 1].encode()
        try:
            if first is not None:
                items = _ITEMS.decode(b"[%b]" % part)
                return Rows(range(first, first + len(items)), items, end + 1)
            members = _MEMBERS.decode(whole := b"{%b}" % part)
            # Encoding it again shows whether a repeated key has lost a member.
            if json.format(json.encode(members), indent=-1) != json.format(whole, indent=-1):
                break
            return Rows(list(members), list(members.values()), end + 1)
        except (msgspec.DecodeError, RecursionError):
            continue
    return None
