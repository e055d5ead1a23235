"""A turn while it runs: a line for each call, and on a screen the answer as it arrives."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from midwatch.cli.terminal import Terminal
from midwatch.progress import CallBegan, CallEnded, Progress, Retrying, Token
from midwatch.records import Call, Render
from midwatch.showing import clip, named_call


def named(call: Call, width: int = 160) -> str:
    return named_call(call.tool, call.input, width) if call.input else clip(call.tool, width)


async def show_renders(terminal: Terminal, renders: list[Render]) -> None:
    for render in renders:
        from midwatch.cli.renders import show

        await show(terminal, render)


class Display:
    """Plain lines on stderr, for a log or a pipe."""

    def __init__(self, terminal: Terminal) -> None:
        self.terminal = terminal
        self.running: dict[str, tuple[Call, float]] = {}

    @contextmanager
    def showing(self) -> Iterator[None]:
        yield

    def __call__(self, progress: Progress) -> None:
        match progress:
            case Token(text):
                self.write(text)
            case Retrying(reason, delay):
                self.restart()
                self.terminal.note(
                    f"Asking the model again{f' in {delay:.0f} s' if delay else ''}: {reason}", "yellow"
                )
            case CallBegan(call):
                self.running[call.id] = (call, time.monotonic())
                self.began(call)
            case CallEnded(call, outcome):
                seconds = time.monotonic() - self.running.pop(call.id)[1]
                if outcome.status == "ok":
                    digested = ", large result digested" if outcome.handle else ""
                    self.terminal.note(f"✓ {named(call)} ({seconds:.1f} s{digested})", "dim")
                else:
                    self.terminal.note(f"✗ {named(call)} {outcome.status}: {clip(outcome.text, 200)}", "red")

    def began(self, call: Call) -> None:
        self.terminal.note(f"→ {named(call)}", "dim")

    def write(self, text: str) -> None:
        """Only the finished answer is printed."""

    def restart(self) -> None:
        """What was written no longer counts."""

    def finish(self, text: str, final: bool) -> None:
        """Show a reply's text. Only that of a command's last reply is its answer."""
        if text and final:
            self.terminal.say(text)
        elif text:
            self.terminal.note(text)
