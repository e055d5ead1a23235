"""The root command, and the options that many share."""

from collections.abc import Collection
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, CallbackParam, Context, Exit, Option, Typer, echo
from typer.core import TyperGroup
from typer.main import get_group
from typer.models import TyperInfo

if TYPE_CHECKING:
    from midwatch.cli.invocation import Invocation

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Id = Annotated[str, Argument(metavar="ID")]
Conversation = Annotated[str | None, Option(metavar="ID", help="Continue this conversation, or start it.")]
Limit = Annotated[int, Option(min=1, max=10**9, metavar="N", help="Show at most this many.")]
ToolName = Annotated[str, Argument(metavar="TOOL")]
ToolInput = Annotated[str, Argument(metavar="JSON", help="The tool's input.")]
SkillsDir = Annotated[Path | None, Option("--dir", help="The folder of skills. Default: the project's.")]

_FIRST = ("demo", "init", "ask", "chat", "run", "doctor", "status", "approvals")
_SERVERS = ("run", "ui")

root = Typer(add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})


def command_line(words: Collection[str] | None = None) -> TyperGroup:
    """All the commands, each of which takes `--config`, `--agent` and `--verbose` as the root does.

    Given the `words` that were typed, the groups that they do not name are left empty, which is much quicker.
    """
    wanted = copy(root)
    wanted.registered_groups = [
        it if words is None or it.name in words else _emptied(it) for it in root.registered_groups
    ]
    top = get_group(wanted)
    top.commands = {name: top.commands[name] for name in (*_FIRST, *sorted(top.commands))}
    shared = [option for option in top.params if option.name in ("config", "agent", "verbose")]
    for command in top.commands.values():
        for each in (command, *(command.commands.values() if isinstance(command, TyperGroup) else ())):
            each.params += shared
            each.short_help = each.get_short_help_str(200)  # so that a list wraps it, and does not cut it off
    return top


def group(name: str, help: str) -> Typer:
    commands = Typer(help=help, no_args_is_help=True, rich_markup_mode=None)
    root.add_typer(commands, name=name)
    return commands


def _emptied(group: TyperInfo) -> TyperInfo:
    assert group.typer_instance
    emptied = copy(group.typer_instance)
    emptied.registered_commands = []
    return TyperInfo(emptied, name=group.name)


def _keep(ctx: Context, param: CallbackParam, value: Any) -> None:
    if value:
        ctx.meta[str(param.name)] = value


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        echo(f"midwatch {version('midwatch')}")
        raise Exit


def invoke(ctx: Context, json: bool = False) -> "Invocation":
    from midwatch.cli.invocation import Invocation

    serves = ctx.parent is ctx.find_root() and ctx.info_name in _SERVERS
    return Invocation(ctx.meta.get("config"), "verbose" in ctx.meta, json, ctx.meta.get("agent"), serves)


@root.callback(no_args_is_help=True)
def midwatch(
    config: Annotated[
        str | None,
        Option(metavar="FILE", help="The config. Default: ./config.yaml.", callback=_keep, expose_value=False),
    ] = None,
    agent: Annotated[
        str | None,
        Option(metavar="ID", help="One of the config's agents.", callback=_keep, expose_value=False),
    ] = None,
    verbose: Annotated[
        bool, Option("--verbose", "-v", help="Show debug logs and tracebacks.", callback=_keep, expose_value=False)
    ] = False,
    version: Annotated[
        bool, Option("--version", help="Show the version.", callback=_version, is_eager=True)
    ] = False,
) -> None:
    """An AI agent for on-call teams. It investigates with tools, and asks before it changes anything.

    New here? Run `midwatch demo`, then `midwatch init`.
    """
