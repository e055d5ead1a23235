"""`midwatch service`."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from midwatch.cli.commands import work
from midwatch.cli.commands.root import Json, group, invoke

commands = group("service", "Keep `midwatch run` going under systemd or launchd.")


@commands.command()
def install(
    ctx: Context,
    env: Annotated[Path | None, Option(metavar="FILE", help="Must be the .env beside the config.")] = None,
) -> None:
    """Write the service for this project, as your user."""
    invoke(ctx).run(work.service.install, env)


@commands.command()
def start(ctx: Context) -> None:
    """Start it."""
    invoke(ctx).run(work.service.start)


@commands.command()
def stop(ctx: Context) -> None:
    """Stop it, letting the turns under way end."""
    invoke(ctx).run(work.service.stop)


@commands.command()
def status(ctx: Context, json: Json = False) -> None:
    """Say whether it runs. Exit 1 if not."""
    invoke(ctx, json).run(work.service.status)


@commands.command()
def uninstall(ctx: Context) -> None:
    """Stop and remove it. The project's data stays."""
    invoke(ctx).run(work.service.uninstall)
