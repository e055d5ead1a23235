"""Starts a reply's read-only calls while the model is still writing the rest of it."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from midwatch import events as e
from midwatch.engine.calls import MOST_AT_ONCE
from midwatch.engine.holder import Holder
from midwatch.gate import Gate, Judgement
from midwatch.records import Call, Outcome
from midwatch.tools import running, threads


@dataclass
class Prefetcher:
    """Only a call that would have started at once anyway. It is judged again once the reply is whole."""

    holder: Holder
    gate: Gate
    _started: dict[str, tuple[str, asyncio.Task[Outcome]]] = field(default_factory=dict)
    """By call: the fingerprint of what was sent, and the task."""

    async def offer(self, call: Call) -> bool:
        """Start `call` if it may. False if no later call of its reply may either."""
        holder, state = self.holder, self.holder.state
        if len(self._started) >= MOST_AT_ONCE or not await self.gate.may_only_read(call, holder.conversation):
            return False
        judgement = await self.gate.judge(call, holder.conversation, state.outside, state.kept)
        if not isinstance(judgement, Judgement) or judgement.detour or judgement.verdict.level != "auto":
            return False
        prepared = judgement.prepared
        if prepared.effect == "read" and not prepared.lane:
            holder.note(e.Prefetched(call, judgement.verdict))
            await holder.flush()  # so that it is on record, and a former holder starts nothing
            if state.turn and not state.turn.cancelled:
                self._started[call.id] = prepared.fingerprint, launch(judgement)
        return prepared.effect != "write"

    def take(self, judgement: Judgement) -> asyncio.Task[Outcome] | None:
        """The task of a call that is now to start, if what it sent is what would be sent now."""
        fingerprint, task = self._started.get(id := judgement.ctx.call.id, (None, None))
        if fingerprint != judgement.prepared.fingerprint:
            return None
        del self._started[id]
        return task

    def give_up(self) -> list[asyncio.Task[Outcome]]:
        """Those that nothing took."""
        started, self._started = self._started, {}
        return [task for _, task in started.values()]


async def abort(tasks: Collection[asyncio.Task[Any]]) -> None:
    """Cancel them, and wait no longer than a call is given to stop."""
    if tasks:
        for task in tasks:
            task.cancel()
        await asyncio.wait([asyncio.gather(*tasks, return_exceptions=True)], timeout=threads.GRACE_SECONDS)


def launch(judgement: Judgement) -> asyncio.Task[Outcome]:
    async def run() -> Outcome:
        threads.owner.set(judgement.ctx.call.id)
        return await running.run(judgement.tool, judgement.prepared.input, judgement.ctx)

    return asyncio.create_task(run())
