"""Lists and shows incidents and their alerts."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict

from midwatch.alerts import timing
from midwatch.cli.terminal import Terminal
from midwatch.desk import Desk, open_desk
from midwatch.errors import MidwatchError
from midwatch.records import Pending, when
from midwatch.showing import clip, table
from midwatch.store.alerts import PREFIX, Book, Episode, Incident, Incidents

MOST_SHOWN = 50
_HEADS = "SINCE STATUS INCIDENT NAME LABELS"


async def listing(terminal: Terminal, limit: int) -> None:
    def newest(book: Book) -> list[Incident]:
        return list({it.id: it for it in (*book.open(), *book.since(0, limit))}.values())[:limit]

    async with open_desk(terminal.config) as desk:
        found = await _rows(desk).read(newest)
    rows = [
        (it.id, _status(it), when(it.at), f"{it.firing}/{it.total}", "yes" if it.asked_at else "no", it.title)
        for it in found
    ]
    heads = "ID STATUS SINCE FIRING INVESTIGATED ALERT"
    terminal.listing(list(map(_incident, found)), heads, rows, "There have been no incidents.")


async def each(terminal: Terminal, limit: int) -> None:
    async with open_desk(terminal.config) as desk:
        found = await _rows(desk).read(lambda book: book.episodes(limit))
    terminal.listing(list(map(_alert, found)), _HEADS, _lines(found), "No alert has come in.")


async def show(terminal: Terminal, given: str) -> None:
    id = terminal.config.redactor.text(given).removeprefix(PREFIX)
    async with open_desk(terminal.config) as desk:
        incident, members = await _rows(desk).read(lambda book: (book.get(id), book.members(id)))
        if not incident:
            raise MidwatchError(
                "INCIDENT_UNKNOWN", f'There is no incident "{id[:80]}".', "See `midwatch alerts list`."
            )
        place = await desk.store.journal.conversation(incident.conversation)
        posts = [it.reply.text for it in await desk.store.journal.replies(incident.conversation) if it.reply.text]
        pending = [
            Pending.of(row.wait) for row in await desk.approvals() if row.conversation == incident.conversation
        ]
    thread = place.address if place and place.has_cards else None
    if terminal.json:
        more = {"thread": thread, "posts": posts, "pending": pending, "alerts": list(map(_alert, members))}
        return terminal.emit(_incident(incident) | more)
    terminal.say(f"{incident.title}: {_status(incident)}, {incident.firing:,} of {incident.total:,} firing")
    terminal.say(f"Conversation: {incident.conversation}{f' in {thread}' if thread else ''}")
    terminal.say(f"Investigation: {(incident.investigation or 'not yet').replace('`', '')}")
    terminal.say(*(line for post in posts for line in ("", post)), "")
    terminal.say(*(f"{it.tool} waits: {terminal.command('approvals', 'show', it.id)}\n" for it in pending))
    terminal.say(*table([_HEADS.split(), *_lines(members[:MOST_SHOWN])]))
    if len(members) > MOST_SHOWN:
        terminal.note(f"--json has the other {len(members) - MOST_SHOWN:,}, and all their fields.")
    return None


def _rows(desk: Desk) -> Incidents:
    return Incidents(desk.store.database, desk.store.agent)


def _status(incident: Incident) -> str:
    if incident.closed_at is not None:
        return "expired" if incident.expired else "resolved"
    return "flapping" if timing.is_flapping(incident) else "firing" if incident.firing else "resolved"


def _incident(incident: Incident) -> dict[str, Any]:
    names = "id kind title conversation critical total firing investigation previous at closed_at"
    return {name: getattr(incident, name) for name in names.split()} | {"status": _status(incident)}


def _alert(episode: Episode) -> dict[str, Any]:
    own = {name: getattr(episode, name) for name in ("incident", "at", "resolved_at", "repeats")}
    return asdict(episode.alert) | own | {"firing": episode.resolved_at is None}


def _lines(episodes: Sequence[Episode]) -> list[tuple[str, ...]]:
    return [
        (
            when(it.at),
            "firing" if it.resolved_at is None else "resolved",
            it.incident or "-",
            clip(it.alert.name, 50),
            clip(
                " ".join(f"{name}={value}" for name, value in it.alert.labels.items() if name != "alertname"), 120
            ),
        )
        for it in episodes
    ]
