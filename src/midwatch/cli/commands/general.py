"""The commands that stand alone."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from midwatch.cli.commands import work
from midwatch.cli.commands.root import (
    Conversation,
    Json,
    invoke,
    root,
)

Port = Annotated[int | None, Option("--port", min=0, max=65535, metavar="PORT", help="Default: ui.port.")]


@root.command()
def ask(
    ctx: Context,
    text: Annotated[list[str] | None, Argument(metavar="[TEXT]", help="Left out, it is read from stdin.")] = None,
    conversation: Conversation = None,
    image: Annotated[list[Path] | None, Option(metavar="FILE", help="Attach an image. Can be repeated.")] = None,
    stdin: Annotated[bool, Option("--stdin", help="Wait for piped input however long it takes.")] = False,
    json: Json = False,
) -> None:
    """Ask one question, and print the answer.

    Piped input is attached to TEXT. Exit 0: completed, 1: error, 2: usage, 3: waiting for approval.
    """
    invoke(ctx, json).run(work.turns.ask, " ".join(text) if text else None, conversation, image or [], stdin)


@root.command()
def chat(ctx: Context, conversation: Conversation = None) -> None:
    """Talk with the agent."""
    invoke(ctx).run(work.chat.chat, conversation)


@root.command()
def run(
    ctx: Context, adapter: Annotated[str | None, Option(metavar="NAME", help="Serve only this channel.")] = None
) -> None:
    """Serve Slack, Telegram, HTTP, the console and the schedules."""
    invoke(ctx).run(work.run.run, adapter)


ui = Typer(rich_markup_mode=None)
root.add_typer(ui, name="ui")


@ui.callback(invoke_without_command=True)
def serve_ui(
    ctx: Context,
    host: Annotated[str | None, Option("--host", metavar="HOST", help="Default: ui.host.")] = None,
    port: Port = None,
) -> None:
    """Serve the console alone, with no chats or schedules."""
    if not ctx.invoked_subcommand:
        invoke(ctx).run(work.ui.serve, host, port)


@ui.command()
def link(
    ctx: Context,
    key: Annotated[str | None, Option(metavar="ID", help="Sign in as this key, and not as the operator.")] = None,
    port: Port = None,
) -> None:
    """Print a link that signs in to the console, once."""
    invoke(ctx).run(work.ui.link, key, port)


@ui.command("sign-out")
def sign_out(ctx: Context) -> None:
    """End every session of the console."""
    invoke(ctx).run(work.ui.sign_out)


@root.command()
def mcp(
    ctx: Context,
    name: Annotated[str, Option("--name", metavar="NAME", help="The caller, as its cards name it.")] = "an agent",
    wait: Annotated[
        int | None, Option(min=0, metavar="SECONDS", help="Hold a call that waits this long. Default: 20.")
    ] = None,
) -> None:
    """Offer the tools to another agent, over MCP on stdio."""
    invoke(ctx).run(work.mcp.serve, name, wait)


@root.command()
def demo(
    ctx: Context,
    scripted: Annotated[bool, Option("--scripted", help="Use the scripted model even if you have one.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Approve the fix without asking.")] = False,
    console: Annotated[
        bool | None, Option(help="End by serving the incident in the console. Default: if it can ask you.")
    ] = None,
) -> None:
    """Watch it find and fix a fault in a toy service."""
    invoke(ctx).run(work.demo.demo, scripted, yes, console)


@root.command()
def init(
    ctx: Context,
    folder: Annotated[Path | None, Option("--dir", help="Where. Default: here.")] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Ask nothing, and keep the files that exist.")] = False,
    slack: Annotated[bool, Option("--slack", help="Serve Slack.")] = False,
    telegram: Annotated[bool, Option("--telegram", help="Serve Telegram.")] = False,
    approver: Annotated[
        list[str] | None, Option(metavar="ID", help="Someone who may approve in a chat. Can be repeated.")
    ] = None,
) -> None:
    """Set up a project folder."""
    from midwatch.cli.init_chats import Chats

    platforms = [*["slack"] * slack, *["telegram"] * telegram]
    invoke(ctx).run(work.init.init, folder, yes, Chats(platforms, approver or []))


@root.command()
def doctor(
    ctx: Context,
    timeout: Annotated[
        float | None,
        Option(metavar="SECONDS", min=0.1, help="How long to wait for answers. Default: end within 10 s."),
    ] = None,
    json: Json = False,
) -> None:
    """Check the set-up, and say how to fix it.

    Sends the model, and any fallback, one tiny request. Exit 1 on a problem.
    """
    invoke(ctx, json).run(work.health.doctor, timeout, ctx.obj)


@root.command()
def status(ctx: Context, json: Json = False) -> None:
    """Show the set-up, what waits, and today's spend."""
    invoke(ctx, json).run(work.health.status)


@root.command()
def cancel(
    ctx: Context, conversation: Annotated[str, Argument(metavar="CONVERSATION")], json: Json = False
) -> None:
    """Stop a turn, and withdraw its approvals."""
    invoke(ctx, json).run(work.turns.cancel, conversation)


@root.command()
def reflect(ctx: Context, json: Json = False) -> None:
    """Draw lessons now from the runs that wait for it."""
    invoke(ctx, json).run(work.runs.reflect_on_all)


@root.command()
def recover(ctx: Context, conversation: Conversation = None, json: Json = False) -> None:
    """Finish the turns that a crash left."""
    invoke(ctx, json).run(work.turns.recover, conversation)
