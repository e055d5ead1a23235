"""The `midwatch` command. It translates between a terminal and the agent, and holds no rules."""

import sys
import time
from collections.abc import Sequence

from midwatch.collector import own_process


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command, and exit with its status. With no `arguments` it is the process's own.

    The `obj` of its context is when it began.
    """
    began = time.monotonic()
    if arguments is None:
        own_process()
    from midwatch.cli.commands import command_line

    given = sys.argv[1:] if arguments is None else arguments
    command_line(given).main(arguments, prog_name="midwatch", obj=began)
