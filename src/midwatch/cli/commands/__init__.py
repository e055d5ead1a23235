"""Every command and its options. Importing a module here adds its commands to the root."""

from midwatch.cli.commands import (  # noqa: F401
    accounts,
    agents,
    alerts,
    evals,
    explain,
    general,
    keys,
    learning,
    lessons,
    memory,
    oversight,
    records,
    schedules,
    service,
    skills,
    slack,
    store,
)
from midwatch.cli.commands.root import command_line

__all__ = ["command_line"]
