"""Reads cron expressions, moments and time zones, and says when a schedule fires."""

import re
from datetime import datetime
from itertools import islice, pairwise
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from midwatch.config.unattended import known_zone
from midwatch.errors import MidwatchError, suggest
from midwatch.plumbing.times import DAY, timestamp
from midwatch.showing import clip

FURTHEST_DAYS = 3660

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_UNITS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_DELAY = re.compile(r"\+?(?:\d{1,9}[dhms]){1,4}", re.ASCII)


def read_zone(name: str | None) -> str:
    """With no name, this machine's."""
    if name is None:
        from tzlocal import get_localzone_name

        name = get_localzone_name() or "UTC"
    try:
        return known_zone(name)
    except ValueError:
        zones = sorted(available_timezones())
        city = name[:60].lower().replace(" ", "_")
        meant = [zone for zone in zones if city in (zone.lower(), zone.lower().rpartition("/")[2])]
        fix = suggest(meant[0] if meant else name[:60], zones, "Use an IANA name, such as Europe/Berlin or UTC.")
        raise MidwatchError("SCHEDULE_BAD_ZONE", f'"{clip(name, 60)}" is not a time zone.', fix) from None


def read_cron(text: str, now: float) -> str:
    cron = _NICKNAMES.get(text.strip().lower(), " ".join(text.split()))
    try:
        if len(cron.split()) != 5 or len(cron) > 200:
            raise CronSimError("It takes five fields, in up to 200 characters")
        if following(cron, "UTC", now) is None:
            raise CronSimError("No day matches it")
    except (CronSimError, TypeError) as error:
        fix = 'Write minute, hour, day of month, month and day of week, as in "0 9 * * MON-FRI".'
        raise MidwatchError(
            "SCHEDULE_BAD_CRON", f'"{clip(text, 60)}" is no cron expression. {error}.', fix
        ) from None
    return cron


def delay(text: str) -> int | None:
    """The seconds in a text such as "+1h30m". None if it is no delay."""
    parts = re.findall(r"(\d+)(\w)", text) if _DELAY.fullmatch(text.strip()) else None
    return sum(int(number) * _UNITS[unit] for number, unit in parts) if parts else None


def read_moment(text: str, zone: str, now: float) -> float:
    """A delay from `now`, or a date and time, which is in `zone` unless it has an offset."""
    try:
        if (seconds := delay(text)) is not None:
            at = now + seconds
        elif ":" not in text:
            raise ValueError("a date alone would mean midnight")
        else:
            at = timestamp(text.strip(), ZoneInfo(zone))
    except (ValueError, OverflowError):
        fix = 'Write a delay, as in "+1h30m", or a date and time, as in "2030-01-31 09:00".'
        raise MidwatchError("SCHEDULE_BAD_TIME", f'"{clip(text, 60)}" is not a time.', fix) from None
    if not now < at <= now + FURTHEST_DAYS * DAY:
        cause = f'"{clip(text, 60)}" is {"over ten years away" if at > now else "not in the future"}.'
        raise MidwatchError("SCHEDULE_BAD_TIME", cause, f"It is now {local(now, zone)}.")
    return at


def following(cron: str, zone: str, after: float) -> float | None:
    # Within the hour that autumn repeats, cronsim offers that hour's first pass, which is over.
    times = (each.timestamp() for each in CronSim(cron, datetime.fromtimestamp(after, ZoneInfo(zone))))
    return next((at for at in times if at > after), None)


def shortest_gap(cron: str) -> float:
    """An hour has 60 firings at most, so these cover each gap within an hour and across its end."""
    times = islice(CronSim(cron, datetime(2001, 1, 1)), 130)
    return min(((later - earlier).total_seconds() for earlier, later in pairwise(times)), default=float("inf"))


def in_words(cron: str) -> str:
    return CronSim(cron, datetime(2001, 1, 1)).explain()


def local(at: float, zone: str) -> str:
    return datetime.fromtimestamp(at, ZoneInfo(zone)).strftime("%a %Y-%m-%d %H:%M %Z")
