"""The one gate: every call is validated, prepared and given its verdict here."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from midwatch.config import Config
from midwatch.errors import MidwatchError
from midwatch.gate import asking, detours, planning, preparing, refusals, waivers
from midwatch.gate.people import is_approver
from midwatch.gate.rules import Case, Rulebook
from midwatch.memory import Memory
from midwatch.records import (
    Answer,
    Call,
    Choice,
    Conversation,
    Level,
    Outcome,
    Prepared,
    Verdict,
    Wait,
    doubt,
    highest,
)
from midwatch.store import Store
from midwatch.tools import Context, InputNeeded, Plan, Tool
from midwatch.tools.toolbox import Toolbox


@dataclass(frozen=True)
class Judgement:
    tool: Tool
    ctx: Context
    prepared: Prepared
    verdict: Verdict
    detour: Call | Wait | None = None
    """What must come first: a dependency or a selection. The rest is then only what is known so far."""


@dataclass(frozen=True)
class Gate:
    config: Config
    toolbox: Toolbox
    store: Store
    memory: Memory
    clock: Callable[[], float]
    rules: Rulebook

    async def judge(
        self,
        call: Call,
        conversation: Conversation,
        outside: bool,
        answers: Mapping[str, Answer] = {},
        doubted: float = 0,
    ) -> Judgement | Outcome:
        """The verdict on `call`, or the outcome of one that is invalid. Runs nothing and stores nothing.

        `outside` says that the conversation holds text that no approver wrote. A call that is `doubted` only
        reads, or asks.
        """
        try:
            tool = await self.toolbox.find(call.tool, call.asker, conversation)
            planning.validate(tool, call)
            ctx = Context(
                tool.source, call, conversation, self.config, self.store, self.memory, self.clock, answers
            )
            ctx.plan, floor, detour = await planning.plan(tool, ctx)
        except MidwatchError as error:
            missing = error.missing if isinstance(error, InputNeeded) else ()
            return Outcome("invalid", self.config.redactor.text(str(error)), error.code, missing=missing)

        own = ctx.plan.level or tool.level
        verdict = self._by_level(tool, ctx.plan, own, floor)
        asks = highest(own, verdict.level) != "auto" or call.origin == "undo" or bool(doubted)
        prepared = preparing.prepare(self.config, tool, call, ctx.plan, asks)
        if detour and verdict.level != "deny":
            return _with_detour(tool, ctx, prepared, verdict, detour)
        if not detour and self.rules.covers(tool.names):
            prepared, verdict = await self._by_rules(ctx, prepared, verdict)
        final = await refusals.refusal(ctx, prepared, verdict)
        final = final or await self._by_origin(tool, ctx, prepared, verdict, outside)
        if doubted and prepared.effect != "read" and final.level != "deny":
            final = _doubting(final, doubted)
        return _concluded(tool, ctx, prepared, verdict, final)

    async def may_only_read(self, call: Call, conversation: Conversation) -> bool:
        """False if that can be ruled out without preparing it, which for a write can mean a dry run."""
        try:
            return (await self.toolbox.find(call.tool, call.asker, conversation)).read_only is not False
        except MidwatchError:
            return False

    def _by_level(self, tool: Tool, plan: Plan, own: Level, floor: Level) -> Verdict:
        level, reason = own, plan.reason or f"the {tool.source} skill's level for this call is {own}"
        name, override = self.config.settings.human.override(tool.names) or ("", None)
        if override and highest(override, floor) == override:
            level, reason = override, f"human.overrides sets {name} to {override}"
        level = highest(level, floor)
        return Verdict(level, self.config.redactor.text(reason), before_rules=level)

    async def _by_rules(self, ctx: Context, prepared: Prepared, verdict: Verdict) -> tuple[Prepared, Verdict]:
        case = Case.of(ctx.call, prepared, ctx.conversation, self.clock())
        verdict = await asyncio.to_thread(self.rules.apply, verdict, case)
        if verdict.raised and prepared.effect == "undeclared":
            prepared = replace(prepared, effect="write")
        return prepared, replace(verdict, ruled=verdict.ruling, reason=self.config.redactor.text(verdict.reason))

    async def _by_origin(
        self, tool: Tool, ctx: Context, prepared: Prepared, ruled: Verdict, outside: bool
    ) -> Verdict:
        """What the rules left, given where the call comes from. Only what no rule raised can be waived."""
        call, plan = ctx.call, ctx.plan
        if call.origin == "undo":
            return Verdict("approve", f"it takes back {call.parent}") if ruled.level == "auto" else ruled
        if ruled.raised:
            return ruled
        if plan.standing and ruled.level == "auto":
            return _for_standing_text(ctx, ruled, outside or self.toolbox.outside)
        if ruled.level == (plan.level or tool.level) == "approve":
            return await waivers.apply(tool, ctx, prepared, ruled)
        return ruled


def _with_detour(
    tool: Tool, ctx: Context, prepared: Prepared, verdict: Verdict, detour: Call | Choice
) -> Judgement:
    if isinstance(detour, Call):
        return Judgement(tool, ctx, prepared, verdict, detour)
    if ctx.call.origin in refusals.UNASKED:
        return _concluded(tool, ctx, prepared, verdict, refusals.cannot_ask(ctx.call, "it asks for a choice"))
    return Judgement(tool, ctx, prepared, verdict, detours.selection(detour, ctx, prepared))


def _for_standing_text(ctx: Context, verdict: Verdict, outside: bool) -> Verdict:
    if ctx.plan.reviewed:
        why = "a person approves each revision of this text"
    elif not is_approver(ctx.asker, ctx.project.settings.human.approvers):
        why = f"{ctx.asker} is not an approver"
    elif outside:
        why = "this conversation holds text from outside"
    else:
        return verdict
    return Verdict("approve", f"it changes the agent's standing instructions, and {why}", proposal=True)


def _doubting(verdict: Verdict, doubted: float) -> Verdict:
    level, reason = highest(verdict.level, "approve"), f"{doubt(doubted)}; check that first"
    return replace(verdict, level=level, reason=reason, grant=None, doubted=doubted)


def _concluded(tool: Tool, ctx: Context, prepared: Prepared, ruled: Verdict, final: Verdict) -> Judgement:
    """What the rules were given and what they said stays on record, whatever was made of it."""
    if final is not ruled:
        final = replace(final, before_rules=ruled.before_rules, ruled=ruled.ruled)
    return Judgement(tool, ctx, prepared, asking.with_terms(ctx, prepared, final))
