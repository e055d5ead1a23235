"""`midwatch eval`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option, Typer
from typer.core import TyperGroup

from midwatch.cli.commands import work
from midwatch.cli.commands.root import Json, invoke, root

Paths = Annotated[
    list[Path] | None,
    Argument(
        metavar="SCENARIO",
        help="Files, folders or bundled names. Default: evals/ beside the config, or else the bundled ones.",
    ),
]
Bundled = Annotated[bool, Option("--bundled", help="Take the scenarios that come with midwatch.")]


class _RunsByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words = (
            it
            for at, it in enumerate(args)
            if it[:1] != "-" and args[at - 1 : at] not in (["--config"], ["--agent"])
        )
        return super().parse_args(ctx, args if next(words, None) in self.commands else ["run", *args])


evals = Typer(cls=_RunsByDefault, help="Test the agent on scenarios, touching nothing real.", rich_markup_mode=None)
root.add_typer(evals, name="eval")


@evals.command()
def run(
    ctx: Context,
    paths: Paths = None,
    bundled: Bundled = False,
    repeat: Annotated[int, Option(min=1, max=1000, metavar="N", help="Run each scenario this often.")] = 1,
    min_pass_rate: Annotated[
        float, Option(min=0, max=1, metavar="RATE", help="The share of its runs that a scenario must pass.")
    ] = 1,
    parallel: Annotated[int, Option(min=1, max=32, metavar="N", help="Runs at a time.")] = 4,
    model: Annotated[str | None, Option(metavar="NAME", help="Another model of the same provider.")] = None,
    max_usd: Annotated[
        float | None, Option(min=0.0001, metavar="USD", help="Start no run past this. Default: limits.day_usd.")
    ] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    json: Json = False,
) -> None:
    """Play scenarios against the model. No real tool runs, and nothing is stored.

    `midwatch eval` alone does this; see also `eval list` and `eval record`.
    Exits with 0 if all passed, 1 if one failed, and 2 if one could not be judged.
    """
    invoke(ctx, json).run(
        work.evals.run,
        paths or [],
        bundled,
        repeat=repeat,
        parallel=parallel,
        least_rate=min_pass_rate,
        most_usd=max_usd,
        model_name=model,
        junit=junit,
    )


@evals.command("list")
def list_scenarios(ctx: Context, paths: Paths = None, bundled: Bundled = False, json: Json = False) -> None:
    """Check scenario files and list them, with no model."""
    invoke(ctx, json).run(work.evals.listing, paths or [], bundled)


@evals.command()
def record(
    ctx: Context,
    conversation: Annotated[str, Argument(metavar="CONVERSATION")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="A new file. Default: stdout.")
    ] = None,
) -> None:
    """Turn a conversation into a scenario."""
    invoke(ctx).run(work.evals.record, conversation, output)
