"""Issues, lists and revokes the keys of the HTTP API."""

import time

from msgspec.structs import asdict

from midwatch.cli.terminal import Terminal, UsageError
from midwatch.desk import open_desk
from midwatch.errors import MidwatchError
from midwatch.records import when
from midwatch.store.issuing import draft_key
from midwatch.store.keys import Keys, Role


async def create(
    terminal: Terminal, name: str | None, role: Role, channels: list[str], rate: int | None, entitled: list[str]
) -> None:
    try:
        key = draft_key(name, role, time.time(), terminal.agent, channels, rate, entitled)
    except MidwatchError as error:
        raise UsageError(error.code, error.cause, error.fix) from None
    async with open_desk(terminal.config) as desk:
        secret = await Keys(desk.store.database).issue(key)
    if terminal.json:
        terminal.emit({**asdict(key), "key": secret})
    else:
        terminal.say(secret)
        terminal.note(f"It is not shown again. To end it: {terminal.command('keys', 'revoke', key.id)}", "dim")


async def listing(terminal: Terminal) -> None:
    async with open_desk(terminal.config) as desk:
        found = await Keys(desk.store.database).live()
    found = [key for key in found if not terminal.agent or key.agent in (None, terminal.agent)]
    rows = [
        (
            key.id,
            key.name,
            key.role,
            key.agent or "all",
            f"{key.rate(terminal.config.settings.ui)}/min",
            when(key.created_at),
            ", ".join(key.channels),
            " ".join(map(str, key.entitlement)),
        )
        for key in found
    ]
    terminal.listing(found, "ID NAME ROLE AGENT RATE CREATED CHANNELS ENTITLED", rows, "There are no keys.")


async def revoke(terminal: Terminal, id: str) -> None:
    async with open_desk(terminal.config) as desk:
        await Keys(desk.store.database).revoke(id, desk.clock())
    terminal.say(f"Revoked {id}.")
