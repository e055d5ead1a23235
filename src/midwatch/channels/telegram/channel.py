"""The contract of a channel, met by the other modules here."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import msgspec
from telegramify_markdown import utf16_len

from midwatch.channels.contract import Card, Channel, Incoming, MessageGone, Place, Post, Prose, Sent
from midwatch.channels.reception import Reception
from midwatch.channels.telegram import examination, polling, prose, reactions
from midwatch.channels.telegram.api import Api
from midwatch.channels.telegram.chats import PLATFORM, Chats
from midwatch.channels.telegram.drawing import MENTIONS_ROOM
from midwatch.channels.telegram.hearing import Hearing
from midwatch.channels.telegram.posting import Poster
from midwatch.channels.telegram.presses import Presses
from midwatch.channels.telegram.wire import Arrival
from midwatch.config import Config
from midwatch.errors import MidwatchError
from midwatch.records import Principal
from midwatch.runner import Tasks
from midwatch.store.arrivals import Ignored

logger = logging.getLogger(__name__)

TYPING_SECONDS = 4.5
"""Telegram shows it for five."""


class Telegram(Channel):
    platform = PLATFORM
    room = prose.ROOM
    card_room = prose.ROOM - MENTIONS_ROOM

    def __init__(self, config: Config, api: Api) -> None:
        self._api, self._respond = api, config.settings.adapter.telegram.respond
        self._chats = Chats(config, api)
        self._poster = Poster(api, self._chats)

    async def open(self) -> None:
        if not self._chats.allowed:
            logger.warning("%s", examination.serves_nobody())
        logger.info("Telegram knows this agent as @%s.", (await self._api.me()).username)

    async def aclose(self) -> None:
        await self._api.aclose()

    async def serve(self, reception: Reception) -> None:
        await polling.poll(self._api, reception)

    async def translate(self, payload: Any, reception: Reception) -> Incoming | Ignored | None:
        arrival, presses = msgspec.convert(payload, Arrival), Presses(self._poster, reception)
        if arrival.reaction:
            await reactions.count(arrival.reaction, self._chats, reception)
            return None
        if arrival.press:
            await presses.press(arrival.press)
            return None
        return await Hearing(self._poster, presses, self._respond).hear(arrival.messages)

    async def send(self, address: str, post: Post) -> Sent:
        return Sent(await self._poster.send(address, post))

    async def edit(self, ref: str, post: Prose | Card) -> None:
        await self._poster.edit(ref, post)

    async def delete(self, ref: str) -> None:
        with suppress(MessageGone):
            await self._poster.change(ref, "deleteMessage")

    async def locate(self, address: str) -> Place:
        return await self._chats.locate(address)

    async def identify(self, id: str, address: str) -> Principal:
        return await self._chats.identify(id, address)

    def examine(self) -> AsyncIterator[str | MidwatchError]:
        return examination.examine(self._api, self._chats, self._respond)

    def draft_gaps(self, address: str) -> tuple[float, float]:
        """A group takes 20 messages a minute, a private chat one a second, and a bot sends 30 a second in all."""
        return 6 if address.startswith(f"{PLATFORM}:-") else 1.5, 0.1

    def size(self, text: str) -> int:
        return utf16_len(text)

    def split(self, text: str) -> list[Prose]:
        return [Prose(piece) for piece in prose.split(text)]

    @asynccontextmanager
    async def working(self, address: str, key: str | None) -> AsyncIterator[None]:
        async with Tasks() as tasks:
            tasks.start(self._type(address))
            yield

    async def _type(self, address: str) -> None:
        with suppress(MidwatchError):
            chat, topic = await self._chats.parse(address)
            while True:
                at = {"chat_id": self._chats.current(chat), "message_thread_id": topic}
                await self._api.call("sendChatAction", action="typing", **at)
                await asyncio.sleep(TYPING_SECONDS)
