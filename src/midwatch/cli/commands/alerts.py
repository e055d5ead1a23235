"""`midwatch alerts`."""

from typing import Annotated

from typer import Context, Option

from midwatch.cli.commands import work
from midwatch.cli.commands.root import Id, Json, group, invoke

alerts = group("alerts", "See the alerts that came in, and what became of them.")


@alerts.command("list")
def list_alerts(
    ctx: Context,
    each: Annotated[bool, Option("--each", help="List single alerts, ignored ones too.")] = False,
    limit: Annotated[int, Option(min=1, max=10**9, metavar="N", help="The most to list.")] = 50,
    json: Json = False,
) -> None:
    """List the incidents: those that are open, and then the newest."""
    invoke(ctx, json).run(work.alerts.each if each else work.alerts.listing, limit)


@alerts.command()
def show(ctx: Context, id: Id, json: Json = False) -> None:
    """Show an incident: its thread, what waits for approval, and its alerts."""
    invoke(ctx, json).run(work.alerts.show, id)
