"""What Slack sends, whichever way it came. When a method returns, it may be acknowledged."""

import asyncio
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import msgspec

from midwatch.channels.contract import Form, Notice
from midwatch.channels.reception import Reception
from midwatch.channels.slack import addresses, blocks, reactions
from midwatch.channels.slack.identity import principal
from midwatch.errors import MidwatchError
from midwatch.messages import Record
from midwatch.plumbing.waiting import within
from midwatch.runner import Tasks
from midwatch.slack import reading
from midwatch.slack.api import Api, Json, insist
from midwatch.slack.directory import Directory

logger = logging.getLogger(__name__)

ACK_SECONDS = 2.5
"""Slack waits for three."""
TIMESTAMP = re.compile(r"\d{1,11}\.\d{1,9}")
_SPOKEN = (None, "file_share", "thread_broadcast", "me_message")


class Posted(Record, frozen=True, tag="posted"):
    team: str
    chat: str
    message: reading.Message
    thread: str | None = None
    thread_author: str | None = None
    unspoken: Literal["bot", "edit"] | None = None
    """A mention that gets no answer is stored all the same, so that `explain` can say why."""

    def key(self, ts: str) -> str:
        """Of a message in this chat: the same for its `message`, its `app_mention` and every retry."""
        return f"{self.team}:{self.chat}:{ts}"

    @property
    def address(self) -> str:
        """Direct messages outside a thread are one conversation. Any other message begins a thread."""
        thread = self.thread or (None if addresses.is_direct(self.chat) else self.message.ts)
        return addresses.place(self.chat, thread).address


class Joined(Record, frozen=True, tag="joined"):
    chat: str
    user: str | None = None
    """None at the start, for a channel in `allowed_channels`."""


class Click(Record, frozen=True):
    user: str
    address: str
    action: str
    typed: str | None = None
    trigger: str | None = None
    card: str | None = None


class Malformed(MidwatchError):
    def __init__(self, why: object) -> None:
        super().__init__(
            "REQUEST_MALFORMED", f"That is not what Slack sends: {why}.", "Send Slack's payload as is."
        )


class Receiver:
    def __init__(self, api: Api, directory: Directory, reception: Reception) -> None:
        self._api, self._directory, self._reception = api, directory, reception
        self.tasks = Tasks()

    async def take(self, payload: Any) -> None:
        """Raises `Malformed`. A kind of payload that it has no use for is let pass."""
        with _well_formed():
            found = _event(payload) if payload["type"] == "event_callback" else _click(payload)
        match found:
            case Posted(message=message):
                key = found.key(f"{message.ts}:{found.unspoken}" if found.unspoken else message.ts)
                await self._arrive(key, found.address, float(message.ts), found)
            case Joined(chat):
                self._directory.forget(chat)
                await self.joined(found)
            case reactions.Reacted():
                await self._arrive(found.key, f"reactions:{found.chat}", found.at, found)
            case Click():
                decided = asyncio.Event()
                self.tasks.start(self._answer(found, decided))
                await within(ACK_SECONDS, decided.wait())
            case None if payload["type"] == "app_rate_limited":
                logger.warning("Slack is dropping events: the app got over 30,000 in an hour.")

    async def joined(self, event: Joined) -> None:
        if self._api.config.settings.onboarding.enabled:
            now = self._reception.agent.desk.clock()
            await self._arrive(f"joined:{event.chat}:{event.user}:{now}", f"onboarding:{event.chat}", now, event)

    async def aclose(self) -> None:
        """A click that was acknowledged gets a moment for its answer."""
        try:
            if running := list(self.tasks):
                await asyncio.wait(running, timeout=ACK_SECONDS)
        finally:
            await self.tasks.close()

    async def _arrive(self, key: str, lane: str, position: float, event: Record) -> None:
        await self._reception.arrive(key, lane, position, msgspec.to_builtins(event))

    async def _answer(self, click: Click, decided: asyncio.Event) -> None:
        try:
            answer = await self._press(click)
        except MidwatchError as error:
            answer = f"Nothing was decided. {error}"
        except Exception:
            logger.exception("A click in %s failed", click.address)
            answer = "That failed, and the log says why. The card shows what was decided."
        decided.set()
        if answer:
            await whisper(self._api, click.address, click.user, answer)

    async def _press(self, click: Click) -> str | None:
        await self._directory.served_chat(addresses.parse(click.address)[0])
        by = await principal(click.user, self._directory, self._api.config)
        answer = await self._reception.press(by, click.address, click.action, click.typed, click.card)
        if not isinstance(answer, Form):
            return answer
        view = blocks.dialog(answer, f"{click.address} {answer.action}")
        try:
            await self._api.call("views.open", trigger_id=click.trigger, view=view)
        except MidwatchError as error:
            return f"The dialog did not open. {error.cause} Press the button again."
        return None


async def whisper(api: Api, address: str, user: str, text: str) -> None:
    """For that person's eyes only."""
    (chat, thread), (preview, drawn) = addresses.parse(address), blocks.notice(Notice(text))
    try:
        await insist(
            api, "chat.postEphemeral", channel=chat, thread_ts=thread, user=user, text=preview, blocks=drawn
        )
    except MidwatchError as error:
        logger.warning('%s in %s could not be told "%s" %s', user, chat, text, error)


@contextmanager
def _well_formed() -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise Malformed(f"it lacks {error}") from None
    except (TypeError, ValueError, IndexError, AttributeError, RecursionError, msgspec.MsgspecError) as error:
        raise Malformed(error) from None


def _checked(found: Any) -> Any:
    """A record is not checked when it is made, only when it is read."""
    return msgspec.convert(msgspec.to_builtins(found), type(found))


def _event(payload: Json) -> Any:
    event = payload["event"]
    if event["type"] == "member_joined_channel":
        return _checked(Joined(event["channel"], event["user"]))
    if event["type"] in reactions.EVENTS:
        return (reacted := reactions.read(event)) and _checked(reacted)
    # A mention that an edit added comes as an `app_mention` with `edited`.
    unspoken: Any = "bot" if event.get("bot_id") else "edit" if event.get("edited") else None
    spoken = event.get("subtype") in _SPOKEN and not unspoken and event.get("user")
    if not (event["type"] in ("message", "app_mention") if spoken else unspoken and event["type"] == "app_mention"):
        return None
    thread = event.get("thread_ts") if event.get("thread_ts") != event["ts"] else None
    if not all(TIMESTAMP.fullmatch(ts) for ts in (event["ts"], thread or event["ts"])):
        raise ValueError("its ts is no timestamp")
    message, author = reading.read(event), event.get("parent_user_id")
    return _checked(Posted(payload["team_id"], event["channel"], message, thread, author, unspoken))


def _click(payload: Json) -> Any:
    if payload["type"] == "view_submission":
        address, _, action = payload["view"]["private_metadata"].partition(" ")
        typed = payload["view"]["state"]["values"][blocks.TYPED][blocks.TYPED]["value"]
        return _checked(Click(payload["user"]["id"], address, action, typed or ""))
    if payload["type"] != "block_actions":
        return None
    # An answer in a thread that has no replies yet would be seen by nobody.
    chat, message = payload["channel"]["id"], payload.get("message") or {}
    place, card = addresses.place(chat, message.get("thread_ts")), message.get("ts") and f"{chat}:{message['ts']}"
    action = payload["actions"][0].get("value") or ""
    return _checked(
        Click(payload["user"]["id"], place.address, action, trigger=payload.get("trigger_id"), card=card)
    )
