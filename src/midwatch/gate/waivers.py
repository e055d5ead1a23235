"""What may stand in for one approval: a grant, or `heartbeat.auto_approve`."""

from msgspec.structs import replace

from midwatch.records import HEARTBEAT, Prepared, Verdict, when
from midwatch.tools import Context, Tool

OFFER_AFTER = 3


async def apply(tool: Tool, ctx: Context, prepared: Prepared, verdict: Verdict) -> Verdict:
    """For a call that asks by its own level, and that no rule raised."""
    if ctx.asker == HEARTBEAT and not ctx.plan.standing:
        covered = ctx.call.tool.startswith(tuple(filter(None, ctx.project.settings.heartbeat.auto_approve)))
        return Verdict("auto", "heartbeat.auto_approve covers it") if covered else verdict
    if prepared.preview is None and ctx.asker.kind == "person":
        return await _by_grants(tool, ctx, prepared, verdict)
    return verdict


async def _by_grants(tool: Tool, ctx: Context, prepared: Prepared, verdict: Verdict) -> Verdict:
    settings = ctx.project.settings
    own = settings.skills.config.get(tool.source, {}).get("approval_auto_promote")
    counts = [int(str(n)) for n in (own, settings.learning.approval_auto_promote) if str(n).isdigit()]
    if 0 in counts or not settings.learning.enabled:
        return verdict
    audience = ctx.conversation.audience
    standing = await ctx.store.ledger.standing(prepared.fingerprint, ctx.asker, audience, ctx.clock())
    if grant := standing.grant:
        return Verdict("auto", f"grant {grant.id}, given by {grant.by}, covers it until {when(grant.expires_at)}")
    if standing.denied:
        return verdict
    if counts and standing.approvals + 1 >= counts[0]:
        return replace(verdict, grant="automatic")
    return replace(verdict, grant="offered") if standing.approvals >= OFFER_AFTER else verdict
