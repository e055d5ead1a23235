"""The command that says why."""

from typing import Annotated

from typer import Argument, Context, Option

from midwatch.cli.commands import work
from midwatch.cli.commands.root import Json, invoke, root


@root.command()
def explain(
    ctx: Context,
    conversation: Annotated[
        str | None,
        Argument(
            metavar="[CONVERSATION]", help="An id, a chat's address or a Slack link. Left out, it is the latest."
        ),
    ] = None,
    turn: Annotated[int, Option(metavar="N", help="1 is the first turn, and -2 the one before the last.")] = -1,
    json: Json = False,
) -> None:
    """Say why a turn went as it did, or why a message got none."""
    invoke(ctx, json).run(work.explaining.show, conversation, turn)
