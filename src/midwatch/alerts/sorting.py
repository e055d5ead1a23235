"""Records a webhook's alerts, each in its incident, in one transaction."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from midwatch.alerts import subjects, timing, words
from midwatch.alerts.routes import Way
from midwatch.config.alerts import Alerts
from midwatch.plumbing.times import HOUR
from midwatch.records import new_id
from midwatch.store.alerts import Alert, Book, Episode, Incident

LATE_SECONDS = 60
"""For this long after it resolved, the same firing is a late copy. Then it is one that the sender had given up."""
MOST_WORKLOADS = 1000


@dataclass(frozen=True)
class Routed:
    alert: Alert
    way: Way | None


def record(book: Book, batch: Sequence[Routed], withheld: int, settings: Alerts, now: float) -> Counter[str]:
    """How many were `new`, `resolved`, `repeated`, `ignored` and `unrouted`."""
    sorter = _Sorter(book, batch, settings, now)
    counts = Counter(map(sorter.take, batch))
    book.save_episodes(sorter.episodes.values())
    for incident in sorter.touched.values():
        incident.withheld, incident.heard_at = max(incident.withheld, withheld), now
        due, _ = timing.next_step(incident, settings)
        # Only ever earlier: a job that each webhook of a storm moved would never be found as it was listed.
        book.save(incident, due if incident.due is None or due < incident.due else None)
    return counts


class _Sorter:
    def __init__(self, book: Book, batch: Sequence[Routed], settings: Alerts, now: float) -> None:
        self._book, self._settings, self._now = book, settings, now
        self._latest = book.latest({each.alert.fingerprint for each in batch})
        self._open = {incident.id: incident for incident in reversed(book.open())}
        self._by_key: dict[str, Incident] = {}
        self._by_workload: dict[str, Incident] = {}
        self._threads: Counter[bool] | None = None
        self.episodes: dict[tuple[str, int], Episode] = {}
        self.touched: dict[str, Incident] = {}
        for incident in filter(self._is_joinable, self._open.values()):
            self._by_key.update(dict.fromkeys(incident.keys, incident))
            self._by_workload.update(dict.fromkeys(incident.workloads, incident))

    def take(self, routed: Routed) -> str:
        alert, known = routed.alert, self._latest.get(routed.alert.fingerprint)
        if not known or self._is_anew(alert, known) or self._is_taken_at_last(routed, known):
            if known and known.resolved_at is None:
                self._resolve(known, replace(known.alert, firing=False))
            return self._begin(routed, known)
        outdated = alert.ends_at and known.alert.starts_at and alert.ends_at < known.alert.starts_at
        if known.resolved_at is None and not alert.firing and not outdated:
            self._resolve(known, alert)
            return "resolved"
        known.repeats += 1
        if known.resolved_at is None and alert.firing:
            known.alert = replace(alert, starts_at=max(alert.starts_at or 0, known.alert.starts_at or 0) or None)
            if not known.critical and self._is_critical(alert) and (incident := self._keep(known)):
                known.critical = incident.critical = incident.urgent = True
        self._keep(known)
        return "repeated"

    def _is_critical(self, alert: Alert) -> bool:
        return alert.labels.get("severity", "").lower() in map(str.lower, self._settings.critical)

    def _is_taken_at_last(self, routed: Routed, known: Episode) -> bool:
        """It was ignored or had no route, and since then it has changed, or the routes have."""
        if not (routed.alert.firing and known.resolved_at is None and routed.way) or routed.way.route.ignore:
            return False
        incident = self._open.get(known.incident or "")
        return not incident or incident.kind == "unrouted"

    def _is_anew(self, alert: Alert, known: Episode) -> bool:
        start, earlier = alert.starts_at, known.alert.starts_at
        later = bool(start and earlier and start > earlier)
        if known.resolved_at is None:  # a later start means that word of its end was lost
            return alert.firing and later and self._now - known.at > self._settings.join_seconds
        late_copy = start and not known.alert.firing and self._now - known.resolved_at <= LATE_SECONDS
        return later or (alert.firing and not late_copy)

    def _begin(self, routed: Routed, known: Episode | None) -> str:
        alert, way, now = routed.alert, routed.way, self._now
        critical = self._is_critical(alert)
        episode = Episode(alert, known.number + 1 if known else 1, now, critical)
        self._latest[alert.fingerprint] = episode
        if not alert.firing:
            episode.resolved_at = now
        elif not (way and way.route.ignore):
            incident = self._incident_for(episode, way, known)
            episode.incident, episode.place = incident.id, incident.total
            incident.total, incident.firing = incident.total + 1, incident.firing + 1
            incident.critical |= critical
            incident.urgent |= critical and not (known and known.incident == incident.id)
            incident.joined_at = incident.changed_at = now
        self._keep(episode)
        return (
            "resolved" if not alert.firing else "unrouted" if not way else "new" if episode.incident else "ignored"
        )

    def _resolve(self, episode: Episode, alert: Alert) -> None:
        start = max(alert.starts_at or 0, episode.alert.starts_at or 0) or None
        episode.alert = replace(episode.alert, firing=False, starts_at=start, ends_at=alert.ends_at)
        episode.resolved_at = self._now
        if incident := self._keep(episode):
            incident.firing, incident.changed_at = incident.firing - 1, self._now

    def _keep(self, episode: Episode) -> Incident | None:
        self.episodes[episode.alert.fingerprint, episode.number] = episode
        if incident := self._open.get(episode.incident or ""):
            self.touched[incident.id] = incident
        return incident

    def _incident_for(self, episode: Episode, way: Way | None, known: Episode | None) -> Incident:
        channel = (way and way.route.channel) or self._settings.channel
        if not way:
            return self._digest("unrouted", channel)
        keys = subjects.keys(episode.alert.labels, channel or "", way.route.group_by)
        own = self._open.get(known.incident or "") if known else None
        if own and own.kind == "incident" and (timing.is_flapping(own) or self._is_joinable(own)):
            return own
        related = [self._by_key.get(key) for key in keys]
        if not any(map(subjects.is_node, keys)):  # such as the deployment of a pod on a dead node
            related += map(self._by_workload.get, keys)
        incident = next((it for it in related if it and self._is_joinable(it)), None)
        incident = incident or self._found(episode, channel, keys, known)
        if incident.kind == "incident" and len(incident.workloads) < MOST_WORKLOADS:
            for key in filter(subjects.is_workload, keys):
                if self._by_workload.get(key) is not incident:
                    incident.workloads.append(key)
                    self._by_workload[key] = incident
        return incident

    def _is_joinable(self, incident: Incident) -> bool:
        if incident.kind != "incident":
            return self._now - incident.at < HOUR
        waiting = incident.told is None
        return not timing.is_over(incident) and (
            waiting or self._now - incident.joined_at <= self._settings.join_seconds
        )

    def _found(self, episode: Episode, channel: str | None, keys: list[str], known: Episode | None) -> Incident:
        """Critical alerts have an allowance of threads to themselves, which no noise can use up."""
        if self._threads is None:
            recent = self._book.since(self._now - HOUR)
            self._threads = Counter(it.critical for it in recent if it.kind == "incident")
        if self._threads[episode.critical] >= self._settings.threads_per_hour:
            return self._digest("overflow", channel)
        self._threads[episode.critical] += 1
        incident = Incident(new_id(), "incident", words.title(episode.alert), channel, keys, self._now)
        own = known and known.incident and (self._open.get(known.incident) or self._book.get(known.incident))
        if last := own or self._book.last_about(keys[-1]):
            incident.previous = last.id
        if own and self._now - own.changed_at < self._settings.flap_seconds and not own.expired:
            incident.streak = own.streak + 1
        return self._add(incident)

    def _digest(self, kind: Literal["unrouted", "overflow"], channel: str | None) -> Incident:
        key = f"{kind} for {channel}"
        return self._by_key.get(key) or self._add(
            Incident(new_id(), kind, words.DIGESTS[kind], channel, [key], self._now)
        )

    def _add(self, incident: Incident) -> Incident:
        self._open[incident.id] = incident
        self._by_key.update(dict.fromkeys(incident.keys, incident))
        return incident
