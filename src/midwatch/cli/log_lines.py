"""Log records on stderr, as `--verbose`, LOG_LEVEL and LOG_FORMAT ask."""

import json
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from midwatch.cli.terminal import Terminal
from midwatch.config.telemetry import STEPS_LOG

logger = logging.getLogger("midwatch")

# With the names of pino, which davepi-agent's .env files use.
_LEVELS = {
    **dict.fromkeys(("debug", "trace"), logging.DEBUG),
    "info": logging.INFO,
    **dict.fromkeys(("warning", "warn"), logging.WARNING),
    "error": logging.ERROR,
    **dict.fromkeys(("critical", "fatal"), logging.CRITICAL),
    "silent": logging.CRITICAL + 1,
}


class _Handler(logging.Handler):
    def __init__(self, terminal: Terminal, verbose: bool, usual: int) -> None:
        super().__init__()
        self._terminal, self._verbose, self._usual = terminal, verbose, usual
        self._said: set[str] = set()

    def follow(self, env: Mapping[str, str]) -> None:
        """First the environment, and again with `.env` once the config has been read."""
        level, format = (env.get(name, "").strip().lower() for name in ("LOG_LEVEL", "LOG_FORMAT"))
        chosen = logging.DEBUG if self._verbose else _LEVELS.get(level)
        self.setLevel(chosen or self._usual)
        logger.setLevel(self.level)
        self._terminal.as_log = self._as_record if format == "json" else None
        if format == "json" or (chosen and chosen <= logging.INFO):
            logging.getLogger(STEPS_LOG).setLevel(logging.DEBUG)
        if level and level not in _LEVELS:
            self._once(f"LOG_LEVEL is {level[:40]!r}, which is ignored. Use debug, info, warning, error or silent.")
        if format not in ("", "text", "json"):
            self._once(f"LOG_FORMAT is {format[:40]!r}, which is ignored. Use text or json.")

    def emit(self, record: logging.LogRecord) -> None:
        terminal = self._terminal
        if terminal.as_log:
            from midwatch.telemetry.logs import facts

            terminal.write(json.dumps(terminal.redactor.data(facts(record))))
        else:
            text = self.format(record) if self.level <= logging.DEBUG else record.getMessage()
            line = terminal.redactor.text(f"{record.levelname.lower()}: {text}")
            terminal.write(line, "yellow" if record.levelno >= logging.WARNING else "dim")

    def _as_record(self, text: str, level: int) -> None:
        self.emit(logging.LogRecord("midwatch", level, "", 0, text, None, None))

    def _once(self, warning: str) -> None:
        if warning not in self._said:
            self._said.add(warning)
            logger.warning("%s", warning)


@contextmanager
def logging_to(terminal: Terminal, verbose: bool, serves: bool) -> Iterator[None]:
    handler = _Handler(terminal, verbose, logging.INFO if serves else logging.WARNING)
    levels = {each: each.level for each in (logger, logging.getLogger(STEPS_LOG))}
    logging.root.addHandler(handler)
    handler.follow(os.environ)
    terminal.on_config = lambda config: handler.follow(config.env)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        for each, level in levels.items():
            each.setLevel(level)
