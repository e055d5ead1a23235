"""The steps that involve a model."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

from msgspec.structs import replace

from midwatch import events as e
from midwatch.config import Config
from midwatch.engine import answers, compaction, lessons, limits, prompt, routing
from midwatch.engine.draft import Draft
from midwatch.engine.holder import Holder
from midwatch.engine.prefetch import Prefetcher, abort
from midwatch.engine.state import Turn
from midwatch.errors import MidwatchError
from midwatch.messages import Completion, Message, Request
from midwatch.models import CONTEXT_OVERFLOW, STALE_THINKING, Model
from midwatch.progress import Retrying, ignore
from midwatch.records import Conversation, Failure, Principal, new_id
from midwatch.tools.catalogue import Catalogue
from midwatch.tools.finder import Match
from midwatch.tools.offers import Offer

logger = logging.getLogger(__name__)

_REPAIRABLE: dict[str, e.Fault] = {CONTEXT_OVERFLOW: "overflow", STALE_THINKING: "stale_thinking"}


class Mind(Protocol):
    """An agent's models and prefix. Each raises a `MidwatchError` if it cannot be had."""

    async def model(self) -> Model: ...

    async def verifier(self) -> Model: ...

    async def prefix(self, asker: Principal, conversation: Conversation) -> e.Prefix: ...

    async def offers(self, text: str, asker: Principal, conversation: Conversation) -> list[Offer]:
        """The tools and skills that match `text` best."""

    async def remembered(self, text: str) -> list[str]:
        """What memory has on `text` beyond the prefix."""

    async def named(self, tools: list[str], asker: Principal, conversation: Conversation) -> list[Offer]:
        """Those of `tools` that `asker` has."""

    async def search_tools(self, catalogue: Catalogue, text: str, limit: int, ask_model: bool) -> list[Match]:
        """Outside any turn."""

    def learn(self, tool: str, request: str, conversation: Conversation) -> None: ...


