"""The commands that set the policy of learning, and stop it."""

from typing import Annotated

from typer import Argument, Context, Option

from midwatch.cli.commands import work
from midwatch.cli.commands.root import Json, Limit, group, invoke

OwnProject = Annotated[str | None, Option(metavar="NAME", help="Default: learning.project, this agent's own.")]
OwnEnv = Annotated[
    str | None, Option(metavar="NAME", help="Default: learning.env in this agent's own project, else dev.")
]
EveryEnv = Annotated[bool, Option("--all-envs", help="The layer under every env of the project.")]
Reason = Annotated[str, Option(metavar="TEXT", help="Kept with the change.")]

policy = group("policy", "Show and change how lessons are drawn, shared, given and retired.")


@policy.command()
def get(
    ctx: Context,
    key: Annotated[str, Argument(metavar="[KEY]", help="A key or a group, as in gate.")] = "",
    project: OwnProject = None,
    env: OwnEnv = None,
    every_env: EveryEnv = False,
    json: Json = False,
) -> None:
    """Show the policy in force."""
    invoke(ctx, json).run(work.learning.show_policy, work.learning.Layer(project, env, every_env), key)


@policy.command("set")
def set_keys(
    ctx: Context,
    pairs: Annotated[list[str], Argument(metavar="KEY=VALUE...", help="A value is JSON, or else text.")],
    project: OwnProject = None,
    env: OwnEnv = None,
    every_env: EveryEnv = False,
    reason: Reason = "",
    json: Json = False,
) -> None:
    """Override keys, as in gate.mode=propose."""
    invoke(ctx, json).run(work.learning.patch, work.learning.Layer(project, env, every_env), pairs, [], reason)


@policy.command()
def unset(
    ctx: Context,
    keys: Annotated[list[str], Argument(metavar="KEY...", help="Keys, or groups of them.")],
    project: OwnProject = None,
    env: OwnEnv = None,
    every_env: EveryEnv = False,
    reason: Reason = "",
    json: Json = False,
) -> None:
    """Take overrides back."""
    invoke(ctx, json).run(work.learning.patch, work.learning.Layer(project, env, every_env), [], keys, reason)


@policy.command()
def reset(
    ctx: Context,
    project: OwnProject = None,
    env: OwnEnv = None,
    every_env: EveryEnv = False,
    reason: Reason = "",
    json: Json = False,
) -> None:
    """Take back all the overrides of one layer."""
    invoke(ctx, json).run(work.learning.reset, work.learning.Layer(project, env, every_env), reason)


@policy.command()
def history(
    ctx: Context, project: OwnProject = None, env: OwnEnv = None, limit: Limit = 50, json: Json = False
) -> None:
    """List its revisions, the newest first."""
    invoke(ctx, json).run(work.learning.history, work.learning.Layer(project, env), limit)


@policy.command()
def promote(
    ctx: Context,
    source: Annotated[str, Argument(metavar="FROM_ENV")],
    target: Annotated[str, Argument(metavar="TO_ENV")],
    project: OwnProject = None,
    policy: Annotated[bool, Option(help="Copy the overrides.")] = True,
    lessons: Annotated[bool, Option(help="Copy the active lessons.")] = True,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be copied.")] = False,
    json: Json = False,
) -> None:
    """Copy overrides and active lessons from one env to another."""
    invoke(ctx, json).run(work.learning.promote, project, source, target, policy, lessons, dry_run)


kill = group("kill", "Stop giving and drawing lessons at once, for every agent.")


@kill.command()
def on(ctx: Context, reason: Reason = "", json: Json = False) -> None:
    """Stop. Events and outcomes are still kept."""
    invoke(ctx, json).run(work.learning.kill, True, reason)


@kill.command()
def off(ctx: Context, reason: Reason = "", json: Json = False) -> None:
    """Go on."""
    invoke(ctx, json).run(work.learning.kill, False, reason)


@kill.command("status")
def kill_status(ctx: Context, json: Json = False) -> None:
    """Say whether the switch is on, who set it and why."""
    invoke(ctx, json).run(work.learning.kill, None, "")
