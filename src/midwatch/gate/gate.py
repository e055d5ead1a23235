"""The one gate: every call is validated, prepared and given its verdict here."""

import asyncio
import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from midwatch.config import Config
from midwatch.errors import MidwatchError
from midwatch.gate import detours, preparing
from midwatch.gate.people import is_approver
from midwatch.gate.rules import Case, Rulebook
from midwatch.memory import Memory
from midwatch.plumbing.times import DAY
from midwatch.records import (
    ALERTS,
    HEARTBEAT,
    OPERATOR,
    Answer,
    Call,
    Choice,
    Conversation,
    Level,
    Outcome,
    Prepared,
    Terms,
    Verdict,
    Wait,
    doubt,
    highest,
    when,
)
from midwatch.secrets import MARK
from midwatch.store import Store
from midwatch.tools import Choose, Context, InputNeeded, Needs, Plan, Tool, faults
from midwatch.tools.toolbox import Toolbox

OFFER_AFTER = 3
PROPOSAL_SECONDS = 7 * DAY
_UNASKED = {"check": "a check", "evidence": "a call for evidence"}


def sign_of_life(call_id: str) -> str:
    """Held by whoever started a write. One that is on record as running without it was cut off."""
    return f"\0write {call_id}"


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
            _validate(tool, call)
            ctx = Context(
                tool.source, call, conversation, self.config, self.store, self.memory, self.clock, answers
            )
            ctx.plan, floor, detour = await self._plan(tool, call, ctx)
        except MidwatchError as error:
            missing = error.missing if isinstance(error, InputNeeded) else ()
            return Outcome("invalid", self.config.redactor.text(str(error)), error.code, missing=missing)

        own = ctx.plan.level or tool.level
        verdict = self._by_level(tool, ctx.plan, own, floor)
        asks = highest(own, verdict.level) != "auto" or call.origin == "undo" or bool(doubted)
        prepared = preparing.prepare(self.config, tool, call, ctx.plan, asks)
        verdict = replace(verdict, before_rules=verdict.level)
        if detour and verdict.level != "deny":
            if not (isinstance(detour, Choice) and call.origin in _UNASKED):
                first = self._selection(ctx, prepared, detour) if isinstance(detour, Choice) else detour
                return Judgement(tool, ctx, prepared, verdict, first)
            final = Verdict("deny", f"{_UNASKED[call.origin]} must run unasked, and it asks for a choice")
        else:
            if not detour and self.rules.covers((tool.name, *tool.aliases)):
                prepared, verdict = await self._by_rules(ctx, prepared, verdict)
            final = await self._final(tool, ctx, prepared, verdict, outside)
        final = replace(final, before_rules=verdict.before_rules, ruled=verdict.ruled)
        if doubted and prepared.effect != "read" and final.level != "deny":
            level, reason = highest(final.level, "approve"), f"{doubt(doubted)}; check that first"
            final = replace(final, level=level, reason=reason, grant=None, doubted=doubted)
        return Judgement(tool, ctx, prepared, self._with_terms(final, call, prepared, ctx))

    async def may_only_read(self, call: Call, conversation: Conversation) -> bool:
        """False if that can be ruled out without preparing it, which for a write can mean a dry run."""
        try:
            return (await self.toolbox.find(call.tool, call.asker, conversation)).read_only is not False
        except MidwatchError:
            return False

    async def _plan(self, tool: Tool, call: Call, ctx: Context) -> tuple[Plan, Level, Call | Choice | None]:
        """The tool's plan, and the least level that nothing may lower. A tool that cannot say fails closed."""
        if not tool.prepare:
            return ctx.plan, "auto", None
        try:
            async with asyncio.timeout(self.config.settings.limits.tool_seconds):
                plan = await tool.prepare(msgspec.to_builtins(call.input), ctx)
            if isinstance(plan, Needs):
                return Plan(reason=f"it first needs {plan.tool}"), "auto", detours.dependency(plan, ctx)
            if isinstance(plan, Choose):
                return Plan(reason=plan.prompt, deadline=plan.deadline), "auto", detours.choice(plan, ctx)
            preparing.spelt([plan.private, plan.matters, list(plan.same)])
            return plan, "deny" if plan.forbidden else "auto", None
        except MidwatchError:
            raise
        except Exception as error:
            reason = f"the skill could not judge this call: {faults.describe(error)}"
            return Plan(highest(tool.level, "confirm"), reason), "confirm", None

    def _by_level(self, tool: Tool, plan: Plan, own: Level, floor: Level) -> Verdict:
        level, reason = own, plan.reason or f"the {tool.source} skill's level for this call is {own}"
        name, override = self.config.settings.human.override(tool.names) or ("", None)
        if override and highest(override, floor) == override:
            level, reason = override, f"human.overrides sets {name} to {override}"
        return Verdict(highest(level, floor), self.config.redactor.text(reason))

    async def _by_rules(self, ctx: Context, prepared: Prepared, verdict: Verdict) -> tuple[Prepared, Verdict]:
        case = Case.of(ctx.call, prepared, ctx.conversation, self.clock())
        verdict = await asyncio.to_thread(self.rules.apply, verdict, case)
        if verdict.raised and prepared.effect == "undeclared":
            prepared = replace(prepared, effect="write")
        return prepared, replace(verdict, ruled=verdict.ruling, reason=self.config.redactor.text(verdict.reason))

    def _selection(self, ctx: Context, prepared: Prepared, choice: Choice) -> Wait:
        timeout = self._timeout(ctx.call, ctx.conversation)
        asks = Verdict("auto", self.config.redactor.text(ctx.plan.reason), timeout=timeout)
        deadline = min(prepared.deadline or math.inf, self.clock() + timeout)
        return Wait("selection", ctx.call, prepared, asks, deadline, "", choice)

    async def _final(self, tool: Tool, ctx: Context, prepared: Prepared, ruled: Verdict, outside: bool) -> Verdict:
        """What the rules left, given where the call comes from. Only what no rule raised can be waived."""
        call, plan = ctx.call, ctx.plan
        if refusal := _misplaced(call, prepared, ctx) or await self._refusal(call, prepared):
            return Verdict("deny", refusal)
        if call.origin in _UNASKED and ruled.level != "auto":
            return Verdict("deny", f"{_UNASKED[call.origin]} must run unasked, and {ruled.reason}")
        if call.origin == "undo":
            return Verdict("approve", f"it takes back {call.parent}") if ruled.level == "auto" else ruled
        if ruled.raised:
            return ruled
        if plan.standing and ruled.level == "auto":
            return self._for_standing_text(call, ruled, plan, outside or self.toolbox.outside)
        if ruled.level == (plan.level or tool.level) == "approve":
            if call.asker == HEARTBEAT and not plan.standing:
                return self._for_heartbeat(call, ruled)
            if prepared.preview is None and call.asker.kind == "person":
                return await self._by_grants(tool, call, prepared, ruled, ctx.conversation)
        return ruled

    async def _refusal(self, call: Call, prepared: Prepared) -> str | None:
        if prepared.effect != "read" and MARK in json.dumps(call.input):
            return f"its input holds {MARK} where a secret was, and would write that mark in the secret's place"
        if prepared.effect == "write":
            if pause := await self.store.pauses.in_force():
                why = f" ({pause.reason})" if pause.reason else ""
                return f"{pause.by} paused all writes at {when(pause.at)}{why}; `midwatch resume` ends that"
            for other in await self.store.ledger.unsettled_calls(prepared.action):
                if other.status == "uncertain" or await self._is_orphan(other.id, prepared.action):
                    return (
                        f"the same call was cut off at {when(other.at)} and may have run; check, then run "
                        f"`midwatch calls resolve {other.id}` with --ran or --did-not-run"
                    )
        return None

    async def _is_orphan(self, id: str, action: str) -> bool:
        if await self.store.holds.is_held(sign_of_life(id)):
            return False
        return any(call.id == id for call in await self.store.ledger.unsettled_calls(action))  # or it just ended

    def _for_standing_text(self, call: Call, verdict: Verdict, plan: Plan, outside: bool) -> Verdict:
        if plan.reviewed:
            why = "a person approves each revision of this text"
        elif not is_approver(call.asker, self.config.settings.human.approvers):
            why = f"{call.asker} is not an approver"
        elif outside:
            why = "this conversation holds text from outside"
        else:
            return verdict
        return Verdict("approve", f"it changes the agent's standing instructions, and {why}", proposal=True)

    def _for_heartbeat(self, call: Call, verdict: Verdict) -> Verdict:
        covered = call.tool.startswith(tuple(filter(None, self.config.settings.heartbeat.auto_approve)))
        return Verdict("auto", "heartbeat.auto_approve covers it") if covered else verdict

    async def _by_grants(
        self, tool: Tool, call: Call, prepared: Prepared, verdict: Verdict, conversation: Conversation
    ) -> Verdict:
        learning = self.config.settings.learning
        own = self.config.settings.skills.config.get(tool.source, {}).get("approval_auto_promote")
        counts = [int(str(n)) for n in (own, learning.approval_auto_promote) if str(n).isdigit()]
        if 0 in counts or not learning.enabled:
            return verdict
        standing = await self.store.ledger.standing(
            prepared.fingerprint, call.asker, conversation.audience, self.clock()
        )
        if grant := standing.grant:
            return Verdict(
                "auto", f"grant {grant.id}, given by {grant.by}, covers it until {when(grant.expires_at)}"
            )
        if standing.denied:
            return verdict
        if counts and standing.approvals + 1 >= counts[0]:
            return replace(verdict, grant="automatic")
        return replace(verdict, grant="offered") if standing.approvals >= OFFER_AFTER else verdict

    def _with_terms(self, verdict: Verdict, call: Call, prepared: Prepared, ctx: Context) -> Verdict:
        if verdict.level in ("auto", "deny") and prepared.effect != "write":  # a write may need resolving
            return verdict
        owner = [f"{call.asker.platform}:{call.asker.id}"] * ctx.plan.personal
        return replace(
            verdict,
            terms=verdict.terms or (Terms((*owner, *self.config.settings.human.approvers, *verdict.escalate_to)),),
            timeout=PROPOSAL_SECONDS
            if verdict.proposal
            else verdict.timeout or self._timeout(call, ctx.conversation),
            phrase=_phrase(call, prepared) if verdict.level == "confirm" else None,
            posted=ctx.conversation.has_cards,
            lasting=call.asker.platform == ALERTS and not (verdict.timeout or verdict.proposal),
        )

    def _timeout(self, call: Call, conversation: Conversation) -> float:
        settings = self.config.settings
        platform = conversation.platform or (OPERATOR if conversation.audience == OPERATOR else call.asker.platform)
        return settings.adapter.approval_timeout(platform) or settings.human.timeout_seconds


