"""The commands that show and review lessons, and the runs behind them."""

from typing import Annotated, Literal

from typer import Argument, Context, Option

from midwatch.cli.commands import work
from midwatch.cli.commands.learning import OwnEnv, OwnProject, Reason
from midwatch.cli.commands.root import Id, Json, Limit, group, invoke

Project = Annotated[str | None, Option(metavar="NAME", help="Only this project.")]
Env = Annotated[str | None, Option(metavar="NAME", help="Only this env.")]
Scope = Literal["run", "session", "global"]

lessons = group("lessons", "Show and review what was learned.")


@lessons.command("list")
def list_lessons(
    ctx: Context,
    status: Literal["pending", "active", "rejected", "retired"] | None = None,
    scope: Scope | None = None,
    project: Project = None,
    env: Env = None,
    limit: Limit = 50,
    json: Json = False,
) -> None:
    """List lessons, the newest first, with how the runs that saw them went."""
    invoke(ctx, json).run(work.lessons.listing, status=status, scope=scope, project=project, env=env, limit=limit)


@lessons.command("show")
def show_lesson(ctx: Context, id: Id, json: Json = False) -> None:
    """Show one lesson: where it came from, who gets it, its effect and its history."""
    invoke(ctx, json).run(work.lessons.show, id)


@lessons.command()
def add(
    ctx: Context,
    text: Annotated[str, Argument(metavar="TEXT")],
    kind: Literal["success", "failure", "observation", "rule", "preference"] = "rule",
    condition: Annotated[str, Option(metavar="CEL", help="Over phase, step and tags.")] = "",
    project: OwnProject = None,
    env: OwnEnv = None,
    json: Json = False,
) -> None:
    """Write a lesson for everyone in a project's env."""
    invoke(ctx, json).run(work.lessons.add, text, kind, condition, project, env)


@lessons.command()
def share(ctx: Context, id: Id, reason: Reason = "", json: Json = False) -> None:
    """Give a lesson to every person, chat and agent in its project and env."""
    invoke(ctx, json).run(work.lessons.change, id, reason, "share")


@lessons.command()
def retire(ctx: Context, id: Id, reason: Reason = "", json: Json = False) -> None:
    """Stop using a lesson. It is not learned again."""
    invoke(ctx, json).run(work.lessons.change, id, reason, "retire")


@lessons.command()
def restore(ctx: Context, id: Id, reason: Reason = "", json: Json = False) -> None:
    """Use a retired or rejected lesson again."""
    invoke(ctx, json).run(work.lessons.change, id, reason, "restore")


@lessons.command("rm")
def remove_lesson(ctx: Context, id: Id) -> None:
    """Delete a lesson and its history."""
    invoke(ctx).run(work.lessons.remove, id)


@lessons.command()
def transitions(
    ctx: Context,
    lesson: Annotated[str | None, Option(metavar="ID")] = None,
    run: Annotated[str | None, Option(metavar="ID")] = None,
    project: Project = None,
    env: Env = None,
    limit: Limit = 50,
    json: Json = False,
) -> None:
    """List the changes to lessons, the newest first."""
    invoke(ctx, json).run(work.lessons.transitions, lesson=lesson, run=run, project=project, env=env, limit=limit)


proposals = group("proposals", "Decide the changes to lessons that wait for a reviewer.")


@proposals.command("list")
def list_proposals(
    ctx: Context,
    state: Literal["open", "resolved", "expired", "all"] = "open",
    project: Project = None,
    env: Env = None,
    limit: Limit = 50,
    json: Json = False,
) -> None:
    """List proposals, the newest first."""
    invoke(ctx, json).run(work.lessons.proposals, state, project=project, env=env, limit=limit)


@proposals.command()
def accept(
    ctx: Context,
    id: Id,
    scope: Annotated[Scope | None, Option(help="In place of the one proposed.")] = None,
    reason: Reason = "",
    json: Json = False,
) -> None:
    """Make the change."""
    invoke(ctx, json).run(work.lessons.resolve, id, True, reason, scope)


@proposals.command()
def reject(ctx: Context, id: Id, reason: Reason = "", json: Json = False) -> None:
    """Refuse the change. It is not proposed again."""
    invoke(ctx, json).run(work.lessons.resolve, id, False, reason, None)


runs = group("runs", "Show the runs that lessons are drawn from and given to.")


@runs.command("list")
def list_runs(
    ctx: Context,
    outcome: Literal["success", "failure", "neutral"] | None = None,
    project: Project = None,
    env: Env = None,
    limit: Limit = 50,
    json: Json = False,
) -> None:
    """List runs, the newest first."""
    invoke(ctx, json).run(work.runs.listing, limit, outcome=outcome, project=project, env=env)


@runs.command("show")
def show_run(ctx: Context, id: Id, limit: Limit = 200, json: Json = False) -> None:
    """Show what a run was given, what happened in it, and what it taught."""
    invoke(ctx, json).run(work.runs.show, id, limit)


@runs.command()
def reflect(ctx: Context, id: Id, json: Json = False) -> None:
    """Draw lessons from a run now, with the model."""
    invoke(ctx, json).run(work.runs.reflect, id)


@runs.command("rm")
def remove_run(ctx: Context, id: Id) -> None:
    """Delete a run and what was derived from it."""
    invoke(ctx).run(work.runs.remove, id)
