"""`midwatch schedule`."""

from typing import Annotated

from typer import Argument, BadParameter, Context, Option

from midwatch.cli.commands import work
from midwatch.cli.commands.root import Json, group, invoke

Label = Annotated[str, Argument(metavar="LABEL")]

schedule = group("schedule", "Have tasks done later, or again and again.")


@schedule.command("list")
def list_schedules(ctx: Context, json: Json = False) -> None:
    """List the schedules of every chat."""
    invoke(ctx, json).run(work.schedules.listing)


@schedule.command()
def add(
    ctx: Context,
    label: Label,
    task: Annotated[str, Argument(metavar="TASK", help="What to ask the agent.")],
    cron: Annotated[str | None, Option(metavar="EXPRESSION", help='Repeat, as in "0 9 * * MON-FRI".')] = None,
    at: Annotated[str | None, Option(metavar="TIME", help='Once, as in +1h30m or "2030-01-31 09:00".')] = None,
    timezone: Annotated[str | None, Option("--timezone", "--tz", metavar="ZONE", help="As in Asia/Tokyo.")] = None,
    channel: Annotated[str | None, Option(metavar="CHAT", help="Post results here, as in slack:C0123.")] = None,
    json: Json = False,
) -> None:
    """Add a schedule."""
    if (cron is None) == (at is None):
        raise BadParameter("pass exactly one of --cron and --at.")
    invoke(ctx, json).run(work.schedules.add, label, task, cron, at, timezone, channel)


@schedule.command()
def rm(ctx: Context, label: Label) -> None:
    """Remove a schedule."""
    invoke(ctx).run(work.schedules.remove, label)


@schedule.command()
def run(ctx: Context, label: Label, json: Json = False) -> None:
    """Run it once now, print the result, and post it."""
    invoke(ctx, json).run(work.schedules.run, label)


@schedule.command()
def pause(ctx: Context, label: Label) -> None:
    """Stop its runs, and keep it."""
    invoke(ctx).run(work.schedules.pause, label)


@schedule.command()
def resume(ctx: Context, label: Label) -> None:
    """Start its runs again."""
    invoke(ctx).run(work.schedules.resume, label)
