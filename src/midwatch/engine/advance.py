"""The loop: take a conversation, do its next step until it rests, and let go."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any

from midwatch.config import Config
from midwatch.engine.counsel import Counsel, Mind
from midwatch.engine.flight import Flight
from midwatch.engine.holder import Holder, Line
from midwatch.engine.lessons import Tutor
from midwatch.engine.prefetch import Prefetcher
from midwatch.engine.state import State
from midwatch.engine.steps import Append, Ask, Brief, Compact, Judge, Listen, Rest, Run, Verify, next_step
from midwatch.gate import Gate
from midwatch.store import Store
from midwatch.store.chain import Tail

MOST_CACHED = 256


@dataclass
class Engine:
    config: Config
    store: Store
    gate: Gate
    mind: Mind
    clock: Callable[[], float]
    background: Callable[[Coroutine[Any, Any, None]], None]
    tutor: Tutor
    _folded: dict[str, tuple[State, Tail]] = field(default_factory=dict)
    """Spares recent conversations a fold from their first event."""

    async def advance(self, id: str, line: Line) -> None:
        """Do all that the conversation can do now. After a crash, this is also how it resumes."""
        async with self.store.holds.take(id):
            known = self._folded.pop(id, None) or (State(id), Tail())
            holder = await Holder.take(self.store.journal, known, self.clock, line)
            early = Prefetcher(holder, self.gate)
            flight = Flight(holder, self.gate, early, self.background)
            try:
                await self._loop(holder, flight, Counsel(holder, self.mind, self.config, self.tutor, early))
            finally:
                await flight.abandon()
            self._folded[id] = (holder.state, holder.tail)
            if len(self._folded) > MOST_CACHED:
                del self._folded[next(iter(self._folded))]

    async def _loop(self, holder: Holder, flight: Flight, counsel: Counsel) -> None:
        while True:
            match next_step(holder.state, self.config.settings, self.clock()):
                case Append(events):
                    holder.note(*events)
                case Judge(calls):
                    await flight.judge(calls)
                case Run(calls):
                    await flight.start(calls)
                case Listen():
                    await flight.listen()
                case Brief(turn):
                    await counsel.brief(turn)
                case Compact(turn, cut):
                    await counsel.compact(turn, cut)
                case Ask(turn):
                    await counsel.ask(turn)
                case Verify(turn):
                    await counsel.verify(turn)
                case Rest():
                    if not await holder.flush(resting=True):
                        return


async def settle(id: str, config: Config, store: Store, clock: Callable[[], float]) -> None:
    """Take only the steps that need no tool and no model, unless someone holds the conversation.

    That is enough to find a call uncertain or an approval expired, so a listing can be true.
    """
    async with store.holds.attempt(id) as held:
        if held:
            holder = await Holder.take(store.journal, (State(id), Tail()), clock, Line())
            while True:
                step = next_step(holder.state, config.settings, clock())
                if isinstance(step, Append):
                    holder.note(*step.events)
                elif not await holder.flush(resting=isinstance(step, Rest)):
                    return
