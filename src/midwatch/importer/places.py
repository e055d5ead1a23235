"""Says whose a session is, and who could read it, from its key: `PLATFORM:SCOPE` or `PLATFORM:SCOPE:AGENT`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from midwatch.channels.slack import addresses
from midwatch.channels.telegram import chats
from midwatch.config.agents import DEFAULT
from midwatch.errors import MidwatchError
from midwatch.importer.work import Target, Work
from midwatch.records import OPERATOR, Conversation

_TIMESTAMP = r"[0-9]{9,11}\.[0-9]{6}"
_CHANNEL = r"[CDG][A-Z0-9]+"
_OF_A_LOST_AGENT = re.compile(rf"(?:slack:(?:{_TIMESTAMP}|onboard:{_CHANNEL})|telegram:-?[0-9]+|cli:cli):(.+)")


@dataclass(frozen=True)
class Home:
    target: Target
    places: list[Conversation]
    """Where it goes on with its chat, if it can; then where it is kept once that chat has moved on."""
    unplaced: bool


class Places:
    """mithai keys a Slack session by its thread alone. Its logs of the channels say where that thread is."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self._threads: defaultdict[str, set[str]] = defaultdict(set)
        self._ever = {file.stem.partition(":")[2] for file in work.folder.glob("onboarding/*:*.json")}
        # Agents with no memory of their own shared the top-level one.
        memories = {work.config.folder / "memory", *(it.desk.config.memory_folder for it in work.targets.values())}
        for log in (log for memory in memories for log in memory.glob("channel_context/[CDG]*.md")):
            self._ever.add(log.stem)
            with work.piece(log), log.open(encoding="utf-8-sig", errors="replace") as lines:
                self._note(log.stem, lines)
        for desk in (it.desk for it in work.targets.values() if it.desk.config.memory_backend in ("redis", "s3")):
            for name in desk.memory.list_files("channel_context", glob="[CDG]*.md"):
                self._ever.add(channel := PurePosixPath(name).stem)
                self._note(channel, (desk.memory.read(name) or "").split("\n"))

    def _note(self, channel: str, lines: Iterable[str]) -> None:
        for found in filter(None, map(re.compile(rf"({_TIMESTAMP}) \| ").match, lines)):
            self._threads[found[1]].add(channel)

    def home(self, key: str) -> Home:
        target, own = self._owner(key)
        platform, _, scope = own.partition(":")
        audience, address = OPERATOR, None
        if platform == "telegram" and re.fullmatch(r"-?[0-9]{1,19}", scope):
            place = chats.place(int(scope), None)
            audience, address = place.audience, place.address
        elif platform == "slack" and re.fullmatch(_CHANNEL, chat := scope.removeprefix("onboard:")):
            audience = addresses.place(chat).audience
        elif platform == "slack" and (chat := self._channel(scope, target)):
            place = addresses.place(chat, scope)
            audience, address = place.audience, place.address
        agent = target.desk.store.agent
        live = [Conversation(address, agent, audience, address)] if address else []
        kept = Conversation(f"mithai:{address or own}", agent, audience)
        return Home(target, [*live, kept], platform == "slack" and audience == OPERATOR)

    def _owner(self, key: str) -> tuple[Target, str]:
        targets, (own, _, agent) = self._work.targets, key.rpartition(":")
        if ":" in own and agent in targets:
            return targets[agent], own
        if lost := _OF_A_LOST_AGENT.fullmatch(key):
            cause = f"It is a session of the agent {lost[1]}, which the config does not have."
            raise MidwatchError("AGENT_UNKNOWN", cause, "To keep it, add that agent and import again.")
        return targets.get(DEFAULT, self._work.first), key

    def _channel(self, thread: str, target: Target) -> str:
        """Empty unless it is certain: a wrong guess would show one channel's talk to another."""
        if not re.fullmatch(_TIMESTAMP, thread):
            return ""
        adapter = target.desk.config.settings.adapter
        allowed = set(getattr(adapter, adapter.slack_kind).allowed_channels or ())
        possible = self._threads.get(thread) or (allowed and allowed | self._ever)
        return min(possible) if len(possible) == 1 else ""
