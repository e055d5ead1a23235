"""`midwatch run`."""

from midwatch import host
from midwatch.agent import DRAIN_SECONDS
from midwatch.api import access
from midwatch.cli import ui
from midwatch.cli.signals import on_signal
from midwatch.cli.terminal import Terminal, UsageError
from midwatch.config.adapter import KINDS
from midwatch.errors import suggest


async def run(terminal: Terminal, adapter: str | None) -> None:
    if adapter and adapter not in KINDS:
        fix = suggest(adapter, KINDS, f"The adapters are {', '.join(KINDS)}.")
        raise UsageError("ADAPTER_UNKNOWN", f'There is no adapter "{adapter}".', fix)
    async with host.serve(terminal.config, adapter=adapter, only_this_agent=bool(terminal.agent)) as serving:
        stop = on_signal()
        for name, station in serving.stations.items():
            terminal.note(f"Agent {name}: {', '.join([*station.receptions, 'http'])}")
        if file := access.token_file(terminal.config):
            terminal.note(f"The API's bearer token is in {file}")
        await ui.invite(terminal, next(iter(serving.stations.values())).agent.desk, serving.url)
        terminal.note(f"Listening on {serving.url}")
        await stop.wait()
        terminal.note(
            f"Stopping. Turns under way have {DRAIN_SECONDS} seconds; a second signal stops them at once."
        )
