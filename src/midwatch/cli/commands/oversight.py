"""The commands that watch over the gate."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from midwatch.cli.commands import work
from midwatch.cli.commands.root import Json, group, invoke, root
from midwatch.cli.commands.skills import rules


@root.command()
def pause(ctx: Context, reason: Annotated[str, Option(help="Shown with each refusal.")] = "") -> None:
    """Refuse every write, by every agent, until `resume`."""
    invoke(ctx).run(work.oversight.switch, True, reason)


@root.command()
def resume(ctx: Context) -> None:
    """Allow writes again."""
    invoke(ctx).run(work.oversight.switch, False, "")


@rules.command()
def replay(ctx: Context, json: Json = False) -> None:
    """List the past calls that the rules, as they are now, would have decided differently."""
    invoke(ctx, json).run(work.oversight.replay)


audit = group("audit", "Export and verify who asked, who decided and what ran.")


@audit.command()
def export(ctx: Context) -> None:
    """Print it as hash-chained lines of JSON."""
    invoke(ctx).run(work.oversight.export)


@audit.command()
def verify(
    ctx: Context,
    file: Annotated[Path | None, Argument(metavar="[FILE]", exists=True, dir_okay=False, help="An export.")] = None,
    file_only: Annotated[bool, Option("--file-only", help="Do not compare it with the store.")] = False,
) -> None:
    """Check the store's hashes, and an export against them."""
    invoke(ctx).run(work.oversight.verify, file, file_only)
