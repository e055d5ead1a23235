"""`midwatch accounts`."""

from typing import Annotated

from typer import Argument, Context

from midwatch.cli.commands import work
from midwatch.cli.commands.root import Json, group, invoke

accounts = group("accounts", "List and unlink the accounts that people's calls act as.")


@accounts.command("list")
def list_accounts(ctx: Context, json: Json = False) -> None:
    """List who is linked to which account."""
    invoke(ctx, json).run(work.accounts.listing)


@accounts.command()
def link(ctx: Context) -> None:
    """Print a link at which you sign in, for your own calls from this terminal."""
    invoke(ctx).run(work.accounts.link)


@accounts.command()
def unlink(
    ctx: Context,
    person: Annotated[
        str | None, Argument(metavar="[PERSON]", help="As the list names them. Default: you.")
    ] = None,
) -> None:
    """Forget a person's tokens, and log them out at the backend."""
    invoke(ctx).run(work.accounts.unlink, person)
