"""The commands that look after the store."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from midwatch.cli.commands import work
from midwatch.cli.commands.root import Json, group, invoke

commands = group("store", "Back up, restore, copy and prune the store.")

File = Annotated[Path, Argument(metavar="FILE")]
Replace = Annotated[bool, Option("--replace", help="Overwrite what is there.")]


@commands.command()
def backup(ctx: Context, file: File, replace: Replace = False, json: Json = False) -> None:
    """Write the store and the memory of every agent to one file. They may be in use."""
    invoke(ctx, json).run(work.store.backup, file, replace)


@commands.command()
def restore(ctx: Context, file: File, replace: Replace = False, json: Json = False) -> None:
    """Fill this project's store and memory from a backup."""
    invoke(ctx, json).run(work.store.restore, file, replace)


@commands.command()
def copy(
    ctx: Context,
    url: Annotated[str, Argument(metavar="URL", help="Such as postgresql://USER@HOST/DATABASE.")],
    replace: Replace = False,
    json: Json = False,
) -> None:
    """Copy the store, with its memory, to another database."""
    invoke(ctx, json).run(work.store.copy, url, replace)


@commands.command()
def key(ctx: Context, backup: Annotated[Path | None, Argument(metavar="[BACKUP]")] = None) -> None:
    """Print the generated key of this store or of a backup, for store.secret_key."""
    invoke(ctx).run(work.store.key, backup)


@commands.command()
def prune(
    ctx: Context,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count.")] = False,
    json: Json = False,
) -> None:
    """Delete now what store.retention says is too old. `midwatch run` does so daily."""
    invoke(ctx, json).run(work.store.prune, dry_run)