@dataclass
class Counsel:
    holder: Holder
    mind: Mind
    config: Config
    tutor: lessons.Tutor
    early: Prefetcher

    async def brief(self, turn: Turn) -> None:
        holder, settings, found = self.holder, self.config.settings, None
        transcript, single = holder.state.transcript, settings.routing.mode == "single"
        if not (prefix := await self._prefix(turn)):
            return
        if single or routing.searches(prefix):
            if (found := await self._offers(turn, single)) is None:
                return
            if single:
                prefix = replace(prefix, tools=tuple(offer.spec for offer in found if offer.spec))
        if epoch := prompt.epoch_due(transcript, prefix, settings.sessions, holder.clock()):
            holder.note(epoch)
        elif await lessons.are_stale(self.tutor, holder):
            holder.note(e.EpochStarted(prefix, "lessons"))
        hints = [] if found is None else routing.hints(found, transcript, settings.tools.limit)
        if turn.said and (lines := await self.mind.remembered(turn.said.text)):
            hints = [*hints, *routing.untold(lines, transcript)]
        if not isinstance(learned := await lessons.fetch(self.tutor, holder, turn), str):
            (reminded, text), learned = learned, ""
            holder.note(reminded)
            hints = [*hints, *[prompt.note(text)] * bool(text)]
        holder.note(prompt.opening(holder.state, turn, prefix.memory, holder.clock(), hints, learned))
        if not prefix.tools and routing.needs_a_call(turn, settings.routing):
            holder.note(*routing.no_match())

    async def ask(self, turn: Turn) -> None:
        holder, settings = self.holder, self.config.settings.routing
        transcript = holder.state.transcript
        if settings.mode == "single" or routing.searches(transcript.prefix):
            for tool, request in routing.served(holder.state, turn):
                self.mind.learn(tool, request, holder.conversation)
        shown = ignore if routing.needs_a_call(turn, settings) else holder.watch  # it may yet be small talk
        draft = Draft(shown, self.config.redactor, holder.line.bell.set, prefetches=settings.mode != "single")
        await abort(self.early.give_up())
        match await self._consult(turn, self.mind.model, prompt.request(transcript, turn), draft):
            case Completion() as completion:
                draft.end()
                events = answers.read(completion, holder.state, turn, self.config, draft.calls)
                holder.note(*events)
                if isinstance(events[0], e.Faulted):
                    holder.watch(Retrying("the model's reply could not be used"))
            case Failure(code) if code in _REPAIRABLE:
                holder.note(e.Faulted(_REPAIRABLE[code]))
            case Failure() as failure:
                holder.note(e.Stopped(failure))

    async def compact(self, turn: Turn, cut: int) -> None:
        holder, transcript = self.holder, self.holder.state.transcript
        match await self._consult(turn, self.mind.model, compaction.request(transcript, cut)):
            case Completion() as completion if prefix := await self._prefix(turn):
                if self.config.settings.routing.mode == "single" and transcript.prefix:
                    prefix = replace(prefix, tools=transcript.prefix.tools)
                summary = self._text(completion) or "(The model wrote no summary.)"
                holder.note(compaction.epoch(transcript, holder.state.said, cut, summary, prefix, holder.clock()))
            case Failure() as failure:
                holder.note(e.Stopped(failure))

    async def verify(self, turn: Turn) -> None:
        transcript = self.holder.state.transcript
        assert transcript.prefix
        since = transcript.messages[max(transcript.turn_starts, default=0) :]
        match await self._consult(
            turn, self.mind.verifier, compaction.reading("verify", since, transcript.prefix.window)
        ):
            case Completion() as completion if (
                (said := self._text(completion).lstrip("*# ")).upper().startswith("FAIL")
            ):
                doubt = said[len("FAIL") :].lstrip("*:.- \n")
                self.holder.note(
                    e.Verified(f"Warning: this answer may not match the tools' results. {doubt}".strip())
                )
            case Completion():
                self.holder.note(e.Verified())
            case Failure(_, message):
                self.holder.note(e.Verified(f"This answer could not be verified. {message}"))

    async def _consult(
        self, turn: Turn, source: Callable[[], Awaitable[Model]], request: Request, draft: Draft | None = None
    ) -> Completion | Failure | None:
        """One request, within the turn's limits and with an ear on the inbox. None if the turn is cancelled."""
        holder, allowed = self.holder, self.config.settings.limits
        await holder.flush(spend=True)
        if holder.spent_today >= allowed.day_usd:
            return limits.out_of_money(allowed)

        async def complete() -> Completion | Failure:
            try:
                async with asyncio.timeout(allowed.turn_seconds - turn.seconds) as deadline:
                    return await (await source()).complete(request, draft or ignore)
            except Exception as error:
                return limits.out_of_time(allowed) if deadline.expired() else self._failure(error)

        task = holder.start(complete())
        try:
            while not task.done() and not turn.cancelled:
                await holder.listen(lambda: task.done() or bool(draft and draft.written))
                if draft and not task.done():
                    await self._prefetch(draft, turn)
        finally:
            if task.cancel():
                await asyncio.wait([task])
        result = None if task.cancelled() else task.result()
        if isinstance(result, Completion):
            holder.note(e.Spent(result.model, result.usage))
        return None if turn.cancelled else result

    async def _prefetch(self, draft: Draft, turn: Turn) -> None:
        while draft.written and not turn.cancelled:
            calls, use = draft.calls, draft.written.popleft()
            batch = calls[0].batch if calls else new_id()
            if call := answers.call_of(use, self.holder.state, turn, self.config.redactor, batch):
                calls.append(call)
            if not (call and await self.early.offer(call)):
                draft.stop_prefetching()

    async def _offers(self, turn: Turn, single: bool) -> list[Offer] | None:
        """The best matches for the turn's message. None if the turn is to end.

        Where nothing matches, a model that has `tools__search` can look for itself. One that has not is asked
        to put the message in other words.
        """
        assert turn.said
        holder, text = self.holder, turn.said.text
        try:
            found = await self.mind.offers(text, turn.asker, holder.conversation)
            if single and not found:
                match await self._consult(turn, self.mind.model, routing.rephrasing(text)):
                    case Completion() as completion:
                        found = await self.mind.offers(
                            routing.rephrased(completion), turn.asker, holder.conversation
                        )
                    case failure:
                        holder.note(*[e.Stopped(failure)] if failure else [])
                        return None
            if single:
                earlier = await self.mind.named(
                    routing.carried(holder.state.transcript), turn.asker, holder.conversation
                )
                found += [offer for offer in earlier if offer not in found]
        except MidwatchError as error:
            holder.note(e.Stopped(self._failure(error)))
            return None
        return found

    async def _prefix(self, turn: Turn) -> e.Prefix | None:
        try:
            return await self.mind.prefix(turn.asker, self.holder.conversation)
        except (MidwatchError, OSError) as error:
            self.holder.note(e.Stopped(self._failure(error)))
            return None

    def _failure(self, error: Exception) -> Failure:
        if not isinstance(error, MidwatchError):
            logger.debug("Asking the model raised", exc_info=error)
            cause = f"The model could not be asked: {type(error).__name__}: {error}."
            error = MidwatchError("MODEL_FAILED", cause, "Ask again; --verbose shows the traceback.")
        return Failure.of(error, self.config.redactor)

    def _text(self, completion: Completion) -> str:
        return self.config.redactor.text(Message("assistant", completion.parts).text).strip()
