"""Times, as seconds since 1970, and spans, as seconds."""

import re
import time
from datetime import UTC, datetime, tzinfo

HOUR, DAY = 3600, 86_400


def timestamp(moment: datetime | str, zone: tzinfo = UTC) -> float:
    """Text is ISO 8601, or else a `ValueError`. One with no offset is in `zone`, and never in this machine's."""
    parsed = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return parsed.replace(tzinfo=parsed.tzinfo or zone).timestamp()


def retry_after(header: str) -> float | None:
    """The pause that HTTP's Retry-After asks for, as a number or as a date."""
    from email.utils import mktime_tz, parsedate_tz

    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header := header.strip()):
        return min(float(header), 10**9)
    return max(0, mktime_tz(date) - time.time()) if (date := parsedate_tz(header)) else None
