"""The commands that list and settle what is stored."""

from typing import Annotated

from typer import Argument, BadParameter, Context, Option

from midwatch.cli.commands import work
from midwatch.cli.commands.root import (
    Id,
    Json,
    Limit,
    group,
    invoke,
)

approvals = group("approvals", "See and decide the calls that wait for you.")


@approvals.command("list")
def list_approvals(ctx: Context, json: Json = False) -> None:
    """List the open approvals, the oldest first."""
    invoke(ctx, json).run(work.listings.approvals)


@approvals.command("show")
def show_approval(ctx: Context, id: Id, json: Json = False) -> None:
    """Show all of one approval."""
    invoke(ctx, json).run(work.listings.approval, id)


@approvals.command()
def approve(
    ctx: Context,
    id: Id,
    confirm: Annotated[str | None, Option(metavar="PHRASE", help="The phrase that the card asks for.")] = None,
    always: Annotated[bool, Option("--always", help="Take up the card's offer to stop asking.")] = False,
    json: Json = False,
) -> None:
    """Run the call, and go on with its turn."""
    invoke(ctx, json).run(work.turns.approve, id, confirm, always)


@approvals.command()
def deny(
    ctx: Context, id: Id, reason: Annotated[str, Option(help="Told to the model.")] = "", json: Json = False
) -> None:
    """Refuse the call, and go on with its turn."""
    invoke(ctx, json).run(work.turns.deny, id, reason)


@approvals.command()
def choose(ctx: Context, id: Id, option: Annotated[str, Argument(metavar="OPTION")], json: Json = False) -> None:
    """Answer a selection with an option's number, label or id, and go on with its turn."""
    invoke(ctx, json).run(work.turns.choose, id, option)


calls = group("calls", "See what ran, and resolve uncertain calls.")


@calls.command("list")
def list_calls(
    ctx: Context,
    uncertain: Annotated[bool, Option("--uncertain", help="Only the writes that were cut off.")] = False,
    limit: Limit = 50,
    json: Json = False,
) -> None:
    """List calls, the newest first."""
    invoke(ctx, json).run(work.listings.calls, uncertain, limit)


@calls.command()
def resolve(
    ctx: Context,
    id: Id,
    ran: Annotated[bool, Option("--ran", help="You checked, and it took effect.")] = False,
    did_not_run: Annotated[bool, Option("--did-not-run", help="You checked, and it did not.")] = False,
) -> None:
    """Say what became of an uncertain call."""
    if ran == did_not_run:
        raise BadParameter("pass exactly one of --ran and --did-not-run.")
    invoke(ctx).run(work.listings.resolve, id, ran)


@calls.command()
def undo(ctx: Context, id: Id, json: Json = False) -> None:
    """Ask for the call that takes one back."""
    invoke(ctx, json).run(work.turns.undo, id)


@calls.command()
def output(
    ctx: Context,
    conversation: Annotated[str, Argument(metavar="CONVERSATION")],
    handle: Annotated[str, Argument(metavar="HANDLE")],
) -> None:
    """Print the whole of a large result."""
    invoke(ctx).run(work.listings.output, conversation, handle)


grants = group("grants", "See and revoke what runs without asking.")


@grants.command("list")
def list_grants(ctx: Context, json: Json = False) -> None:
    """List the grants in force."""
    invoke(ctx, json).run(work.listings.grants)


@grants.command()
def revoke(ctx: Context, id: Id) -> None:
    """Make a granted call ask again."""
    invoke(ctx).run(work.listings.revoke, id)


logs = group("logs", "Read past conversations.")


@logs.command("list")
def list_logs(ctx: Context, limit: Limit = 20, json: Json = False) -> None:
    """List conversations, the newest first."""
    invoke(ctx, json).run(work.logs.conversations, limit)


@logs.command("show")
def show_log(
    ctx: Context,
    id: Id,
    last: Annotated[int | None, Option(min=1, metavar="N", help="Only the last N turns.")] = None,
    json: Json = False,
) -> None:
    """Show what was said, called and decided."""
    invoke(ctx, json).run(work.logs.show, id, last)


@logs.command()
def search(
    ctx: Context, query: Annotated[str, Argument(metavar="QUERY")], limit: Limit = 10, json: Json = False
) -> None:
    """Find turns by their question or answer."""
    invoke(ctx, json).run(work.logs.search, query, limit)
