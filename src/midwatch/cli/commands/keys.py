"""`midwatch keys`."""

from typing import Annotated, Literal

from typer import Argument, Context, Option

from midwatch.cli.commands import work
from midwatch.cli.commands.root import Id, Json, group, invoke

keys = group("keys", "Issue and revoke keys for the HTTP API.")


@keys.command()
def create(
    ctx: Context,
    name: Annotated[
        str | None, Argument(metavar="NAME", help="Who or what holds it. Cards and logs show this.")
    ] = None,
    role: Annotated[
        Literal["chat", "widget", "approver", "alerts", "metrics", "user", "admin"],
        Option(
            help="chat asks, in conversations of its own, and widget does for each visitor of a page. "
            "approver reads them all, and decides. "
            "alerts only sends alerts, and metrics only reads /metrics. "
            "user is for another agent that learns here, and admin manages that loop."
        ),
    ] = "chat",
    channel: Annotated[
        list[str] | None,
        Option(metavar="ADDRESS", help="A chat that it may have answers posted to, as in slack:C0123ABCD."),
    ] = None,
    rate: Annotated[
        int | None,
        Option(min=1, max=10**9, metavar="N", help="Requests a minute. Default: ui.requests_per_minute."),
    ] = None,
    entitle: Annotated[
        list[str] | None,
        Option(metavar="PROJECT[/ENV,...]", help="Where a user or admin key may work. Default: default/dev."),
    ] = None,
    json: Json = False,
) -> None:
    """Print a new key, once. With --agent it works for that agent alone."""
    invoke(ctx, json).run(work.keys.create, name, role, channel or [], rate, entitle or [])


@keys.command("list")
def list_keys(ctx: Context, json: Json = False) -> None:
    """List the keys in force."""
    invoke(ctx, json).run(work.keys.listing)


@keys.command()
def revoke(ctx: Context, id: Id) -> None:
    """End a key, from its next request on."""
    invoke(ctx).run(work.keys.revoke, id)
