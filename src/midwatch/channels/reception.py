"""Takes what people send on a platform: stored first, and then, lane by lane, handed to the agent."""

import logging
from contextlib import suppress
from functools import partial
from typing import Any

from midwatch import events as e
from midwatch.agent import Agent
from midwatch.channels import ignoring, links
from midwatch.channels.contract import Channel, Form, Incoming, Notice, Place
from midwatch.channels.courier import Courier
from midwatch.channels.decisions import Decisions
from midwatch.errors import MidwatchError, Unavailable
from midwatch.records import Conversation, Principal
from midwatch.showing import clip
from midwatch.store import answers
from midwatch.store.arrivals import Arrival, Ignored, address_of
from midwatch.store.jobs import RECEIVE, on

logger = logging.getLogger(__name__)

_NO_WORDS = "(This message has no text. Go by what is attached to it or stands before it.)"


class Reception:
    def __init__(self, agent: Agent, channel: Channel) -> None:
        self.agent, self.channel, self.courier = agent, channel, Courier(agent, channel)
        self._decisions, self._arrivals = Decisions(agent), agent.desk.store.arrivals
        agent.runner.handle(on(channel.platform, RECEIVE), self._work)

    async def arrive(self, key: str, lane: str, position: float, payload: Any) -> None:
        """Once this returns, `payload` will reach `Channel.translate`, redacted, whatever crashes.

        One with a known `key` is dropped. Those of a lane go one at a time, the lowest `position` first.
        """
        desk = self.agent.desk
        clean = desk.config.redactor.data(payload)
        await self._arrivals.add(self.channel.platform, key, lane, position, clean, desk.clock())

    async def press(
        self, by: Principal, address: str, action: str, typed: str | None = None, card: str | None = None
    ) -> str | Form:
        """A form, or a button of the message `card`, in the chat of `address`.

        The answer is for `by` alone, and takes a second at most.
        """
        try:
            answer = await self._decisions.press(by, address, action, typed)
        except MidwatchError as error:
            answer = str(error)
        if card:
            with suppress(Unavailable):  # the answer is true all the same, and the next press tries again
                await self._decisions.adopt(address, action, card)
        return answer

    async def rate(self, key: str, by: Principal, ref: str, good: bool, removed: bool) -> None:
        """A thumb was put on the message `ref`, or taken off. It counts only on an answer of the model's."""
        store = self.agent.desk.store
        if found := await answers.find(store.database, store.agent, ref):
            try:
                await self.agent.intake.rate(found[0], e.Rated(by, found[1], good, removed), seen=key)
            except MidwatchError as error:
                if error.code not in ("NOTHING_TO_RATE", "LEARNING_OFF"):
                    raise

    def conversation(self, place: Place, id: str | None = None) -> Conversation:
        return Conversation(id or place.address, self.agent.desk.store.agent, place.audience, place.address)

    async def _work(self, lane: str) -> None:
        platform = self.channel.platform
        while arrival := await self._arrivals.first(platform, lane):
            try:
                await self.courier.patiently(partial(self._take, arrival))
            except Unavailable:
                raise
            except Exception as error:  # or it would hold up its lane for good
                unforeseen = not isinstance(error, MidwatchError)
                logger.error("A message in %s could not be served: %s", lane, error, exc_info=unforeseen)
                await self._arrivals.done(platform, arrival.key, self.agent.desk.clock(), self._failed(lane, error))

    def _failed(self, lane: str, error: Exception) -> Ignored:
        platform, clean = self.channel.platform, self.agent.desk.config.redactor.text
        if not isinstance(error, MidwatchError):
            cause = f"Reading it raised {type(error).__name__}."
            error = MidwatchError("MESSAGE_FAILED", cause, "Send it again. The log has the traceback.")
        why = MidwatchError(error.code, clean(error.cause), clean(error.fix))
        return Ignored.of(address_of(platform, lane), "unknown", why)

    async def _take(self, arrival: Arrival) -> None:
        ignored = await self._serve(arrival)
        await self._arrivals.done(self.channel.platform, arrival.key, self.agent.desk.clock(), ignored)

    async def _serve(self, arrival: Arrival) -> Ignored | None:
        if not isinstance(incoming := await self.channel.translate(arrival.payload, self), Incoming):
            return incoming
        why = None
        try:
            answer = await self._hand_over(arrival, incoming)
        except Unavailable:
            raise
        except MidwatchError as error:
            answer, why = str(error), error
        if answer:
            await self.channel.send(incoming.place.address, Notice(answer))
        elif not incoming.addressed:
            why = ignoring.NOT_ADDRESSED
        return Ignored.of(incoming.place.address, incoming.by.id, why) if why else None

    async def _hand_over(self, arrival: Arrival, incoming: Incoming) -> str | None:
        """What to tell the sender, where no reply will."""
        desk, place = self.agent.desk, self.conversation(incoming.place, incoming.conversation)
        if answer := await self._decisions.typed(incoming, place):
            return answer
        if not incoming.addressed:
            if desk.config.settings.heartbeat.enabled:
                line = desk.config.redactor.text(f"{incoming.by}: {incoming.text}")
                await self._arrivals.overhear(place.audience, clip(line, 1000))
            return None
        if verb := links.command(desk, incoming.text):
            return await links.obey(desk, self.channel, place, incoming.by, verb)
        if not (incoming.text.strip() or incoming.images or incoming.attachment or incoming.context):
            return "I am here. What do you need?"
        await self.agent.intake.say(
            await desk.store.journal.conversation(place.id) or place,
            incoming.by,
            incoming.text.strip() or _NO_WORDS,
            key=arrival.key,
            images=incoming.images,
            attachment=incoming.attachment,
            context=incoming.context,
            doubted=arrival.doubted,
        )
        return None
