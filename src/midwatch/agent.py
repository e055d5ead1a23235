"""The agent as a program sees it: each request is stored, and its reply waited for."""

import asyncio
from collections.abc import AsyncIterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

from msgspec.structs import replace

from midwatch import events as e
from midwatch.accounts.linking import Ending
from midwatch.desk import Desk
from midwatch.engine import Engine
from midwatch.errors import MidwatchError, PermanentError
from midwatch.experience import Run
from midwatch.gate import Judgement
from midwatch.intake import Intake
from midwatch.memory.dates import Moment, seconds
from midwatch.messages import Image
from midwatch.noting import Erased, Recalled, Visibility
from midwatch.progress import Watcher
from midwatch.records import OPERATOR, Failure, Principal, Reply, Ticket, Verdict
from midwatch.runner import Runner, Switchboard
from midwatch.store.jobs import ADVANCE, CHECK, CheckKey
from midwatch.store.journal import Letter
from midwatch.tools import running
from midwatch.tools.finder import Match
from midwatch.tools.toolbox import Toolbox

DRAIN_SECONDS = 30

Who = str | Principal | None
"""A name that your program vouches for. Left out, it is the operator of this machine."""


@dataclass
class Agent:
    """Get one from `midwatch.open`.

    What goes wrong within a turn comes back as a reply whose status is `error`. A request that is not
    accepted, such as a vote on an approval that has closed, raises a `MidwatchError` and changes nothing.
    """

    desk: Desk
    toolbox: Toolbox
    engine: Engine
    switchboard: Switchboard
    runner: Runner
    _address: str | None
    _queues: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    @cached_property
    def intake(self) -> Intake:
        """The same requests, for an entrance that must acknowledge one before its reply is there."""
        return Intake(self.desk, self.engine.mind, self.switchboard)

    async def chat(
        self,
        text: str,
        conversation: str | None = None,
        *,
        by: Who = None,
        audience: str | None = None,
        images: Sequence[Image] = (),
        attachment: str | AsyncIterable[bytes] | None = None,
        context: Mapping[str, Any] | None = None,
        key: str | None = None,
        watch: Watcher | None = None,
    ) -> Reply:
        """One turn. Sending the same `key` to a conversation again returns the first reply.

        A conversation is its first asker's alone, unless `audience` names a group that shares it.
        `context` is for its tools alone, and holds until another is given.
        """
        asker = self.desk.identify(by)
        async with self._in_order(conversation):
            place = await self.intake.place(conversation, asker, audience, self._address)
            ticket = await self.intake.say(
                place, asker, text, key=key, images=images, attachment=attachment, session=context, bounded=False
            )
        return await self.reply(ticket, watch)

    async def invoke(
        self,
        tool: str,
        input: dict[str, Any] | None = None,
        conversation: str | None = None,
        *,
        by: Who = None,
        audience: str | None = None,
        context: Mapping[str, Any] | None = None,
        key: str | None = None,
        watch: Watcher | None = None,
    ) -> Reply:
        """Call one tool through the gate, with no model. Its result is `reply.data`."""
        call = self.intake.call(tool, input, self.desk.identify(by))
        async with self._in_order(conversation):
            place = await self.intake.place(conversation, call.asker, audience, self._address)
            ticket = await self.intake.invoke(place, call, key, context, bounded=False)
        return await self.reply(ticket, watch)

    async def check(self, tool: str, input: dict[str, Any] | None = None, *, by: Who = None) -> Verdict:
        """What the gate would say of a call. Runs nothing."""
        call = self.intake.call(tool, input, self.desk.identify(by))
        judgement = await self.engine.gate.judge(call, await self.intake.place(None, call.asker), outside=False)
        if isinstance(judgement, Judgement):
            return judgement.verdict
        raise MidwatchError(str(judgement.code), judgement.text)

    async def approve(
        self,
        id: str,
        by: Who = None,
        *,
        confirm: str | None = None,
        always: bool = False,
        watch: Watcher | None = None,
    ) -> Reply:
        """Let a pending call run, and go on with its turn. `always` takes up an offered grant."""
        vote = e.Voted(self.desk.identify(by), id, True, self.desk.clock(), always=always)
        return await self._vote(vote, confirm, watch)

    async def deny(self, id: str, by: Who = None, *, reason: str = "", watch: Watcher | None = None) -> Reply:
        """Refuse a pending call. The model is told, with `reason`, and goes on."""
        return await self._vote(e.Voted(self.desk.identify(by), id, False, self.desk.clock(), reason), None, watch)

    async def select(self, id: str, option: str | int, by: Who = None, *, watch: Watcher | None = None) -> Reply:
        """Answer a pending selection with an option's id, number or label, and go on with its turn."""
        return await self._decided(*await self.intake.choose(id, str(option), self.desk.identify(by)), watch)

    async def undo(
        self, id: str, by: Who = None, *, audience: str | None = None, watch: Watcher | None = None
    ) -> Reply:
        """Ask for the call that takes back call `id`. It always waits for approval."""
        return await self.reply(await self.intake.undo(id, self.desk.identify(by), audience), watch)

    async def rate(
        self,
        conversation: str,
        good: bool | None,
        why: str = "",
        *,
        turn: int | None = None,
        by: Who = None,
        audience: str | None = None,
    ) -> int:
        """Say how the model's last answer, or that of `turn`, turned out; None takes it back. Returns its turn."""
        rated = e.Rated(self.desk.identify(by), turn or 0, good, why=why)
        busy = await self.desk.store.holds.is_held(conversation)
        number = await self.intake.rate(conversation, rated, audience)
        if not busy:  # a turn under way hears it by itself
            await self.switchboard.advance(conversation)
        return number

    async def reflect(self) -> list[Run]:
        """Learn now from all that waits for the background. Returns the runs that were reflected on."""
        from midwatch.tutor import hindsight

        return await hindsight.catch_up(self.desk)

    async def checked(self, reply: Reply) -> list[Reply]:
        """Wait until the checks in `reply.checking` have ended, and return the replies that nobody has seen."""
        store, id = self.desk.store, reply.conversation
        await self.switchboard.advance(id)
        while ahead := [it for it in await store.jobs.of_kind(CHECK) if CheckKey.of(it.key).call in reply.checking]:
            if ahead[0].due_at <= self.desk.clock():
                await self.switchboard.advance(id)
                await store.jobs.finish(ahead[0])
            else:
                await asyncio.sleep(0.2)
        return [await self._collect(letter) for letter in await store.journal.undelivered(id)]

    async def search_tools(
        self, text: str, limit: int = 5, *, by: Who = None, ask_model: bool = True
    ) -> list[Match]:
        """The tools for a request, the best first. If none matches, the model is asked to put it in other words."""
        asker = self.desk.identify(by)
        catalogue = await self.toolbox.catalogue(asker, await self.intake.place(None, asker))
        return await self.engine.mind.search_tools(catalogue, text, max(limit, 0), ask_model)

    def teach(self, tool: str, request: str) -> None:
        """Have the search learn that `tool` served `request`, as it does by itself in a turn."""
        self.toolbox.finder.learn(self.toolbox.get(tool).name, request, OPERATOR)

    async def remember(
        self,
        text: str,
        at: Moment = None,
        run: str | None = None,
        *,
        by: Who = None,
        audience: str | None = None,
        kind: str = "fact",
        lane: str = "",
        visibility: Visibility = "global",
        key: str = "",
        metadata: dict[str, Any] | None = None,
    ) -> str:
        """Keep a note, and return its id. The notes of one `run` are searched as context for each other.

        The operator's is for everyone, and anyone else's for them alone, unless `audience` names a group.
        It replaces an earlier note with the same `key`.
        """
        who = self.desk.identify(by)
        note = self.desk.note(text, at, who, await self._audience(who, audience))
        note = replace(note, run=str(run or ""), kind=kind, lane=lane, visibility=visibility, upsert_key=key)
        return (await self.desk.memory.notes.add([replace(note, metadata=metadata or {})]))[0].id

    async def recall(
        self,
        text: str,
        limit: int = 10,
        *,
        by: Who = None,
        audience: str | None = None,
        kinds: Sequence[str] = (),
        lane: str | None = None,
        run: str = "",
        linked: Sequence[str] = (),
        since: Moment = None,
        until: Moment = None,
    ) -> list[Recalled]:
        """The notes, lessons and past turns that `by` may read and that match `text`, the best first."""
        who = self.desk.identify(by)
        query = self.desk.memory.notes.reader(text, await self._audience(who, audience), actor=who.identity)
        query = replace(query, limit=limit, kinds=tuple(kinds), lane=lane, run=run, linked=tuple(linked))
        return await self.desk.recall(replace(query, since=seconds(since), until=seconds(until)))

    async def forget(self, *, note: str = "", run: str = "", conversation: str = "", person: str = "") -> Erased:
        """Delete one of these for good, with all that was derived from it."""
        erased = await self.desk.forget(note=note, run=run, conversation=conversation, person=person)
        await self.toolbox.finder.relearn()
        return erased

    async def refresh_tools(self) -> None:
        """Ask every source for its tools again."""
        await self.toolbox.refresh()

    def diagnostics(self) -> dict[str, dict[str, Any]]:
        """The state of the HTTP tools' `circuits` and of the MCP `servers`."""
        return self.toolbox.diagnostics()

    async def link(self, by: Who = None) -> str:
        """The URL at which `by` signs in. It works once, for 15 minutes; show it to nobody else."""
        return await self.desk.linking.link(self.desk.identify(by))

    async def supply_token(self, token: str, by: Who = None, *, seconds: float | None = None) -> None:
        """Have the calls of `by` carry this bearer token, for `seconds` or until it is replaced or unlinked."""
        await self.desk.linking.supply(self.desk.identify(by).identity, token, seconds)

    async def unlink(self, by: Who = None) -> Ending:
        """Forget the tokens of `by`, and log them out at the backend."""
        return await self.desk.linking.unlink(self.desk.identify(by).identity)

    async def cancel(self, conversation: str, by: Who = None, *, audience: str | None = None) -> Reply:
        """Stop a conversation's turn and withdraw its approvals. A write that has started is left to finish."""
        return await self.reply(await self.intake.cancel(conversation, self.desk.identify(by), audience))

    async def reply(self, ticket: Ticket, watch: Watcher | None = None) -> Reply:
        """Wait for the reply to a message, call or cancel that `intake` took."""
        letter = await self._letter(ticket, watch)
        if not letter:  # every message, call and cancel gets one, so this repeats one that was deleted
            cause = f"This was already answered, and conversation {ticket.conversation} has been deleted since."
            raise MidwatchError("CONVERSATION_DELETED", cause, "Send it with a new key.")
        return await self._collect(letter)

    async def recover(self, conversation: str | None = None) -> list[Reply]:
        """Finish the turns that a crash left, and collect the replies that nobody has seen."""
        store = self.desk.store
        await self.desk.settle()
        await store.jobs.revive()
        stuck = []
        checking = [CheckKey.of(job.key).conversation for job in await store.jobs.due([CHECK], self.desk.clock())]
        for id in (*(job.key for job in await store.jobs.of_kind(ADVANCE)), *checking):
            if conversation in (None, id) and not await store.holds.is_held(id):
                try:
                    await self.switchboard.advance(id)
                except PermanentError as error:
                    stuck.append(Reply("error", str(error), error=Failure.of(error), conversation=id))
        return [await self._collect(letter) for letter in await store.journal.undelivered(conversation)] + stuck

    async def drain(self, seconds: float = DRAIN_SECONDS) -> None:
        """Start no more jobs, and give the turns under way this long to end and be delivered."""
        await self.runner.stop(self.switchboard.tasks, seconds)

    async def _audience(self, who: Principal, group: str | None) -> str:
        return (await self.intake.place(None, who, group)).audience

    def _in_order(self, conversation: str | None) -> asyncio.Lock:
        """Requests that are made at once are stored in the order they were made."""
        return self._queues.setdefault(conversation, asyncio.Lock()) if conversation else asyncio.Lock()

    async def _vote(self, vote: e.Voted, phrase: str | None, watch: Watcher | None) -> Reply:
        return await self._decided(vote, await self.intake.vote(vote, phrase), watch)

    async def _decided(self, vote: e.Voted | e.Chose, ticket: Ticket, watch: Watcher | None) -> Reply:
        letter = await self._letter(ticket, watch)
        row = await self.intake.counted(vote)
        if not letter:
            raise self.desk.closed(row)
        return await self._collect(letter)

    async def _letter(self, ticket: Ticket, watch: Watcher | None) -> Letter | None:
        earlier = ticket.repeat and await self.desk.store.journal.reply_to(ticket.conversation, ticket.key)
        return earlier or await self.switchboard.reply_to(ticket.conversation, ticket.key, watch)

    async def _collect(self, letter: Letter) -> Reply:
        reply = letter.reply
        if reply.handle and reply.data is None:
            reply = replace(
                reply, data=await running.whole(self.desk.store.results.chunks(reply.conversation, reply.handle))
            )
        if not letter.address:
            await self.desk.store.journal.delivered(letter)
        return reply
