"""What another agent may do: call a tool, wait for it, answer its selection, and withdraw it."""

import asyncio
import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
from msgspec.structs import replace

from midwatch import events as e
from midwatch.agent import Agent
from midwatch.api.mcp import errand, offer
from midwatch.api.mcp.errand import Errand, conversation_of
from midwatch.errors import MidwatchError
from midwatch.plumbing.waiting import within
from midwatch.records import Conversation, Principal
from midwatch.store.errands import ErrandBook
from midwatch.store.ledger import WaitRow
from midwatch.tools.catalogue import Catalogue

POLL_SECONDS = 0.5
READ_SECONDS, WRITE_SECONDS = 60, 3600
"""For how long a repeat gets an outcome that nobody has collected, in place of a new call."""

_ID = re.compile(r"(?:[0-9a-f]{16}-[0-9]{1,9}\.)?([0-9a-f]{16})-([0-9]{1,9})")


@dataclass(frozen=True)
class Errands:
    """MCP has no idempotency key. So an errand's id is a digest of its caller and its call, and a number that
    goes up only once the caller has had the outcome. A repeat thereby finds it, from any process.
    """

    agent: Agent
    caller: Principal

    @cached_property
    def _book(self) -> ErrandBook:
        return ErrandBook(self.agent.desk.store, self.caller.identity)

    async def catalogue(self) -> Catalogue:
        return await self.agent.toolbox.catalogue(self.caller, await self._place())

    async def call(self, name: str, input: dict[str, Any]) -> tuple[str, bool]:
        """The id of its errand, and whether that was made earlier."""
        intake, tool = self.agent.intake, offer.find(await self.catalogue(), name)
        call = intake.call(tool.name, input, self.caller)
        within = await self._holder(call.input) if tool.source == offer.RESULTS else ""
        spelt = msgspec.json.encode([self.caller.identity, call.tool, call.input], order="sorted")
        digest = hashlib.sha256(spelt).hexdigest()[:16]
        while True:
            id = f"{within}{digest}-{await self._book.told(digest) + 1}"
            place = replace(await self._place(), id=conversation_of(id))
            if not (await intake.invoke(place, call, id, kept=await self._book.kept())).repeat:
                return id, False
            earlier = await self.look(id)
            fresh = self.agent.desk.clock() - earlier.at < (READ_SECONDS if earlier.reads else WRITE_SECONDS)
            if fresh or not earlier.is_over:
                return id, True
            await self.collect(earlier)

    async def own(self, id: str) -> str:
        """Another's errand is as absent as one that never was."""
        journal, conversation = self.agent.desk.store.journal, conversation_of(id)
        place = await journal.conversation(conversation) if _ID.fullmatch(id) else None
        if place and place.audience == self.caller.identity and await journal.accepted(place.id, f"invoked:{id}"):
            return id
        raise MidwatchError("CALL_UNKNOWN", f"You have made no call {id[:60]!r}.", "Copy `call` from its result.")

    async def choose(self, selection: str, option: str) -> str:
        """The id of its errand. Choosing the same again changes nothing."""
        row = await self.agent.desk.store.ledger.wait(selection, "selection")
        if not row or row.wait.call.asker.identity != self.caller.identity:
            cause = f"You have no selection {selection[:60]!r}."
            raise MidwatchError("NOT_A_SELECTION", cause, "Copy its id from the result. People decide approvals.")
        id = await self.own(row.conversation.removeprefix(conversation_of("")))
        if not (row.decision == "chosen" and await self._was_chosen(row, option)):
            await self.agent.intake.choose(selection, option, self.caller)
        return id

    async def cancel(self, id: str) -> str:
        await self.agent.intake.cancel(conversation_of(await self.own(id)), self.caller)
        return id

    async def look(self, id: str) -> Errand:
        return await errand.read(self.agent.desk.store.journal, id, self.agent.desk.clock())

    async def go_on(self, id: str, busy: bool) -> Errand:
        """As it stands in a moment. A decision may be heard, and its call run, in another process."""
        if busy:
            await within(POLL_SECONDS, self.agent.switchboard.advance(conversation_of(id)))
        else:
            await asyncio.sleep(POLL_SECONDS)
        return await self.look(id)

    async def collect(self, it: Errand) -> None:
        """The caller is being told how it stands. If it is over, the same call is a new one from now on."""
        journal, match = self.agent.desk.store.journal, _ID.fullmatch(it.id)
        assert match
        for letter in await journal.undelivered(conversation_of(it.id)):
            if not letter.address:
                await journal.delivered(letter)
        if it.kept:
            await self._book.keep(it.kept)
        if it.is_over:
            await self._book.tell(match[1], int(match[2]))

    async def _was_chosen(self, row: WaitRow, option: str) -> bool:
        assert row.wait.choice
        meant = {option, *(each.id for each in row.wait.choice.meant_by(option))}
        entries = await self.agent.desk.store.journal.read(row.conversation)
        inputs = (entry.event.input for entry in entries if isinstance(entry.event, e.Heard))
        return any(isinstance(it, e.Chose) and it.wait == row.wait.id and it.option in meant for it in inputs)

    async def _place(self) -> Conversation:
        return await self.agent.intake.place(None, self.caller)

    async def _holder(self, input: dict[str, Any]) -> str:
        handle = str(input.get("handle", ""))[:80]
        if found := handle.isalnum() and await self._book.holder(handle):
            return f"{found.removeprefix(conversation_of(''))}."
        cause = f"You have no stored result {handle!r}."
        raise MidwatchError("RESULT_UNKNOWN", cause, "Give the handle that the digest of a large result names.")
