"""What a command reads its config from and writes to. Results go to stdout, and all else to stderr."""

import json
import logging
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TextIO

import msgspec

from midwatch.config import Config
from midwatch.desk import load_project
from midwatch.errors import MidwatchError
from midwatch.records import Failure
from midwatch.secrets import Redactor
from midwatch.showing import table, visible

if TYPE_CHECKING:
    from rich.console import Console

OK, FAILED, USAGE, WAITING, INTERRUPTED = 0, 1, 2, 3, 130


class UsageError(MidwatchError):
    """The command line is at fault, and nothing was tried."""


@dataclass
class Terminal:
    out: TextIO
    err: TextIO
    config_file: str | None
    json: bool
    agent: str | None = None
    redactor: Redactor = field(default_factory=Redactor)
    """Knows the project's secrets once `config` has been read."""
    on_config: Callable[[Config], None] = lambda _: None
    as_log: Callable[[str, int], None] | None = None
    """Takes a note and its level, where stderr is to hold nothing but log records."""

    @cached_property
    def config(self) -> Config:
        config = load_project(self.config_file, self.agent)
        self.redactor = config.redactor
        self.on_config(config)
        return config

    @cached_property
    def console(self) -> "Console":
        """Draws on stderr."""
        from rich.console import Console

        return Console(file=self.err, markup=False, emoji=False, highlight=False)

    @property
    def is_screen(self) -> bool:
        """Whether a person reads both streams."""
        return self.out.isatty() and self.err.isatty() and not self.json

    def say(self, *lines: str) -> None:
        for line in lines:
            print(visible(line), file=self.out)
        self.out.flush()

    def note(self, text: str, style: str | None = None) -> None:
        if self.as_log and not self.err.isatty():
            self.as_log(text, logging.ERROR if style == "red" else logging.INFO)
        else:
            self.write(text, style)

    def write(self, text: str, style: str | None = None) -> None:
        """A closed stderr never stops the work that it reports on."""
        with suppress(OSError):
            if self.err.isatty():
                self.console.print(visible(text), style=style, soft_wrap=True)
            else:
                print(visible(text), file=self.err, flush=True)

    def fail(self, failure: Failure) -> None:
        self.note(f"error [{failure.code}]: {failure.message}", "red")

    def emit(self, value: Any) -> None:
        self.say(json.dumps(msgspec.to_builtins(value), indent=2 if self.out.isatty() else None))

    def listing(self, items: Sequence[Any], heads: str, rows: Sequence[Sequence[object]], empty: str) -> None:
        """`items` as a JSON list, or `rows` under the words of `heads`."""
        if self.json:
            self.emit(items)
        elif rows:
            self.say(*table([heads.split(), *rows]))
        else:
            self.note(empty)

    def command(self, *words: str) -> str:
        """A command for this project that can be pasted into a shell."""
        options = {"--config": self.config_file, "--agent": self.agent}
        return shlex.join(
            ["midwatch", *words, *(word for name, it in options.items() if it for word in (name, it))]
        )
