"""What an incident needs next, and when: a pure function of the incident and the settings."""

from typing import Literal

from midwatch.config.alerts import Alerts
from midwatch.store.alerts import Incident

FLAPS = 3
"""The incident that is this far into a streak stays open, so that no more threads follow."""
FIRST_GAP, URGENT_GAP, LONGEST_GAP = 60, 120, 1800
"""Between the posts that tell of changes. It doubles with each."""

Step = Literal["open", "investigate", "update", "resolve", "expire"]


def is_flapping(incident: Incident) -> bool:
    return incident.streak >= FLAPS


def is_over(incident: Incident) -> bool:
    """Whether it takes no more alerts, though its thread may not know yet."""
    lingers = incident.told is None or is_flapping(incident) or incident.kind != "incident"
    return incident.closed_at is not None or not (incident.firing or lingers)


def next_step(incident: Incident, settings: Alerts) -> tuple[float, Step]:
    if incident.told is None:
        return incident.at + (0 if incident.critical else settings.wait_seconds), "open"
    if is_over(incident):
        return incident.changed_at, "resolve"
    if incident.investigation is None:
        return incident.told_at, "investigate"
    steps: list[tuple[float, Step]] = [
        (incident.heard_at + settings.expire_seconds, "expire")
        if incident.firing
        else (incident.changed_at + settings.flap_seconds, "resolve")
    ]
    if incident.told != (incident.total, incident.firing, incident.critical):
        worse = incident.critical and not incident.told[2]
        longest = 0 if worse else URGENT_GAP if incident.urgent else LONGEST_GAP
        gap = min(FIRST_GAP * 2 ** min(incident.updates, 10), longest)
        steps.append((incident.told_at + gap, "update"))
    return min(steps)
