"""`midwatch ui`, and the links that sign in to the console."""

from midwatch.api import access
from midwatch.cli.signals import on_signal
from midwatch.cli.terminal import Terminal
from midwatch.config.auth import is_local
from midwatch.config.ui import url_of
from midwatch.console import ROOT, alone, sessions
from midwatch.desk import Desk, open_desk
from midwatch.errors import PermanentError

_TERMS = "It works once, for 15 minutes"


async def serve(terminal: Terminal, host: str | None, port: int | None) -> None:
    usual = access.address(terminal.config)
    at = host or usual[0], usual[1] if port is None else port
    try:
        async with alone.serve(terminal.config, at, only_this_agent=bool(terminal.agent)) as served:
            stop = on_signal()
            await invite(terminal, next(iter(served.stations.values())).agent.desk, served.url)
            terminal.note(f"Listening on {served.url}, with no chats, schedules or alerts.")
            await stop.wait()
    except PermanentError as error:
        if error.code == "LISTEN_FAILED":
            link = terminal.command("ui", "link")
            error.fix = f"If `midwatch run` is there, it has the console: `{link}` signs you in. Else give --port."
        raise


async def invite(terminal: Terminal, desk: Desk, url: str) -> None:
    """A log is read by more people than may operate, so it gets no link that works from another machine."""
    base, port = sessions.base(desk, url), url.rpartition(":")[2]
    another = terminal.command("ui", "link", *["--port", port] * (int(port) != access.address(desk.config)[1]))
    if terminal.err.isatty() or (is_local(url) and is_local(base) and not desk.config.settings.ui.allowed_hosts):
        terminal.note(f"Console: {await sessions.link(desk, url)}")
        terminal.note(f"  {_TERMS}; `{another}` prints another.", "dim")
    else:
        terminal.note(f"Console: {base}{ROOT}/ (`{another}` prints a link that signs you in)")


async def link(terminal: Terminal, key: str | None, port: int | None) -> None:
    host, usual = access.address(terminal.config)
    async with open_desk(terminal.config) as desk:
        terminal.say(await sessions.link(desk, url_of(host, port or usual), key=key))
    terminal.note(f"{_TERMS}, while `midwatch run` or `midwatch ui` is serving.", "dim")


async def sign_out(terminal: Terminal) -> None:
    async with open_desk(terminal.config) as desk:
        terminal.say(f"Sessions ended: {await sessions.end_all(desk)}.")
