"""Makes a stored message an `Incoming`: whether it is for the agent, and what stands around it."""

import logging
import time
from collections import deque
from dataclasses import dataclass, field

from midwatch.channels import ignoring
from midwatch.channels.contract import Incoming, Place
from midwatch.channels.slack import addresses, files
from midwatch.channels.slack.identity import principal
from midwatch.channels.slack.receiver import Posted, whisper
from midwatch.errors import PermanentError
from midwatch.records import Conversation, Principal, when
from midwatch.slack import reading
from midwatch.slack.api import Api, Refused
from midwatch.slack.directory import Directory
from midwatch.slack.reading import MENTION, Message
from midwatch.store.arrivals import Ignored
from midwatch.store.journal import Journal

logger = logging.getLogger(__name__)

MOST_EARLIER, MOST_EARLIER_CHARS, MOST_CHARS_EACH = 100, 30_000, 6000
LATE_SECONDS = 600
FILE_SECONDS = 120
"""How long a message waits for its files. A firewall may block their host alone."""


@dataclass
class Hearing:
    api: Api
    directory: Directory
    called_to: deque[str] = field(default_factory=lambda: deque(maxlen=1000))
    """Threads where it was mentioned. A bare mention is answered without beginning a conversation."""

    async def translate(self, event: Posted, journal: Journal) -> Incoming | Ignored | None:
        message, me = event.message, (await self.directory.me()).user
        place = addresses.place(*addresses.parse(event.address))
        if message.user == me:
            return None
        if event.unspoken:
            why = ignoring.EDITED if event.unspoken == "edit" else ignoring.FROM_A_BOT
            return Ignored.of(place.address, message.user or "bot", why)
        known = await journal.conversation_at(place.address, place.audience) if event.thread else None
        called = f"<@{me}>" in message.text or addresses.is_direct(event.chat)
        inside = bool(known) or event.thread_author == me or place.address in self.called_to
        listens = inside or self.api.settings.respond == "all"
        follows = listens and not MENTION.match(message.text)
        if not (called or follows or self.api.config.settings.heartbeat.enabled):
            why = ignoring.FOR_ANOTHER if listens else ignoring.NOT_ADDRESSED
            return Ignored.of(place.address, message.user, why)
        if isinstance(by := await self._served(event, called), PermanentError):
            return Ignored.of(place.address, message.user, by)
        text = await reading.named(_without_name(message.text, f"<@{me}>"), self.directory)
        if not (called or follows):
            return Incoming(place, by, text, addressed=False)
        if not inside:
            self.called_to.append(place.address)
        return await self._in_full(event, place, by, text, known, journal)

    async def _served(self, event: Posted, called: bool) -> Principal | PermanentError:
        user = str(event.message.user)
        try:
            await self.directory.served_chat(event.chat)
            return await principal(user, self.directory, self.api.config)
        except PermanentError as error:
            if not error.code.endswith("_NOT_SERVED"):
                raise
            logger.log(logging.WARNING if called else logging.DEBUG, "A message was not answered. %s", error)
            if called and (await self.directory.person(user)).standing in ("member", "guest"):
                await whisper(self.api, addresses.place(event.chat, event.thread).address, user, str(error))
            return error

    async def _in_full(
        self, event: Posted, place: Place, by: Principal, text: str, known: Conversation | None, journal: Journal
    ) -> Incoming:
        message, notes = event.message, []
        try:
            earlier = await self._unseen(event, known, journal) if event.thread else []
        except Refused as error:
            logger.warning("%s", error)
            earlier, notes = [], [f"The earlier messages of this thread could not be read. {error.cause}"]
        age, uploads = time.time() - float(message.ts), [it for each in (*earlier, message) for it in each.files]
        found = await files.fetch(self.api, uploads, patient=age < FILE_SECONDS)
        if message.attached:
            notes.append(f"Shared with it:\n{await reading.named(message.attached, self.directory)}")
        if age > LATE_SECONDS:
            notes.append(f"It was sent at {when(float(message.ts))} and has only now arrived.")
        context = [*_newest(await reading.transcript(earlier, self.directory)), *notes, *found.unread]
        return Incoming(
            place,
            by,
            text,
            conversation=known.id if known else None,
            images=found.images,
            attachment="\n\n".join(found.texts) or None,
            context="\n".join(context) or None,
        )

    async def _unseen(self, event: Posted, known: Conversation | None, journal: Journal) -> list[Message]:
        """What others said since the last message that the conversation took, which brought all before it."""
        me, until = (await self.directory.me()).user, event.message.ts
        replies = self.api.pages(
            "conversations.replies", "messages", channel=event.chat, ts=event.thread, latest=until, limit=1000
        )
        # Every page repeats the thread's first message.
        thread = {it["ts"]: it async for it in replies if float(it["ts"]) < float(until)}
        unseen: list[Message] = []
        for ts, raw in reversed(thread.items()):
            if known and raw.get("user") == me:
                continue
            if known and await journal.accepted(known.id, f"said:{event.key(ts)}"):
                break
            unseen.append(reading.read(raw))
        return unseen[::-1]


def _without_name(text: str, name: str) -> str:
    """People put it before their words or after them, and "cancel" must read the same either way."""
    words = text.strip().removeprefix(name).strip().lstrip(" :,")
    return words.removesuffix(name).strip().rstrip(",") if words.endswith(name) else words


def _newest(entries: list[str]) -> list[str]:
    """The first, which says what the thread is about, and as many of the last as there is room for."""
    cut = [it if len(it) <= MOST_CHARS_EACH else f"{it[:MOST_CHARS_EACH]}… (cut)" for it in entries]
    kept: list[str] = []
    room = MOST_EARLIER_CHARS - MOST_CHARS_EACH
    for entry in cut[:0:-1][: MOST_EARLIER - 1]:
        if (room := room - len(entry)) < 0:
            break
        kept.append(entry)
    left_out = len(cut) - 1 - len(kept)
    return [*cut[:1], *([f"({left_out} messages left out)"] if left_out > 0 else []), *kept[::-1]]
