"""Every command and its options. Each imports its work when it runs, so that `--help` is quick."""

from midwatch.cli.commands import (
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
    search,
    service,
    skills,
    slack,
)
from midwatch.cli.commands.root import command_line

__all__ = [
    "accounts",
    "agents",
    "alerts",
    "command_line",
    "evals",
    "explain",
    "general",
    "keys",
    "learning",
    "lessons",
    "memory",
    "oversight",
    "records",
    "schedules",
    "search",
    "service",
    "skills",
    "slack",
]
