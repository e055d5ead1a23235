"""Times as people give them: a note's, and the day or month that a question names. All in UTC."""

import calendar
import re
from datetime import UTC, date, datetime
from typing import NamedTuple

from midwatch.errors import MidwatchError
from midwatch.plumbing.times import DAY, timestamp

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905

Moment = datetime | date | float | str | None
"""A number is seconds since 1970, and text is ISO 8601. Without a zone, it is UTC."""

_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS)
_DAY = r"(\d{1,2})(?:st|nd|rd|th)?\b"
_WRITTEN = re.compile(rf"(?i)\b(?:(in|during) )?(?:{_DAY} (?:of )?)?({_MONTH})\b,?(?: {_DAY},?)?(?: (\d{{4}})\b)?")
_ISO = re.compile(r"\b(\d{4})-(\d\d)-(\d\d)")
_DAYS_BACK = {
    "today": (0, 0),
    "yesterday": (1, 1),
    "last night": (1, 0),
    "last week": (13, 3),
    "last month": (60, 14),
}
_RELATIVE = re.compile(rf"(?i)\b(?:{'|'.join(_DAYS_BACK)})\b")


class Span(NamedTuple):
    start: float
    end: float


def seconds(moment: Moment) -> float | None:
    if moment is None or isinstance(moment, int | float):
        return moment
    try:
        return timestamp(moment if isinstance(moment, datetime) else str(moment))
    except ValueError:
        fix = "Write it as 2027-01-31 or 2027-01-31T14:05:00Z."
        raise MidwatchError("NOTE_BAD", f'"{str(moment)[:60]}" is not a time.', fix) from None


def span(text: str, now: float) -> Span | None:
    """With no year, the latest such day or month."""
    if found := _ISO.search(text):
        return _span(*map(int, found.groups()))
    for within, before, name, after, year in _WRITTEN.findall(text):
        if within or before or after or year:  # or it may be the verb
            month, day = [each[:3] for each in MONTHS].index(name[:3].title()) + 1, int(before or after or 0)
            today = datetime.fromtimestamp(now, UTC)
            return _span(int(year or today.year - ((month, day) > (today.month, today.day))), month, day)
    if found := _RELATIVE.search(text):
        first, last = _DAYS_BACK.get(found[0].lower(), (0, 0))
        return Span((now // DAY - first) * DAY, (now // DAY - last + 1) * DAY)
    return None


def _span(year: int, month: int, day: int) -> Span | None:
    try:
        start = datetime(year, month, day or 1, tzinfo=UTC).timestamp()
    except ValueError:
        return None
    return Span(start, start + DAY * (1 if day else calendar.monthrange(year, month)[1]))
