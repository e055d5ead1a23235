"""`midwatch agent` and `midwatch import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from midwatch.cli.commands import work
from midwatch.cli.commands.root import Id, Json, group, invoke, root

agent = group("agent", "Create, list and validate agents.")


@agent.command()
def create(
    ctx: Context,
    id: Id,
    name: Annotated[str | None, Option(metavar="TEXT", help="What it calls itself. Default: from ID.")] = None,
    skills: Annotated[str, Option(metavar="A,B", help="The skills that it may use.")] = "shell,memory,sessions",
    folder: Annotated[Path | None, Option("--dir", help="Its folder. Default: agents/ID.")] = None,
) -> None:
    """Add an agent to the config, with a folder of its own."""
    invoke(ctx).run(work.new_agent.create, id, name, skills, folder)


@agent.command("list")
def list_agents(ctx: Context, json: Json = False) -> None:
    """List the agents, the default one first."""
    invoke(ctx, json).run(work.agents.agents)


@agent.command()
def info(ctx: Context, id: Id, json: Json = False) -> None:
    """Show one agent's set-up."""
    invoke(ctx, json).run(work.agents.info, id)


@agent.command()
def validate(ctx: Context, id: Annotated[str | None, Argument(metavar="[ID]")] = None, json: Json = False) -> None:
    """Check every agent, contacting nothing. Exit 1 on a problem."""
    invoke(ctx, json).run(work.agents.validate, id)


@root.command("import")
def import_mithai(
    ctx: Context,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would be imported.")] = False,
    json: Json = False,
) -> None:
    """Bring in mithai's sessions, state and schedules.

    It changes none of mithai's files, and can be run again. Exit 1 if something was left out.
    """
    invoke(ctx, json).run(work.importing.run, dry_run)
