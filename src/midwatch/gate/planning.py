"""Checks a call's input, and has its tool say what it would do."""

import asyncio

import msgspec

from midwatch.errors import MidwatchError
from midwatch.gate import detours, preparing
from midwatch.records import Call, Choice, Level, highest
from midwatch.tools import Choose, Context, Needs, Plan, Tool, faults


def validate(tool: Tool, call: Call) -> None:
    if tool.validate and not call.malformed:
        return tool.validate(call.input)
    problems = [f"not a JSON object: {call.malformed[:200]}"] if call.malformed else tool.check.problems(call.input)
    if problems:
        cause = f"The input for {tool.name} is invalid: {'; '.join(problems)}."
        raise MidwatchError("TOOL_BAD_INPUT", cause, "Nothing ran. Correct the input.")
    return None


async def plan(tool: Tool, ctx: Context) -> tuple[Plan, Level, Call | Choice | None]:
    """Its plan, the least level that nothing may lower, and what it needs first.

    A tool that cannot say fails closed.
    """
    if not tool.prepare:
        return ctx.plan, "auto", None
    try:
        async with asyncio.timeout(ctx.project.settings.limits.tool_seconds):
            made = await tool.prepare(msgspec.to_builtins(ctx.call.input), ctx)
        if isinstance(made, Needs):
            return Plan(reason=f"it first needs {made.tool}"), "auto", detours.dependency(made, ctx)
        if isinstance(made, Choose):
            return Plan(reason=made.prompt, deadline=made.deadline), "auto", detours.choice(made, ctx)
        preparing.spelt([made.private, made.matters, list(made.same)])  # what cannot be digested fails here
        return made, "deny" if made.forbidden else "auto", None
    except MidwatchError:
        raise
    except Exception as error:
        reason = f"the skill could not judge this call: {faults.describe(error)}"
        return Plan(highest(tool.level, "confirm"), reason), "confirm", None
