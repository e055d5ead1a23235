"""Reads times as people and models write them, and writes them briefly. All are UTC."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime, time

from midwatch.errors import MidwatchError
from midwatch.plumbing.times import DAY, timestamp
from midwatch.showing import clip

POINTS, MOST_POINTS = 240, 1000

_UNITS = {
    name: seconds
    for names, seconds in (
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", DAY),
        ("w week weeks", 7 * DAY),
        ("y year years", 365 * DAY),
    )
    for name in names.split()
}
_PART = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?([a-z]+) ?")
_STEPS = (5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, DAY)
_YEAR_3000 = 32_503_680_000


@dataclass(frozen=True)
class Window:
    start: float
    end: float
    step: float

    @classmethod
    def of(cls, start: float, end: float, step: str = "", points: int = POINTS) -> "Window":
        """Its last point is `end`, so that the last value is the present one."""
        span = end - start
        if span <= 0:
            raise bad(f"The start, {stamp(start)}, is not before the end, {stamp(end)}.", "Start earlier.")
        asked = duration(step) or duration(f"{step}s")
        if step and not asked:
            raise bad(f'"{clip(step, 60)}" is not a step.', 'Write one such as "30s", or leave it out.')
        least = span / (MOST_POINTS if asked else points)
        fitting = next((it for it in _STEPS if it >= least), math.ceil(least / DAY) * DAY)
        seconds = math.ceil(asked) if asked and asked >= least else fitting
        last = math.ceil(end)  # rounded down, it would miss an alert that began within that second
        return cls(last - math.ceil(span / seconds) * seconds, last, seconds)

    def __str__(self) -> str:
        return f"{stamp(self.start)} to {self.brief(self.end)} UTC, step {spell(self.step)}"

    def brief(self, at: float) -> str:
        span = self.end - self.start
        day = "%Y-%m-%d " if span > 300 * DAY else "%m-%d " if span >= DAY else ""
        return datetime.fromtimestamp(at, UTC).strftime(day + ("%H:%M:%S" if self.step < 60 else "%H:%M"))


def duration(text: str) -> float | None:
    """The seconds in "1h30m", "90 minutes" or "an hour"."""
    text = re.sub(r"^(?:an? )?(?=(?:minute|hour|day|week|year)$)", "1", text.strip().lower())
    if len(text) > 60 or not text or _PART.sub("", text):
        return None
    parts = _PART.findall(text)
    return sum(float(n) * _UNITS[unit] for n, unit in parts) if all(unit in _UNITS for _, unit in parts) else None


def past(text: str, now: float) -> float:
    """A duration counts back from `now`, and a time of day is the latest such."""
    ago = duration(re.sub(r"(?i)^(?:now ?(?:\(\) ?)?- ?|-|last |past )| ago$", "", text.strip()))
    return _checked(text, _moment(text, now, ahead=False) if ago is None else now - ago)


def future(text: str, now: float) -> float:
    """A duration counts on from `now`, and a time of day is the next such."""
    ahead = duration(re.sub(r"(?i)^(?:now ?\+ ?|\+|in |for )", "", text.strip()))
    return _checked(text, _moment(text, now, ahead=True) if ahead is None else now + ahead)


def stamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M:%S")


def spell(seconds: float) -> str:
    left, parts = round(seconds), []
    for unit in "dhms":
        count, left = divmod(left, _UNITS[unit])
        parts += [f"{count}{unit}"] * bool(count)
    return "".join(parts[:2]) or "0s"


def bad(cause: str, fix: str) -> MidwatchError:
    return MidwatchError("PROMETHEUS_BAD_TIME", cause, fix)


def _moment(text: str, now: float, ahead: bool) -> float | None:
    text, midnight = re.sub(r" ?UTC$", "", text.strip().upper()), now - now % DAY
    days = {"YESTERDAY": midnight - DAY, "TODAY": midnight, "TOMORROW": midnight + DAY}
    if text in ("NOW", "NOW()") or text in days:
        return days.get(text, now)
    if re.fullmatch(r"[0-9]{9,10}(\.[0-9]+)?|[0-9]{13}", text):
        return float(text) / (1000 if float(text) > _YEAR_3000 else 1)
    try:
        if match := re.fullmatch(r"(?:([A-Z]+) (?:AT )?)?([0-9]{1,2})(:.*)", text):
            clock = time.fromisoformat(match[2].zfill(2) + match[3])
            day = datetime.fromtimestamp(days[match[1] or "TODAY"], UTC)
            at = datetime.combine(day, clock, clock.tzinfo or UTC).timestamp()
            return at if match[1] else now + (at - now) % DAY if ahead else now - (now - at) % DAY
        return timestamp(text)
    except (ValueError, KeyError):
        return None


def _checked(text: str, at: float | None) -> float:
    if at is None or not 0 <= at < _YEAR_3000:
        fix = 'Write a duration such as "90m", or a time such as "2030-01-31T09:00Z".'
        raise bad(f'"{clip(text, 60)}" is not a time.', fix)
    return at
