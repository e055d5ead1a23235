"""The commands that keep, find and delete what the agent remembers."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from midwatch.cli.commands import work
from midwatch.cli.commands.root import Json, Limit, group, invoke

Text = Annotated[str, Argument(metavar="TEXT")]

memory = group("memory", "Keep, find and delete what the agent remembers.")


@memory.command()
def remember(
    ctx: Context,
    text: Text,
    at: Annotated[str | None, Option(metavar="TIME", help="When it happened, such as 2027-01-31T14:05Z.")] = None,
    run: Annotated[str, Option(metavar="ID", help="The notes of one run are context for each other.")] = "",
    kind: Annotated[str, Option(metavar="NAME")] = "fact",
    lane: Annotated[str, Option(metavar="NAME")] = "",
    key: Annotated[str, Option(metavar="NAME", help="Replace the note that has this key.")] = "",
    json: Json = False,
) -> None:
    """Keep a note that every conversation can find."""
    invoke(ctx, json).run(work.memory.remember, text, at, run=run, kind=kind, lane=lane, upsert_key=key)


@memory.command()
def recall(
    ctx: Context,
    text: Annotated[str, Argument(metavar="[TEXT]", help="Without it, the newest are listed.")] = "",
    kind: Annotated[list[str] | None, Option(metavar="NAME", help="Such as fact, lesson or conversation.")] = None,
    lane: Annotated[str | None, Option(metavar="NAME")] = None,
    since: Annotated[str | None, Option(metavar="TIME")] = None,
    until: Annotated[str | None, Option(metavar="TIME")] = None,
    audience: Annotated[str, Option(metavar="NAME", help="Search as a chat, such as slack:C0123.")] = "terminal",
    limit: Limit = 10,
    json: Json = False,
) -> None:
    """Search notes, lessons and past conversations."""
    invoke(ctx, json).run(
        work.memory.recall, text, audience, since, until, kinds=tuple(kind or ()), lane=lane, limit=limit
    )


@memory.command()
def forget(
    ctx: Context,
    note: Annotated[str, Argument(metavar="[NOTE]", help="A note's id.")] = "",
    run: Annotated[str, Option(metavar="ID")] = "",
    conversation: Annotated[str, Option(metavar="ID")] = "",
    person: Annotated[str, Option(metavar="NAME", help="A name under people:, or such as slack:U0123.")] = "",
    yes: Annotated[bool, Option("--yes", help="Without it, --person only tells what would go.")] = False,
    json: Json = False,
) -> None:
    """Delete a note, run, conversation or person for good, with all that was derived from it."""
    invoke(ctx, json).run(work.memory.forget, note, run, conversation, person, yes)


@memory.command()
def files(ctx: Context, json: Json = False) -> None:
    """List the files of memory."""
    invoke(ctx, json).run(work.memory.files)


@memory.command()
def read(ctx: Context, path: Annotated[str, Argument(metavar="PATH")]) -> None:
    """Print a file of memory."""
    invoke(ctx).run(work.memory.read, path)


@memory.command()
def write(
    ctx: Context,
    path: Annotated[str, Argument(metavar="PATH")],
    file: Annotated[Path, Argument(metavar="FILE", help="A file on this machine.")],
) -> None:
    """Overwrite a file of memory with FILE."""
    invoke(ctx).run(work.memory.write, path, file)


@memory.command()
def move(
    ctx: Context,
    replace: Annotated[bool, Option("--replace", help="Overwrite a file of the same name.")] = False,
    json: Json = False,
) -> None:
    """Bring the files on this machine's disk into the database, Redis or S3."""
    invoke(ctx, json).run(work.memory.move, replace)


@memory.command()
def history(
    ctx: Context,
    path: Annotated[str | None, Argument(metavar="[FILE]", help="Only this file, such as MEMORY.md.")] = None,
    limit: Limit = 50,
    json: Json = False,
) -> None:
    """List who wrote what, the newest first."""
    invoke(ctx, json).run(work.memory.history, path, limit)


@memory.command()
def revert(ctx: Context, id: Annotated[int, Argument(metavar="ID", min=1, max=2**31 - 1)]) -> None:
    """Take back one write."""
    invoke(ctx).run(work.memory.revert, id)
