"""The commands for tools, rules and skills."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from midwatch.cli.commands import work
from midwatch.cli.commands.root import (
    Conversation,
    Json,
    Limit,
    SkillsDir,
    ToolInput,
    ToolName,
    group,
    invoke,
)

tools = group("tools", "List the tools, or call one without a model.")


@tools.command("list")
def list_tools(ctx: Context, json: Json = False) -> None:
    """List the tools with their levels."""
    invoke(ctx, json).run(work.skills.tools)


@tools.command()
def call(
    ctx: Context, tool: ToolName, input: ToolInput = "{}", conversation: Conversation = None, json: Json = False
) -> None:
    """Call one tool through the gate."""
    invoke(ctx, json).run(work.turns.call, tool, input, conversation)


@tools.command()
def search(
    ctx: Context,
    text: Annotated[str, Argument(metavar="TEXT")],
    explain: Annotated[bool, Option("--explain", help="Show what each score is made of.")] = False,
    limit: Limit = 10,
    json: Json = False,
) -> None:
    """Find the tools for a request, the best first."""
    invoke(ctx, json).run(work.finding.search, text, limit, explain)


@tools.command("eval")
def evaluate(
    ctx: Context,
    cases: Annotated[Path, Argument(metavar="CASES", help="A YAML or JSON list, each with `request` and `tools`.")],
    limit: Annotated[
        int | None, Option(min=1, max=1000, metavar="N", help="Count the best N. Default: routing.candidate_limit.")
    ] = None,
    min_recall: Annotated[float, Option(min=0, max=1, metavar="SHARE", help="Exit 1 below this recall.")] = 0,
    json: Json = False,
) -> None:
    """Measure how often the search finds the tools that you expect."""
    invoke(ctx, json).run(work.finding.evaluate, cases, limit, min_recall)


def _pattern(help: str) -> Any:
    return Option(metavar="PATTERN", help=f"{help} Repeatable; * stands for any text.")


@tools.command()
def import_openapi(
    ctx: Context,
    spec: Annotated[Path, Argument(metavar="SPEC", help="A file of OpenAPI 3.0 or 3.1, in JSON or YAML.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="A new file, whose stem starts each tool's name."),
    ] = None,
    base_url: Annotated[
        str | None, Option(metavar="URL", help="In place of the document's servers. It may hold '${VAR}'.")
    ] = None,
    auth: Annotated[
        str | None, Option(metavar="KIND", help="bearer, basic, session, none, header:NAME or query:NAME.")
    ] = None,
    token_env: Annotated[
        str | None, Option(metavar="VAR", help="The variable with the token, key or password.")
    ] = None,
    ca_file: Annotated[
        str | None, Option(metavar="FILE", help="The authority of the server's certificate.")
    ] = None,
    allow_insecure_http: Annotated[
        bool, Option("--allow-insecure-http", help="Let credentials travel over http://.")
    ] = False,
    tag: Annotated[list[str] | None, _pattern("Only operations with this tag.")] = None,
    path: Annotated[list[str] | None, _pattern("Only this path.")] = None,
    operation: Annotated[list[str] | None, _pattern("Only this operationId or tool id.")] = None,
    method: Annotated[list[str] | None, _pattern("Only this method.")] = None,
    schema_size: Annotated[int, Option(min=0, max=10**5, metavar="N", help="Characters for each schema.")] = 4000,
    json: Json = False,
) -> None:
    """Write a file of HTTP tools from an OpenAPI document."""
    from midwatch.tools.openapi.access import Connection

    given = Connection(base_url, auth, token_env, ca_file, allow_insecure_http)
    wanted = {"tag": tag or [], "path": path or [], "operation": operation or [], "method": method or []}
    invoke(ctx, json).run(work.openapi.run, spec, output, given, wanted, schema_size)


rules = group("rules", "Ask the gate about a call.")


@rules.command()
def check(ctx: Context, tool: ToolName, input: ToolInput = "{}", json: Json = False) -> None:
    """Show the verdict on a call, running nothing."""
    invoke(ctx, json).run(work.turns.check, tool, input)


skill = group("skill", "Create, list and validate skills.")


@skill.command()
def create(ctx: Context, name: Annotated[str, Argument(metavar="NAME")], folder: SkillsDir = None) -> None:
    """Write a working skill to start from."""
    invoke(ctx).run(work.skills.create, name, folder)


@skill.command("list")
def list_skills(ctx: Context, json: Json = False) -> None:
    """List the skills, broken ones included."""
    invoke(ctx, json).run(work.skills.skills)


@skill.command()
def validate(
    ctx: Context,
    name: Annotated[str | None, Argument(metavar="[NAME]")] = None,
    folder: SkillsDir = None,
    json: Json = False,
) -> None:
    """Load your skills, and exit 1 if one is broken."""
    invoke(ctx, json).run(work.skills.validate, name, folder)
