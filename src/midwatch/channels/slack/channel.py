"""Slack as a `Channel`."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

import msgspec

from midwatch.channels.contract import Card, Channel, File, Incoming, MessageGone, Notice, Place, Post, Prose, Sent
from midwatch.channels.reception import Reception
from midwatch.channels.slack import addresses, blocks, confiding, examination, onboarding, reactions
from midwatch.channels.slack.hearing import Hearing
from midwatch.channels.slack.identity import principal
from midwatch.channels.slack.reactions import Reacted
from midwatch.channels.slack.receiver import TIMESTAMP, Joined, Posted, Receiver
from midwatch.channels.slack.socket_mode import Socket
from midwatch.channels.slack.webhook import Webhook
from midwatch.config.adapter import SlackHttp
from midwatch.errors import MidwatchError, PermanentError, Unavailable
from midwatch.records import Principal, Table
from midwatch.runner import Tasks
from midwatch.slack import writing
from midwatch.slack.api import Api, Refused, insist
from midwatch.slack.directory import Directory

if TYPE_CHECKING:
    from fastapi import APIRouter
from midwatch.store.arrivals import Ignored

logger = logging.getLogger(__name__)

WORKING = "thinking_face"
TOKEN_CHECK_SECONDS = 60.0
_NO_THREAD = (
    "cannot_reply_to_message",
    "restricted_action_thread_locked",
    "restricted_action_non_threadable_channel",
)


class SlackChannel(Channel):
    """A message's ref is `CHAT:TS`."""

    platform = "slack"
    room = writing.ROOM
    card_room = 9000

    def __init__(self, api: Api) -> None:
        self._api, self._directory = api, Directory(api)
        self._hearing = Hearing(api, self._directory)
        self._transport = Webhook(api, api.settings) if isinstance(api.settings, SlackHttp) else Socket(api)
        self.trouble = Unavailable("SLACK_CONNECTING", "Slack is not connected yet.", "Try again shortly.")

    @property
    def trouble(self) -> MidwatchError | None:
        """The socket has a token of its own, and stays open when the bot's is revoked."""
        return self._api.rejection or self._deaf

    @trouble.setter
    def trouble(self, trouble: MidwatchError | None) -> None:
        self._deaf = trouble

    async def open(self) -> None:
        await self._transport.open()
        if lacking := examination.missing_scopes(await self._directory.me()):
            logger.warning("%s", lacking)

    async def aclose(self) -> None:
        try:
            if isinstance(self._transport, Webhook):
                await self._transport.aclose()
        finally:
            await self._api.aclose()

    async def serve(self, reception: Reception) -> None:
        receiver = Receiver(self._api, self._directory, reception)
        for chat in self._api.settings.allowed_channels or ():
            await receiver.joined(Joined(chat))
        async with Tasks() as tasks:
            tasks.start(self._check_token())
            await self._transport.serve(receiver, self._report)

    def routes(self, reception: Reception) -> "APIRouter | None":
        managed = isinstance(self._api.settings, SlackHttp) and self._api.settings.managed
        return self._transport.router if managed and isinstance(self._transport, Webhook) else None

    async def translate(self, payload: Any, reception: Reception) -> Incoming | Ignored | None:
        event: Posted | Joined | Reacted = msgspec.convert(payload, Posted | Joined | Reacted)
        store = reception.agent.desk.store
        try:
            if isinstance(event, Reacted):
                await reactions.count(event, self._api, self._directory, reception)
                return None
            if isinstance(event, Joined):
                return await onboarding.translate(event, self._api, self._directory, store)
            return await self._hearing.translate(event, store.journal)
        except Refused as error:
            if error.code not in ("SLACK_BAD_TOKEN", "SLACK_MISSING_SCOPE"):
                raise
            # The message is not at fault, and Slack will not send it again: it waits for the fix.
            raise Unavailable(error.code, error.cause, error.fix) from None

    async def send(self, address: str, post: Post) -> Sent:
        """The chat is checked each time, since it may have been shared with outsiders in the meantime."""
        chat, thread = addresses.parse(address)
        await self._directory.served_chat(chat)
        try:
            return await self._post(post, chat, thread)
        except Refused as error:
            if not (thread and error.reason in _NO_THREAD):
                raise
            logger.warning("The thread %s takes no reply, so a message goes to its chat. %s", address, error.cause)
        return await self._post(post, chat, None)

    async def confide(self, id: str, text: str, url: str) -> Sent:
        return await confiding.confide(self._api, id, text, url)

    async def link(self, address: str) -> str | None:
        chat, thread = addresses.parse(address)
        return thread and (await self._api.call("chat.getPermalink", channel=chat, message_ts=thread))["permalink"]

    async def find_thread(self, address: str, word: str) -> Sent | None:
        chat, thread = addresses.parse(address)
        if thread or addresses.is_direct(chat):
            return None
        me, recent = (
            await self._directory.me(),
            await self._api.call("conversations.history", channel=chat, limit=100),
        )
        own = [it["ts"] for it in recent["messages"] if it.get("user") == me.user and word in str(it)]
        return Sent(f"{chat}:{own[-1]}", addresses.place(chat, own[-1]).address) if own else None

    async def edit(self, ref: str, post: Prose | Card) -> None:
        chat, _, ts = ref.partition(":")
        await self._directory.served_chat(chat)
        try:
            await self._write(post, channel=chat, ts=ts)
        except Refused as error:
            if error.reason in ("message_not_found", "edit_window_closed"):
                raise MessageGone(error.code, error.cause) from None
            raise

    async def delete(self, ref: str) -> None:
        chat, _, ts = ref.partition(":")
        try:
            await self._api.call("chat.delete", channel=chat, ts=ts)
        except Refused as error:
            if error.reason != "message_not_found":
                raise

    async def locate(self, address: str) -> Place:
        id, thread = addresses.parse(address)
        if thread and not TIMESTAMP.fullmatch(thread):
            fix = "Write slack:CHANNEL:TS, with a ts such as 1712345678.000100."
            raise PermanentError("CHANNEL_NOT_SERVED", f'"{thread[:80]}" names no thread.', fix)
        self._directory.forget(id)
        if not (chat := await self._directory.served_chat(id)).joined:
            raise PermanentError("CHANNEL_NOT_SERVED", f"The bot is not in {chat}.", "Invite it with /invite.")
        return addresses.place(id, thread)

    async def identify(self, id: str, address: str) -> Principal:
        self._directory.forget(id, chat := addresses.parse(address)[0])
        by = await principal(id, self._directory, self._api.config)
        if address.startswith("slack:") and id not in await self._directory.members(chat):
            raise PermanentError("PERSON_NOT_SERVED", f"{by} is not in {chat}.", "They can join it again.")
        return by

    def examine(self) -> AsyncIterator[str | MidwatchError]:
        return examination.examine(self._api, self._directory)

    def draft_gaps(self, address: str) -> tuple[float, float]:
        """A channel takes a post a second, and a workspace 50 edits a minute, some of which cards need."""
        return 1.5, 1.5

    @asynccontextmanager
    async def working(self, address: str, key: str | None) -> AsyncIterator[None]:
        ts = (key or "").rpartition(":")[2]
        mark, marked = {"channel": addresses.parse(address)[0], "timestamp": ts, "name": WORKING}, False
        if TIMESTAMP.fullmatch(ts):
            with suppress(MidwatchError):
                marked = bool(await self._api.call("reactions.add", **mark))
        try:
            yield
        finally:
            if marked and (task := asyncio.current_task()) and not task.cancelling():
                await insist(self._api, "reactions.remove", **mark)

    async def _post(self, post: Post, chat: str, thread: str | None) -> Sent:
        if isinstance(post, File):
            return Sent(await self._api.upload(post.name, post.data, post.title, chat, thread))
        ts, strayed = await self._write(post, channel=chat, thread_ts=thread)
        begins = (strayed or not thread) and not addresses.is_direct(chat)
        return Sent(f"{chat}:{ts}", addresses.place(chat, ts).address if begins else None)

    async def _write(self, post: Prose | Notice | Card | Table, **where: str | None) -> writing.Written:
        match post:
            case Prose(text):
                return await writing.write_markdown(self._api, where, text)
            case Notice():
                return await writing.write(self._api, where, blocks.notice(post))
            case Card():
                return await writing.write(self._api, where, blocks.card(post))
            case Table():
                return await writing.write(self._api, where, blocks.table(post), blocks.table(post, as_text=True))

    async def _check_token(self) -> None:
        """Or a bot that nobody writes to would look ready until it is needed."""
        while True:
            await asyncio.sleep(TOKEN_CHECK_SECONDS)
            known = self._api.rejection
            with suppress(MidwatchError):
                await self._api.call("auth.test")
            if self._api.rejection and not known:
                logger.warning("%s", self._api.rejection)

    def _report(self, trouble: MidwatchError | None) -> None:
        if trouble and str(trouble) != str(self._deaf):
            logger.warning("%s", trouble)
        elif self._deaf and not trouble:
            logger.info("Listening to Slack.")
        self.trouble = trouble