def _validate(tool: Tool, call: Call) -> None:
    if tool.validate and not call.malformed:
        return tool.validate(call.input)
    problems = [f"not a JSON object: {call.malformed[:200]}"] if call.malformed else tool.check.problems(call.input)
    if problems:
        cause = f"The input for {tool.name} is invalid: {'; '.join(problems)}."
        raise MidwatchError("TOOL_BAD_INPUT", cause, "Nothing ran. Correct the input.")
    return None


def _misplaced(call: Call, prepared: Prepared, ctx: Context) -> str | None:
    if (call.serves or call.origin in _UNASKED) and prepared.effect != "read":
        return f"{_UNASKED.get(call.origin, 'a dependency')} must be read-only"
    if ctx.plan.personal and not ctx.conversation.is_private_to(call.asker):
        return f"it uses the credentials of {call.asker}, which only a private conversation may; ask in one"
    return None


def _phrase(call: Call, prepared: Prepared) -> str:
    """The tool's name and what it acts on, in words that need no quoting: never a bare "yes" or "no"."""
    values = (prepared.target or call.input).values()
    words = re.findall(r"[\w./:@=-]+", " ".join(value[:200] for value in values if isinstance(value, str)))
    return " ".join([call.tool.split("__", 1)[-1], *(word[:60] for word in words[:4])])
