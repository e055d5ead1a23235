"""How a call is asked about: of whom, where, with what phrase and for how long."""

import re

from msgspec.structs import replace

from midwatch.plumbing.times import DAY
from midwatch.records import ALERTS, OPERATOR, Call, Prepared, Terms, Verdict
from midwatch.tools import Context

PROPOSAL_SECONDS = 7 * DAY


def with_terms(ctx: Context, prepared: Prepared, verdict: Verdict) -> Verdict:
    if verdict.level in ("auto", "deny") and prepared.effect != "write":  # a write may need resolving
        return verdict
    owner = [f"{ctx.asker.platform}:{ctx.asker.id}"] * ctx.plan.personal
    return replace(
        verdict,
        terms=verdict.terms or (Terms((*owner, *ctx.project.settings.human.approvers, *verdict.escalate_to)),),
        timeout=PROPOSAL_SECONDS if verdict.proposal else verdict.timeout or timeout(ctx),
        phrase=_phrase(ctx.call, prepared) if verdict.level == "confirm" else None,
        posted=ctx.conversation.has_cards,
        lasting=ctx.asker.platform == ALERTS and not (verdict.timeout or verdict.proposal),
    )


def timeout(ctx: Context) -> float:
    settings, conversation = ctx.project.settings, ctx.conversation
    platform = conversation.platform or (OPERATOR if conversation.audience == OPERATOR else ctx.asker.platform)
    return settings.adapter.approval_timeout(platform) or settings.human.timeout_seconds


def _phrase(call: Call, prepared: Prepared) -> str:
    """The tool's name and what it acts on, in words that need no quoting: never a bare "yes" or "no"."""
    values = (prepared.target or call.input).values()
    words = re.findall(r"[\w./:@=-]+", " ".join(value[:200] for value in values if isinstance(value, str)))
    return " ".join([call.tool.split("__", 1)[-1], *(word[:60] for word in words[:4])])
