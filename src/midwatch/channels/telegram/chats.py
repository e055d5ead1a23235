"""Where the agent may speak, and who people are there.

A group that becomes a supergroup gets a new id. Addresses keep the id that the config lists, so its conversation,
cards and schedules go on. Telegram remembers the move, so nothing is stored.
"""

import logging
import re
from collections import deque
from contextlib import suppress

from msgspec.structs import replace

from midwatch.channels.contract import Place
from midwatch.channels.telegram.api import Api, Moved, Refused
from midwatch.channels.telegram.wire import Member, Message, Party
from midwatch.config import Config
from midwatch.errors import MidwatchError, PermanentError
from midwatch.gate import people
from midwatch.records import Principal

logger = logging.getLogger(__name__)

PLATFORM = "telegram"
_SUPERGROUPS = -(10**12)
"""Their ids, and those of channels, are below this. A group's is above it, and a private chat's is its person's."""
_ADDRESS = re.compile(rf"{PLATFORM}:(-?[0-9]{{1,19}})(?::([0-9]{{1,10}}))?")


def place(chat: int, topic: int | None) -> Place:
    audience = f"{PLATFORM}:{chat}"
    return Place(f"{audience}:{topic}" if topic else audience, audience)


def not_listed(chat: Party) -> PermanentError:
    fix = f"To serve it, add {chat.id} to adapter.telegram.allowed_chat_ids."
    return PermanentError("CHANNEL_NOT_SERVED", f'The Telegram chat "{chat}" is not served.', fix)


def is_account(id: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,19}", id))


class Chats:
    def __init__(self, config: Config, api: Api) -> None:
        self._settings, self._api = config.settings, api
        self.allowed = list(dict.fromkeys(map(int, config.settings.adapter.telegram.allowed_chat_ids)))
        self._moved: dict[int, int] = {}
        self._names: dict[str, str] = {}
        self._strangers: deque[int] = deque(maxlen=1000)

    @property
    def approvers(self) -> list[str]:
        """What `human.approvers` means for Telegram. A username matches nobody, but shows that a limit is meant."""
        settings = self._settings
        entries = (entry for name in settings.human.approvers for entry in settings.people.get(name, [name]))
        has_slack = settings.adapter.slack_kind in settings.adapter.kinds
        ours = (f"{PLATFORM}:",) if has_slack else (f"{PLATFORM}:", "@")
        return [it.removeprefix(f"{PLATFORM}:") for it in entries if is_account(it) or it.startswith(ours)]

    def current(self, chat: int) -> int:
        """The id by which Telegram knows a listed chat now."""
        return self._moved.get(chat, chat)

    def follow(self, old: int, new: int) -> None:
        if self._moved.get(old) != new:
            logger.info("The Telegram group %d has become the supergroup %d, and is still served.", old, new)
        self._moved[old] = new

    async def admit(self, message: Message) -> int | None:
        """The id under which its chat is listed. If it is not, the log says so once."""
        if (old := message.migrate_from_chat_id) and old in self.allowed:
            self.follow(old, message.chat.id)
        id = message.chat.id
        if not (chat := await self._listed(id)) and id not in self._strangers:
            self._strangers.append(id)
            logger.warning("%s", not_listed(message.chat))
        return chat

    async def parse(self, address: str) -> tuple[int, int | None]:
        """A listed chat, and the topic if there is one."""
        parts = _ADDRESS.fullmatch(address)
        if parts and (chat := await self._listed(int(parts[1]))):
            return chat, int(parts[2]) if parts[2] else None
        fix = "Add the chat to adapter.telegram.allowed_chat_ids." if parts else "Write telegram:CHAT[:TOPIC]."
        raise PermanentError("CHANNEL_NOT_SERVED", f'"{address[:80]}" is not a chat that is served.', fix)

    async def locate(self, address: str) -> Place:
        """Telegram tells that a person has blocked the bot only when it writes to them."""
        chat, topic = await self.parse(address)
        with suppress(Refused):
            if chat > 0 or (await self.member(chat, (await self._api.me()).id)).is_present:
                return place(chat, topic)
        raise PermanentError("CHANNEL_NOT_SERVED", f"The bot is not in the Telegram chat {chat}.", "Add it there.")

    def principal(self, user: Party, chat: int) -> Principal:
        known = people.identify(self._settings.people, PLATFORM, str(user.id), str(user))
        return replace(known, approver=user.id == chat and not self.approvers)

    async def identify(self, id: str, address: str) -> Principal:
        with suppress(Refused):
            chat, _ = await self.parse(address)
            if str(chat) == id:
                return self.principal(Party(chat, title=await self.name(id, chat)), chat)
            if is_account(id) and chat < 0:
                member = await self.member(chat, int(id))
                if member.is_present and not member.user.is_bot:
                    return self.principal(member.user, chat)
        fix = "Add them to the chat. If they are in it, make the bot an admin there, so that it can tell."
        raise PermanentError("PERSON_NOT_SERVED", f"{id[:40]} is not a member of {address}.", fix)

    async def name(self, id: str, chat: int) -> str:
        """What to call an account in a mention. No post waits for it, since the id will do."""
        if id not in self._names:
            with suppress(MidwatchError):
                self._names[id] = str((await self.member(chat, int(id))).user)
        return self._names.get(id) or str(people.identify(self._settings.people, PLATFORM, id))

    async def member(self, chat: int, user: int) -> Member:
        try:
            return await self._api.member(self.current(chat), user)
        except Moved as moved:
            self.follow(chat, moved.to)
            return await self._api.member(moved.to, user)

    async def _listed(self, id: int) -> int | None:
        if id in self.allowed:
            return id
        if id < _SUPERGROUPS and id not in self._moved.values() and id not in self._strangers:
            for group in [chat for chat in self.allowed if _SUPERGROUPS < self.current(chat) < 0]:
                with suppress(Refused):
                    await self.member(group, (await self._api.me()).id)
        return next((old for old, new in self._moved.items() if new == id), None)
