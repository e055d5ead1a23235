"""Takes an incident through its steps. Each is one transaction with what it puts in the conversation's inbox."""

import asyncio
import logging
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from midwatch import events as e
from midwatch.alerts import evidence, timing, words
from midwatch.alerts.routes import Routes, Way
from midwatch.channels.contract import Place
from midwatch.channels.station import Station
from midwatch.config.alerts import Route
from midwatch.desk import Desk
from midwatch.errors import MidwatchError, Unavailable
from midwatch.plumbing.times import HOUR
from midwatch.records import ALERTS, Call, Conversation, Principal, chat_of, new_id
from midwatch.store.alerts import INVESTIGATE, PREFIX, TEND, Book, Episode, Incident, Incidents
from midwatch.unattended import places
from midwatch.unattended.rights import served

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 10
"""For a platform to answer a look-up, or to take the first posts. One that is down must not hold up the rest."""
RETRY_SECONDS = 2
_NO_ROUTE = Way(0, Route(), None, ())

Inputs = dict[str, e.Input]


@dataclass(frozen=True)
class _Setting:
    """What a step needs that no transaction may wait for."""

    place: Conversation
    last: str | None = None
    tools: Container[str] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Tending:
    station: Station
    routes: Routes

    @property
    def _desk(self) -> Desk:
        return self.station.agent.desk

    def start(self) -> None:
        self.station.agent.runner.handle(TEND, self._tend)

    async def _tend(self, id: str) -> None:
        store = self._desk.store
        rows = Incidents(store.database, store.agent)
        incident = await rows.read(lambda book: book.get(id))
        if not incident or incident.closed_at is not None:
            return
        place = await store.journal.conversation(incident.conversation)
        if place and incident.investigation is None:
            await self._let_post(place)
        setting = _Setting(place) if place else await self._setting(incident)
        if await rows.change(partial(self._step, id, setting, self._desk.clock())):
            self.station.agent.switchboard.wake(incident.conversation)

    async def _setting(self, incident: Incident) -> _Setting:
        team, notes, chat = self._desk.config.settings.human.channel, [], None
        for address in filter(None, dict.fromkeys([incident.channel, team])):
            if chat := await self._locate(address):
                break
            notes.append(f"This was meant for `{address}`, which is not served. Run `midwatch doctor`.")
            logger.error("An alert is for %s, which is not served. Run `midwatch doctor`.", address)
        chat = chat or Place(places.KEPT, ALERTS)
        place = places.conversation(self.station, incident.conversation, chat, ALERTS)
        catalogue = await self.station.agent.toolbox.catalogue(_asker(incident), place)
        return _Setting(place, await self._link(incident.previous), catalogue.tools, notes)

    async def _locate(self, address: str) -> Place | None:
        if not places.is_served_elsewhere(self.station, address.partition(":")[0]):
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(PATIENCE_SECONDS):
                    return await served(self.station, address)
        return Place(address, chat_of(address))  # its delivery checks it again

    async def _link(self, id: str | None) -> str | None:
        """Without one, the post names the command that shows that incident."""
        place = await self._desk.store.journal.conversation(PREFIX + id) if id else None
        if place and place.address:
            with suppress(MidwatchError, TimeoutError):
                async with asyncio.timeout(PATIENCE_SECONDS):
                    return await self.station.channel(place.address).link(place.address)
        return None

    async def _let_post(self, place: Conversation) -> None:
        """People have the alert and its evidence before the model is asked."""
        await self.station.agent.switchboard.advance(place.id)
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                while await self._desk.store.journal.undelivered(place.id):  # noqa: ASYNC110, another process may post
                    await asyncio.sleep(0.05)

    def _step(self, id: str, setting: _Setting, now: float, book: Book) -> bool:
        """True if the conversation has something to hear."""
        incident, settings = book.get(id), self._desk.config.settings.alerts
        assert incident
        due, step = timing.next_step(incident, settings)
        inputs = self._take(step, incident, setting, now, book) if due <= now else {}
        for key, input in inputs.items():
            self._desk.store.journal.put(book.connection, setting.place, key, input, now)
        due, following = timing.next_step(incident, settings)
        put_off = step == following == "investigate"
        book.save(incident, None if incident.closed_at is not None else now + RETRY_SECONDS if put_off else due)
        return bool(inputs)

    def _take(self, step: timing.Step, incident: Incident, setting: _Setting, now: float, book: Book) -> Inputs:
        members, settings = book.members(incident.id), self._desk.config.settings.alerts
        if step == "investigate":
            return self._investigate(incident, self._way(members).route, now, book)
        inputs: Inputs
        if step == "open":
            inputs = self._open(incident, members, setting, now)
        elif step == "update":
            incident.updates += 1
            inputs = {f"announced:{incident.updates}": e.Announced(words.update(incident, members))}
        else:
            incident.closed_at, incident.expired, incident.firing = now, step == "expire", 0
            incident.investigation = incident.investigation or "it resolved first"
            book.save_episodes(_ended(it, now) for it in members if it.resolved_at is None)
            why = "nothing more was heard of the alert" if incident.expired else "the alert has resolved"
            ending = e.Announced(words.ending(incident, members, settings))
            inputs = {"withdrew": e.Withdrew(_asker(incident), why), "announced:end": ending}
        incident.told, incident.told_at = (incident.total, incident.firing, incident.critical), now
        incident.urgent = False
        return inputs

    def _open(self, incident: Incident, members: Sequence[Episode], setting: _Setting, now: float) -> Inputs:
        way, own = self._way(members), incident.kind == "incident"
        wanted, notes = evidence.wanted(members, way, setting.tools) if own and incident.firing else ([], [])
        if own:
            incident.title = words.title(words.lead(members).alert, words.node_at_fault(members))
        if not own:
            incident.investigation = (
                "no route takes it" if incident.kind == "unrouted" else "alerts.threads_per_hour"
            )
        elif timing.is_flapping(incident):
            incident.investigation = "it is flapping"
        elif not incident.firing:
            incident.investigation, incident.closed_at = "it resolved first", now
        elif not way.route.investigate:
            incident.investigation = "its route says so"
        opening = words.opening(incident, members, setting.last, self._desk.config.settings.alerts)
        posts: Inputs = {"announced:open": e.Announced("\n\n".join([opening, *setting.notes, *notes]))}
        ids, clean = sorted(new_id() for _ in wanted), self._desk.config.redactor.data
        calls = tuple(
            Call(id, tool, clean(input), _asker(incident), ids[0], "evidence")
            for id, (tool, input) in zip(ids, wanted, strict=True)
        )
        return posts | ({"invoked:evidence": e.Invoked(calls)} if calls else {})

    def _investigate(self, incident: Incident, route: Route, now: float, book: Book) -> Inputs:
        settings = self._desk.config.settings
        most, usd, since = settings.alerts.investigations_per_hour, settings.alerts.usd_per_hour, now - HOUR
        (begun, running), spent = book.investigations(since), book.spent(since)
        if begun >= most:
            incident.investigation = f"`alerts.investigations_per_hour` ({most}) is used up"
        elif spent >= usd:
            incident.investigation = f"`alerts.usd_per_hour` (${usd:g}) is used up"
        elif spent + running * settings.limits.turn_usd >= usd:
            return {}  # until it is known what those under way have cost
        else:
            incident.investigation, incident.asked_at = "started", now
            text = self._desk.config.redactor.text(f"{words.INVESTIGATE}\n\n{route.instructions}".strip())
            return {INVESTIGATE: e.Said(_asker(incident), text, outside=True)}
        return {"announced:left out": e.Announced(words.left_out(incident.investigation))}

    def _way(self, members: Sequence[Episode]) -> Way:
        """Picked anew, since the config may have changed since the alert came."""
        return self.routes.pick(words.lead(members).alert, self._desk.store.agent) or _NO_ROUTE


def _asker(incident: Incident) -> Principal:
    """Nothing of it is the sender's to choose."""
    return Principal(ALERTS, incident.id, "alert", name=f"alert {incident.id}")


def _ended(episode: Episode, now: float) -> Episode:
    episode.resolved_at = now
    return episode
