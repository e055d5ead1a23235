"""Runs one command, and turns however it ends into a message and an exit status."""

import asyncio
import inspect
import logging
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Concatenate, NoReturn, ParamSpec

from midwatch import collector
from midwatch.cli.log_lines import logging_to
from midwatch.cli.streams import take_streams
from midwatch.cli.terminal import FAILED, INTERRUPTED, OK, USAGE, Terminal, UsageError
from midwatch.errors import MidwatchError
from midwatch.records import Failure, Reply

logger = logging.getLogger(__name__)

P = ParamSpec("P")
Status = int | None


@dataclass(frozen=True)
class Invocation:
    config_file: str | None
    verbose: bool
    json: bool
    agent: str | None
    serves: bool = False
    """It runs until it is stopped, and so logs more."""

    def run(
        self,
        command: Callable[Concatenate[Terminal, P], Status | Awaitable[Status]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> NoReturn:
        collector.started()
        with (
            take_streams(self.config_file, self.json, self.agent) as terminal,
            logging_to(terminal, self.verbose, self.serves),
        ):
            try:
                result = command(terminal, *args, **kwargs)
                status = asyncio.run(_until_terminated(result)) if inspect.isawaitable(result) else result
            except (KeyboardInterrupt, asyncio.CancelledError):
                status = INTERRUPTED
            except BrokenPipeError:
                status = 128 + signal.SIGPIPE
            except Exception as error:
                status = _report(terminal, error)
        raise SystemExit(status or OK)


async def _until_terminated(work: Awaitable[Status]) -> Status:
    """SIGTERM unwinds like Ctrl-C, so that children end and the terminal gets its settings back."""
    task = asyncio.current_task()
    assert task
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel, signal.SIGTERM)
    try:
        return await work
    except asyncio.CancelledError as cancel:
        if cancel.args != (signal.SIGTERM,):
            raise
        return 128 + signal.SIGTERM


def _report(terminal: Terminal, error: Exception) -> int:
    logger.debug("The command raised", exc_info=error)
    match error:
        case MidwatchError():
            known = error
        case OSError():
            cause = f"{error.filename or 'Input or output failed'}: {error.strerror or error}."
            known = MidwatchError("IO_FAILED", cause, "Check the path, its mode and the free space.")
        case _:
            fix = "This is a fault in midwatch: --verbose shows the traceback to report."
            known = MidwatchError("INTERNAL_ERROR", f"{type(error).__name__}: {error}.", fix)
    failure = Failure(known.code, terminal.redactor.text(str(known)))
    terminal.fail(failure)
    if terminal.json:
        with suppress(OSError):
            terminal.emit(Reply("error", error=failure))
    return USAGE if isinstance(error, UsageError) else FAILED
