"""Takes calls through the gate, runs them, and notes how they end."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from midwatch import events as e
from midwatch.engine import calls, choices, waits
from midwatch.engine.holder import Holder
from midwatch.engine.prefetch import Prefetcher, abort, launch
from midwatch.engine.state import OpenCall
from midwatch.gate import Gate, Judgement, sign_of_life
from midwatch.progress import CallBegan, CallEnded
from midwatch.records import Call, Outcome, Wait, new_id
from midwatch.tools import Stale, threads
from midwatch.tools.cutoff import CutOff
from midwatch.tools.threads import GRACE_SECONDS


def hold_of(call_id: str) -> str:
    """Held while a call that timed out is still running."""
    return f"\0call {call_id}"


@dataclass
class _Running:
    task: asyncio.Task[Outcome]
    timer: asyncio.TimerHandle
    stopping: asyncio.Task[list[e.Event]] | None = None
    """Once it has been told to stop, this says how it ended."""

    @property
    def ended(self) -> bool:
        return (self.stopping or self.task).done()


@dataclass
class Flight:
    """The calls of one holder."""

    holder: Holder
    gate: Gate
    early: Prefetcher
    background: Callable[[Coroutine[Any, Any, None]], None]
    """Runs what may outlive this holder."""
    _fresh: dict[str, Judgement] = field(default_factory=dict)
    """Judged since anything was last waited for."""
    _running: dict[str, _Running] = field(default_factory=dict)
    _signs_of_life: AsyncExitStack = field(default_factory=AsyncExitStack)

    async def judge(self, batch: list[OpenCall]) -> None:
        for open in batch:
            if judgement := await self._judge(open):
                self._accept(open, judgement)
                if len(batch) > 1 and judgement.prepared.effect == "write":
                    self._fresh.pop(open.id, None)  # others are previewed or asked about before it starts

    async def start(self, ready: list[OpenCall]) -> None:
        """Judge each call again, and start those that still may, once their start is on disk."""
        cleared = [(open, judgement) for open in ready if (judgement := await self._recheck(open))]
        for open, judgement in cleared:
            if judgement.prepared.effect == "write":
                await self._signs_of_life.enter_async_context(self.gate.store.holds.take(sign_of_life(open.id)))
        self.holder.note(*(e.CallStarted(open.id) for open, _ in cleared))
        await self.holder.flush()
        for open, judgement in cleared:
            if open.cancelled_by:  # heard in that very flush
                self.holder.note(e.CallFinished(open.id, calls.cancelled(open)))
            else:
                self.holder.watch(CallBegan(open.call))
                self._launch(open, judgement)

    async def listen(self) -> None:
        self._fresh.clear()
        state = self.holder.state
        for id in self._running:
            open = state.calls[id]
            # A write is left to finish: cutting it off would only make it uncertain.
            if open.cancelled_by and open.prepared and open.prepared.effect != "write":
                self._stop(open, f"{open.cancelled_by} cancelled it")
        await self.holder.listen(lambda: any(it.ended for it in self._running.values()))
        for id in [id for id, it in self._running.items() if it.ended]:
            open, running = state.calls[id], self._running.pop(id)
            running.timer.cancel()
            events = (
                running.stopping.result()
                if running.stopping
                else self._ending(open, running.task, "it was cancelled")
            )
            self.holder.note(*(it for it in events if not (open.cancelled_by and isinstance(it, e.Called))))
            self.holder.watch(
                CallEnded(open.call, open.outcome or Outcome("void", "It is asked anew.", "CALL_VOID"))
            )

    async def abandon(self) -> None:
        """The holder is ending. The next one finds these calls cut off."""
        async with self._signs_of_life:
            tasks: list[asyncio.Task[Any]] = [*self.early.give_up()]
            for running in self._running.values():
                running.timer.cancel()
                tasks.append(running.stopping or running.task)
                if running.stopping and not running.ended:  # after which a late one is no longer this holder's
                    tasks.append(running.task)
            await abort(tasks)

    async def _judge(self, open: OpenCall) -> Judgement | None:
        holder = self.holder
        if any(isinstance(entry.event, e.WaitClosed | e.CallFinished) for entry in holder.unflushed):
            await holder.flush()  # the gate reads the tables that these change
        state = holder.state
        answers, doubted = state.kept | open.answers, state.doubt_on(open)
        judgement = await self.gate.judge(open.call, holder.conversation, state.outside, answers, doubted)
        if isinstance(judgement, Judgement):
            return judgement
        holder.note(e.CallFinished(open.id, judgement))
        return None

    async def _recheck(self, open: OpenCall) -> Judgement | None:
        fresh = self._fresh.pop(open.id, None)
        latest = fresh if fresh and not open.decision else await self._judge(open)
        if not latest:
            return None
        prepared, verdict = latest.prepared, latest.verdict
        changed = (prepared, verdict.level) != (open.prepared, "auto") or latest.detour
        if verdict.level == "deny" or (changed and not open.decision):
            self._accept(open, latest)
        elif latest.detour:
            self._renew(open, "what it was prepared from is out of date")
        elif open.decision and (why := waits.lapsed(open, prepared, verdict, self.holder.clock())):
            self._renew(open, why)
        else:
            return latest
        return None

    def _accept(self, open: OpenCall, judgement: Judgement) -> None:
        match judgement.detour:
            case Call() as needed:
                self.holder.note(e.Called(needed))
            case Wait() as selection:
                self.holder.note(choices.opened(open, selection))
            case None:
                self._fresh[open.id] = judgement
                self.holder.note(e.Judged(open.id, judgement.prepared, judgement.verdict))

    def _renew(self, open: OpenCall, why: str) -> None:
        self.holder.note(_renewed(open, why))

    def _launch(self, open: OpenCall, judgement: Judgement) -> None:
        task, seconds = (
            self.holder.follow(self.early.take(judgement) or launch(judgement)),
            judgement.prepared.timeout,
        )
        timer = task.get_loop().call_later(seconds, self._stop, open, f"it timed out after {seconds:g} seconds")
        self._running[open.id] = _Running(task, timer)

    def _stop(self, open: OpenCall, why: str) -> None:
        running = self._running[open.id]
        if not (running.stopping or running.task.done()):
            running.task.cancel(threads.STOP)
            running.stopping = self.holder.start(self._see_out(open, running.task, why))

    async def _see_out(self, open: OpenCall, task: asyncio.Task[Outcome], why: str) -> list[e.Event]:
        assert open.prepared
        await asyncio.wait([task], timeout=GRACE_SECONDS)
        if task.done():
            return self._ending(open, task, why)
        await self._await_late(open.call, task, record=open.prepared.effect != "read")
        return calls.cut_off(open, why)

    def _ending(self, open: OpenCall, task: asyncio.Task[Outcome], why: str) -> list[e.Event]:
        if task.cancelled():
            return calls.cut_off(open, why)
        try:
            outcome = task.result()
        except CutOff as error:
            return calls.cut_off(open, str(error))
        except Stale as stale:
            why = self.gate.config.redactor.text(str(stale))
            if stale.unasked and not open.decision:
                text = f"{why}. What it was prepared from is out of date, so it did nothing."
                return [e.CallFinished(open.id, Outcome("failed", text, stale.unasked))]
            return [_renewed(open, why, stale.forget)]
        following = [e.Called(outcome.then)] if outcome.then else []
        return [e.CallFinished(open.id, _to_keep(outcome, open.call)), *following]

    async def _await_late(self, call: Call, task: asyncio.Task[Outcome], record: bool) -> None:
        """A thread cannot be killed. It keeps the call's hold until it ends, and its result goes to the inbox."""
        holder, hold = self.holder, AsyncExitStack()
        await hold.enter_async_context(self.gate.store.holds.take(hold_of(call.id)))

        async def linger() -> None:
            async with hold:
                with suppress(CutOff, Stale):
                    late = e.ReturnedLate(call, _to_keep(await task, call))
                    if record:
                        await holder.journal.accept(holder.conversation, f"late:{call.id}", late, holder.clock())

        self.background(linger())


def _to_keep(outcome: Outcome, call: Call) -> Outcome:
    """The model is shown the text, so only a caller of `invoke` needs the data stored beside it."""
    return replace(outcome, data=outcome.data if call.origin in ("invoke", "undo") else None, then=None)


def _renewed(open: OpenCall, why: str, forget: tuple[str, ...] = ()) -> e.Renewed:
    return e.Renewed(replace(open.call, id=new_id(), parent=open.id), why, forget)
