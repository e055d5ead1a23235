"""What a skill's `bind(engine, adapter)` is given. Each method blocks in a thread, and is awaited in async code."""

import asyncio
import hashlib
import logging
import re
from collections.abc import AsyncIterator, Awaitable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from midwatch.channels.bridge import Bridge
from midwatch.channels.contract import Place
from midwatch.channels.station import Station
from midwatch.errors import MidwatchError
from midwatch.plumbing.waiting import retrying
from midwatch.records import Conversation, Principal, Ticket, chat_of, new_id
from midwatch.tools import faults, threads
from midwatch.tools.messaging import IncomingMessage, OutgoingMessage
from midwatch.tools.skill import Skill

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.5
RETRY_SECONDS = (1, 2, 4, 8, 15, *[30] * 9)
"""While a platform is too far down to say whether a chat is served. From then on, delivery has its own patience."""

_CHAT = re.compile(r"-?[0-9]+|[CDG][A-Z0-9]+")


@asynccontextmanager
async def bound(station: Station) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        for skill in station.agent.toolbox.skills.values():
            if skill.bind:
                voice = Voice(station, skill.name, Bridge(skill.name))
                stack.push_async_callback(voice.bridge.close)
                await _bind(skill, voice)
        yield


async def _bind(skill: Skill, voice: "Voice") -> None:
    assert skill.bind
    agent = voice.station.agent
    try:
        async with asyncio.timeout(agent.desk.config.settings.limits.tool_seconds):
            await threads.call(skill.bind, BoundEngine(voice), BoundAdapter(voice))
    except Exception as error:
        cause = f"{faults.place(error, skill.folder)}: bind() failed: {faults.describe(error)}"
        problem = MidwatchError("SKILL_BIND_FAILED", cause, "It must return soon. The skill's tools stay.")
        agent.toolbox.warnings.append(problem)
        logger.error("%s", problem)


class BoundEngine:
    def __init__(self, voice: "Voice") -> None:
        self._voice = voice

    def start(self, message: IncomingMessage) -> str | Awaitable[str]:
        """Start a turn whose answer is posted. Returns its conversation's id, once no crash can lose it."""
        return self._voice.bridge.run(self._voice.start, message)

    def handle(self, message: IncomingMessage, adapter: object = None) -> str | Awaitable[str]:
        """Run a turn in a new conversation, and return its answer. Only its approval cards are posted."""
        return self._voice.bridge.run(self._voice.answer, message)


class BoundAdapter:
    """One for all the agent's channels: a chat's id says which is meant."""

    def __init__(self, voice: "Voice") -> None:
        self._voice = voice
        if "slack" in voice.station.receptions:
            from midwatch.channels.bound_slack import SlackClient

            self.slack_client = SlackClient(voice)

    def send(self, message: OutgoingMessage) -> str | Awaitable[str]:
        """Post a message. Returns its conversation's id, once no crash or outage can lose it."""
        return self._voice.bridge.run(self._voice.send, message)

    def request_human_approval(self, *arguments: object, **named: object) -> bool:
        fix = 'Give the tool `"human": "approve"`, and have a turn call it.'
        raise MidwatchError("BIND_UNSUPPORTED", "Only the gate asks for approvals.", fix)


@dataclass(frozen=True)
class Voice:
    """One skill's way to the chats."""

    station: Station
    skill: str
    bridge: Bridge

    async def send(self, message: OutgoingMessage) -> str:
        return (await self.announce(message)).conversation

    async def announce(self, message: OutgoingMessage) -> Ticket:
        place, key = await self._home(message)
        return await self.station.agent.intake.announce(place, message.text, key)

    async def start(self, message: IncomingMessage) -> str:
        return (await self._say(*await self._home(message), message)).conversation

    async def answer(self, message: IncomingMessage) -> str:
        agent, (place, key) = self.station.agent, await self._home(message)
        own = replace(place, id=f"{key}:asked", cards_only=True)
        reply, seen = await agent.reply(await self._say(own, key, message)), 0
        while reply.status == "needs_approval":
            await asyncio.sleep(POLL_SECONDS)  # the decision may be made in another process
            for letter in await agent.desk.store.journal.replies(own.id, seen):
                reply, seen = letter.reply, letter.seq
        if reply.error:
            raise MidwatchError(reply.error.code, reply.text)
        return reply.text

    async def locate(self, chat: str, thread: str | None = None) -> Place:
        known = await self._named(chat)
        place = await self._locate(str(known.address if known else chat))
        return await self._locate(f"{chat_of(place.address)}:{thread}") if thread else place

    async def _named(self, id: str) -> Conversation | None:
        """A chat's id never names one, or an API caller could draw the skill's messages elsewhere."""
        known = None if _CHAT.fullmatch(id) else await self.station.agent.desk.store.journal.conversation(id)
        return known if known and known.has_cards else None

    async def _locate(self, name: str) -> Place:
        return await retrying(lambda: self.station.locate(name), RETRY_SECONDS)

    async def _home(self, message: OutgoingMessage | IncomingMessage) -> tuple[Conversation, str]:
        """The conversation of the people there, so that they can ask about it, and the message's key."""
        # A skill may bring a class of its own, with no more than `text` and `channel_id`.
        thread, given = getattr(message, "thread_id", None), getattr(message, "message_id", None)
        chat, store = str(message.channel_id), self.station.agent.desk.store
        own = hashlib.sha256(f"{chat} {thread} {given}".encode()).hexdigest()[:16] if given else new_id()
        place, key = await self.locate(chat, thread), f"skill:{self.skill}:{own}"
        known, id = None if thread else await self._named(chat), place.address
        if known and not known.cards_only:
            return known, key
        if re.fullmatch(r"slack:[CG]\w+", place.address):
            id = key  # its first post begins a thread
        elif id.startswith("slack:") and (known := await store.journal.conversation_at(id, place.audience)):
            return known, key
        return Conversation(id, store.agent, place.audience, place.address), key

    async def _say(self, place: Conversation, key: str, message: IncomingMessage) -> Ticket:
        files = "\n".join(f"[file: {name}]" for name in message.non_image_files)
        text = "\n\n".join(filter(None, [message.extra_system_prompt, message.text, files]))
        asker = Principal("skill", self.skill, "alert")
        return await self.station.agent.intake.say(place, asker, text, key=key, images=message.images)
