"""What an operator looks up and settles. None of it needs a skill or a model, so it opens quickly."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from midwatch import events as e
from midwatch.accounts import Accounts
from midwatch.accounts.linking import Linking
from midwatch.config import Config
from midwatch.errors import MidwatchError
from midwatch.gate import people
from midwatch.memory import Memory
from midwatch.memory.backends import MEMORY, PROFILES, backend_of
from midwatch.memory.dates import Moment, seconds
from midwatch.memory.notes import Notes
from midwatch.noting import Erased, Note, Query, Recalled
from midwatch.records import OPERATOR, PENDING_KINDS, Conversation, Grant, Principal, when
from midwatch.showing import clip
from midwatch.store import Store
from midwatch.store.ledger import CallRow, WaitRow
from midwatch.store.pauses import Switch
from midwatch.wording import UNSTORABLE

if TYPE_CHECKING:
    from midwatch.desk.forgetting import Forgetting
    from midwatch.experience import Partition
    from midwatch.learning import Loop
    from midwatch.learning.reflection import Source
    from midwatch.models import Model


@dataclass
class Desk:
    config: Config
    store: Store
    clock: Callable[[], float]
    model: "Callable[[], Awaitable[Model]] | None" = None
    """For reflection, once an agent runs on this desk."""
    reflects: bool = True
    """Whether that model may be asked about the agent's own conversations."""
    evidence: "dict[str, Source]" = field(default_factory=dict)

    @cached_property
    def operator(self) -> Principal:
        return people.operator(self.config.settings.people)

    @cached_property
    def memory(self) -> Memory:
        notes = Notes(self.config, self.store, self.clock)
        files, profiles = (backend_of(self.config, self.store.database, area) for area in (MEMORY, PROFILES))
        return Memory(self.config, self.store.memory_log, notes, files, profiles, str(self.operator))

    @cached_property
    def linking(self) -> Linking:
        return Linking(Accounts(self.config, self.store, self.clock))

    @cached_property
    def learning(self) -> "Loop":
        from midwatch.desk.recall import supply
        from midwatch.learning import Loop

        loop = Loop(self.config, self.store, self.clock, self.model)
        loop.suppliers.append(partial(supply, self.memory.notes))
        loop.evidence.update(self.evidence)
        return loop

    async def recall(self, query: Query) -> list[Recalled]:
        """Notes, lessons and past turns, the best first."""
        from midwatch.desk.recall import recall

        return await recall(self.memory.notes, self.learning, query)

    def note(self, text: str, at: Moment, by: Principal, audience: str) -> Note:
        """One for our own agent. What is for the operator is for everyone."""
        home = self.config.settings.learning
        note = Note(text, project=home.project, env=home.env, agent_id=self.config.agent, actor=by.identity)
        return replace(note, at=seconds(at) or 0, audience="" if audience == OPERATOR else audience)

    async def forget(
        self,
        *,
        note: str = "",
        run: str = "",
        conversation: str = "",
        person: str = "",
        within: "Partition | None" = None,
        author: str = "",
    ) -> Erased:
        """Delete one of these, with all that was derived from it.

        `within` keeps a run to one project and env, and `author` its notes to those of one actor.
        """
        if sum(map(bool, (note, run, conversation, person))) != 1 or UNSTORABLE.search(
            note + run + conversation + person
        ):
            raise MidwatchError(
                "FORGET_WHAT", "Deleting takes one name.", "Name a note, run, conversation or person."
            )
        await self.settle()
        forgetting = self.forgetting
        if conversation:
            return await forgetting.conversation((await self.conversation(conversation)).id)
        if person:
            return await forgetting.person(person)
        return await (forgetting.note(note) if note else forgetting.run(run, within, author))

    @property
    def forgetting(self) -> "Forgetting":
        from midwatch.desk.forgetting import Forgetting

        return Forgetting(self.config, self.store, self.memory, self.learning, self.linking, self.clock)

    def identify(self, who: str | Principal | None) -> Principal:
        if isinstance(who, str):
            return people.identify(self.config.settings.people, people.LIBRARY, self.config.redactor.text(who))
        return who or self.operator

    async def settle(self) -> None:
        """Record what time and crashes have decided: approvals that expired, writes that were cut off."""
        ledger = self.store.ledger
        running = [call.conversation for call in await ledger.unsettled_calls() if call.status == "running"]
        for id in {*running, *(row.conversation for row in await ledger.overdue_waits(self.clock()))}:
            await self._settle(id)

    async def _settle(self, conversation: str) -> None:
        from midwatch.engine import settle

        await settle(conversation, self.config, self.store, self.clock)

    async def conversation(self, id: str) -> Conversation:
        if found := await self.store.journal.conversation(id):
            return found
        raise MidwatchError(
            "CONVERSATION_UNKNOWN", f'There is no conversation "{id}".', "See `midwatch logs list`."
        )

    async def approvals(self) -> list[WaitRow]:
        """The open approvals, proposals and selections, the oldest first."""
        await self.settle()
        return await self.store.ledger.open_waits(*PENDING_KINDS)

    async def approval(self, id: str) -> WaitRow:
        """One approval, proposal or selection, open or closed."""
        row = await self.store.ledger.wait(id, *PENDING_KINDS)
        if not row:
            raise MidwatchError(
                "APPROVAL_UNKNOWN", f'There is no approval "{id}".', "See `midwatch approvals list`."
            )
        if row.decision or not row.wait.deadline or self.clock() < row.wait.deadline:
            return row
        await self._settle(row.conversation)
        row = await self.store.ledger.wait(id, row.wait.kind) or row
        return row if row.decision else replace(row, decision="expired")  # its holder is busy, and will agree

    def closed(self, row: WaitRow) -> MidwatchError:
        """Why a vote on `row` comes too late."""
        at = when(row.decided_at or self.clock())
        again = "Ask for the call again."
        if row.decision == "expired" and row.wait.prepared.deadline:
            again += " Its tool limits how long it holds; for an HTTP tool, raise ttl_ms."
        if row.wait.choice:
            cause = f"Selection {row.wait.id} is closed ({row.decision} at {at})."
            return MidwatchError("INPUT_SELECTION_STALE", cause, again)
        if row.decision == "expired":
            cause = f"Approval {row.wait.id} expired at {when(row.wait.deadline or 0)}, and nothing ran."
            return MidwatchError("APPROVAL_EXPIRED", cause, again)
        by = f" by {', '.join(map(str, row.decided_by))}" if row.decided_by else ""
        cause = f"Approval {row.wait.id} was already {row.decision}{by} at {at}."
        return MidwatchError(
            "APPROVAL_CLOSED", cause, f"`midwatch logs show {row.conversation}` tells what followed."
        )

    async def calls(self, *, uncertain: bool = False, limit: int = 50) -> list[CallRow]:
        """The newest first."""
        await self.settle()
        if uncertain:
            return [call for call in await self.store.ledger.unsettled_calls() if call.status == "uncertain"]
        return await self.store.ledger.calls(limit)

    async def resolve(self, id: str, ran: bool, by: str | Principal | None = None) -> None:
        """Say what became of an uncertain call, after which the same call may be made again."""
        from midwatch.engine.flight import hold_of
        from midwatch.tools import threads

        await self.settle()
        row, who = await self.store.ledger.wait(id, "reconciliation"), self.identify(by)
        if not row or row.decision:
            cause = f"Call {id} was already resolved." if row else f'There is no uncertain call "{id}".'
            raise MidwatchError("CALL_NOT_UNCERTAIN", cause, "See `midwatch calls list --uncertain`.")
        people.authorise(who, row.wait)
        if not ran and (id in threads.busy_for or await self.store.holds.is_held(hold_of(id))):
            fix = "Wait until it ends, or stop the process that runs it."
            raise MidwatchError("CALL_STILL_RUNNING", f"Call {id} timed out but is still running.", fix)
        place = await self.conversation(row.conversation)
        await self.store.journal.accept(place, f"resolved:{id}", e.Resolved(who, id, ran), self.clock())
        await self._settle(place.id)

    async def pause(self, paused: bool = True, by: str | Principal | None = None, reason: str = "") -> str:
        """Refuse every write of every agent, or allow them again. Returns what to tell the approver."""
        who = self.identify(by)
        if not people.is_approver(who, self.config.settings.human.approvers):
            raise MidwatchError("NOT_AN_APPROVER", f"{who} may not pause or resume writes.", "Ask an approver.")
        switch = Switch(self.clock(), paused, str(who), clip(self.config.redactor.text(reason), 300))
        changed = await self.store.pauses.switch(switch)
        if not paused:
            return "Writes are allowed again." if changed else "Writes were not paused."
        return (
            f"Writes {'are' if changed else 'were already'} paused, everywhere, approved ones too. "
            "One that has started is left to finish. To end that: midwatch resume"
        )

    async def grants(self) -> list[Grant]:
        return await self.store.ledger.grants(self.clock())

    async def revoke(self, id: str, by: str | Principal | None = None) -> None:
        await self.store.ledger.revoke(id, self.identify(by), self.clock())
