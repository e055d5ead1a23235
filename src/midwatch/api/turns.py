"""A message that was accepted: its id, and its reply as JSON or as a stream that can be resumed."""

import base64
import hashlib
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import msgspec
from fastapi import Request, Response
from sse_starlette import EventSourceResponse, ServerSentEvent

from midwatch import events as e
from midwatch.api import events
from midwatch.api.failures import refusal
from midwatch.api.feeds import Feed
from midwatch.api.shapes import answer
from midwatch.api.visit import Visit
from midwatch.errors import MidwatchError
from midwatch.messages import Image
from midwatch.progress import Retrying
from midwatch.records import Conversation, Failure, Principal, Reply, Ticket, new_id

_ENDING = "end"
"""In an event's id, in place of a feed's: the ending is made from the stored reply, and so is always the same."""


def key_for(visit: Visit, idempotency_key: str | None) -> str:
    """Also names the conversation where the caller names none, so that a repeat finds it."""
    if not idempotency_key:
        return new_id()
    return hashlib.sha256(f"{visit.caller.principal.identity} {idempotency_key}".encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Turn:
    visit: Visit
    ticket: Ticket

    @classmethod
    async def begin(
        cls,
        visit: Visit,
        place: Conversation,
        by: Principal,
        text: str,
        key: str,
        *,
        images: Sequence[Image] = (),
        attachment: str | None = None,
        heading: str | None = None,
        session: Mapping[str, Any] | None = None,
    ) -> "Turn":
        visit.service.check_serving()
        ticket = await visit.agent.intake.say(
            place, by, text, key=key, images=images, attachment=attachment, heading=heading, session=session
        )
        if ticket.repeat:
            await _check_same(visit, ticket, text)
        return cls(visit, ticket)

    @classmethod
    async def find(cls, request: Request, id: str) -> "Turn":
        unknown = MidwatchError("TURN_UNKNOWN", "There is no such turn.", "Use the id as it was given.")
        try:
            agent, conversation, key = base64.urlsafe_b64decode(f"{id}==").decode().split("\n")
        except ValueError:
            raise unknown from None
        visit = Visit.of(request, agent)
        sound = key.startswith("said:") and "\0" not in conversation + key
        if sound and await visit.find(conversation) and await visit.desk.store.journal.accepted(conversation, key):
            return cls(visit, Ticket(conversation, key, repeat=True))
        raise unknown

    @cached_property
    def id(self) -> str:
        """It says where to look, and proves nothing."""
        parts = (self.visit.desk.store.agent, self.ticket.conversation, self.ticket.key)
        return base64.urlsafe_b64encode("\n".join(parts).encode()).decode().rstrip("=")

    @property
    def conversation(self) -> str:
        return self.visit.caller.shown(self.ticket.conversation)

    @property
    def headers(self) -> dict[str, str]:
        return {"Location": f"/api/turns/{self.id}"}

    async def is_answered(self) -> bool:
        return bool(await self.visit.desk.store.journal.reply_to(self.ticket.conversation, self.ticket.key))

    async def as_json(self, shape: Callable[[Reply], Response] = answer) -> Response:
        try:
            response = await self.visit.answer(lambda _: self.visit.agent.reply(self.ticket), shape)
        except MidwatchError as error:
            response = refusal(error, self.visit.desk.config.redactor)
        response.headers.update(self.headers)
        return response

    def as_stream(self, last_event: str | None = None) -> Response:
        feed = self.visit.service.feeds.follow(partial(self.visit.agent.reply, self.ticket), self.id)
        headers = {**self.headers, "Cache-Control": "no-cache, no-transform"}
        return EventSourceResponse(self._events(feed, last_event or ""), headers=headers, sep="\n")

    async def _events(self, feed: Feed, last_event: str) -> AsyncIterator[bytes]:
        visit = self.visit
        last = re.fullmatch(rf"{self.id}\.(\w+)\.([0-9]{{1,9}})", last_event)
        source, count = (last[1], int(last[2])) if last else (feed.id, 0)
        seen = count if source == feed.id else 0
        async for fresh in feed.progress(seen):
            if source != feed.id:
                source, lost = feed.id, Retrying("the turn was taken up again")
                yield self._encode(source, 0, [events.of_progress(lost)], numbered=False)
            yield self._encode(source, seen, [events.of_progress(each) for each in fresh])
            seen += len(fresh)
        ending: Reply | Failure
        try:
            ending = visit.shown(await feed.reply())
        except MidwatchError as error:
            ending = Failure.of(error, visit.desk.config.redactor)
        last_ones = list(
            events.of_ending(ending, await visit.link_for(ending) if isinstance(ending, Reply) else None)
        )
        seen = min(count, len(last_ones) - 1) if source == _ENDING else 0
        yield self._encode(_ENDING, seen, last_ones[seen:], numbered=isinstance(ending, Reply))

    def _encode(self, source: str, seen: int, batch: list[events.Event], numbered: bool = True) -> bytes:
        return b"".join(
            ServerSentEvent(
                msgspec.json.encode({"type": name, **data}).decode(),
                event=name,
                id=f"{self.id}.{source}.{number}" if numbered else None,
                sep="\n",
            ).encode()
            for number, (name, data) in enumerate(batch, seen + 1)
        )


async def _check_same(visit: Visit, ticket: Ticket, text: str) -> None:
    """The inbox is read first, since a message only ever moves from there to the journal."""
    journal = visit.desk.store.journal
    waiting = await journal.unheard(ticket.conversation)
    for event in (*waiting, *(entry.event for entry in await journal.read(ticket.conversation))):
        match event:
            case e.Heard(ticket.key, e.Said(text=first)) if first != visit.desk.config.redactor.text(text):
                cause = "This Idempotency-Key came with another message before."
                raise MidwatchError("IDEMPOTENCY_KEY_REUSED", cause, "Give each message a key of its own.")
